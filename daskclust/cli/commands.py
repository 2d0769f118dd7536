"""The commands. Heavy imports wait until one runs, so that --help answers at once."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from daskclust import __version__
from daskclust.cli import options
from daskclust.cli.console import progress
from daskclust.errors import InputError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def daskclust() -> None:
    """Cluster Parquet datasets of any size, on Dask.

    INPUT is a file, folder, glob or URL. MODEL is a model file, or the folder of an earlier run.
    """


@daskclust.command()
@options.inputs
@options.out
@options.fitting
@options.running
def fit(**given: Any) -> None:
    """Find clusters, and write every row with its label."""
    _run("fit", given)


@daskclust.command()
@click.argument("model")
@options.inputs
@options.out
@options.running
def predict(**given: Any) -> None:
    """Label new rows with a model's clusters."""
    _run("predict", given)


@daskclust.command()
@click.argument("model")
@options.inputs
@options.out
@options.weight_column
@options.forgetting
@options.running
def update(**given: Any) -> None:
    """Learn from new rows and label them. Cluster numbers stay."""
    _run("update", given)


@daskclust.command()
@click.argument("model")
@options.as_json
def inspect(model: str, as_json: bool) -> None:
    """Show a model's columns and clusters."""
    from daskclust.cli.show import show
    from daskclust.job.summary import describe_model
    from daskclust.models import load

    show(describe_model(load(model)), as_json, max_clusters=None)


@daskclust.command()
@click.option("--out", metavar="DIR", default="daskclust-demo", show_default=True, help="The folder to write.")
@options.running
def demo(**given: Any) -> None:
    """Generate a dataset of customers beside DIR, and cluster it."""
    from daskclust.io.output import Output
    from daskclust.job.demo import write_customers

    if "://" in given["out"]:
        raise InputError("the demo writes to this machine. Give --out a local folder")
    output = Output(given["out"], given["overwrite"])
    output.check()
    write_customers(data := Path(f"{output.path}-data"))
    if not given["as_json"]:
        print(f"Generated five segments of customers in {data}/\n", flush=True)
    _run("fit", given | {"inputs": [str(data)]})


def _run(action: str, given: dict[str, Any]) -> None:
    as_json = given.pop("as_json")
    with progress(given.pop("quiet"), given.pop("log_format")):
        from daskclust.cli.show import show
        from daskclust.io.paths import display
        from daskclust.job.run import run
        from daskclust.job.spec import Job

        summary = run(Job.from_options(action, shlex.join(["daskclust", *map(display, sys.argv[1:])]), given))
    show(summary, as_json)

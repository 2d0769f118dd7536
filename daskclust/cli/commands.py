"""The commands. Heavy imports wait until one runs, so that --help answers at once."""

import shlex
import sys
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from daskclust.cli import flags
from daskclust.cli.console import progress, set_up_logging
from daskclust.cli.export import export
from daskclust.cli.grouped_help import GroupedCommand
from daskclust.cli.job_file import read_job_file
from daskclust.errors import InputError
from daskclust.options import Action
from daskclust.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def daskclust() -> None:
    """Cluster Parquet datasets of any size, on Dask.

    INPUT is a file, folder, glob or URL. MODEL is a model file, or the folder of an earlier run.
    """


@daskclust.command(cls=GroupedCommand)
@flags.inputs
@flags.out
@flags.fitting
@flags.running
def fit(**given: Any) -> None:
    """Find clusters, and write every row with its label."""
    _run("fit", given)


@daskclust.command(cls=GroupedCommand)
@click.argument("model")
@flags.inputs
@flags.out
@flags.running
def predict(**given: Any) -> None:
    """Label new rows with a model's clusters."""
    _run("predict", given)


@daskclust.command(cls=GroupedCommand)
@click.argument("model")
@flags.inputs
@flags.out
@flags.weight_column
@flags.forgetting
@flags.running
def update(**given: Any) -> None:
    """Learn from new rows and label them. Cluster numbers stay."""
    _run("update", given)


@daskclust.command()
@click.argument("model")
@flags.as_json
def inspect(model: str, as_json: bool) -> None:
    """Show a model's columns and clusters."""
    from daskclust.cli.show import MAX_INSPECTED, show
    from daskclust.methods.operations import load_model
    from daskclust.report.summary import describe_model

    show(describe_model(load_model(model)), as_json, MAX_INSPECTED)


daskclust.add_command(export)


@daskclust.command()
@click.option("--out", metavar="DIR", default="daskclust-demo", show_default=True, help="The folder to write.")
@flags.running
def demo(**given: Any) -> None:
    """Generate a dataset of customers beside DIR, and cluster it."""
    from daskclust.io.output import Output
    from daskclust.job.demo import write_customers

    if "://" in given["out"]:
        raise InputError("the demo writes to this machine. Give --out a local folder")
    output = Output(given["out"], given["overwrite"])
    output.check()
    if (data := Path(f"{output.path}-data")).exists() and not given["overwrite"]:
        raise InputError(f"the demo's data folder {data} already exists. Give another --out, or pass --overwrite")
    write_customers(data)
    if not given["as_json"]:
        print(f"Generated five segments of customers in {data}/\n", flush=True)
    _run("fit", given | {"inputs": [str(data)]})


@daskclust.command("run")
@click.argument("job_file", metavar="JOB.toml")
@click.option("--date", "day", type=click.DateTime(["%Y-%m-%d"]), help="The run's date.  [default: today, in UTC]")
@flags.connecting
@click.pass_context
def run_job(context: click.Context, job_file: str, day: datetime | None, **given: Any) -> None:
    """Run a job file: write a fresh folder, then move a `latest` pointer to it. Flags override the file."""
    run_date = (day or datetime.now(UTC)).date()
    is_set = {name: context.get_parameter_source(name) is not ParameterSource.DEFAULT for name in given}
    defaults = given | ({} if sys.stderr.isatty() else {"log_format": "json"})
    set_up_logging(given["quiet"], given["log_format"] if is_set["log_format"] else defaults["log_format"])
    action, in_file = read_job_file(job_file, daskclust.commands, run_date)
    _run(action, defaults | in_file | {name: value for name, value in given.items() if is_set[name]}, run_date)


def _run(action: Action, given: dict[str, Any], scheduled_for: date | None = None) -> None:
    as_json = given.pop("as_json")
    with progress(given.pop("quiet"), given.pop("log_format")):
        from daskclust.cli.show import show
        from daskclust.formatting import display
        from daskclust.job.run import run
        from daskclust.job.schedule import run_scheduled
        from daskclust.job.spec import Job

        job = Job.from_options(action, shlex.join(["daskclust", *map(display, sys.argv[1:])]), given)
        summary = run_scheduled(job, scheduled_for) if scheduled_for else run(job)
    if summary:
        show(summary, as_json)

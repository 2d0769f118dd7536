"""The `export` command. Heavy imports wait until it runs, so that --help answers at once."""

from pkgutil import resolve_name
from typing import Any

import click

from daskclust.errors import InputError
from daskclust.export.dialects import DIALECTS

# For each format, a function from a model to text, and the options that it takes.
FORMATS: dict[str, tuple[str, tuple[str, ...]]] = {
    "sql": ("daskclust.export.sql:to_sql", ("dialect", "table", "label_column")),
    "rules": ("daskclust.export.rules:to_rules", ("data",)),
    "geojson": ("daskclust.export.geojson:to_geojson", ()),
}


@click.command()
@click.argument("model")
@click.option("--format", "form", type=click.Choice(list(FORMATS)), required=True, help="What to print.")
@click.option("--dialect", type=click.Choice(list(DIALECTS)), help="sql: the engine.  [default: duckdb]")
@click.option("--table", metavar="NAME", help="sql: the table to label, such as shop.sales.  [default: data]")
@click.option("--label-column", metavar="NAME", help="sql: the labels' column.  [default: cluster]")
@click.option("--data", metavar="INPUT", multiple=True, help="rules: learn them anew, from these rows.")
def export(model: str, form: str, **options: Any) -> None:
    """Print a model in a form that other tools, or people, can read."""
    function, known = FORMATS[form]
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if foreign := [name for name in given if name not in known]:
        raise InputError(f"--{foreign[0].replace('_', '-')} is not an option of --format {form}")

    from daskclust.methods.operations import load_model

    loaded = load_model(model)
    if "data" in known and "data" not in given and loaded.clusters.rules is None:
        from daskclust.export.rules import rows_of_run

        given["data"] = rows_of_run(model)
    click.echo(resolve_name(function)(loaded, **given).encode())  # As bytes, so that no locale or terminal alters it.

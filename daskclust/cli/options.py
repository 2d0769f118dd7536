"""The commands' options. A job file takes the same ones."""

from collections.abc import Callable
from typing import Any

import click
from click import Choice, FloatRange, IntRange, option


class Names(click.ParamType):
    name = "a,b"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[str]:
        names = [name.strip() for name in value.split(",")] if isinstance(value, str) else value
        if not isinstance(names, list) or not any(names) or not all(isinstance(name, str) for name in names):
            self.fail(f"{value!r} is not a list of column names", param, ctx)
        return [name for name in names if name]


class CountOrAuto(click.ParamType):
    name = "N|auto"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        if value != "auto" and not (str(value).isdecimal() and int(value) > 0):
            self.fail(f"{value!r} is neither a positive whole number nor 'auto'", param, ctx)
        return value if value == "auto" else int(value)


class Weights(click.ParamType):
    name = "a=2,b=0.5"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> dict[str, float]:
        try:
            pairs = value.items() if isinstance(value, dict) else (item.rsplit("=", 1) for item in value.split(","))
            return {name.strip(): float(weight) for name, weight in pairs}
        except (AttributeError, TypeError, ValueError):
            self.fail(f"{value!r} does not give columns their weights, as a=2,b=0.5 does", param, ctx)


class Distances(click.ParamType):
    name = "X[,Y]"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float | list[float]:
        try:
            distances = list(map(float, value if isinstance(value, list) else str(value).split(",")))
        except (TypeError, ValueError):
            self.fail(f"{value!r} is not a distance, or a list of them", param, ctx)
        return distances[0] if len(distances) == 1 else distances


def _all(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
out = option("--out", metavar="DIR", required=True, help="The folder to write.")
as_json = option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
weight_column = option("--weight-column", metavar="NAME", help="A column that says how much each row counts.")
forgetting = option("--forgetting", type=FloatRange(0, 1), help="The share of the past that each update forgets.")

connecting = _all(
    option("--scheduler", metavar="ADDRESS", envvar="DASK_SCHEDULER_ADDRESS", help="Use this Dask scheduler."),
    option("--workers", type=IntRange(1), help="Worker processes to start, or to wait for.  [default: threads]"),
    option("--memory-limit", metavar="SIZE", help="Memory for the job, or for each of its --workers, such as 4GB."),
    option("--timeout", type=FloatRange(0, min_open=True), default=30, help="Seconds to wait for the cluster."),
    option("--log-format", type=Choice(["text", "json"]), default="text", help="The form of the lines on stderr."),
    option("--quiet", is_flag=True, help="Show no progress."),
    as_json,
)

running = _all(
    option("--overwrite", is_flag=True, help="Replace an earlier run's output, once the new one is complete."),
    option("--label-column", metavar="NAME", default="cluster", help="The labels' column.  [default: cluster]"),
    option("--distance-column", metavar="NAME", help="Also write each row's distance or outlier score."),
    option("--report/--no-report", default=True, help="Write report.html.  [default: report]"),
    connecting,
)

fitting = _all(
    option(
        "--method",
        type=Choice(["auto", "kmeans", "optics", "kmodes", "kprototypes"]),
        default="auto",
        help="auto follows the columns' types.",
    ),
    option("-k", "--n-clusters", type=CountOrAuto(), help="The number of clusters.  [default: auto]"),
    option("--k-min", type=IntRange(2), help="The smallest automatic k.  [default: 2]"),
    option("--k-max", type=IntRange(2), help="The largest automatic k."),
    option("--columns", type=Names(), help="The columns to cluster.  [default: the informative ones]"),
    option("--exclude", type=Names(), help="Columns to leave out."),
    option("--scale", type=Choice(["standard", "robust", "none"]), help="[default: standard]"),
    option(
        "--missing",
        type=Choice(["skip", "impute", "error", "ignore"]),
        help="For nulls.  [default: skip; with categories, ignore]",
    ),
    option("--column-weights", type=Weights(), help="How much each column counts.  [default: 1]"),
    weight_column,
    option("--keep-numbers", metavar="MODEL", help="Number the clusters after those of an earlier model."),
    option("--metric", type=Choice(["euclidean", "cosine", "haversine"]), help="[default: euclidean]"),
    option("--criterion", type=Choice(["balanced", "bwp"]), help="kmeans: how automatic k is scored."),
    option(
        "--init",
        type=Choice(["grid", "network", "search", "density-peaks"]),
        help="Seeding: the first two for kmeans, the others for kmodes.",
    ),
    option("--similarity", type=Choice(["inverse-distance", "cosine"]), help="kmeans: links, for --init network."),
    option("--grid", type=Choice(["nested", "product"]), help="kmeans: product is the published grid."),
    option("--search/--no-search", default=None, help="kmeans: improve the seeds on the summary."),
    option("--strategy", type=Choice(["passes", "one-pass"]), help="kmeans: one-pass reads once to fit."),
    option("--outlier-fraction", type=FloatRange(0, 0.5, max_open=True), help="kmeans: the share to label -1."),
    option("--min-samples", type=IntRange(1), help="optics: rows in a core row's neighbourhood, itself included."),
    option("--min-cluster-size", type=IntRange(1), help="optics: the fewest rows in a cluster."),
    option("--extraction", type=Choice(["stability", "levels"]), help="optics: levels is the published rule."),
    option("--eps", type=Distances(), help="optics: one distance for DBSCAN, or one for each density level."),
    option("--assign-noise", is_flag=True, default=None, help="optics: give noise to the nearest cluster."),
    option("--tile-size", type=IntRange(1), help="optics: rows in a tile."),
    option("--categorical", type=Names(), help="kprototypes: numeric columns to treat as categories."),
    option("--gamma", type=FloatRange(0, min_open=True), help="kprototypes: a category's weight beside a number."),
    option("--max-categories", type=IntRange(2), help="kmodes, kprototypes: the most values kept of a column."),
    option("--dissimilarity", type=Choice(["coupled", "cado"]), help="kmodes: cado is the published one."),
    option("--centers", type=Choice(["distribution", "mode"]), help="kmodes: mode is the published centre."),
    option("--max-iter", type=IntRange(1), help="The most passes over all rows."),
    forgetting,
)

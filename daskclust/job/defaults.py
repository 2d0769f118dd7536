"""What the command chooses that an estimator does not: the method, and whether to scale."""

from typing import Any

import pyarrow as pa

from daskclust.errors import InputError
from daskclust.features.column_stats import column_stats
from daskclust.features.selection import are_coordinates, candidates, choose_numeric, find_coordinates
from daskclust.io.arrow_types import is_category
from daskclust.io.source import Source
from daskclust.job.spec import Job
from daskclust.methods.method import ColumnKinds, Method
from daskclust.methods.registry import METHODS, default_method
from daskclust.options import Scaling

FLAGS = {"n_clusters": "-k", "k_range": "--k-min or --k-max"}


def method_and_parameters(job: Job, source: Source) -> tuple[Method, dict[str, Any]]:
    method = default_method(_column_kinds(source, job.parameters)) if job.method == "auto" else METHODS[job.method]
    if stray := [name for name in job.parameters if name not in method.parameter_names]:
        flags = (FLAGS.get(name, "--" + name.replace("_", "-")) for name in stray)
        raise InputError(f"{', '.join(flags)} does not apply to the method {method.name}")
    defaults = {"scale": _default_scale(source, method, job.parameters)} if "scale" in method.parameter_names else {}
    return method, defaults | job.parameters


def _column_kinds(source: Source, parameters: dict[str, Any]) -> ColumnKinds:
    """Follow the named columns. With none named, take the numeric ones if any is informative."""
    columns, exclude = parameters.get("columns"), parameters.get("exclude")
    if "categorical" in parameters:
        return "both"
    kinds = {name: source.schema.field(name).type for name in candidates(source, columns, exclude).columns}
    if not any(is_category(kind) and kind != pa.bool_() for kind in kinds.values()):
        return "numbers"
    if columns is not None:
        return "categories" if all(map(is_category, kinds.values())) else "both"
    numbers = [name for name in choose_numeric(source, None, exclude).columns if not is_category(kinds[name])]
    return "categories" if all(stats.is_constant for stats in column_stats(source, numbers).values()) else "numbers"


def _default_scale(source: Source, method: Method, parameters: dict[str, Any]) -> Scaling:
    """A table's columns have different units. Directions have one already, and so do coordinates by themselves."""
    if parameters.get("metric", "euclidean") != "euclidean":
        return None
    named = parameters.get("columns")
    if method.takes != "numbers" or not find_coordinates(named or source.schema.names):
        return "standard"
    columns = choose_numeric(source, named, parameters.get("exclude")).columns
    return None if are_coordinates(source, columns) else "standard"

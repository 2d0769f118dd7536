"""What the command chooses that an estimator does not: the method, the metric, the scaling and more."""

from typing import Any

import pyarrow as pa

from daskclust.errors import InputError
from daskclust.features.category_selection import choose_mixed
from daskclust.features.selection import (
    are_coordinates,
    candidates,
    choose_numeric,
    find_coordinates,
    find_embedding,
    has_unit_rows,
)
from daskclust.io.arrow_types import is_category, is_list
from daskclust.io.source import Source
from daskclust.job.spec import Job
from daskclust.methods.method import ColumnKinds, Method
from daskclust.methods.registry import METHODS, default_method

FLAGS = {"n_clusters": "-k", "k_range": "--k-min or --k-max"}


def method_and_parameters(job: Job, source: Source) -> tuple[Method, dict[str, Any]]:
    method = default_method(_column_kinds(source, job.parameters)) if job.method == "auto" else METHODS[job.method]
    if stray := [name for name in job.parameters if name not in method.parameter_names]:
        flags = (FLAGS.get(name, "--" + name.replace("_", "-")) for name in stray)
        raise InputError(f"{', '.join(flags)} does not apply to the method {method.name}")
    defaults = dict(method.command_defaults)
    # An eps is in the metric's units, so the data must not decide what it means.
    if "metric" in defaults and job.parameters.get("eps") is None and _are_directions(source, job.parameters):
        defaults["metric"] = "cosine"
    if "scale" in defaults and _has_one_unit(source, method, defaults | job.parameters):
        defaults["scale"] = None
    return method, defaults | job.parameters


def _column_kinds(source: Source, parameters: dict[str, Any]) -> ColumnKinds:
    """Follow the named columns, or else the informative ones."""
    columns, exclude = parameters.get("columns"), parameters.get("exclude")
    if "categorical" in parameters:
        return "both"
    kinds = {name: source.schema.field(name).type for name in candidates(source, columns, exclude).columns}
    if columns is not None:
        if not any(is_category(kind) and kind != pa.bool_() for kind in kinds.values()):
            return "numbers"
        return "categories" if all(map(is_category, kinds.values())) else "both"
    selection, numbers = choose_mixed(source, None, exclude, None)
    if not numbers:
        return "categories" if any(is_category(kind) and kind != pa.bool_() for kind in kinds.values()) else "numbers"
    categories = [name for name in selection.columns if name not in numbers and kinds[name] != pa.bool_()]
    # Neither an embedding nor a place is one more attribute of a row, to be weighed against its categories.
    stands_alone = any(is_list(kinds[name]) for name in numbers) or are_coordinates(source, numbers)
    return "both" if categories and not stands_alone and default_method("both").accepts(parameters) else "numbers"


def _are_directions(source: Source, parameters: dict[str, Any]) -> bool:
    columns = choose_numeric(source, parameters.get("columns"), parameters.get("exclude")).columns
    return len(columns) == 1 and find_embedding(source, columns) is not None and has_unit_rows(source, columns[0])


def _has_one_unit(source: Source, method: Method, parameters: dict[str, Any]) -> bool:
    """A table's columns have different units. Directions have one already, and so do coordinates by themselves."""
    if parameters.get("metric", "euclidean") != "euclidean":
        return True
    named = parameters.get("columns")
    if method.takes != "numbers" or not find_coordinates(named or source.schema.names):
        return False
    return are_coordinates(source, choose_numeric(source, named, parameters.get("exclude")).columns)

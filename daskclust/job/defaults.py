"""What the command chooses that an estimator does not: the method, the metric, the scaling and more."""

import shlex
from typing import Any

import pyarrow as pa

from daskclust.errors import InputError
from daskclust.features.category_selection import choose_mixed
from daskclust.features.places import place_axes
from daskclust.features.point_columns import GEOMETRY, find_points, geometries, is_one_geometry
from daskclust.features.selection import (
    are_coordinates,
    are_places,
    candidates,
    choose_numeric,
    coordinate_pairs,
    find_embedding,
    has_unit_rows,
)
from daskclust.io.arrow_types import is_category, is_list
from daskclust.io.source import Source
from daskclust.job.spec import Job
from daskclust.methods.method import ColumnKinds, Method
from daskclust.methods.registry import METHODS, default_method
from daskclust.model.levels import COARSE, FINE
from daskclust.model.model import Model

FLAGS = {"n_clusters": "-k", "k_range": "--k-min or --k-max"}


def method_and_parameters(job: Job, source: Source) -> tuple[Method, dict[str, Any]]:
    method = _auto_method(job, source) if job.method == "auto" else METHODS[job.method]
    if stray := [name for name in job.parameters if name not in method.parameter_names]:
        flags = (FLAGS.get(name, "--" + name.replace("_", "-")) for name in stray)
        raise InputError(f"{', '.join(flags)} does not apply to the method {method.name}")
    defaults = dict(method.command_defaults)
    # An eps is in the metric's units, so the data must not decide what it means.
    if "metric" in defaults and job.parameters.get("eps") is None and _are_directions(source, job.parameters):
        defaults["metric"] = "cosine"
    if method.finds_dense_regions and _is_along_globe(job, source, method):
        defaults["metric"] = "haversine"
    if "scale" in defaults and _has_one_unit(source, method, defaults | job.parameters):
        defaults["scale"] = None
    return method, defaults | job.parameters


def place_notes(job: Job, source: Source, model: Model) -> list[str]:
    """What was made of the places unasked, or how to ask for them."""
    if job.action != "fit":
        return []
    pipeline, is_dense = model.pipeline, METHODS[model.method].finds_dense_regions
    if place_axes(pipeline):
        if is_dense and job.method == "auto" and not job.parameters.keys() - {"columns", "exclude"}:
            return ["These are places, so they were clustered by density, in km. Give -k for k-means instead."]
        if "eps" in job.parameters and "metric" not in job.parameters:
            if model.parameters["metric"] == "haversine" or pipeline.points:
                return ["These are places, so --eps was read as kilometres."]
            return ["--eps was not read as kilometres. Give --metric haversine for that."]
        return []
    if "columns" in job.parameters:
        return []
    selection = candidates(source, None, job.parameters.get("exclude"))
    points = find_points(source, selection.left_out_as(GEOMETRY))
    pairs = (pair for pair in coordinate_pairs(selection.columns) if are_coordinates(source, pair))
    if not (places := [points] if points else next(pairs, None)):
        return []
    flags = f"--columns {shlex.quote(','.join(places))}" + (" and no --method" if job.method != "auto" else "")
    return [f"The table has places. To cluster by those alone, give {flags}."]


def _auto_method(job: Job, source: Source) -> Method:
    """Places go by density, unless the options suit only a method of centres, or ask for its kind of clusters."""
    parameters = job.parameters
    dense = next(method for method in METHODS.values() if method.finds_dense_regions)
    if parameters.get("metric") == "haversine":
        return dense
    # A level never changes the method, so that one which cannot be had is refused for its true cause.
    main_level = {name: value for name, value in parameters.items() if name not in (COARSE, FINE)}
    if dense.accepts({"metric": "haversine"} | main_level) and _are_only_places(source, parameters):
        # Density counts whole rows.
        has_fractions = source.weight_column and not pa.types.is_integer(source.schema.field(source.weight_column).type)
        has_k = parameters.get("n_clusters", "auto") != "auto"
        wants_centres = has_k or has_fractions or "metric" in parameters or job.will_be_updated
        if not (wants_centres and default_method("numbers").accepts(parameters)):
            return dense
    return default_method(_column_kinds(source, parameters))


def _are_only_places(source: Source, parameters: dict[str, Any]) -> bool:
    """Whether places are all that was named, or else the only informative numbers."""
    named = parameters.get("columns")
    names = candidates(source, named, None).columns if named else source.schema.names
    if not geometries(source, names) and not coordinate_pairs(names):  # This spares other tables a pass.
        return False
    return are_places(source, choose_numeric(source, named, parameters.get("exclude")).columns)


def _is_along_globe(job: Job, source: Source, method: Method) -> bool:
    """With the method named, an eps for a latitude and a longitude stays in their own units."""
    if not method.accepts({"metric": "haversine"} | job.parameters) or not _are_only_places(source, job.parameters):
        return False
    columns = choose_numeric(source, job.parameters.get("columns"), job.parameters.get("exclude")).columns
    return job.method == "auto" or job.parameters.get("eps") is None or is_one_geometry(source, columns)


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
    if not numbers and default_method("numbers").accepts(parameters) and _are_only_places(source, parameters):
        return "numbers"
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
    """A table's columns have different units. Directions have one already, and so do places by themselves."""
    if parameters.get("metric", "euclidean") != "euclidean":
        return True
    return method.takes == "numbers" and _are_only_places(source, parameters)

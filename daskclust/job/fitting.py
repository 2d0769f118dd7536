"""Getting a job's model: fitted afresh with the command line's defaults, updated, or just loaded."""

import inspect
from typing import Any

import pyarrow as pa

from daskclust.base.clusterer import Clusterer
from daskclust.base.updatable import UpdatableClusterer
from daskclust.errors import InputError
from daskclust.io.choice import as_names, candidates, choose_numeric, find_coordinates
from daskclust.io.columns import is_category as is_category_type
from daskclust.io.source import Source
from daskclust.io.survey import survey
from daskclust.job.spec import Job
from daskclust.models import estimator_class, load

FLAGS = {"n_clusters": "-k", "k_range": "--k-min or --k-max"}


def fit(job: Job, source: Source, previous: Clusterer | None) -> Clusterer:
    source = source.weighted(job.weight_column)
    method = _method_for(source, job.parameters) if job.method == "auto" else job.method
    estimator = estimator_class(method)
    accepted = inspect.signature(estimator).parameters
    if stray := [FLAGS.get(name, "--" + name.replace("_", "-")) for name in job.parameters if name not in accepted]:
        raise InputError(f"{', '.join(stray)} does not apply to the method {method}")
    defaults = {"scale": _default_scale(job.parameters)} if "scale" in accepted else {}
    model = estimator(**defaults | job.parameters).fit(source)
    return model.keep_numbers_of(previous, source) if previous else model


def load_for_update(job: Job) -> UpdatableClusterer:
    model = load(job.model or "")
    if not isinstance(model, UpdatableClusterer):
        raise InputError(f"a model of the method {model.method} cannot be updated. Fit again, with --keep-numbers")
    return model.set_params(**job.parameters)


def _method_for(source: Source, parameters: dict[str, Any]) -> str:
    """Follow the named columns. With none named, take the numeric ones if any is informative."""
    columns, exclude = parameters.get("columns"), parameters.get("exclude")
    if "categorical" in parameters:
        return "kprototypes"
    kinds = {name: source.schema.field(name).type for name in candidates(source, columns, exclude).columns}
    is_category = {name: is_category_type(kind) for name, kind in kinds.items()}
    has_text = any(is_category[name] and kind != pa.bool_() for name, kind in kinds.items())
    if columns is not None:
        return "kmeans" if not has_text else "kmodes" if all(is_category.values()) else "kprototypes"
    numbers = choose_numeric(source, None, exclude).columns
    has_numbers = any(not is_category[name] and not survey(source, [name])[name].is_constant for name in numbers)
    return "kmodes" if has_text and not has_numbers else "kmeans"


def _default_scale(parameters: dict[str, Any]) -> str | None:
    """A table's columns have different units. Directions and coordinates have one already."""
    columns = as_names(parameters.get("columns"))
    are_coordinates = len(columns) == 2 and find_coordinates(columns)
    return None if are_coordinates or parameters.get("metric", "euclidean") != "euclidean" else "standard"

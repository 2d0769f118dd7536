"""Getting a job's model: fitted afresh with the command line's defaults, updated, or just loaded."""

import inspect
from typing import Any

import pyarrow as pa

from daskclust.errors import InputError
from daskclust.estimators.base import Clusterer
from daskclust.estimators.loading import estimator_class
from daskclust.estimators.updatable import UpdatableClusterer
from daskclust.features.column_stats import column_stats
from daskclust.features.selection import are_coordinates, candidates, choose_numeric, find_coordinates
from daskclust.io.arrow_types import is_category as is_category_type
from daskclust.io.parquet.source import ParquetSource
from daskclust.io.source import Source
from daskclust.job.spec import Job

FLAGS = {"n_clusters": "-k", "k_range": "--k-min or --k-max"}


class NothingNew(Exception):
    """The model has learnt every row of a job that wants only new ones."""


def model_and_rows(job: Job, source: ParquetSource, earlier: Clusterer | None) -> tuple[Clusterer, ParquetSource]:
    """The model to label with, and the rows to label. `earlier` is the job's model, or has the numbers to keep."""
    if job.action == "fit":
        source.hold_small_files()
        return _fit(job, source.weighted(job.weight_column), earlier), source
    if earlier is None:
        raise InputError(f"{job.action} needs a model. Give a model file or a run's folder")
    source.require(earlier.columns_)
    return earlier, _update(job, earlier, source) if job.action == "update" else source


def _fit(job: Job, source: Source, previous: Clusterer | None) -> Clusterer:
    method = _method_for(source, job.parameters) if job.method == "auto" else job.method
    estimator = estimator_class(method)
    accepted = inspect.signature(estimator).parameters
    if stray := [FLAGS.get(name, "--" + name.replace("_", "-")) for name in job.parameters if name not in accepted]:
        raise InputError(f"{', '.join(stray)} does not apply to the method {method}")
    defaults = {"scale": _default_scale(source, method, job.parameters)} if "scale" in accepted else {}
    model = estimator(**defaults | job.parameters).fit(source)
    return model.keep_numbers_of(previous, source) if previous else model


def _update(job: Job, model: Clusterer, source: ParquetSource) -> ParquetSource:
    """Learn from the input, and give the rows to label."""
    if not isinstance(model, UpdatableClusterer):
        raise InputError(f"a model of the method {model.method} cannot be updated. Fit again, with --keep-numbers")
    new = model.new_rows(source)
    if job.only_new and not new.source.n_rows:
        raise NothingNew
    new.source.hold_small_files()
    as_fitted = model.get_params()
    model.set_params(**job.parameters).learn(source, new, job.weight_column).set_params(**as_fitted)
    return new.source if job.only_new else source


def _method_for(source: Source, parameters: dict[str, Any]) -> str:
    """Follow the named columns. With none named, take the numeric ones if any is informative."""
    columns, exclude = parameters.get("columns"), parameters.get("exclude")
    if "categorical" in parameters:
        return "kprototypes"
    kinds = {name: source.schema.field(name).type for name in candidates(source, columns, exclude).columns}
    is_category = {name: is_category_type(kind) for name, kind in kinds.items()}
    has_text = any(is_category[name] and kind != pa.bool_() for name, kind in kinds.items())
    if not has_text:
        return "kmeans"
    if columns is not None:
        return "kmodes" if all(is_category.values()) else "kprototypes"
    numbers = choose_numeric(source, None, exclude).columns
    has_numbers = any(not is_category[name] and not column_stats(source, [name])[name].is_constant for name in numbers)
    return "kmeans" if has_numbers else "kmodes"


def _default_scale(source: Source, method: str, parameters: dict[str, Any]) -> str | None:
    """A table's columns have different units. Directions have one already, and so do coordinates by themselves."""
    if parameters.get("metric", "euclidean") != "euclidean":
        return None
    named = parameters.get("columns")
    if method == "kprototypes" or not find_coordinates(named or source.schema.names):
        return "standard"
    columns = choose_numeric(source, named, parameters.get("exclude")).columns
    return None if are_coordinates(source, columns) else "standard"

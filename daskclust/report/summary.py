"""A model and its rows as plain values, which the page, the terminal and summary.json all draw on."""

import math
import platform
from datetime import UTC, datetime
from typing import Any

import dask
import numba
import numpy as np
import pyarrow as pa

from daskclust.explain.tally import Tally
from daskclust.explain.totals import describe_total
from daskclust.formatting import some
from daskclust.methods.registry import METHODS
from daskclust.model.levels import MAIN, Level
from daskclust.model.model import Model
from daskclust.options import Action
from daskclust.version import __version__

OF_THE_FIT = "About the fit, not these rows:"
# Of all the centres together: with a list column's slots, which nobody reads, and without. A value takes 25 bytes.
MAX_SLOT_VALUES, MAX_CENTRE_VALUES = 100_000, 1_000_000


def describe_model(model: Model) -> dict[str, Any]:
    algorithm, pipeline = METHODS[model.method].algorithm, model.pipeline
    summary = {
        "method": model.method,
        "columns": pipeline.columns,
        "left_out": model.inputs.left_out,
        "n_clusters": len(model.clusters.ids),
        "cluster_ids": model.clusters.ids.tolist(),
        "sizes": model.clusters.sizes.tolist(),
        "centres": algorithm.typical_values(model) if _are_centres_listed(model) else {},
        "scaled": bool(model.parameters.get("scale")) and not all(column.is_list for column in pipeline.numbers),
        "decisions": [
            *pipeline.decisions,
            *(f"Sharing one vote, as near copies: {some(own)}." for own in pipeline.copies),
        ],
        **algorithm.diagnostics(model),
        "structured": algorithm.is_structured(model),
        "notes": model.diagnostics.notes,
        "parameters": model.parameters,
    }
    if names := model.clusters.names:
        summary["names"] = {str(label): name for label, name in names.items()}
    if headlines := _titles(model.clusters):
        summary["descriptions"] = headlines
    if levels := {name: _describe_level(model, name) for name in model.levels if name != MAIN}:
        summary["levels"] = levels
    if choice := model.diagnostics.k_choice:
        summary["k_scores"] = {str(k): score for k, score in choice.scores.items()}
        summary["k_choice"] = {
            "range": [choice.low, choice.high],
            "n_small": choice.n_small,
            "case": choice.case,
        }
    return _finite(summary)


def _are_centres_listed(model: Model) -> bool:
    pipeline = model.pipeline
    limit = MAX_SLOT_VALUES if any(column.is_list for column in pipeline.numbers) else MAX_CENTRE_VALUES
    return len(model.clusters.ids) * (len(pipeline.axes) + len(pipeline.categories)) <= limit


def _describe_level(model: Model, name: str) -> dict[str, Any]:
    """With each of its clusters' main ones: those that it joins, or the one that it is a part of."""
    level = model.levels[name]
    return {
        "cluster_ids": level.ids.tolist(),
        "sizes": level.sizes.tolist(),
        "main_clusters": level.main_clusters(model.clusters.ids),
    } | ({"descriptions": titles} if (titles := _titles(level)) else {})


def _titles(level: Level) -> list[str]:
    """Of every cluster, or of none."""
    found = [level.headlines.get(cluster) for cluster in level.ids.tolist()]
    return [headline.title for headline in found if headline] if all(found) else []


def describe_rows(model: Model, tallies: dict[str, Tally], action: Action) -> dict[str, Any]:
    """The model, with the counts of the rows that it labelled."""
    tally = tallies[MAIN]
    summary: dict[str, Any] = describe_model(model) | {
        "action": action,
        "n_rows": tally.n_rows,
        "n_incomplete": tally.n_unplaced,
        "incomplete_by_column": {name: count for name, count in tally.gaps.items() if count},
        "n_noise": tally.n_noise,
        **_by_cluster(tally, model.clusters.ids),
        "mean_distances": tally.mean_distances[model.clusters.ids].tolist(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"daskclust": __version__, "python": platform.python_version()}
        | {module.__name__: module.__version__ for module in (dask, numba, np, pa)},
    }
    for name, level in summary.get("levels", {}).items():
        level |= _by_cluster(tallies[name], model.levels[name].ids)
    if action == "predict":
        summary["notes"] = [f"{OF_THE_FIT} {note}" for note in summary["notes"]]
    if action == "update":
        summary["changes"] = model.diagnostics.changes
    return _finite(summary)


def _by_cluster(tally: Tally, ids: np.ndarray) -> dict[str, Any]:
    totals = {name: describe_total(own, ids) for name, own in tally.totals.items()}
    return {"sizes": tally.sizes[ids].tolist()} | ({"totals": totals} if totals else {})


def _finite(value: Any) -> Any:
    """With None for every NaN and infinity, which JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

"""The contents of summary.json."""

import math
import platform
from datetime import UTC, datetime
from typing import Any

import dask
import numba
import numpy as np
import pyarrow as pa

from daskclust import __version__
from daskclust.estimators.base import Clusterer
from daskclust.estimators.updatable import UpdatableClusterer
from daskclust.explain.tally import Tally
from daskclust.formatting import display
from daskclust.io.runs import LABELS, MODEL, REPORT, SUMMARY
from daskclust.job.spec import Job

OF_THE_FIT = "About the fit, not these rows:"


def describe_model(model: Clusterer) -> dict[str, Any]:
    summary = {
        "method": model.method,
        "columns": model.columns_,
        "left_out": model.left_out_,
        "n_clusters": model.n_clusters_,
        "cluster_ids": model.cluster_ids_.tolist(),
        "sizes": model.sizes_.tolist(),
        "centres": model.describe_centres(),
        **model.evidence(),
        "structured": model.has_structure(),
        "notes": list(model.notes_),
        "parameters": model.plain_parameters(),
    }
    if isinstance(model, UpdatableClusterer) and (choice := model.k_choice_):
        summary["k_scores"] = {str(k): score for k, score in choice.scores.items()}
        summary["k_choice"] = {"range": [choice.low, choice.high], "n_small": choice.n_small}
    return _finite(summary)


def describe_run(job: Job, model: Clusterer, tally: Tally, seconds: float) -> dict[str, Any]:
    """The model, with the counts of the rows that this run labelled."""
    summary: dict[str, Any] = describe_model(model) | {
        "action": job.action,
        "n_rows": int(tally.counts.sum()),
        "n_incomplete": int(tally.counts[0]),
        "incomplete_by_column": {name: count for name, count in tally.gaps.items() if count},
        "n_noise": int(tally.counts[1]),
        "sizes": tally.sizes[model.cluster_ids_].tolist(),
        "mean_distances": tally.mean_distances[model.cluster_ids_].tolist(),
        "inputs": list(map(display, job.inputs)),
        "out": display(job.out),
        "files": [f"{LABELS}/", MODEL, SUMMARY],
        "label_column": job.label_column,
        "command": job.command,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(seconds, 2),
        "versions": {"daskclust": __version__, "python": platform.python_version()}
        | {module.__name__: module.__version__ for module in (dask, numba, np, pa)},
    }
    if job.report:
        summary["files"].append(REPORT)
    if job.action == "predict":
        summary["notes"] = [f"{OF_THE_FIT} {note}" for note in summary["notes"]]
    if job.action == "update" and isinstance(model, UpdatableClusterer):
        summary["changes"] = model.changes_
    return _finite(summary)


def _finite(value: Any) -> Any:
    """With None for every NaN and infinity, which JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

"""Running a job from its inputs to a finished output folder."""

import json
import logging
import time
import warnings
from typing import Any

from daskclust.engine.cluster import connect
from daskclust.errors import ClusteringWarning, InputError
from daskclust.estimators.base import Clusterer
from daskclust.estimators.loading import load
from daskclust.explain.tally import Tallier, Tally
from daskclust.features.completeness import require_most_placed
from daskclust.io.files import find_dataset
from daskclust.io.output import Output
from daskclust.io.parquet.source import ParquetSource, open_parquet
from daskclust.io.runs import LABELS, MODEL, REPORT, SUMMARY
from daskclust.job import fitting
from daskclust.job.labels import write_labels
from daskclust.job.spec import Job
from daskclust.job.summary import describe_run
from daskclust.report.page import render

log = logging.getLogger(__name__)


def run(job: Job) -> dict[str, Any]:
    """Do the job, and give its summary."""
    started = time.monotonic()
    output, dataset = Output(job.out, job.overwrite), find_dataset(job.inputs)
    output.refuse_overlap(job.inputs, [file.path for file in dataset.files if file.storage.is_local])
    earlier = load(str(path)) if (path := job.keep_numbers if job.action == "fit" else job.model) else None
    # The cluster closes first, so that no task still writes while the folder is published or removed.
    with output.staged() as folder, connect(job.cluster), warnings.catch_warnings():
        warnings.simplefilter("ignore", ClusteringWarning)  # They are in the summary's notes.
        source = open_parquet(dataset)
        _check_input(job, source)
        model, source = fitting.model_and_rows(job, source, earlier)

        tallier = Tallier.plan(model.placer(fitted_rows=job.action == "fit"), model.cluster_ids_, source, job.report)
        tally = write_labels(
            source, output.storage, f"{folder}/{LABELS}", tallier, job.label_column, job.distance_column
        )
        require_most_placed(tally.counts[0], tally.counts.sum(), tally.gaps)
        if job.action == "fit":
            model.baseline_ = tally.baseline(model.cluster_ids_)

        summary = describe_run(job, model, tally, time.monotonic() - started)
        summary["notes"] += [*job.notes, *source.type_keeper.notes]
        if job.report and (page := _report(model, tally, summary)):
            output.storage.write(f"{folder}/{REPORT}", page)
        model.save(output.storage.url_of(f"{folder}/{MODEL}"))
        output.storage.write(f"{folder}/{SUMMARY}", json.dumps(summary, indent=1, ensure_ascii=False).encode())
    facts = {key: summary[key] for key in ("out", "n_rows", "n_incomplete", "n_clusters", "seconds", "notes")}
    log.info("Finished", extra={"fields": facts})
    return summary


def _report(model: Clusterer, tally: Tally, summary: dict[str, Any]) -> bytes | None:
    """The page, whose verdict and headlines are added to the summary. If it fails, that is added instead."""
    log.info("Writing the report")
    try:
        page, in_words = render(model, model.profile_of(tally), summary)
        content = page.encode()
    except Exception as error:  # The labels are written, and matter more.
        log.debug("The report failed", exc_info=True)
        summary["files"].remove(REPORT)
        summary["notes"].append(f"There is no report, as making it failed ({error!r}). The labels and model are whole.")
        return None
    summary |= in_words
    return content


def _check_input(job: Job, source: ParquetSource) -> None:
    if not source.n_rows:
        raise InputError("the input has no rows")
    for flag, name in (("--label-column", job.label_column), ("--distance-column", job.distance_column)):
        if name in source.schema.names:
            raise InputError(f"the input already has a column {name!r}. Choose another name with {flag}")
    if job.label_column == job.distance_column:
        raise InputError("--label-column and --distance-column must differ")

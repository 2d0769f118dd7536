"""Running a job from its inputs to a finished output folder."""

import json
import logging
import time
import warnings
from dataclasses import replace
from typing import Any

from daskclust.base.clusterer import Clusterer
from daskclust.engine.cluster import connect
from daskclust.errors import ClusteringWarning, InputError
from daskclust.io.output import LABELS, MODEL, REPORT, SUMMARY, Output
from daskclust.io.parquet import ParquetSource, open_parquet
from daskclust.io.paths import find_files, is_local
from daskclust.io.recipe import require_most_placed
from daskclust.job import fitting
from daskclust.job.labels import LabelWriter
from daskclust.job.spec import Job
from daskclust.job.summary import describe_run
from daskclust.models import load
from daskclust.report.page import in_words, render

log = logging.getLogger(__name__)


def run(job: Job) -> dict[str, Any]:
    """Do the job, and give its summary."""
    started = time.monotonic()
    output, files = Output(job.out, job.overwrite), find_files(job.inputs)
    output.refuse_overlap(job.inputs, [file.path for file in files if is_local(file.fs)])
    # The cluster closes first, so that no task still writes while the folder is published or removed.
    with output.staged() as folder, connect(job.cluster), warnings.catch_warnings():
        warnings.simplefilter("ignore", ClusteringWarning)  # They are in the summary's notes.
        source = open_parquet(files)
        _check_input(job, source)
        model, source = _model_and_rows(job, source)

        tallier = model.tallier(source, fitted_rows=job.action == "fit")
        tallier = tallier if job.report else replace(tallier, sampled=[])
        tally = LabelWriter(output.fs, f"{folder}/{LABELS}", tallier, job.label_column, job.distance_column).write(
            source
        )
        require_most_placed(tally.counts[0], tally.counts.sum(), tally.gaps)
        if job.action == "fit":
            model.set_baseline(tally)

        summary = describe_run(job, model, tally, time.monotonic() - started)
        if job.report:
            log.info("Writing the report")
            profile = model.profile_of(tally)
            summary |= in_words(profile, summary)
            output.fs.pipe_file(f"{folder}/{REPORT}", render(model, profile, summary).encode())
        model.save(output.fs.unstrip_protocol(f"{folder}/{MODEL}"))
        output.fs.pipe_file(f"{folder}/{SUMMARY}", json.dumps(summary, indent=1, ensure_ascii=False).encode())
    facts = {key: summary[key] for key in ("out", "n_rows", "n_incomplete", "n_clusters", "seconds", "notes")}
    log.info("Finished", extra={"fields": facts})
    return summary


def _model_and_rows(job: Job, source: ParquetSource) -> tuple[Clusterer, ParquetSource]:
    if job.action == "fit":
        return fitting.fit(job, source, load(str(job.keep_numbers)) if job.keep_numbers else None), source
    model = load(job.model or "")
    source.require(model.columns_)
    return model, fitting.update(job, model, source) if job.action == "update" else source


def _check_input(job: Job, source: ParquetSource) -> None:
    if not source.n_rows:
        raise InputError("the input has no rows")
    for flag, name in (("--label-column", job.label_column), ("--distance-column", job.distance_column)):
        if name in source.schema.names:
            raise InputError(f"the input already has a column {name!r}. Choose another name with {flag}")
    if job.label_column == job.distance_column:
        raise InputError("--label-column and --distance-column must differ")

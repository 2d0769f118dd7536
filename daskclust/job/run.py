"""Running a job from its inputs to a finished output folder."""

import json
import logging
import time
import warnings
from typing import Any

from daskclust.engine.cluster import connect
from daskclust.errors import ClusteringWarning, InputError
from daskclust.explain.tally import Tallier
from daskclust.io.completeness import require_most_placed
from daskclust.io.output import Output
from daskclust.io.parquet import ParquetSource, open_parquet
from daskclust.io.paths import find_files, is_local
from daskclust.io.runs import LABELS, MODEL, REPORT, SUMMARY
from daskclust.job import fitting
from daskclust.job.labels import LabelWriter
from daskclust.job.spec import Job
from daskclust.job.summary import describe_run
from daskclust.models import load
from daskclust.report.page import render

log = logging.getLogger(__name__)


def run(job: Job) -> dict[str, Any]:
    """Do the job, and give its summary."""
    started = time.monotonic()
    output, files = Output(job.out, job.overwrite), find_files(job.inputs)
    output.refuse_overlap(job.inputs, [file.path for file in files if is_local(file.fs)])
    earlier = load(str(path)) if (path := job.keep_numbers if job.action == "fit" else job.model) else None
    # The cluster closes first, so that no task still writes while the folder is published or removed.
    with output.staged() as folder, connect(job.cluster), warnings.catch_warnings():
        warnings.simplefilter("ignore", ClusteringWarning)  # They are in the summary's notes.
        source = open_parquet(files)
        _check_input(job, source)
        model, source = fitting.model_and_rows(job, source, earlier)

        tallier = Tallier.plan(model.placer(fitted_rows=job.action == "fit"), model.cluster_ids_, source, job.report)
        writer = LabelWriter(output.fs, f"{folder}/{LABELS}", tallier, job.label_column, job.distance_column)
        tally = writer.write(source)
        require_most_placed(tally.counts[0], tally.counts.sum(), tally.gaps)
        if job.action == "fit":
            model.baseline_ = tally.baseline(model.cluster_ids_)

        summary = describe_run(job, model, tally, time.monotonic() - started)
        if job.report:
            log.info("Writing the report")
            page, in_words = render(model, model.profile_of(tally), summary)
            summary |= in_words
            output.fs.pipe_file(f"{folder}/{REPORT}", page.encode())
        model.save(output.fs.unstrip_protocol(f"{folder}/{MODEL}"))
        output.fs.pipe_file(f"{folder}/{SUMMARY}", json.dumps(summary, indent=1, ensure_ascii=False).encode())
    facts = {key: summary[key] for key in ("out", "n_rows", "n_incomplete", "n_clusters", "seconds", "notes")}
    log.info("Finished", extra={"fields": facts})
    return summary


def _check_input(job: Job, source: ParquetSource) -> None:
    if not source.n_rows:
        raise InputError("the input has no rows")
    for flag, name in (("--label-column", job.label_column), ("--distance-column", job.distance_column)):
        if name in source.schema.names:
            raise InputError(f"the input already has a column {name!r}. Choose another name with {flag}")
    if job.label_column == job.distance_column:
        raise InputError("--label-column and --distance-column must differ")

"""Running a job from its inputs to a finished output folder."""

import json
import logging
import time
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from daskclust.engine.cluster import connect
from daskclust.errors import InputError
from daskclust.explain.tally import Tallier, Tally
from daskclust.features.completeness import require_most_placed
from daskclust.io.files import find_dataset
from daskclust.io.output import Output
from daskclust.io.parquet.source import Chunk, ParquetSource, open_parquet
from daskclust.io.runs import MODEL, REPORT, SUMMARY
from daskclust.io.writer import write_rows
from daskclust.job.defaults import method_and_parameters
from daskclust.job.spec import Job
from daskclust.job.summary import describe_run
from daskclust.methods import operations
from daskclust.methods.operations import Fit
from daskclust.methods.registry import METHODS
from daskclust.model.model import Model
from daskclust.model.model_file import to_bytes
from daskclust.report.page import render

log = logging.getLogger(__name__)


class NothingNew(Exception):
    """The model has learnt every row of a job that wants only new ones."""

    def __init__(self, model: Model) -> None:
        self.model = model
        """With its ledger brought up to the input's present files."""


def run(job: Job) -> dict[str, Any]:
    """Do the job, and give its summary."""
    started = time.monotonic()
    added_columns = [name for name in (job.label_column, job.distance_column) if name]
    output, dataset = Output(job.out, job.overwrite), find_dataset(job.inputs, added_columns)
    output.refuse_overlap(job.inputs, [file.path for file in dataset.files if file.storage.is_local])
    earlier_path = job.keep_numbers if job.action == "fit" else job.model
    earlier = operations.load_model(str(earlier_path)) if earlier_path else None
    # The cluster closes first, so that no task still writes while the folder is published or removed.
    with output.staged() as staged, connect(job.cluster):
        source = open_parquet(dataset)
        _check_input(job, source)
        fit, source = _fit_and_rows(job, source, earlier)

        tallier, model = Tallier.plan(fit.labeller(), source, job.report), fit.model
        tally = write_rows(
            source, staged, partial(_label, tallier, job.label_column, job.distance_column), tallier.merge
        )
        require_most_placed(tally.n_unplaced, tally.n_rows, tally.gaps)
        if job.action == "fit":
            model = model.with_clusters(replace(model.clusters, baseline=tally.baseline(model.clusters.ids)))

        summary = describe_run(job, model, tally, time.monotonic() - started)
        summary["notes"] += [*job.notes, *dataset.notes, *source.type_keeper.notes]
        if job.report and (page := _report(model, tally, summary)):
            staged.write(REPORT, page)
        staged.write(MODEL, to_bytes(model))
        staged.write(SUMMARY, json.dumps(summary, indent=1, ensure_ascii=False).encode())
    facts = {key: summary[key] for key in ("out", "n_rows", "n_incomplete", "n_clusters", "seconds", "notes")}
    log.info("Finished", extra={"fields": facts})
    return summary


def _fit_and_rows(job: Job, source: ParquetSource, earlier: Model | None) -> tuple[Fit, ParquetSource]:
    """What to label with, and the rows to label. `earlier` is the job's model, or has the numbers to keep."""
    if job.action == "fit":
        source.hold_small_files()
        weighted = source.weighted(job.weight_column)
        method, parameters = method_and_parameters(job, weighted)
        fit = operations.fit(method, weighted, parameters)
        return fit.keep_numbers_of(earlier, weighted)[0] if earlier else fit, source
    if earlier is None:
        raise InputError(f"{job.action} needs a model. Give a model file or a run's folder")
    source.require(earlier.pipeline.columns)
    if job.action == "predict":
        return Fit(earlier), source
    if not METHODS[earlier.method].can_update:
        raise InputError(f"a model of the method {earlier.method} cannot be updated. Fit again, with --keep-numbers")
    new = earlier.new_rows(source)
    if job.only_new and new.is_empty:
        raise NothingNew(replace(earlier, ledger=new.ledger))
    assert isinstance(new.source, ParquetSource)
    new.source.hold_small_files()
    model = operations.update(earlier, new, job.weight_column, earlier.parameters | job.parameters)
    return Fit(model), new.source if job.only_new else source


def _label(
    tallier: Tallier, label_column: str, distance_column: str | None, chunk: Chunk
) -> tuple[dict[str, pa.Array], Tally]:
    prediction = tallier.labeller.predict(chunk.table)
    columns = {label_column: pa.array(prediction.labels)}
    if distance_column:
        columns[distance_column] = pa.array(prediction.distances, from_pandas=True)
    return columns, tallier.tally(chunk.first_row, chunk.table, prediction)


def _report(model: Model, tally: Tally, summary: dict[str, Any]) -> bytes | None:
    """The page, whose verdict and headlines are added to the summary. If it fails, that is added instead."""
    log.info("Writing the report")
    try:
        page, in_words = render(model, operations.profile_of(model, tally), summary)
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

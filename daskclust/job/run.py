"""Running a job from its inputs to a finished output folder."""

import json
import logging
import time
from dataclasses import replace
from typing import Any

from daskclust.engine.cluster import connect
from daskclust.errors import InputError, listed
from daskclust.explain.tally import Tallier, check_text_column
from daskclust.explain.totals import check_totals
from daskclust.features.completeness import require_most_placed
from daskclust.io.files import Dataset, find_dataset
from daskclust.io.hive import check_keys
from daskclust.io.output import Output
from daskclust.io.parquet.source import ParquetSource, open_parquet
from daskclust.io.runs import MODEL, SUMMARY
from daskclust.io.writer import write_rows
from daskclust.job.defaults import method_and_parameters, place_notes
from daskclust.job.explanation import explain
from daskclust.job.labelling import Labelling
from daskclust.job.spec import Job
from daskclust.job.summary import describe_run
from daskclust.methods import operations
from daskclust.methods.operations import Fit
from daskclust.methods.registry import METHODS
from daskclust.model.levels import COARSE, FINE, MAIN
from daskclust.model.model import Model
from daskclust.model.model_file import to_bytes
from daskclust.model.names import check_names, name_column, names_by_slot, unknown_numbers

log = logging.getLogger(__name__)


class NothingNew(Exception):
    """The model has learnt every row of a job that wants only new ones."""

    def __init__(self, model: Model) -> None:
        self.model = model
        """With its ledger brought up to the input's present files."""


def run(job: Job) -> dict[str, Any]:
    """Do the job, and give its summary."""
    started = time.monotonic()
    earlier_path = job.keep_numbers if job.action == "fit" else job.model
    earlier = operations.load_model(str(earlier_path)) if earlier_path else None
    added_columns = _added_columns(job, earlier)
    output, dataset = Output(job.out, job.overwrite), find_dataset(job.inputs, list(added_columns))
    output.refuse_overlap(job.inputs, [file.path for file in dataset.files if file.storage.is_local])
    # The cluster closes first, so that no task still writes while the folder is published or removed.
    with output.staged() as staged, connect(job.cluster):
        source = _open(job, dataset)
        _check_input(job, source, added_columns, earlier)
        fit, source = _fit_and_rows(job, source, earlier)
        on_places = place_notes(job, source, fit.model)
        model, written = fit.model.named(job.names), _written_columns(job, source, added_columns)
        if job.keep_columns:
            described = [*job.totals, *filter(None, [job.text_column])]
            source = source.with_columns({*written, *model.pipeline.columns, *described})

        talliers = {
            name: Tallier.plan(fit.labeller(name), level, source, job.report, job.text_column, job.totals)
            for name, level in model.levels.items()
        }
        columns = {level: job.column_of(level) for level in talliers}
        names = names_by_slot(model.clusters) if _has_names(job, earlier) else None
        labelling = Labelling(talliers, columns, job.distance_column, names)
        tallies = write_rows(source, staged, labelling.label, labelling.merge, written, job.partition_by)
        tally = tallies[MAIN]
        require_most_placed(tally.n_unplaced, tally.n_rows, tally.gaps)
        if job.action == "fit":
            model = model.with_level(MAIN, replace(model.clusters, baseline=tally.baseline(model.clusters.ids)))

        summary = describe_run(job, model, tallies, time.monotonic() - started)
        summary["notes"] += [*job.notes, *dataset.notes, *source.type_keeper.notes]
        summary["notes"] += on_places
        if problem := unknown_numbers(model.clusters, job.names):  # Not worth the loss of a finished fit.
            summary["notes"].append(f"Not all of --names was used: {problem}.")
        if job.report or job.text_column:
            model = explain(job, staged, model, tallies, summary)
        log.info("Saving the model")
        staged.write(MODEL, to_bytes(model))
        staged.write(SUMMARY, json.dumps(summary, indent=1, ensure_ascii=False).encode())
    facts = {key: summary[key] for key in ("out", "n_rows", "n_incomplete", "n_clusters", "seconds", "notes")}
    log.info("Finished", extra={"fields": facts})
    return summary


def _open(job: Job, dataset: Dataset) -> ParquetSource:
    if job.where is None:
        return open_parquet(dataset)
    from daskclust.io.filters.filtering import Where  # Its parser would slow every other run.

    return Where(dataset, job.where).open()


def _fit_and_rows(job: Job, source: ParquetSource, earlier: Model | None) -> tuple[Fit, ParquetSource]:
    """What to label with, and the rows to label. `earlier` is the job's model, or has the numbers to keep."""
    if job.action == "fit":
        if not job.keep_columns:
            source.hold_small_files()
        weighted = source.weighted(job.weight_column)
        method, parameters = method_and_parameters(job, weighted)
        fit = operations.fit(method, weighted, parameters)
        return fit.keep_numbers_of(earlier, weighted)[0] if earlier else fit, source
    if earlier is None:
        raise InputError(f"{job.action} needs a model. Give a model file or a run's folder")
    source.require(earlier.pipeline.columns)
    if job.action == "predict":
        check_names(earlier.clusters, job.names)
        return Fit(earlier), source
    if not METHODS[earlier.method].can_update:
        raise InputError(f"a model of the method {earlier.method} cannot be updated. Fit again, with --keep-numbers")
    new = earlier.new_rows(source)
    if job.only_new and new.is_empty:
        raise NothingNew(replace(earlier, ledger=new.ledger))
    assert isinstance(new.source, ParquetSource)
    if not job.keep_columns:
        new.source.hold_small_files()
    model = operations.update(earlier, new, job.weight_column, earlier.parameters | job.parameters)
    return Fit(model), new.source if job.only_new else source


def _added_columns(job: Job, earlier: Model | None) -> dict[str, str]:
    """With the flag that names each."""
    levels = earlier.levels if earlier and job.action != "fit" else [MAIN, *job.parameters.keys() & {COARSE, FINE}]
    columns = dict.fromkeys(map(job.column_of, levels), "--label-column")
    if _has_names(job, earlier):
        columns[name_column(job.label_column)] = "--label-column"
    if job.distance_column in columns:
        raise InputError(f"--label-column and --distance-column must differ, but both give {job.distance_column!r}")
    return columns | ({job.distance_column: "--distance-column"} if job.distance_column else {})


def _has_names(job: Job, earlier: Model | None) -> bool:
    """Known before the fit, so that the columns written never depend on the clusters found."""
    return any(((earlier.clusters.names if earlier else {}) | job.names).values())


def _written_columns(job: Job, source: ParquetSource, added_columns: dict[str, str]) -> list[str]:
    """Of the input's: the kept ones in the order given, and the keys."""
    named = dict.fromkeys([*(job.keep_columns or source.schema.names), *job.partition_by])
    return [name for name in named if name not in added_columns]


def _check_input(job: Job, source: ParquetSource, added_columns: dict[str, str], earlier: Model | None) -> None:
    if not source.n_rows:
        if job.where and job.only_new and earlier:
            raise NothingNew(earlier)
        raise InputError(f"no row meets --where {job.where!r}" if job.where else "the input has no rows")
    for name, flag in added_columns.items():
        if name in source.schema.names and name in (job.keep_columns or [name]):
            raise InputError(f"the input already has a column {name!r}. Choose another name with {flag}")
    if (key := name_column(job.label_column)) in job.partition_by and key not in {*added_columns, *source.schema.names}:
        raise InputError(f"--partition-by names {key!r}, but the clusters have no names. Give them some with --names")
    source.require(written := _written_columns(job, source, added_columns))
    check_text_column(source, job.text_column)
    check_totals(source, job.totals)
    check_keys(source.with_columns(written).schema, job.partition_by)
    if len(set(job.partition_by)) < len(job.partition_by):
        raise InputError(f"--partition-by names a column twice in {listed(job.partition_by)}")
    for key in job.partition_by:
        if alike := [name for name in (*written, *added_columns) if name != key and name.lower() == key.lower()]:
            raise InputError(f"--partition-by names {key!r}, which some readers would take for the column {alike[0]!r}")
    if job.distance_column in job.partition_by:
        raise InputError("--partition-by cannot name folders by a distance")
    if not {*written, *added_columns} - set(job.partition_by):
        raise InputError("--partition-by would leave the files with no column. Keep one more")

"""Scheduled runs: each writes a fresh folder, and then moves a pointer to it."""

import logging
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any
from uuid import uuid4

from daskclust.errors import RunError
from daskclust.io.output import Output
from daskclust.io.runs import LATEST, MODEL, SUCCESS, last_finished, model_in, read_latest
from daskclust.job.run import NothingNew, run
from daskclust.job.spec import Job
from daskclust.model.model import Model
from daskclust.model.model_file import to_bytes

log = logging.getLogger(__name__)


def run_scheduled(job: Job, day: date) -> dict[str, Any] | None:
    """Run a job whose `out` is the folder of all its runs. An update with no new rows gives None."""
    root, out = Output(job.out, overwrite=False), job.out.rstrip("/")
    root.refuse_overlap(job.inputs)
    parent, notes = _latest_run(root) if job.action == "update" or job.keep_numbers is True else (None, [])
    name = f"{day}T{datetime.now(UTC):%H%M%S.%f}-{uuid4().hex[:6]}"
    previous = parent and f"{out}/{parent}/{MODEL}"
    job = replace(
        job, out=f"{out}/{name}", notes=notes, keep_numbers=previous if job.keep_numbers is True else job.keep_numbers
    )
    is_update = job.action == "update"
    if is_update and (model := previous or job.model):
        changeable = {key: value for key, value in job.parameters.items() if key == "forgetting"}
        if fixed := job.parameters.keys() - changeable.keys():
            log.info("The model keeps its own %s: those keys serve only the first fit", ", ".join(sorted(fixed)))
        job = replace(job, model=model, parameters=changeable, only_new=True)
    elif is_update:
        job = replace(job, action="fit", notes=[f"{root.url} held no model to update, so this run fitted the first."])
        job = replace(job, will_be_updated=True)

    try:
        summary = run(job)
    except NothingNew as nothing_new:
        log.info("The model has learnt every row, so there is nothing to do")
        if parent:
            _renew(root, parent, nothing_new.model)
        return None
    current = read_latest(root.storage, root.path)
    if is_update and current not in (None, parent, name):
        # These go first, so that the rest never looks finished.
        root.storage.remove_files(f"{root.path}/{name}/{entry}" for entry in (MODEL, SUCCESS))
        root.storage.remove_folder(f"{root.path}/{name}")
        raise RunError(f"another run moved {LATEST} meanwhile, and its model lacks these rows. Run again to add them")
    if current and current > name and not is_update:
        log.warning("A later run has finished, so %s still points to %s", LATEST, current)
    else:
        _point_to(root, name)
    return summary


def _latest_run(root: Output) -> tuple[str | None, list[str]]:
    """Its name, and a note if the pointer to it was lost. Starting afresh would renumber the clusters."""
    if name := read_latest(root.storage, root.path):
        model_in(root.storage, root.path)  # Stops the job if the model has gone.
        return name, []
    if name := last_finished(root.storage, root.path):
        _point_to(root, name)
        return name, [f"The file {LATEST} was missing, so this run went on from the last finished one, {name}."]
    return None, []


def _renew(root: Output, name: str, model: Model) -> None:
    """Through a spell with no new rows, a table's old files are vacuumed, and a store's lifecycle rules go by age."""
    root.storage.write(f"{root.path}/{name}/{MODEL}", to_bytes(model))
    if read_latest(root.storage, root.path) in (None, name):
        _point_to(root, name)


def _point_to(root: Output, name: str) -> None:
    root.storage.write(f"{root.path}/{LATEST}", f"{name}\n".encode())

"""Scheduled runs: each writes a fresh folder, and then moves a pointer to it."""

import logging
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import Any
from uuid import uuid4

from daskclust.errors import RunError
from daskclust.io.output import Output
from daskclust.io.paths import write_whole
from daskclust.io.runs import LATEST, SUCCESS, read_latest
from daskclust.job.fitting import NothingNew
from daskclust.job.run import run
from daskclust.job.spec import Job

log = logging.getLogger(__name__)


def run_scheduled(job: Job, day: date) -> dict[str, Any] | None:
    """Run a job whose `out` is the folder of all its runs. An update with no new files gives None."""
    root, out = Output(job.out, overwrite=False), job.out.rstrip("/")
    root.refuse_overlap(job.inputs)
    parent = read_latest(root.fs, root.path)
    name = f"{day}T{datetime.now(UTC):%H%M%S.%f}-{uuid4().hex[:6]}"
    previous = parent and f"{out}/{parent}"
    job = replace(job, out=f"{out}/{name}", keep_numbers=previous if job.keep_numbers is True else job.keep_numbers)
    is_update = job.action == "update"
    if is_update and (model := previous or job.model):
        changeable = {key: value for key, value in job.parameters.items() if key == "forgetting"}
        if fixed := job.parameters.keys() - changeable.keys():
            log.info("The model keeps its own %s: those keys serve only the first fit", ", ".join(sorted(fixed)))
        job = replace(job, model=model, parameters=changeable, only_new=True)
    elif is_update:
        log.info("There is no model yet, so this run fits the first")
        job = replace(job, action="fit")

    try:
        summary = run(job)
    except NothingNew:
        log.info("The model has seen every input file, so there is nothing to do")
        return None
    current = read_latest(root.fs, root.path)
    if is_update and current != parent:
        root.fs.rm(f"{root.path}/{name}/{SUCCESS}")  # First, so that what is left never looks finished.
        root.fs.rm(f"{root.path}/{name}", recursive=True)
        raise RunError(f"another run moved {LATEST} meanwhile, and its model lacks these rows. Run again to add them")
    if current and current > name and not is_update:
        log.warning("A later run has finished, so %s still points to %s", LATEST, current)
    else:
        write_whole(root.fs, f"{root.path}/{LATEST}", f"{name}\n".encode())
    return summary

"""What a run's folder holds, and the pointer to the latest of several runs."""

import re

from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.storage import Storage

LABELS, MODEL, SUMMARY, REPORT, SUCCESS = "labels", "model.npz", "summary.json", "report.html", "_SUCCESS"
ENTRIES = (LABELS, MODEL, SUMMARY, REPORT, SUCCESS)
LATEST = "latest"
STAGING = "_staging-"
SCHEDULED_RUN = re.compile(r"\d{4}-\d\d-\d\dT\d{6}\.\d{6}-[0-9a-f]{6}")


def read_latest(storage: Storage, folder: str) -> str | None:
    """The name of the run that a folder's pointer names. A storage failure must not pass for no pointer."""
    try:
        return storage.fs.cat_file(f"{folder}/{LATEST}").decode().strip()
    except (FileNotFoundError, NotADirectoryError):
        return None


def last_finished(storage: Storage, folder: str) -> str | None:
    """The name of the scheduled run that finished last, for a folder that has lost its pointer."""
    runs = [entry for entry in storage.entries_if_any(folder) if SCHEDULED_RUN.fullmatch(entry.name)]
    contents = storage.each(lambda run: {entry.name for entry in storage.entries_if_any(run.path)}, runs)
    finished = [
        (storage.fs.modified(f"{run.path}/{SUCCESS if SUCCESS in names else MODEL}"), run.name)
        for run, names in zip(runs, contents, strict=True)
        if _is_finished(names)
    ]
    if finished:
        return max(finished)[1]
    if any(SUCCESS in names for names in contents):
        raise _lost_model_error(folder)
    return None


def model_in(storage: Storage, folder: str) -> str:
    """The model file of the run that a folder is, or that its pointer names."""
    if name := read_latest(storage, folder):  # The pointer is written only once its run is finished.
        if not storage.info(f"{folder}/{name}/{MODEL}"):
            raise _lost_model_error(folder)
        return f"{folder}/{name}/{MODEL}"
    if not storage.info(f"{folder}/{SUCCESS}"):
        raise InputError(f"{display(folder)} is not a finished run: it has no {SUCCESS}. Give a model file or a run")
    return f"{folder}/{MODEL}"


def _is_finished(names: set[str]) -> bool:
    """A lifecycle rule may expire the mark and spare the renewed model. An unfinished run has a staging folder."""
    return MODEL in names and (SUCCESS in names or not any(name.startswith(STAGING) for name in names))


def _lost_model_error(folder: str) -> InputError:
    return InputError(
        f"the model of the latest run in {display(folder)} is gone, perhaps by a lifecycle rule. Restore it, "
        "or start again in an empty folder, with new cluster numbers"
    )

"""What a run's folder holds, and the pointer to the latest of several runs."""

from fsspec import AbstractFileSystem

from daskclust.errors import InputError
from daskclust.formatting import display

LABELS, MODEL, SUMMARY, REPORT, SUCCESS = "labels", "model.npz", "summary.json", "report.html", "_SUCCESS"
ENTRIES = (LABELS, MODEL, SUMMARY, REPORT, SUCCESS)
LATEST = "latest"


def read_latest(fs: AbstractFileSystem, folder: str) -> str | None:
    """The name of the run that a folder's pointer names. A storage failure must not pass for no pointer."""
    try:
        return fs.cat_file(f"{folder}/{LATEST}").decode().strip()
    except (FileNotFoundError, NotADirectoryError):
        return None


def finished_run(fs: AbstractFileSystem, folder: str) -> str:
    """The run that a folder is, or that its pointer names."""
    run = f"{folder}/{name}" if (name := read_latest(fs, folder)) else folder
    if not fs.exists(f"{run}/{SUCCESS}"):
        raise InputError(f"{display(run)} is not a finished run: it has no {SUCCESS}. Give a model file or a run")
    return run

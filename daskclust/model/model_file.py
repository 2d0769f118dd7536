"""The model file: NumPy arrays plus one JSON document, and never a pickle."""

import io
import json
import posixpath
import zipfile
import zlib
from typing import Any

import numpy as np

from daskclust import __version__
from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.runs import LATEST, model_in
from daskclust.io.storage import PathLike, locate

FORMAT = "daskclust-model"
FORMAT_VERSION = 2


def write_model(url: PathLike, state: dict[str, Any]) -> None:
    """Store nested dicts, lists, scalars and arrays."""
    arrays: dict[str, Any] = {}

    def stow(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"a model file cannot hold {type(value).__name__}")
        arrays[name := f"array{len(arrays)}"] = value
        return {"$array": name}

    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
    document = json.dumps(header | state, default=stow)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, meta=np.frombuffer(document.encode(), np.uint8), **arrays)
    storage, path = locate(url)
    storage.write(path, buffer.getvalue())


def read_model(url: PathLike) -> dict[str, Any]:
    """Read a model file, or the one in a finished run's folder."""
    storage, path = locate(url)
    try:
        is_folder = storage.fs.info(path)["type"] == "directory"
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"the model {display(url)} does not exist. Give a model file or a run's folder") from error
    if is_folder or path.endswith(f"/{LATEST}"):
        path = model_in(storage, path if is_folder else posixpath.dirname(path))
    content = storage.fs.cat_file(path)
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content)) as archive:
            state = json.loads(
                archive["meta"].tobytes(),
                object_hook=lambda entry: archive[entry["$array"]] if entry.keys() == {"$array"} else entry,
            )
        version = int(state["format_version"]) if state["format"] == FORMAT else None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError):
        version = None
    if version is None:
        raise InputError(f"{display(url)} is not a daskclust model file, or is cut short or damaged")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{display(url)} has format version {version}, from a newer daskclust. "
            f"This release reads up to version {FORMAT_VERSION}: upgrade daskclust"
        )
    return _from_version_1(state) if version == 1 else state


def _from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew the files that it had learnt only by their digests."""
    if "seen_files" in state:
        state["ledger"] = {
            "digests": state.pop("seen_files"),
            "records": np.empty(0),
            "columns": [],
            "table_versions": {},
        }
    return state

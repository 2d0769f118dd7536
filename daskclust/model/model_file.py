"""The model file: NumPy arrays plus one JSON document, and never a pickle.

A record is stored as its class's name and its fields. Only the classes that a method lists are ever built.
"""

import dataclasses
import io
import json
import math
import posixpath
import zipfile
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from daskclust.errors import InputError
from daskclust.features.pipeline import FeaturePipeline, NumberColumn
from daskclust.features.steps import Step
from daskclust.features.vocabulary import Category, Vocabulary
from daskclust.formatting import display
from daskclust.io.ledger.ledger import Ledger
from daskclust.io.runs import LATEST, model_in
from daskclust.io.storage import PathLike, Storage, locate
from daskclust.model.diagnostics import Diagnostics, KChoice
from daskclust.model.levels import Baseline, Headline, Level, Part
from daskclust.model.model import Inputs, Model
from daskclust.model.rules import Among, Range, Rule, Rules
from daskclust.version import __version__

FORMAT = "daskclust-model"
FORMAT_VERSION = 2
SHARED_RECORDS = (
    Model,
    Inputs,
    Level,
    Baseline,
    Headline,
    Part,
    Diagnostics,
    KChoice,
    Ledger,
    FeaturePipeline,
    NumberColumn,
    Vocabulary,
    Category,
    Rules,
    Rule,
    Range,
    Among,
)


def to_bytes(model: Model) -> bytes:
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__, "method": model.method}
    document = json.dumps(header | {"model": _to_json(model, arrays)}, allow_nan=False)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, meta=np.frombuffer(document.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def find_model(url: PathLike) -> tuple[Storage, str]:
    """A model file, or the one in a finished run's folder."""
    storage, path = locate(url)
    if (info := storage.info(path)) is None:
        raise InputError(f"the model {display(url)} does not exist. Give a model file or a run's folder")
    is_folder = info["type"] == "directory"
    if is_folder or path.endswith(f"/{LATEST}"):
        path = model_in(storage, path if is_folder else posixpath.dirname(path))
    return storage, path


def read_document(url: PathLike) -> dict[str, Any]:
    """The contents of a model file of any version."""
    storage, path = find_model(url)
    content = storage.fs.cat_file(path)
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content)) as archive:
            document = json.loads(
                archive["meta"].tobytes(),
                object_hook=lambda entry: archive[entry["$array"]] if entry.keys() == {"$array"} else entry,
            )
        version = int(document["format_version"]) if document["format"] == FORMAT else None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError):
        version = None
    if version is None:
        raise InputError(f"{display(url)} is not a daskclust model file, or is cut short or damaged")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{display(url)} has format version {version}, from a newer daskclust. "
            f"This release reads up to version {FORMAT_VERSION}: upgrade daskclust"
        )
    return document


def from_document(document: dict[str, Any], method_records: Iterable[type]) -> Model:
    records = {kind.__name__: kind for kind in (*SHARED_RECORDS, *_subclasses(Step), *method_records)}
    return _from_json(document["model"], records)


def _to_json(value: Any, arrays: dict[str, Any]) -> Any:
    """What JSON lacks becomes an object with a key that starts with $."""
    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = value
        return {"$array": name}
    if isinstance(value, pa.Array):
        return {"$arrow": str(value.type), "values": _to_json(value.to_pylist(), arrays)}
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        names = getattr(value, "_fields", None) or [own.name for own in dataclasses.fields(value)]
        return {"$record": type(value).__name__} | {name: _to_json(getattr(value, name), arrays) for name in names}
    if isinstance(value, dict):  # Its keys may be numbers, or a user's text that starts with $.
        return {"$dict": [[_to_json(key, arrays), _to_json(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list):
        return [_to_json(item, arrays) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return {"$float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _from_json(value: Any, records: dict[str, type]) -> Any:
    if isinstance(value, list):
        return [_from_json(item, records) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _from_json(item, records) for key, item in value.items()}
    if "$arrow" in fields:
        return pa.array(fields["values"], pa.type_for_alias(fields["$arrow"]))
    if "$record" not in fields:
        return dict(fields["$dict"]) if "$dict" in fields else float(fields["$float"])
    if (name := fields.pop("$record")) not in records:
        raise InputError(f"the model holds a {name!r}, which this release lacks. Upgrade daskclust")
    return records[name](**fields)


def _subclasses(kind: type) -> list[type]:
    children: list[type] = kind.__subclasses__()
    return [found for child in children for found in (child, *_subclasses(child))]

"""Finding the files that a path, folder, glob or URL names."""

import glob
import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote
from uuid import uuid4

import fsspec
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from daskclust.errors import InputError
from daskclust.formatting import display

PathLike = str | os.PathLike[str]
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
S3_CONNECTIONS = 128  # With the default 10, copying a large run into place would take longer than the run.


class File(NamedTuple):
    fs: AbstractFileSystem
    path: str
    keys: dict[str, str | None]
    """The hive partition keys of the folders between the input and the file."""


def locate(url: PathLike) -> tuple[AbstractFileSystem, str]:
    """The filesystem and absolute path of a URL. Credentials come from each process's own environment."""
    url, options = os.fspath(url), {}
    if url.startswith("s3://"):
        given = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        options["config_kwargs"] = {"max_pool_connections": S3_CONNECTIONS} | given
    try:
        return fsspec.core.url_to_fs(url, use_listings_cache=False, **options)
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot open {display(url)}: {error}") from error


def is_local(fs: AbstractFileSystem) -> bool:
    return isinstance(fs, LocalFileSystem)


def stamp(info: dict[str, Any]) -> tuple[Any, ...]:
    """What changes in a file's details when the file does."""
    return info["size"], *(info.get(key) for key in ("ETag", "etag", "mtime"))


def find_files(inputs: Iterable[PathLike]) -> list[File]:
    """Each data file once: inputs in the order given, and names in natural order (2 before 10)."""
    files: dict[tuple[Any, str], File] = {}
    places = [(url, *locate(url)) for url in inputs]
    roots: dict[Any, list[str]] = {}
    for _, fs, path in places:
        roots.setdefault(fs.protocol, []).append(glob_root(fs, path))
    # Keys count from the inputs' common folder, so a glob gives the same whether or not a shell expands it.
    bases = {protocol: posixpath.commonpath(paths) for protocol, paths in roots.items()}
    for url, fs, path in places:
        root, found = _expand(fs, path)
        visible = [file for file in found if not any(map(_is_hidden, _parts_below(root, file)))]
        if not visible:
            problem = "holds no data files" if fs.exists(path) else "does not exist, or matches no file"
            raise InputError(f"{display(url)} {problem}. Give a Parquet file, folder or glob")
        visible.sort(key=_natural)
        for file, real in zip(visible, real_paths(visible) if is_local(fs) else visible, strict=True):
            files.setdefault(
                (fs.protocol, real), File(fs, file, hive_keys(_parts_below(bases[fs.protocol], file)[:-1]))
            )
    return list(files.values())


def real_paths(files: Iterable[str]) -> list[str]:
    """Local files' paths with all links followed. Each folder is resolved once, however many files it holds."""
    real_folder = cache(os.path.realpath)
    paths = (os.path.join(real_folder(folder), name) for folder, name in map(os.path.split, files))
    return [os.path.realpath(path) if os.path.islink(path) else path for path in paths]


def hive_keys(folders: Iterable[str]) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in folders)
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, is_key, value in pairs if is_key}


def glob_root(fs: AbstractFileSystem, path: str) -> str:
    """The path itself, or the part of a glob before its first wildcard."""
    if not glob.has_magic(path) or fs.exists(path):
        return path
    return re.split(r"[*?[]", path)[0].rpartition("/")[0]


def write_whole(fs: AbstractFileSystem, path: str, content: bytes) -> None:
    """Write a file so that a reader sees the old content or the new, never a part."""
    if not is_local(fs):
        fs.pipe_file(path, content)
        return
    folder, name = posixpath.split(path)
    draft = f"{folder}/.{name}.{uuid4().hex[:12]}"
    try:
        fs.pipe_file(draft, content)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)


def _expand(fs: AbstractFileSystem, path: str) -> tuple[str, list[str]]:
    root = glob_root(fs, path)
    matches = fs.glob(path, detail=True) if root != path else {path: {}} if fs.exists(path) else {}
    return root, [file for match, info in matches.items() for file in _files_under(fs, match, info)]


def _files_under(fs: AbstractFileSystem, path: str, info: dict[str, Any]) -> list[str]:
    if info.get("type") == "file" or not fs.isdir(path):
        return [path]
    if is_local(fs):  # fsspec does not enter linked folders.
        return [
            f"{folder}/{name}"
            for folder, _, names in os.walk(path, onerror=_refuse, followlinks=True)
            for name in names
        ]
    return [file for file in fs.find(path) if not file.endswith("/")]


def _refuse(error: OSError) -> None:
    """By default, a folder that cannot be listed would be passed over, and its rows lost."""
    if not _is_hidden(os.path.basename(error.filename)) and not error.filename.endswith("lost+found"):
        raise InputError(f"cannot list {error.filename}: {error.strerror}. Make it readable, or leave it out")


def _parts_below(root: str, path: str) -> list[str]:
    return [part for part in path[len(root) :].split("/") if part]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith(".crc")


def _natural(path: str) -> list[Any]:
    return [(int(run), run) if i % 2 else run for i, run in enumerate(re.split(r"([0-9]+)", path))]

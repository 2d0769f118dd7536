"""Local disks and remote stores, through operations that take paths literally and never hide a failure.

fsspec's own `glob`, `find`, `rm` and `copy` expand wildcards in paths, pass over folders that they cannot list, or
drop a store's errors. Nothing here uses them.
"""

import os
import posixpath
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from http import HTTPStatus
from pathlib import PurePosixPath
from typing import IO, Any, NamedTuple, TypeVar
from uuid import uuid4

import fsspec
import pyarrow as pa
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from daskclust.errors import InputError, RunError
from daskclust.formatting import display

T = TypeVar("T")
R = TypeVar("R")
PathLike = str | os.PathLike[str]

CONNECTIONS = 128  # With s3fs's default of 10, copying a large run into place would take longer than the run.
HADOOP_FOLDER_MARKER = "_$folder$"


class Entry(NamedTuple):
    path: str
    is_folder: bool

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


class Storage:
    """The filesystem that a URL lies on.

    Only the URL travels in a task. A pickled fsspec filesystem would carry this process's configured secrets, so
    each process makes its own, from its own environment.
    """

    def __init__(self, url: str) -> None:
        self.url = url
        self._per_thread = threading.local()  # An FTP or SFTP connection cannot be shared.

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Storage, (self.url,)

    @property
    def fs(self) -> AbstractFileSystem:
        if not hasattr(self._per_thread, "fs"):
            self._per_thread.fs = _open_filesystem(self.url)[0]
        return self._per_thread.fs

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def is_web(self) -> bool:
        return self.url.startswith(("http://", "https://"))

    @property
    def has_folders(self) -> bool:
        """Whether folders are real, and can be renamed. An object store has only keys."""
        return type(self.fs).mv is not AbstractFileSystem.mv and not self.fs.async_impl

    def url_of(self, path: str) -> str:
        """The URL of a path on this storage. fsspec's `unstrip_protocol` would drop the host."""
        if self.is_local or "://" in path:
            return path
        own_path = _open_filesystem(self.url)[1]
        prefix, found, _ = self.url.rpartition(own_path.partition("/")[2] or own_path)
        if found and "/" in own_path:
            return prefix + path.partition("/")[2]
        return self.fs.unstrip_protocol(path)

    def info(self, path: str) -> dict[str, Any] | None:
        """A file's or folder's details, or None if it does not exist."""
        try:
            with self._true_cause(path):
                return self.fs.info(path)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def open(self, path: str, mode: str) -> IO[bytes]:
        """For Arrow, which buffers its own reads, and reads a local file without the GIL."""
        with self._true_cause(path):
            return pa.OSFile(path, mode) if self.is_local else self.fs.open(path, mode, cache_type="none")

    def entries(self, folder: str) -> list[Entry]:
        """What a folder holds, with links followed. A missing folder raises FileNotFoundError."""
        try:
            return self._list(folder.rstrip("/"))
        except (FileNotFoundError, NotADirectoryError) as error:
            raise FileNotFoundError(f"the folder {display(folder)} is gone") from error
        except PermissionError as error:
            reason = error.strerror or error
            raise InputError(f"cannot list {display(folder)}: {reason}. Make it readable, or leave it out") from error
        except OSError as error:
            raise RunError(f"cannot list {display(folder)}: {error.strerror or error}") from error

    def entries_if_any(self, folder: str) -> list[Entry]:
        try:
            return self.entries(folder)
        except FileNotFoundError:
            return []

    def files_under(self, folder: str) -> list[str]:
        """Every file, at any depth and hidden or not."""
        files = []
        for entry in self.entries_if_any(folder):
            files += self.files_under(entry.path) if entry.is_folder else [entry.path]
        return files

    def real_paths(self, paths: Iterable[str]) -> list[str]:
        """The paths with all links resolved. Each folder is resolved once, however many files it holds."""
        if not self.is_local:
            return list(map(posixpath.normpath, paths))
        real_folder = cache(_real_path)
        return [
            _real_path(path)
            if os.path.islink(path)
            else posixpath.join(real_folder(posixpath.dirname(path)), posixpath.basename(path))
            for path in paths
        ]

    def count_links(self, path: str) -> int:
        """How many of the names in a path are links."""
        own = PurePosixPath(path)
        return sum(map(os.path.islink, (own, *own.parents))) if self.is_local else 0

    def make_folder(self, path: str) -> None:
        if self.has_folders:
            self.fs.makedirs(path, exist_ok=True)

    def write(self, path: str, content: bytes) -> None:
        """Write a file so that a reader sees the old content or the new, never a part."""
        if not self.is_local:
            self.fs.pipe_file(path, content)
            return
        folder, name = posixpath.split(path)
        draft = f"{folder}/.{name}.{uuid4().hex[:12]}"
        try:
            self.fs.pipe_file(draft, content)
            os.replace(draft, path)
        finally:
            with suppress(FileNotFoundError):
                os.remove(draft)

    def rename(self, source: str, target: str) -> None:
        """Only on storage that `has_folders`."""
        if self.is_local:
            os.rename(source, target)
        else:
            self.fs.mv(source, target)

    def copy_files(self, names: Iterable[str], source: str, target: str) -> None:
        """From one folder to another."""
        self.each(lambda name: self.fs.cp_file(f"{source}/{name}", f"{target}/{name}"), sorted(names))

    def remove_files(self, paths: Iterable[str]) -> None:
        self.each(lambda path: self.fs.rm_file(path), paths)

    def remove_folder(self, folder: str) -> None:
        """With all that it holds. A link is removed, and what it leads to is left alone."""
        if not self.has_folders:
            self.remove_files(self.files_under(folder))
            return
        for entry in self.entries(folder):
            if entry.is_folder and not (self.is_local and os.path.islink(entry.path)):
                self.remove_folder(entry.path)
            else:
                self.fs.rm_file(entry.path)
        self.fs.rmdir(folder)

    def each(self, request: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Make a request for each item, many at once where the store allows. None is under way on return."""
        if not self.fs.async_impl:
            return list(map(request, items))
        pool = ThreadPoolExecutor(CONNECTIONS)
        try:
            return list(pool.map(request, items))
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def _true_cause(self, path: str) -> Iterator[None]:
        """fsspec reports every failure of a web server as a missing file."""
        try:
            yield
        except FileNotFoundError as error:
            cause: Any = error.__cause__
            status = getattr(cause, "status", None)
            if not self.is_web or status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                raise
            reason = f"the server answered {status} {cause.message}" if status else str(cause) or repr(cause)
            raise RunError(f"cannot read {display(path)}: {display(reason)}") from error

    def _list(self, folder: str) -> list[Entry]:
        if self.is_local:  # fsspec takes a linked folder for a file.
            with os.scandir(folder or "/") as found:
                return [Entry(f"{folder}/{item.name}", item.is_dir()) for item in found]
        listed = {
            Entry(item["name"].rstrip("/"), item["type"] == "directory")
            for item in self.fs.ls(folder or "/", detail=True)
        }
        # Consoles and Hadoop mark a folder with an empty object: inside it, or beside it under a like name.
        return sorted(
            entry
            for entry in listed
            if entry.path != folder
            and not entry.path.endswith(HADOOP_FOLDER_MARKER)
            and (entry.is_folder or Entry(entry.path, True) not in listed)
        )


LOCAL = Storage("/")


def locate(url: PathLike) -> tuple[Storage, str]:
    """The storage and absolute path of a URL. A path's separator is always the forward slash."""
    fs, path = _open_filesystem(os.fspath(url))
    if isinstance(fs, LocalFileSystem):
        return LOCAL, _without_dots(path)
    return Storage(os.fspath(url)), path


def stamp(info: dict[str, Any]) -> tuple[Any, ...]:
    """What changes in a file's details when the file does."""
    return info["size"], *(info.get(key) for key in ("ETag", "etag", "mtime"))


def _open_filesystem(url: str) -> tuple[AbstractFileSystem, str]:
    options = {}
    if url.startswith(("s3://", "s3a://")):
        given = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        options["config_kwargs"] = {"max_pool_connections": CONNECTIONS} | given
    try:
        return fsspec.core.url_to_fs(url, use_listings_cache=False, **options)
    except (ImportError, ValueError) as error:
        raise InputError(f"cannot open {display(url)}: {error}") from error


def _without_dots(path: str) -> str:
    """Links keep their names, which may be keys. But `..` after a link is the parent of what that leads to."""
    resolved = PurePosixPath()
    for name in PurePosixPath(path).parts:
        if name == ".." and os.path.islink(resolved):
            resolved = PurePosixPath(_real_path(str(resolved)))
        resolved = resolved.parent if name == ".." else resolved / name
    return str(resolved)


def _real_path(path: str) -> str:
    return os.path.realpath(path).replace(os.sep, "/")

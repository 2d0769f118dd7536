"""A run's output folder, which is either finished and whole or visibly neither.

A run is written under a hidden staging folder, moved into place once complete, and marked last. This
needs no atomic rename of folders, so it holds on object stores and on mount points too.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

from fsspec import AbstractFileSystem

from daskclust.errors import InputError, RunError, listed
from daskclust.formatting import display
from daskclust.io.paths import PathLike, glob_root, is_local, locate, real_paths, stamp
from daskclust.io.runs import ENTRIES, LABELS, MODEL, SUCCESS, SUMMARY

STAGING = "_staging-"


class Output:
    def __init__(self, url: PathLike, overwrite: bool) -> None:
        self.url, (self.fs, self.path) = display(url), locate(url)
        self.overwrite = overwrite

    def refuse_overlap(self, inputs: Sequence[PathLike], local_files: Sequence[str] = ()) -> None:
        """Refuse output that is, holds or lies inside an input, or holds a file that an input links to."""
        mine = _real(self.fs, self.path)
        for url in inputs:
            fs, path = locate(url)
            root = glob_root(fs, path)
            if type(fs) is not type(self.fs):
                continue
            if root == path or "**" in path:
                folders = [root]
            else:  # A glob covers what it matches, and the folder that it is read from.
                folders = fs.glob(path)
                self._refuse_if(_within(_real(fs, root), mine), display(url))
            for folder in (_real(fs, folder) for folder in folders):
                self._refuse_if(_within(mine, folder) or _within(folder, mine), display(url))
        for file, real in zip(local_files, real_paths(local_files), strict=True):
            self._refuse_if(is_local(self.fs) and _within(real, mine), file)

    def check(self) -> None:
        """Refuse a folder that may not be replaced."""
        if self.fs.isfile(self.path):
            raise InputError(f"the output {self.url} is a file. Give a new folder")
        entries = self._entries()
        if not entries or self._is_half_moved():
            return
        if not self.overwrite:
            raise InputError(f"the output {self.url} already exists. Give a new folder, or pass --overwrite")
        foreign = [name for name in entries if name not in ENTRIES and not name.startswith(".")]
        foreign += [f"{LABELS}/{name}" for name in _names(self.fs, f"{self.path}/{LABELS}") if not _is_part(name)]
        if foreign or not {MODEL, SUMMARY} <= set(entries):
            raise InputError(
                f"the output {self.url} holds {listed(foreign or entries)}, so it is not just an earlier "
                "run's output, and --overwrite will not replace it. Give a new folder"
            )

    @contextmanager
    def staged(self) -> Iterator[str]:
        """Give a folder to write the run in, and publish it if the block succeeds."""
        self.check()
        existed, before = self.fs.exists(self.path), self._version()
        staging = f"{self.path}/{STAGING}{uuid4().hex[:12]}"
        try:
            self._create(staging)
            yield staging
            if self._version() != before:
                raise RunError(f"another run wrote {self.url} meanwhile. Its result was left in place")
        except BaseException:
            self._discard(staging, existed)
            raise
        self._publish(staging)

    def _create(self, staging: str) -> None:
        try:
            if is_local(self.fs):
                self.fs.makedirs(f"{staging}/{LABELS}")
            self.fs.pipe_file(f"{staging}/started", b"")
        except (PermissionError, FileNotFoundError, NotADirectoryError) as error:
            raise InputError(f"cannot write to {self.url}: {error}. Give a folder that you may write to") from error

    def _discard(self, staging: str, existed: bool) -> None:
        with suppress(Exception):  # The storage may be what failed, and that error matters more.
            self.fs.rm(staging, recursive=True)
            if not existed and is_local(self.fs):
                self.fs.rmdir(self.path)

    def _publish(self, staging: str) -> None:
        """Set the earlier run aside, move the new one in, and only then delete the earlier one."""
        self.fs.pipe_file(f"{staging}/moving", b"")
        self.fs.pipe_file(f"{staging}/{SUCCESS}", b"")
        old, new = self._entries(), _names(self.fs, staging)
        moves = [(f"{self.path}/{name}", f"{staging}/replaced-{name}") for name in reversed(ENTRIES) if name in old]
        moves += [(f"{staging}/{name}", f"{self.path}/{name}") for name in ENTRIES if name in new]
        done: list[tuple[str, str]] = []
        try:
            for source, target in moves:
                self._move(source, target)
                done.append((source, target))
        except BaseException:
            with suppress(OSError):  # If the storage is gone, both runs stay in the staging folder.
                for source, target in reversed(done):
                    self._move(target, source)
                self._discard(staging, existed=True)
            raise
        for name in self._stagings():
            self._discard(f"{self.path}/{name}", existed=True)

    def _move(self, source: str, target: str) -> None:
        if is_local(self.fs):
            os.rename(source, target)
        else:
            files = self.fs.find(source)
            self.fs.copy(files, [target + file[len(source) :] for file in files])
            self.fs.rm(files)

    def _entries(self) -> list[str]:
        return [name for name in _names(self.fs, self.path) if not name.startswith(STAGING)]

    def _stagings(self) -> list[str]:
        return [name for name in _names(self.fs, self.path) if name.startswith(STAGING)]

    def _is_half_moved(self) -> bool:
        """Whether a run died while moving in, and left nothing but its own unfinished entries."""
        moving = any(self.fs.exists(f"{self.path}/{name}/moving") for name in self._stagings())
        return moving and set(self._entries()) <= set(ENTRIES) - {SUCCESS}

    def _version(self) -> list[Any]:
        return [stamp(self.fs.info(f"{self.path}/{name}")) for name in self._entries() if name in ENTRIES[1:]]

    def _refuse_if(self, overlaps: bool, source: str) -> None:
        if overlaps:
            raise InputError(
                f"the output {self.url} is, holds or lies inside the input {source}. Give a folder outside it"
            )


def _names(fs: AbstractFileSystem, folder: str) -> list[str]:
    paths = fs.ls(folder, detail=False) if fs.isdir(folder) else []
    return [posixpath.basename(path.rstrip("/")) for path in paths if path.rstrip("/") != folder]


def _is_part(name: str) -> bool:
    return bool(re.fullmatch(r"part-\d+\.parquet", name)) or name.startswith(".")


def _real(fs: AbstractFileSystem, path: str) -> str:
    return os.path.realpath(path) if is_local(fs) else posixpath.normpath(path)


def _within(inner: str, outer: str) -> bool:
    return f"{inner}/".startswith(f"{outer.rstrip('/')}/")

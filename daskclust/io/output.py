"""A run's output folder, which is either finished and whole or visibly neither.

A run is written under a hidden staging folder, put in place once complete, and marked last. An earlier run's mark
is removed before any of its files is touched, and put back only if all of them are.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from daskclust.errors import InputError, RunError, listed
from daskclust.formatting import display
from daskclust.io.files import expand
from daskclust.io.runs import ENTRIES, LABELS, MODEL, STAGING, SUCCESS, SUMMARY
from daskclust.io.storage import LOCAL, PathLike, Storage, locate, stamp

log = logging.getLogger(__name__)

MOVING = "moving"  # In a staging folder, this says that the entries beside that folder are its own unfinished work.
REPLACED = "replaced"


@dataclass(frozen=True)
class StagedRun:
    storage: Storage
    folder: str
    manifest: set[str] = field(default_factory=set)
    """The run's files, as paths from its folder. Just these are published."""

    def write(self, name: str, content: bytes) -> None:
        self.storage.write(f"{self.folder}/{name}", content)
        self.manifest.add(name)


class Output:
    def __init__(self, url: PathLike, overwrite: bool) -> None:
        self.url, (self.storage, self.path) = display(url), locate(url)
        self.overwrite = overwrite

    def refuse_overlap(self, inputs: Sequence[PathLike], local_files: Sequence[str] = ()) -> None:
        """Refuse output that is, holds or lies inside an input, or holds a file that an input links to."""
        (mine,) = self.storage.real_paths([self.path])
        for url in inputs:
            if type(locate(url)[0].fs) is not type(self.storage.fs):
                continue
            storage, root, matches = expand(url)
            root, *covered = storage.real_paths([root, *(match.path for match in matches)])
            if "**" in str(url):
                covered.append(root)
            if _within(root, mine) or any(_within(mine, path) or _within(path, mine) for path in covered):
                raise self._overlap_error(display(url))
        for file, real_path in zip(local_files, LOCAL.real_paths(local_files), strict=True):
            if self.storage.is_local and _within(real_path, mine):
                raise self._overlap_error(file)

    def check(self) -> None:
        """Refuse a folder that may not be replaced."""
        if self.storage.fs.isfile(self.path) and not self.storage.fs.isdir(self.path):
            raise InputError(f"the output {self.url} is a file. Give a new folder")
        entries = self._entries()
        if not entries or self._is_half_moved():
            return
        if not self.overwrite:
            raise InputError(f"the output {self.url} already exists. Give a new folder, or pass --overwrite")
        foreign = [name for name in entries if name not in ENTRIES and not name.startswith(".")]
        foreign += sorted(name for name in self._run_files(self.path) if "/" in name and not _is_part(name))
        if foreign or not {MODEL, SUMMARY} <= set(entries):
            raise InputError(
                f"the output {self.url} holds {listed(foreign or entries)}, so it is not just an earlier "
                "run's output, and --overwrite will not replace it. Give a new folder"
            )

    @contextmanager
    def staged(self) -> Iterator[StagedRun]:
        """Give a place to write the run, and publish it if the block succeeds."""
        self.check()
        existed, before = self.storage.fs.exists(self.path), self._version()
        staging = f"{self.path}/{STAGING}{uuid4().hex[:12]}"
        try:
            self._create(staging)
            yield (run := StagedRun(self.storage, staging))
            if wrong := self._run_files(staging) ^ run.manifest:
                raise RunError(f"{display(staging)} does not hold just what was written: see {listed(sorted(wrong))}")
            if self._version() != before:
                raise RunError(f"another run wrote {self.url} meanwhile. Its result was left in place")
            self.storage.write(f"{staging}/{MOVING}", b"")
        except BaseException:
            self._discard(staging, existed)
            raise
        if self.storage.has_folders:
            self._publish_by_renaming(staging)
        else:
            self._publish_by_copying(staging, run.manifest)
        for name in self._stagings():
            if not self._discard(f"{self.path}/{name}"):
                log.warning("The run is finished, but %s/%s could not be removed. Delete it", self.url, name)

    def _create(self, staging: str) -> None:
        try:
            self.storage.make_folder(f"{staging}/{LABELS}")
            self.storage.write(f"{staging}/started", b"")
        except (PermissionError, FileNotFoundError, NotADirectoryError) as error:
            raise InputError(f"cannot write to {self.url}: {error}. Give a folder that you may write to") from error

    def _discard(self, staging: str, existed: bool = True) -> bool:
        """Whether it is gone. This never fails: the storage may be what failed, and that error matters more."""
        try:
            self.storage.remove_folder(staging)
            if not existed and self.storage.has_folders:
                self.storage.fs.rmdir(self.path)
        except Exception:
            return False
        return True

    def _publish_by_renaming(self, staging: str) -> None:
        aside = f"{staging}/{REPLACED}"
        done: list[tuple[str, str]] = []
        try:
            self.storage.make_folder(aside)
            self.storage.write(f"{staging}/{SUCCESS}", b"")
            old, new = self._names(self.path), self._names(staging)
            moves = [(f"{self.path}/{name}", f"{aside}/{name}") for name in reversed(ENTRIES) if name in old]
            moves += [(f"{staging}/{name}", f"{self.path}/{name}") for name in ENTRIES if name in new]
            for source, target in moves:
                self.storage.rename(source, target)
                done.append((source, target))
        except BaseException:
            with suppress(Exception):  # If the storage is gone, both runs stay in the staging folder.
                for source, target in reversed(done):
                    self.storage.rename(target, source)
                self._discard(staging)
            raise

    def _publish_by_copying(self, staging: str, new: set[str]) -> None:
        aside = f"{staging}/{REPLACED}"
        try:
            old = self._run_files(self.path)
            was_finished = SUCCESS in self._names(self.path)
            self.storage.copy_files(old, self.path, aside)
            if was_finished:
                self.storage.remove_files([f"{self.path}/{SUCCESS}"])
        except BaseException:
            self._discard(staging)
            raise
        try:
            self._install(new, staging, mark=True)
        except BaseException as error:
            try:
                self._install(old, aside, mark=was_finished)
            except Exception:
                kept = f" The earlier run is whole in {display(aside)}." if old else ""
                raise RunError(f"{self.url} is unfinished, and has no {SUCCESS}: {error}.{kept} Run again") from error
            self._discard(staging)
            raise

    def _install(self, names: set[str], source: str, mark: bool) -> None:
        """Make the output hold just these files of the folder `source`."""
        if SUCCESS in self._names(self.path):  # A write that seemed to fail may have gone through.
            self.storage.remove_files([f"{self.path}/{SUCCESS}"])
        self.storage.remove_files(f"{self.path}/{name}" for name in self._run_files(self.path) - names)
        self.storage.copy_files(names, source, self.path)
        if wrong := self._run_files(self.path) ^ names:
            raise RunError(f"the store did not write or delete {listed(sorted(wrong))} in {self.url}")
        if mark:
            self.storage.write(f"{self.path}/{SUCCESS}", b"")

    def _run_files(self, folder: str) -> set[str]:
        """The files of the run in a folder, without its mark, as paths from that folder."""
        names = {name for name in self._names(folder) if name in ENTRIES and name not in (LABELS, SUCCESS)}
        return names | {path.removeprefix(f"{folder}/") for path in self.storage.files_under(f"{folder}/{LABELS}")}

    def _names(self, folder: str) -> list[str]:
        return [entry.name for entry in self.storage.entries_if_any(folder)]

    def _entries(self) -> list[str]:
        """An empty `labels`, such as a store's marker for that folder, is nothing."""
        names = [name for name in self._names(self.path) if not name.startswith(STAGING)]
        is_bare = names == [LABELS] and self.storage.fs.isdir(labels := f"{self.path}/{LABELS}")
        return [] if is_bare and not self._names(labels) else names

    def _stagings(self) -> list[str]:
        return [name for name in self._names(self.path) if name.startswith(STAGING)]

    def _is_half_moved(self) -> bool:
        """Whether a run died while moving in, and left nothing but its own unfinished entries."""
        moving = any(self.storage.fs.exists(f"{self.path}/{name}/{MOVING}") for name in self._stagings())
        return moving and set(self._entries()) <= set(ENTRIES) - {SUCCESS}

    def _version(self) -> list[Any]:
        files = [name for name in sorted(self._entries()) if name in ENTRIES and name != LABELS]
        return [stamp(self.storage.fs.info(f"{self.path}/{name}")) for name in files]

    def _overlap_error(self, source: str) -> InputError:
        return InputError(
            f"the output {self.url} is, holds or lies inside the input {source}. Give a folder outside it"
        )


def _is_part(path: str) -> bool:
    """Or else hidden."""
    return bool(re.fullmatch(rf"{LABELS}/([^/]+=[^/]*/)*(part-\d+(-\d+)?\.parquet|\..*)", path, re.DOTALL))


def _within(inner: str, outer: str) -> bool:
    return f"{inner}/".startswith(f"{outer.rstrip('/')}/")

"""Finding the data files that paths, folders, globs and tables name."""

import glob
import logging
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import unquote

from dask.utils import natural_sort_key

from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.storage import LOCAL, Entry, PathLike, Storage, locate
from daskclust.io.tables.formats import TableFormat, format_of, inside_table, is_iceberg_metadata, open_table
from daskclust.io.tables.table import File, Table

log = logging.getLogger(__name__)

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# What Hadoop, Spark, Dask, Databricks and daskclust leave beside their data files.
WRITERS_OWN = re.compile(r"_(temporary|SUCCESS|(common_|spark_)?metadata|(started|committed|staging)[_-].*)|.*\.crc")


class Dataset(NamedTuple):
    files: list[File]
    """Each once: inputs in the order given, a folder's names in natural order, and a table's oldest first."""
    tables: list[Table]
    notes: list[str]


class Expansion(NamedTuple):
    storage: Storage
    root: str
    """The path itself, or the folder that a glob starts from."""
    matches: list[Entry]


class Listing(NamedTuple):
    folder: str
    table_format: TableFormat | None
    entries: list[Entry]


def find_dataset(inputs: Sequence[PathLike], added_columns: Collection[str] = ()) -> Dataset:
    """A folder, a glob over it and the shell's expansion of that glob all give the same files and keys."""
    files: dict[tuple[Any, str], File] = {}
    tables: dict[str, Table] = {}
    outer_keys: set[str] = set()
    asked: set[tuple[int, str]] = set()
    for url in _without_hidden_matches(inputs):
        storage, root, matches = expand(url)
        if not matches:
            raise InputError(f"{display(url)} does not exist, or matches no file. Give a Parquet file, folder or glob")
        paths, own_tables = _walk(storage, matches)
        real_paths = storage.real_paths(paths)
        # The walk has seen the folders below the root. Those above it, or behind a link, could be tables too.
        for path in [*storage.real_paths([root]), *(real_paths if storage.is_local else ())]:
            if not is_iceberg_metadata(path) and not storage.is_web:
                _refuse_table_around(storage, path, asked)
        for path, real_path in zip(paths, real_paths, strict=True):
            _add_once(files, File(storage, path, hive_keys(storage, path)), real_path)
        for table in own_tables:
            tables.setdefault(table.id, table)
            for file in table.files:
                files.setdefault((id(file.storage.fs), file.storage.real_paths([file.path])[0]), file)
        for match in matches:
            outer_keys.update(hive_keys(storage, f"{match.path}/" if match.is_folder else match.path))
    if not files:
        problem = "has no rows" if tables else "holds no data files. Give a Parquet file, folder or glob"
        raise InputError(f"{display(inputs[0])} {problem}")
    dataset = Dataset(list(files.values()), list(tables.values()), [])
    for key in sorted(outer_keys.intersection(added_columns)):
        dataset = _without_constant_key(dataset, key)
    return dataset


def expand(url: PathLike) -> Expansion:
    """What a path or glob matches. A name that exists is never taken for a pattern."""
    storage, path = locate(url)
    if entry := _entry(storage, path):
        return Expansion(storage, path, [entry])
    if not glob.has_magic(_without_query(storage, path)):
        return Expansion(storage, path, [])
    root = re.split(r"[*?[]", path)[0].rpartition("/")[0]
    # The pattern starts after the last folder that exists as spelled, such as `data [new]`.
    *folders, last = path[len(root) :].strip("/").split("/")
    while folders and _entry(storage, f"{root}/{folders[0]}"):
        root = f"{root}/{folders.pop(0)}"
    matches = [Entry(root, True)] if _entry(storage, root or "/") else []
    for pattern in folders:
        matches = _match(storage, matches, pattern, path)
    if last != "**":  # That is all that a folder holds, and so the folder itself.
        matches = _match(storage, matches, last, path)
    wants_folders = os.fspath(url).endswith("/") or last == "**"
    return Expansion(storage, root, [entry for entry in matches if entry.is_folder or not wants_folders])


def hive_keys(storage: Storage, path: str) -> dict[str, str | None]:
    """From every folder in the path, so that a file has the same keys however it was named."""
    folders = _without_query(storage, path).split("/")[:-1]
    pairs = (folder.partition("=") for folder in folders)
    return {unquote(key): None if value == HIVE_NULL else unquote(value) for key, sign, value in pairs if key and sign}


def _without_query(storage: Storage, path: str) -> str:
    return path.partition("?")[0] if storage.is_web else path


def _add_once(files: dict[tuple[Any, str], File], file: File, real_path: str) -> None:
    """Of two names for one file, that with fewer links gives it its keys and its place."""
    storage, key = file.storage, (id(file.storage.fs), real_path)
    if key in files and storage.count_links(file.path) < storage.count_links(files[key].path):
        del files[key]
    files.setdefault(key, file)


def _without_constant_key(dataset: Dataset, key: str) -> Dataset:
    """A key that tells the files apart is data, and stays."""
    first = dataset.files[0].keys
    if not all(key in file.keys and file.keys[key] == first[key] for file in dataset.files):
        return dataset
    files = [file._replace(keys={k: value for k, value in file.keys.items() if k != key}) for file in dataset.files]
    note = f"The key {key}={first[key]} in the input's path is left out, since a column of that name is added."
    return Dataset(files, dataset.tables, [*dataset.notes, note])


def _entry(storage: Storage, path: str) -> Entry | None:
    if (info := storage.info(path)) is None:
        return None
    may_be_folder = storage.is_local or storage.is_web or not info["size"]  # A link, an index page or a marker.
    return Entry(path, info["type"] == "directory" or (may_be_folder and storage.fs.isdir(path)))


def _match(storage: Storage, parents: list[Entry], pattern: str, whole_glob: str) -> list[Entry]:
    """What one part of a glob matches in the folders that the parts before it matched."""
    matches = []
    for folder, table_format, entries in _listings(storage, parents, recursive=pattern == "**"):
        if table_format:
            raise inside_table(whole_glob, table_format, folder)
        visible = [entry for entry in entries if not _is_hidden(entry) or pattern.startswith(("_", "."))]
        matched = [entry for entry in visible if entry.name == pattern or fnmatchcase(entry.name, pattern)]
        _refuse_dangling_links(storage, matched)
        matches += [Entry(folder, True)] if pattern == "**" else matched
    return matches


def _walk(storage: Storage, matches: list[Entry]) -> tuple[list[str], list[Table]]:
    """The plain files and the tables at or below the matches."""
    paths = [entry.path for entry in matches if not entry.is_folder]
    tables = [open_table("Iceberg", storage, path) for path in paths if is_iceberg_metadata(path)]
    paths = [path for path in paths if not is_iceberg_metadata(path)]
    for folder, table_format, entries in _listings(storage, matches, recursive=True):
        if table_format:
            tables.append(open_table(table_format, storage, folder))
        else:
            files = [entry for entry in entries if not entry.is_folder and not _is_hidden(entry)]
            _refuse_dangling_links(storage, files)
            paths += [entry.path for entry in files]
    return sorted(paths, key=lambda path: (natural_sort_key(path), path)), tables


def _refuse_dangling_links(storage: Storage, entries: list[Entry]) -> None:
    """Such a link may stand for a folder of rows, on a disk that is not mounted."""
    for entry in entries:
        if storage.is_local and not os.path.exists(entry.path) and os.path.islink(entry.path):
            raise InputError(f"{entry.path} is a link to something that does not exist. Restore that, or remove it")


def _listings(storage: Storage, tops: list[Entry], recursive: bool) -> Iterator[Listing]:
    """Each folder once, under the name with the fewest links, since its name gives its keys. No table is entered."""
    waiting = {entry.path: storage.count_links(entry.path) for entry in tops if entry.is_folder}
    visited: set[str] = set()  # Links may lead to a folder twice, or in a circle.
    while waiting:
        fewest = min(waiting.values())
        folders = sorted(folder for folder, n_links in waiting.items() if n_links == fewest)
        waiting = {folder: n_links for folder, n_links in waiting.items() if n_links > fewest}
        unvisited = []
        for folder, real_path in zip(folders, storage.real_paths(folders), strict=True):
            if real_path not in visited:
                visited.add(real_path)
                unvisited.append(folder)
        for listing in storage.each(partial(_inspect, storage), unvisited):
            yield listing
            if recursive and not listing.table_format:
                below = [entry.path for entry in listing.entries if entry.is_folder and not _is_hidden(entry)]
                waiting |= {folder: storage.count_links(folder) for folder in below}


def _inspect(storage: Storage, folder: str) -> Listing:
    entries = storage.entries(folder)
    subfolders = {entry.name for entry in entries if entry.is_folder}
    return Listing(folder, format_of(storage, folder, subfolders.__contains__), entries)


def _refuse_table_around(storage: Storage, path: str, asked: set[tuple[int, str]]) -> None:
    """Many files share their folders, so each folder is asked about once."""
    folder = posixpath.dirname(path)
    while folder.strip("/") and (id(storage.fs), folder) not in asked:
        asked.add((id(storage.fs), folder))
        try:
            table_format = format_of(storage, folder, partial(_has_folder, storage, folder))
        except (PermissionError, InputError):  # Access to a dataset need not extend to the folders around it.
            table_format = None
        if table_format:
            raise inside_table(path, table_format, folder)
        folder = posixpath.dirname(folder)


def _has_folder(storage: Storage, parent: str, name: str) -> bool:
    return storage.fs.isdir(f"{parent}/{name}")


def _is_hidden(entry: Entry) -> bool:
    name = entry.name
    is_key = entry.is_folder and "=" in name
    return name.startswith(".") or (name.startswith("_") and not is_key) or name.endswith((".crc", "lost+found"))


def _without_hidden_matches(inputs: Sequence[PathLike]) -> list[PathLike]:
    """The inputs, less the hidden names that a shell's `*` matched. One that was singled out is read."""
    places = [(url, *locate(url)) for url in inputs]
    paths = [path for _, storage, path in places if storage is LOCAL]
    if len(paths) < 2:
        return list(inputs)
    common = posixpath.commonpath(paths).rstrip("/")
    given = {folder for path in paths for folder in _lineage(path, common)}

    @cache
    def was_swept_up(path: str) -> bool:
        entry = Entry(path, os.path.isdir(path))
        if WRITERS_OWN.fullmatch(entry.name):
            return True
        if entry.name.startswith(".") or not _is_hidden(entry):  # A shell's `*` matches no leading dot.
            return False
        peers = [
            peer.path
            for peer in LOCAL.entries_if_any(posixpath.dirname(path))
            if not _is_hidden(peer) and (peer.path in given or _look_alike(peer, entry))
        ]
        if is_swept := bool(peers) and given.issuperset(peers):
            log.warning("Passing over %s, since a name that starts with _ is not data", display(path))
        return is_swept

    kept = [url for url, at, path in places if at is not LOCAL or not any(map(was_swept_up, _lineage(path, common)))]
    return kept or list(inputs)


def _lineage(path: str, top: str) -> Iterable[str]:
    """The path, and the folders between it and `top`."""
    while len(path) > len(top) + 1:
        yield path
        path = posixpath.dirname(path)


def _look_alike(one: Entry, other: Entry) -> bool:
    """Whether a glob that matched one would be likely to match the other."""
    if one.is_folder or other.is_folder:
        return one.is_folder == other.is_folder
    return posixpath.splitext(one.name)[1] == posixpath.splitext(other.name)[1]

"""Iceberg tables. `pyiceberg` reads the metadata, and the data files are read like any other Parquet."""

import gzip
import io
import posixpath
import re
from collections.abc import Iterable
from typing import Any, NoReturn

from pyiceberg.exceptions import ValidationError
from pyiceberg.io import FileIO, InputFile
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table.metadata import TableMetadataUtil
from pyiceberg.table.name_mapping import MappedField
from pyiceberg.table.snapshots import Operation, Snapshot, ancestors_of
from pyiceberg.transforms import IdentityTransform

from daskclust.formatting import some
from daskclust.io.storage import Storage, locate
from daskclust.io.tables.columns import TableColumns
from daskclust.io.tables.formats import ICEBERG_METADATA, is_iceberg_metadata
from daskclust.io.tables.table import File, PastRows, Table, unreadable, versions_since

NO_SNAPSHOT = -1


def open_table(storage: Storage, path: str) -> Table:
    """`path` is the table's folder, or one of its metadata files."""
    if is_iceberg_metadata(path):
        return Iceberg(storage, posixpath.dirname(posixpath.dirname(path)), path)
    return Iceberg(storage, path, _newest_metadata(storage, path))


class Iceberg(Table):
    def __init__(self, storage: Storage, root: str, metadata_path: str) -> None:
        self._storage, self._root = storage, root
        content = storage.fs.cat_file(metadata_path)
        try:
            text = gzip.decompress(content) if ".gz" in posixpath.basename(metadata_path) else content
            self._metadata = TableMetadataUtil.parse_raw(text.decode())
        except (ValidationError, ValueError) as error:
            raise unreadable("Iceberg", root, f"has metadata that pyiceberg cannot read: {error}") from error
        self._columns = self._read_columns()
        snapshot = self._metadata.current_snapshot()
        self.id = str(self._metadata.table_uuid)
        self.version, self.version_id = (snapshot.timestamp_ms, snapshot.snapshot_id) if snapshot else (0, NO_SNAPSHOT)
        data_files = self._data_files(snapshot) if snapshot else []
        if any(file.content != DataFileContent.DATA for file in data_files):
            cause = "has delete files, which daskclust cannot apply. Compact it first, with rewrite_data_files"
            raise unreadable("Iceberg", root, cause)
        if others := {file.file_format.name for file in data_files if file.file_format != FileFormat.PARQUET}:
            raise unreadable("Iceberg", root, f"has {some(sorted(others))} data files. daskclust reads only Parquet")
        self.files = list(map(self._file, data_files))

    def past_rows(self, learnt: dict[int, int]) -> PastRows | None:
        if max(learnt) > self._metadata.last_updated_ms:  # An older metadata file, from before what was learnt.
            return PastRows([self.files])
        last = list(learnt)[-1]
        lineage = list(ancestors_of(self._metadata.current_snapshot(), self._metadata))
        fork = next((snapshot.timestamp_ms for snapshot in lineage if snapshot.timestamp_ms <= last), last)
        children = {snapshot.parent_snapshot_id: snapshot for snapshot in lineage}
        try:
            return PastRows([self._files_at(learnt[version], children) for version in versions_since(learnt, fork)])
        except FileNotFoundError:
            return None

    def _files_at(self, snapshot_id: int, children: dict[int | None, Snapshot]) -> list[File]:
        if snapshot_id == NO_SNAPSHOT:
            return []
        # Start after any compactions that followed: the files that they replaced may have expired since.
        while (child := children.get(snapshot_id)) and child.summary and child.summary.operation == Operation.REPLACE:
            snapshot_id = child.snapshot_id
        if (snapshot := self._metadata.snapshot_by_id(snapshot_id)) is None:
            raise FileNotFoundError(f"the snapshot {snapshot_id} has expired")
        return [self._file(file) for file in self._data_files(snapshot) if file.content == DataFileContent.DATA]

    def locate(self, url: str) -> tuple[Storage, str]:
        """Metadata names files in full. Those of a table that was copied or mounted elsewhere are sought beside it."""
        home, path = (re.sub(r"^[a-z0-9]+:/+", "/", text) for text in (self._metadata.location.rstrip("/"), url))
        return (self._storage, self._root + path[len(home) :]) if path.startswith(f"{home}/") else locate(url)

    def _read_columns(self) -> TableColumns:
        schema = self._metadata.schema()
        for number in schema.field_ids:
            if (field := schema.find_field(number)).initial_default is not None:
                cause = f"gives {field.name!r} a default for its older rows, which daskclust cannot fill in"
                raise unreadable("Iceberg", self._root, cause)
        mapping = self._metadata.name_mapping() or ()
        return TableColumns(
            schema_to_pyarrow(schema, include_field_ids=False),
            schema_to_pyarrow(schema, include_field_ids=True),
            _ids_by_name(mapping, None),
        )

    def _data_files(self, snapshot: Snapshot) -> list[DataFile]:
        """Oldest first, with any delete files."""
        reader = _Reader(self)
        manifests = self._storage.each(lambda own: own.fetch_manifest_entry(reader), snapshot.manifests(reader))
        entries = [entry for manifest in manifests for entry in manifest]
        entries.sort(key=lambda entry: (entry.sequence_number or 0, entry.data_file.file_path))
        return [entry.data_file for entry in entries]

    def _file(self, data_file: DataFile) -> File:
        """A table that was migrated from Hive holds its keys only in the metadata."""
        names = {field.field_id: field.name for field in self._metadata.schema().fields}
        keys = {
            names[field.source_id]: data_file.partition[position]
            for position, field in enumerate(self._metadata.specs()[data_file.spec_id].fields)
            if isinstance(field.transform, IdentityTransform) and field.source_id in names
        }
        return File(*self.locate(data_file.file_path), keys, self._columns)


def _ids_by_name(fields: Iterable[MappedField], parent: int | None) -> dict[tuple[int | None, str], int]:
    ids: dict[tuple[int | None, str], int] = {}
    for field in fields:
        if field.field_id is not None:
            ids |= {(parent, name): field.field_id for name in field.names} | _ids_by_name(field.fields, field.field_id)
    return ids


def _newest_metadata(storage: Storage, root: str) -> str:
    """Only a catalog knows the current metadata file for sure. Without one it is the last, unless that is in doubt."""
    by_version: dict[int, list[str]] = {}
    for entry in storage.entries(f"{root}/metadata"):
        if match := ICEBERG_METADATA.fullmatch(entry.name):
            by_version.setdefault(int(match["version"]), []).append(entry.path)
    # Two last files are a commit that lost a race. Two first ones are a table that was dropped and made again.
    for version in (max(by_version), 0):
        if len(rivals := by_version.get(version, [])) > 1:
            names = some(map(posixpath.basename, rivals))
            cause = f"has rival metadata files, {names}, and only its catalog knows which is current"
            raise unreadable("Iceberg", root, f"{cause}. Give the catalog's metadata location as the input")
    return by_version[max(by_version)][0]


class _Reader(FileIO):
    """Lets pyiceberg read manifests from the same storage, with the same credentials, as the data."""

    def __init__(self, table: Iceberg) -> None:
        super().__init__()
        self._table = table

    def new_input(self, location: str) -> InputFile:
        storage, path = self._table.locate(location)
        return _Fetched(location, storage.fs.cat_file(path))

    def new_output(self, location: str) -> NoReturn:
        raise io.UnsupportedOperation("tables are only read")

    def delete(self, location: Any) -> NoReturn:
        raise io.UnsupportedOperation("tables are only read")


class _Fetched(InputFile):
    def __init__(self, location: str, content: bytes) -> None:
        super().__init__(location)
        self._content = content

    def __len__(self) -> int:
        return len(self._content)

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> Any:
        return io.BytesIO(self._content)

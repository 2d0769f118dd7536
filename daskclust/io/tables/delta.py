"""Delta Lake tables. `deltalake` reads the log, and the data files are read like any other Parquet."""

import os
import zlib
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from daskclust.io.storage import Storage, locate
from daskclust.io.tables.columns import TableColumns
from daskclust.io.tables.table import Edit, File, PastRows, Table, unreadable, versions_since

# These change nothing in how a data file is read. The last two do only once used, which is checked by itself.
HARMLESS_FEATURES = {
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "columnMapping",
    "deletionVectors",
}
ADD_NO_ROWS = {"OPTIMIZE", "DELETE", "UPDATE", "REORG", "VACUUM START", "VACUUM END"}


def open_table(storage: Storage, root: str) -> Table:
    try:
        return Delta(storage, root)
    except DeltaError as error:
        raise unreadable("Delta", root, f"has a log that deltalake cannot read: {error}") from error


class Delta(Table):
    def __init__(self, storage: Storage, root: str) -> None:
        self._storage, self._root = storage, root
        self._log = self._open_log()
        self._check_features()
        self._columns = TableColumns(pa.schema(self._log.schema().to_arrow()))
        self.id, self.version = str(self._log.metadata().id), self._log.version()
        actions = _add_actions(self._log)
        if "deletion_vector" in actions.column_names and actions["deletion_vector"].null_count < len(actions):
            cause = "has deletion vectors, which daskclust cannot apply. Rewrite the files that have them"
            raise unreadable("Delta", root, f"{cause}, with REORG TABLE … APPLY (PURGE)")
        files = self._files(actions)
        self.files, self.version_id = list(files.values()), _version_id(files)

    def past_rows(self, learnt: dict[int, int]) -> PastRows | None:
        try:
            return self._past_rows(learnt)
        except (DeltaError, FileNotFoundError):
            return None

    def _past_rows(self, learnt: dict[int, int]) -> PastRows | None:
        last = list(learnt)[-1]
        operations = self._operations_since(last)
        restored = [self._restored_by(number) for number, name in operations.items() if name == "RESTORE"]
        numbers = [number for number in versions_since(learnt, min([last, *restored])) if number <= self.version]
        versions = {number: own for number in numbers if _version_id(own := self._files_at(number)) == learnt[number]}
        if last not in versions:
            return None
        if restored or len(versions) > 1:
            operations = self._operations_since(min([*versions, *restored]))
            edits = [self._edit(number) for number, name in operations.items() if name == "UPDATE"]
            return PastRows([list(files.values()) for files in versions.values()], edits)

        # Start as late as no row was added: the files that such commits replaced may have been vacuumed since.
        start = last
        while operations.get(start + 1) in ADD_NO_ROWS:
            start += 1
        known, edits = {file.path: file for file in self._files_at(start).values()}, []
        for edit in (self._edit(number) for number, name in operations.items() if number > start and name == "UPDATE"):
            if all(file.path in known for file in edit.before):  # Only learnt rows, so none need be told apart.
                for file in edit.before:
                    del known[file.path]
                known |= {file.path: file for file in edit.after}
            else:
                edits.append(edit)
        return PastRows([list(known.values())], edits)

    def _operations_since(self, version: int) -> dict[int, str | None]:
        """Oldest first."""
        history = self._log.history(self.version - version) if version < self.version else []
        return dict(sorted((commit["version"], commit.get("operation")) for commit in history))

    def _restored_by(self, version: int) -> int:
        """Found by its files, since the log may give only a time."""
        names = self._files_at(version).keys()
        return next((number for number in reversed(range(version)) if self._files_at(number).keys() == names), 0)

    def _edit(self, version: int) -> Edit:
        before, after = self._files_at(version - 1), self._files_at(version)
        removed = [file for name, file in before.items() if name not in after]
        return Edit(removed, [file for name, file in after.items() if name not in before])

    def _files_at(self, version: int) -> dict[str, File]:
        return self._files(_add_actions(self._log if version == self.version else self._open_log(version)))

    def _open_log(self, version: int | None = None) -> DeltaTable:
        return DeltaTable(self._storage.url_of(self._root), version, _storage_options(self._storage))

    def _check_features(self) -> None:
        if self._log.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            cause = "uses column mapping, which daskclust cannot follow. Export its rows as Parquet"
            raise unreadable("Delta", self._root, cause)
        if unknown := set(self._log.protocol().reader_features or ()) - HARMLESS_FEATURES:
            cause = f"uses {', '.join(sorted(unknown))}, which daskclust cannot read. Export its rows as Parquet"
            raise unreadable("Delta", self._root, cause)

    def _files(self, actions: pa.Table) -> dict[str, File]:
        """Oldest first, by their names in the log."""
        actions = actions.sort_by([("modification_time", "ascending"), ("path", "ascending")])
        is_partitioned = "partition" in actions.column_names
        partitions = actions["partition"].to_pylist() if is_partitioned else [{}] * len(actions)
        return {
            path: File(*self._locate(unquote(path)), keys, self._columns)
            for path, keys in zip(actions["path"].to_pylist(), partitions, strict=True)
        }

    def _locate(self, path: str) -> tuple[Storage, str]:
        """A shallow clone names its files in full."""
        is_absolute = path.startswith("/") or path.partition("/")[0].endswith(":")
        return locate(path) if is_absolute else (self._storage, f"{self._root}/{path}")


def _version_id(files: dict[str, File]) -> int:
    return zlib.crc32("\n".join(sorted(files)).encode())


def _add_actions(log: DeltaTable) -> pa.Table:
    actions = pa.table(log.get_add_actions())
    wanted = ("path", "modification_time", "partition", "deletion_vector")
    return actions.select([name for name in wanted if name in actions.column_names])


def _storage_options(storage: Storage) -> dict[str, str]:
    """deltalake has an S3 client of its own, which must reach the same store as s3fs, as the same user."""
    fs = storage.fs
    if "s3" not in fs.protocol:
        return {}
    endpoint = fs.endpoint_url or fs.client_kwargs.get("endpoint_url") or os.environ.get("AWS_ENDPOINT_URL")
    options = {
        "aws_endpoint_url": endpoint,
        "aws_allow_http": "true" if endpoint and endpoint.startswith("http://") else None,
        "aws_region": fs.client_kwargs.get("region_name"),
        "aws_access_key_id": fs.key,
        "aws_secret_access_key": fs.secret,
        "aws_session_token": fs.token,
        "aws_skip_signature": "true" if fs.anon else None,
    }
    return {name: value for name, value in options.items() if value}

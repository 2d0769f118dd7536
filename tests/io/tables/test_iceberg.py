import shutil
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, StringType

from daskclust import InputError
from daskclust.io.inputs import open_source
from tests.io.tables.writers import IcebergWriter
from tests.support import numbered_rows, read_all


def test_columns_go_by_id_through_renames_drops_and_widening(tmp_path):
    writer = IcebergWriter(
        tmp_path, pa.table({"a": ["A"], "b": ["B"], "c": ["dropped"], "n": pa.array([1], pa.int32())})
    )
    with writer.table.update_schema() as change:
        change.rename_column("a", "was_a").delete_column("c").update_column("n", LongType())
    with writer.table.update_schema() as change:
        change.rename_column("b", "a").add_column("c", StringType())
    writer.append(pa.table({"was_a": ["A2"], "a": ["B2"], "n": [2**40], "c": ["new"]}))
    assert read_all(writer.path).to_pydict() == {
        "was_a": ["A", "A2"],
        "a": ["B", "B2"],
        "n": [1, 2**40],
        "c": [None, "new"],
    }


def test_a_rename_inside_a_column_is_refused_rather_than_read_as_null(tmp_path):
    writer = IcebergWriter(tmp_path, pa.table({"s": [[{"old": 1}]]}))
    assert read_all(writer.path).to_pylist() == [{"s": [{"old": 1}]}]
    with writer.table.update_schema() as change:
        change.rename_column(("s", "element", "old"), "new")
    with pytest.raises(InputError, match="inside column 's' was renamed"):
        open_source(writer.path)


def test_partitions_add_no_column_and_added_files_are_read(tmp_path):
    rows = pa.table({"x": [1.0, 2, 3], "day": [date(2026, 1, 1)] * 3, "kind": ["p", "q", "r"]})
    writer = IcebergWriter(tmp_path, rows[:1])
    with writer.table.update_spec() as change:
        change.add_identity("kind").add_field("day", "month")
    writer.append(rows[1:2])
    pq.write_table(rows[2:], tmp_path / "outside.parquet")
    writer.table.add_files([f"file://{tmp_path}/outside.parquet"])
    assert read_all(writer.path).to_pydict() == rows.to_pydict()
    assert open_source(writer.path).structural == {"kind": "a partition key"}


def test_a_rollback_is_followed_and_a_metadata_file_pins_a_version(tmp_path):
    writer = IcebergWriter(tmp_path, numbered_rows(0, 100))
    first = writer.table.current_snapshot().snapshot_id
    writer.append(numbered_rows(100, 300))
    pinned = writer.table.metadata_location
    writer.table.manage_snapshots().rollback_to_snapshot(first).commit()
    assert (len(read_all(writer.path)), len(read_all(pinned))) == (100, 300)


def test_rival_metadata_files_are_refused(tmp_path):
    writer = IcebergWriter(tmp_path, numbered_rows(0, 100))
    shutil.copy(writer.table.metadata_location.removeprefix("file://"), writer.path / "metadata/00001-ab.metadata.json")
    with pytest.raises(InputError, match="only its catalog knows"):
        open_source(writer.path)
    assert len(read_all(writer.table.metadata_location)) == 100


@pytest.mark.parametrize(
    ("content", "file_format", "message"),
    [
        (DataFileContent.POSITION_DELETES, FileFormat.PARQUET, "has delete files"),
        (DataFileContent.EQUALITY_DELETES, FileFormat.PARQUET, "has delete files"),
        (DataFileContent.DATA, FileFormat.ORC, "has ORC data files"),
    ],
)
def test_files_that_cannot_be_applied_are_refused(tmp_path, content, file_format, message):
    writer = IcebergWriter(tmp_path, numbered_rows(0, 100))
    details = {"partition": Record(), "record_count": 1, "file_size_in_bytes": 9}
    file = DataFile.from_args(content=content, file_path=f"{writer.path}/data/x", file_format=file_format, **details)
    file.spec_id = 0
    with writer.table.transaction() as transaction, transaction.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(file)
    with pytest.raises(InputError, match=message):
        open_source(writer.path)

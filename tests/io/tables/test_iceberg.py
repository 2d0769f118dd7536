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


NESTINGS = {  # A column's type around a struct, its value around the struct's, and the path to the struct.
    "struct": (lambda kind: pa.struct({"in": kind}), lambda value: {"in": value}, ("s", "in")),
    "list": (pa.list_, lambda value: [value, None], ("s", "element")),
    "map": (lambda kind: pa.map_(pa.string(), kind), lambda value: [("k", value)], ("s", "value")),
}


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("nesting", NESTINGS)
def test_fields_inside_a_column_go_by_id_too(tmp_path, nesting, has_ids):
    nest_type, nest, path = NESTINGS[nesting]
    kind = nest_type(pa.struct({"a": pa.string(), "b": pa.string(), "c": pa.string(), "n": pa.int32()}))
    rows = pa.table({"s": pa.array([nest(None), nest({"a": "A", "b": "B", "c": "dropped", "n": 1})], kind)})
    writer = IcebergWriter(tmp_path, rows if has_ids else rows[:0])
    if not has_ids:
        pq.write_table(rows, tmp_path / "outside.parquet")
        writer.table.add_files([f"file://{tmp_path}/outside.parquet"])
    with writer.table.update_schema() as change:
        change.rename_column((*path, "a"), "was_a").delete_column((*path, "c")).update_column((*path, "n"), LongType())
    with writer.table.update_schema() as change:
        change.rename_column((*path, "b"), "z").add_column((*path, "d"), StringType())
    expected = {"was_a": "A", "z": "B", "n": 1, "d": None}
    assert read_all(writer.path)["s"].to_pylist() == [nest(None), nest(expected)]


def test_a_field_never_gets_the_values_of_an_earlier_one_of_its_name(tmp_path):
    writer = IcebergWriter(tmp_path, pa.table({"s": [{"a": "A", "b": "B", "c": "dropped"}]}))
    with writer.table.update_schema() as change:
        change.rename_column("s.a", "was_a").delete_column("s.c")
    with writer.table.update_schema() as change:
        change.rename_column("s.b", "a").add_column(("s", "c"), StringType())
    assert read_all(writer.path)["s"].to_pylist() == [{"was_a": "A", "a": "B", "c": None}]


def test_names_that_the_writer_had_to_respell_are_read(tmp_path):
    rows = pa.table({"o p": [{"q r": 1, "s": [{"t-u": "text"}]}]})
    assert read_all(IcebergWriter(tmp_path, rows).path).to_pylist() == rows.to_pylist()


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


def test_a_table_that_is_also_named_through_a_link_gives_each_row_once(tmp_path):
    writer = IcebergWriter(tmp_path, numbered_rows(0, 100))
    (tmp_path / "link").symlink_to(writer.path)
    assert len(read_all([tmp_path / "link", writer.path])) == 100


def test_required_and_typed_fields_inside_a_null_are_read(tmp_path):
    kinds = {"n": pa.int64(), "text": pa.string(), "id": pa.uuid(), "in": pa.struct([pa.field("x", pa.int32(), False)])}
    kind = pa.struct([pa.field(name, own, nullable=False) for name, own in kinds.items()])
    members = [[1, 2], ["p", "q"], pa.array([bytes(16)] * 2, pa.uuid()), pa.array([{"x": 1}] * 2, kinds["in"])]
    rows = pa.table({"s": pa.StructArray.from_arrays(members, fields=list(kind), mask=pa.array([False, True]))})
    assert read_all(IcebergWriter(tmp_path, rows).path).to_pylist() == rows.to_pylist()

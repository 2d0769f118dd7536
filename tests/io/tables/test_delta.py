import json
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from daskclust import InputError
from daskclust.io.inputs import open_source
from tests.io.tables.writers import DeltaWriter
from tests.support import numbered_rows, read_all


def commit(writer, *actions):
    """Add to the log what deltalake itself does not write."""
    path = writer.path / "_delta_log" / f"{writer.table.version() + 1:020}.json"
    path.write_text("\n".join(map(json.dumps, actions)))


def first_commit(writer, kind):
    lines = (writer.path / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    return next(action for action in map(json.loads, lines) if kind in action)


def protocol(feature):
    features = {"readerFeatures": [feature], "writerFeatures": [feature]}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}


def test_partition_values_keep_their_types_and_spellings(tmp_path):
    keys = {
        "zip": ["00123", "a b/c%20", None],
        "day": [date(2026, 1, 1), None, date(2026, 1, 2)],
        "at": [datetime(2026, 1, 1, 3, tzinfo=UTC)] * 3,
        "n": pa.array([1, 2, 3], pa.int16()),
    }
    rows = pa.table({**keys, "x": [1.0, 2, 3]})
    writer = DeltaWriter(tmp_path, rows, partition_by=list(keys))
    assert read_all(writer.path).sort_by("x").select(rows.column_names) == rows
    assert open_source(writer.path).structural == dict.fromkeys(keys, "a partition key")
    assert sorted(open_source(writer.path).read(["n"]).map(len).collect(sum, "")) == [3]


def test_older_files_lack_a_new_column_or_member(tmp_path):
    writer = DeltaWriter(tmp_path, pa.table({"x": [1], "s": [{"p": 1}]}))
    writer.append(pa.table({"x": [2], "s": [{"p": 2, "q": "new"}], "tags": [["a"]]}))
    assert read_all(writer.path).to_pylist() == [
        {"x": 1, "s": {"p": 1, "q": None}, "tags": None},
        {"x": 2, "s": {"p": 2, "q": "new"}, "tags": ["a"]},
    ]


def test_deletion_vectors_are_refused_once_there_are_any(tmp_path):
    writer = DeltaWriter(tmp_path, numbered_rows(0, 30))
    commit(writer, protocol("deletionVectors"))
    assert len(read_all(writer.path)) == 30
    added = first_commit(writer, "add")["add"]
    vector = {
        "storageType": "u",
        "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^",
        "offset": 1,
        "sizeInBytes": 36,
        "cardinality": 2,
    }
    commit(writer, {"remove": {"path": added["path"], "dataChange": True}}, {"add": added | {"deletionVector": vector}})
    with pytest.raises(InputError, match="has deletion vectors"):
        open_source(writer.path)


def test_column_mapping_is_refused(tmp_path):
    writer = DeltaWriter(tmp_path, numbered_rows(0, 30))
    metadata = first_commit(writer, "metaData")["metaData"]
    schema = json.loads(metadata["schemaString"])
    for number, field in enumerate(schema["fields"], 1):
        field["metadata"] = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": field["name"]}
    settings = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "3"}
    changed = metadata | {"schemaString": json.dumps(schema), "configuration": settings}
    commit(writer, protocol("columnMapping"), {"metaData": changed})
    with pytest.raises(InputError, match="uses column mapping"):
        open_source(writer.path)


def test_an_unknown_feature_is_named(tmp_path):
    writer = DeltaWriter(tmp_path, numbered_rows(0, 30))
    commit(writer, protocol("futureFeature"))
    with pytest.raises(InputError, match="futureFeature"):
        open_source(writer.path)

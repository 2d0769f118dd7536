import numpy as np
import pyarrow as pa
import pytest

from daskclust import GridKMeans, InputError
from daskclust.io.spark_vectors import as_lists
from tests.support import embeddings, fit_frame, labelled, run, same_grouping

VECTOR = pa.struct(
    {
        "type": pa.int8(),
        "size": pa.int32(),
        "indices": pa.list_(pa.field("element", pa.int32(), nullable=False)),
        "values": pa.list_(pa.field("element", pa.float64(), nullable=False)),
    }
)


def vectors(rows):
    """Every other one is sparse."""

    def sparse(row):
        return {"type": 0, "size": len(row), "indices": np.flatnonzero(row), "values": row[row != 0]}

    return [sparse(row) if i % 2 else {"type": 1, "values": row} for i, row in enumerate(rows)]


def test_sparse_and_dense_rows_give_the_same_lists():
    rows = np.random.default_rng(0).integers(2, size=(40, 3)) * 1.5
    assert as_lists(pa.array([*vectors(rows), None], VECTOR)[3:]).to_pylist() == [*rows[3:].tolist(), []]


def test_a_vector_column_is_an_embedding_and_comes_back_whole(tmp_path):
    rows, truth = embeddings(4, 400)
    table = pa.table({"features": pa.array([*vectors(rows.astype(float)), None], VECTOR), "x": np.arange(401) % 7})
    summary, found = fit_frame(tmp_path, table)
    assert (summary["columns"], summary["parameters"]["metric"], summary["files"][-1]) == (
        ["features"],
        "cosine",
        "report.html",
    )
    assert same_grouping(found["cluster"], [*truth, -2])
    assert labelled(tmp_path / "run")["features"].equals(table["features"])
    assert (
        run("update", tmp_path / "run", tmp_path / "run-data", "--out", tmp_path / "next")["changes"][
            "files_seen_before"
        ]
        == 1
    )


def test_very_sparse_vectors_are_refused():
    hashed = [{"type": 0, "size": 2**18, "indices": [i], "values": [1.0]} for i in range(100)]
    with pytest.raises(InputError, match="sparse vectors of 262,144 numbers"):
        GridKMeans(2).fit(pa.table({"words": pa.array(hashed, VECTOR)}))

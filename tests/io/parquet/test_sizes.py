import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskclust.engine.partitions import CHUNK_BYTES, total
from daskclust.io.inputs import open_source
from tests.support import read_all

N_ROWS, LONG = 8000, 20_000


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (["a" * LONG, "b" * LONG, "c" * LONG], {}),
        (["a", "m" * 3 * LONG, "z"], {}),  # Its statistics, and its first rows, are short.
        ([None, b"m" * 3 * LONG, None], {"write_statistics": False}),
        ([["a" * LONG], ["b" * LONG], ["c" * LONG]], {}),
        (["a" * LONG, "b" * LONG, "c" * LONG], {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
    ],
)
def test_long_repeated_values_come_a_chunk_at_a_time(tmp_path, values, options):
    column = pa.array(values).take(np.arange(N_ROWS) * 3 // N_ROWS)
    pq.write_table(pa.table({"text": column}), tmp_path / "part", **options)
    assert (tmp_path / "part").stat().st_size < 1 << 20
    sizes = open_source(tmp_path).read(["text"]).map(lambda table: [table.nbytes]).reduce(total, "")
    assert max(sizes) < 2.5 * CHUNK_BYTES < sum(sizes) / 3
    assert read_all(tmp_path)["text"].equals(pa.chunked_array([column]))


NESTINGS = {
    "list": lambda values: pa.ListArray.from_arrays(np.arange(N_ROWS + 1), values),
    "struct": lambda values: pa.StructArray.from_arrays([np.arange(N_ROWS), values], ["number", "text"]),
    "map": lambda values: pa.MapArray.from_arrays(np.arange(N_ROWS + 1), np.arange(N_ROWS), values),
    "view": lambda values: values.cast(pa.string_view()),
}


@pytest.mark.parametrize("first", ["short", None])
@pytest.mark.parametrize("nesting", NESTINGS)
def test_so_do_nested_ones_that_the_first_rows_and_row_group_do_not_show(tmp_path, nesting, first):
    values = pa.array([first, "a" * LONG, "b" * LONG, "c" * LONG])
    numbers = np.arange(N_ROWS)
    groups = [NESTINGS[nesting](values.take(own)) for own in (0 * numbers, np.where(numbers < 100, 0, numbers % 3 + 1))]
    column = pa.chunked_array(groups)
    pq.write_table(pa.table({"text": column}), tmp_path / "part", row_group_size=N_ROWS)
    assert (tmp_path / "part").stat().st_size < 1 << 20
    sizes = open_source(tmp_path).read(["text"]).map(lambda table: [table.nbytes]).reduce(total, "")
    assert max(sizes) < 2.5 * CHUNK_BYTES < sum(sizes) / 3
    assert read_all(tmp_path)["text"].equals(column)

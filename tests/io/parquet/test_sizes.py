import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskclust.engine.partitions import CHUNK_BYTES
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
    (sizes,) = open_source(tmp_path).read(["text"]).map(lambda table: table.nbytes).collect(list, "")
    assert max(sizes) < 2.5 * CHUNK_BYTES < sum(sizes) / 3
    assert read_all(tmp_path)["text"].equals(pa.chunked_array([column]))

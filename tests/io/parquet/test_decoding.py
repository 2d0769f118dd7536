import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from daskclust import InputError
from daskclust.io.inputs import open_source
from tests.support import labelled, read_all, run, write, write_files


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN", "DuckDB"])
def test_text_in_any_encoding_gives_the_same_labels(mixed_data, tmp_path, encoding):
    rows = pq.read_table(mixed_data, columns=["s", "t"])
    if encoding == "DuckDB":
        (tmp_path / "in").mkdir()
        duckdb.sql(f"copy rows to '{tmp_path}/in/rows' (format parquet, parquet_version v2, dictionary_size_limit 1)")
    else:
        write_files(tmp_path / "in", rows, use_dictionary=False, column_encoding=encoding)
    run("fit", tmp_path / "in", "--out", tmp_path / "run", "--no-report")
    run("fit", write_files(tmp_path / "usual", rows), "--out", tmp_path / "expected", "--no-report")
    assert labelled(tmp_path / "run").to_pydict() == labelled(tmp_path / "expected").to_pydict()


def test_a_codec_that_arrow_lacks_is_unsupported_not_corrupt(tmp_path):
    write(tmp_path / "part", x=np.arange(9))
    content, path_then_snappy, path_then_lzo = (tmp_path / "part").read_bytes(), b"\x01x\x15\x02", b"\x01x\x15\x06"
    assert content.count(path_then_snappy) == 1
    (tmp_path / "part").write_bytes(content.replace(path_then_snappy, path_then_lzo))
    with pytest.raises(InputError, match=r"part uses a Parquet feature that is unsupported .*LZO"):
        read_all(tmp_path)


@pytest.mark.parametrize(("head", "name"), [(b"PARE", "encrypted Parquet"), (b"ORC", "ORC"), (b"Obj\x01", "Avro")])
def test_other_formats_are_unsupported_not_corrupt(tmp_path, head, name):
    (tmp_path / "part").write_bytes(head + bytes(99))
    with pytest.raises(InputError, match=f"is {name}, which is unsupported"):
        read_all(tmp_path)


def test_a_file_may_lack_a_list_column(tmp_path):
    rows = np.random.default_rng(0).normal(size=(50, 2))
    kinds = pa.list_(pa.float64()), pa.list_(pa.float64(), 2), pa.list_view(pa.float64())
    write(tmp_path / "in" / "1", a=rows[:, 0])
    write(
        tmp_path / "in" / "2", a=rows[:, 1], **{f"x{n}": pa.array(rows.tolist(), kind) for n, kind in enumerate(kinds)}
    )
    run("fit", tmp_path / "in", "--columns", "a", "--out", tmp_path / "run")
    for name in ("x0", "x1", "x2"):
        assert labelled(tmp_path / "run")[name].to_pylist() == [None] * 50 + rows.tolist()


@pytest.mark.parametrize("names", [["a.b", "a"], ["a", "a.b"]])
def test_a_dotted_name_is_not_taken_for_a_field_of_a_struct(tmp_path, names):
    table = pa.table({"a.b": ["p", "q"] * 50, "a": [{"b": "r"}, {"b": "s"}] * 50}).select(names)
    source = open_source(write_files(tmp_path, table))
    assert read_all(source) == table
    ((values,),) = source.read_values(["a.b"]).collect(list, "")
    assert values["a.b"].to_pylist() == ["p", "q"] * 50

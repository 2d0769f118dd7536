import numpy as np
import pyarrow as pa
import pytest

from daskclust.errors import RunError
from daskclust.io.inputs import open_source
from daskclust.io.output import Output
from daskclust.io.writer import write_rows
from tests.support import labelled, write_files


@pytest.fixture
def source(tmp_path, small_chunks):
    """Files both larger and smaller than a chunk. Each row holds the day of its folder, and its place in its file."""
    for day, n_rows in enumerate([900, 7, 5, 400]):
        rows = pa.table({"stored_day": np.full(n_rows, day), "place": np.arange(n_rows)})
        write_files(tmp_path / "in" / f"day={day}", rows, row_group_size=150)
    return open_source(tmp_path / "in")


def label_with_origins(chunk):
    origins = chunk.origins
    lengths = [origin.n_rows for origin in origins]
    columns = {
        "path": np.repeat([origin.path for origin in origins], lengths),
        "key": np.repeat([int(origin.path.split("day=")[1].split("/")[0]) for origin in origins], lengths),
        "row_in_file": np.concatenate([origin.first_row + np.arange(origin.n_rows) for origin in origins]),
        "row": chunk.first_row + np.arange(len(chunk.table)),
    }
    return {name: pa.array(values) for name, values in columns.items()}, len(origins)


def test_each_chunk_comes_with_its_files_and_their_keys(source, tmp_path):
    with Output(tmp_path / "run", False).staged() as run:
        most_files_in_a_chunk = write_rows(source, run, label_with_origins, max, source.schema.names)
    rows = labelled(tmp_path / "run").to_pydict()
    assert most_files_in_a_chunk > 1
    assert rows["key"] == rows["day"] == rows["stored_day"]
    assert rows["path"] == [f"{tmp_path}/in/day={day}/part.0.parquet" for day in rows["stored_day"]]
    assert (rows["row_in_file"], rows["row"]) == (rows["place"], list(range(1312)))
    assert run.manifest == {f"labels/{path.name}" for path in (tmp_path / "run" / "labels").iterdir()}
    assert len(run.manifest) > 1


@pytest.mark.parametrize("name", ["labels/part-00000.parquet", "labels/part-99999.parquet"])
def test_a_file_too_few_or_too_many_for_the_manifest_is_not_published(source, tmp_path, name):
    with pytest.raises(RunError, match=name), Output(tmp_path / "run", False).staged() as run:
        write_rows(source, run, label_with_origins, max, source.schema.names)
        path = tmp_path / run.folder / name
        path.unlink() if name in run.manifest else path.touch()
    assert not (tmp_path / "run").exists()

import numpy as np
import pyarrow as pa
import pytest

from daskclust.io.inputs import open_source
from daskclust.io.ledger.fingerprints import BASE, MIN_RUN, fingerprint_files, search_files
from daskclust.io.ledger.hashing import value_hashes
from tests.support import write, write_files


def test_fingerprints_match_their_definition_however_files_are_cut(tmp_path, small_chunks):
    rows = pa.table({"x": np.random.default_rng(0).integers(50, size=3000)})
    found = fingerprint_files(open_source(write_files(tmp_path, rows, 5, row_group_size=170)), ["x"])
    for own, hashes in zip(found.values(), np.split(value_hashes(rows), 5), strict=True):
        total = sum(int(value) * pow(BASE, place, 2**64) for place, value in enumerate(hashes)) % 2**64
        assert own == (600, hashes[0], total, tuple(np.sort(hashes)[:8]))


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_what_comparing_every_window_finds(tmp_path, seed):
    rng = np.random.default_rng(seed)
    old, new = rng.integers(2, size=MIN_RUN), rng.integers(2, size=200)
    write(tmp_path / "old", x=old)
    write(tmp_path / "new", x=new)
    (search,) = search_files(
        open_source(tmp_path / "new"), ["x"], list(fingerprint_files(open_source(tmp_path / "old"), ["x"]).values())
    )
    starts = [start for start in range(len(new)) if np.array_equal(new[start : start + len(old)], old)]
    assert list(search.runs.values()) == starts[:1]

import numpy as np
import pyarrow as pa
import pytest

from daskclust.io.inputs import open_source
from daskclust.io.ledger import fingerprints
from daskclust.io.ledger.fingerprints import BASE, HEAD_ROWS, MIN_RUN, fingerprint_files, search_rows
from daskclust.io.ledger.hashing import value_hashes
from tests.support import write_files


def test_fingerprints_match_their_definition_however_files_are_cut(tmp_path, small_chunks):
    rows = pa.table({"x": np.random.default_rng(0).integers(50, size=3000)})
    found = fingerprint_files(open_source(write_files(tmp_path, rows, 5, row_group_size=170)), ["x"])
    for own, hashes in zip(found.values(), np.split(value_hashes(rows), 5), strict=True):
        terms = [int(value) * pow(BASE, place, 2**64) for place, value in enumerate(hashes)]
        total, head = sum(terms) % 2**64, sum(terms[:HEAD_ROWS]) % 2**64
        assert own == (600, hashes[0], total, head, tuple(np.sort(hashes)[:8]))


def search_for(old, new, folder, n_old_files=1):
    earlier = fingerprint_files(open_source(write_files(folder / "old", pa.table({"x": old}), n_old_files)), ["x"])
    source = open_source(write_files(folder / "new", pa.table({"x": new}), 7, row_group_size=50))
    return search_rows(source, ["x"], list(earlier.values()))


@pytest.mark.parametrize("n_old", [MIN_RUN, HEAD_ROWS, 700])
@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_what_comparing_every_window_finds(tmp_path, seed, n_old, small_chunks):
    rng = np.random.default_rng(seed)
    new, place = rng.integers(2, size=2000), rng.integers(2000 - n_old)
    old = new[place : place + n_old].copy()
    old[-1] ^= seed % 2
    starts = [start for start in range(len(new)) if np.array_equal(new[start : start + len(old)], old)]
    assert list(search_for(old, new, tmp_path).runs.values()) == starts[:1]


def test_a_file_of_equal_rows_does_not_take_those_of_another(tmp_path, small_chunks):
    old = np.repeat([0, 1, 0], [100, 10, 90])  # The second file ends in the rows that the first is made of.
    new = np.concatenate([old[100:], old[:100], [0] * 50])
    assert search_for(old, new, tmp_path, 2).runs == {1: 0, 0: 100}


def test_equal_rows_give_no_more_candidates_than_there_is_room_for(tmp_path, small_chunks, monkeypatch):
    sizes, choose = [], fingerprints._disjoint_runs
    monkeypatch.setattr(fingerprints, "MAX_CANDIDATES", 100)
    monkeypatch.setattr(fingerprints, "_disjoint_runs", lambda *args: sizes.append(len(args[0])) or choose(*args))
    assert search_for(np.zeros(1000), np.zeros(5000), tmp_path).runs == {0: 0}
    assert sizes == [100 + HEAD_ROWS]

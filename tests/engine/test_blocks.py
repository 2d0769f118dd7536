import numpy as np
import pytest

from daskclust.engine.blocks import HashIndex, position_hashes, smallest


@pytest.mark.parametrize("distinct", [3, 40, 5000])
def test_smallest_equals_a_full_sort(distinct):
    hashes = np.random.default_rng(distinct).choice(position_hashes(0, distinct), 3000)
    assert np.array_equal(smallest(hashes, 20), np.flatnonzero(np.isin(hashes, np.unique(hashes)[:20])))


def test_position_hashes_depend_only_on_the_position():
    assert np.array_equal(position_hashes(0, 100)[60:], position_hashes(60, 40))


@pytest.mark.parametrize("shift", [0, 40], ids=["spread", "all in one slot"])
@pytest.mark.parametrize("n_known", [0, 1, 20])
def test_hashes_are_found_as_a_list_would_find_them(n_known, shift):
    known, hashes = position_hashes(0, n_known) << shift, position_hashes(0, 40).repeat(2) << shift
    assert HashIndex(known).find(hashes).tolist() == [known.tolist().index(x) if x in known else -1 for x in hashes]

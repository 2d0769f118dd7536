import numpy as np
import pytest

from daskclust.geometry.breathing import solve
from daskclust.geometry.cells import as_cells
from daskclust.geometry.divided_search import divided_search, share_out
from tests.support import blobs


@pytest.mark.parametrize(("most_mended", "excess"), [(1024, 0.02), (100, 0.25)])
def test_it_is_about_as_good_as_a_search_of_all_cells(most_mended, excess, monkeypatch):
    monkeypatch.setattr("daskclust.geometry.divided_search.MAX_MENDED", most_mended)
    cells = as_cells(blobs([12] * 150, width=6)[0])
    clusters = cells.regroup(divided_search(cells, 150))
    assert clusters.count == 150
    assert clusters.scatter.sum() <= (1 + excess) * solve(cells, 150).cost


def test_copies_end_the_division():
    for n_distinct in (1, 3):
        cells = as_cells(np.arange(300.0)[:, None] % n_distinct)
        assert cells.regroup(divided_search(cells, 100)).scatter.sum() == 0


def test_centres_go_where_the_spread_is_and_never_outnumber_the_cells():
    line = np.linspace(0, 1, 100)[:, None]
    assert share_out([as_cells(line), as_cells(8 * line), as_cells(np.array([[0.0], [1e6]]))], 22) == [4, 16, 2]

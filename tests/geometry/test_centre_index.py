import numpy as np
import pytest

from daskclust.geometry.centre_index import NONE, CentreIndex, nearest_listed
from daskclust.geometry.incomplete import shortlists_with_gaps


def brute_shortlists(rows, centres, length, slack):
    order = np.lexsort(centres.T[::-1])
    distances = np.stack([np.nansum((rows - centre) ** 2, axis=1) for centre in centres[order]], axis=1)
    ranked = np.argsort(distances, axis=1, kind="stable")[:, :length]
    dist_sq = np.take_along_axis(distances, ranked, axis=1)
    return np.where(dist_sq <= (1 + slack) * dist_sq[:, :1], order[ranked], NONE), dist_sq[:, 0]


def lattice(n, width, rank, rng):
    """Small whole numbers, so that distances are exact and often tie."""
    return (rng.integers(3, size=(n, rank)) @ rng.integers(2, size=(rank, width))).astype(np.float32)


@pytest.mark.parametrize(
    ("k", "width", "rank"), [(1, 100, 3), (300, 2, 2), (40, 128, 4), (900, 400, 7), (600, 400, 400)]
)
@pytest.mark.parametrize(("length", "slack"), [(1, 0), (8, 0.5)])
def test_shortlists_match_brute_force_with_ties_and_copies(k, width, rank, length, slack):
    points = lattice(k + 450, width, rank, np.random.default_rng(k)) + 1000
    centres, rows = points[:k], points[k - 1 :]
    expected, dist_sq = brute_shortlists(rows, centres, length, slack)
    found = CentreIndex(centres, rows.dtype).shortlists(rows, length, slack)
    assert np.array_equal(found.centres[:, : expected.shape[1]], expected)
    assert np.array_equal(found.dist_sq[:, 0], dist_sq)


@pytest.mark.parametrize("size", [1e-100, 1, 1e100])
def test_tight_groups_far_apart_and_a_far_row_are_exact_at_any_scale(size):
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(5, 400))[rng.integers(5, size=900)] + 1e-6 * rng.normal(size=(900, 400))) * size
    centres, rows = points[:700], points[700:]
    rows[0] *= 1e6
    found = CentreIndex(centres, rows.dtype).shortlists(rows)
    assert np.array_equal(found.centres, brute_shortlists(rows, centres, 1, 0)[0])


def test_a_row_with_gaps_lists_only_its_nearest_centre():
    rng = np.random.default_rng(0)
    centres, rows = rng.normal(size=(30, 100)), rng.normal(size=(50, 100))
    rows[:20, ::3] = np.nan
    found = shortlists_with_gaps(rows, CentreIndex(centres, rows.dtype), 4, 1.0).centres
    expected, _ = brute_shortlists(rows, centres, 4, 1.0)
    expected[:20, 1:] = NONE
    assert np.array_equal(found, expected)


def test_the_nearest_listed_centre_follows_the_centres_as_they_move():
    rng = np.random.default_rng(0)
    centres, rows = rng.normal(size=(6, 100)), rng.normal(size=(200, 100))
    listed = CentreIndex(centres, rows.dtype).shortlists(rows, 8, 100.0).centres
    moved = centres + rng.normal(size=centres.shape)
    assert np.array_equal(nearest_listed(rows, moved, listed), brute_shortlists(rows, moved, 1, 0)[0][:, 0])

import heapq
from itertools import pairwise

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp

from daskclust.methods.density.extraction.merging import (
    MASS_POWER,
    MIN_DEPTH,
    PEAK_DEPTH,
    STALE,
    Segments,
    hierarchy,
    merge,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def made_of(sizes, levels, ends, log_weight):
    sizes, order = np.asarray(sizes, float), np.argsort(log_weight, kind="stable")
    log_mass = np.log(sizes) - MASS_POWER * np.asarray(levels, float)
    ends = np.asarray(ends, int).reshape(-1, 2)
    return Segments(sizes, sizes.astype(int), log_mass, ends[order], np.asarray(log_weight)[order])


def chain(depths, size=40):
    """Equal segments in a row, with a valley of each depth between them."""
    n = len(depths) + 1
    return made_of(np.full(n, size), np.zeros(n), list(pairwise(range(n))), depths)


def joined(groups, depth):
    """The depths of a chain of such chains."""
    return np.concatenate([np.append(group, depth) for group in groups])[:-1]


def even(n_links, seed=0):
    return np.random.default_rng(seed).uniform(0.03, 0.12, n_links)


def random_segments(seed, has_ties):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 50)
    ends = np.column_stack([np.arange(1, n), rng.integers(np.arange(1, n))])
    if has_ties:
        return made_of(rng.choice([16, 32], n), np.zeros(n), ends, rng.choice([0, 0.125, 2], n - 1))
    levels = rng.normal(0, 0.3, n)
    log_weight = levels[ends].max(axis=1) + rng.exponential(rng.choice([0.05, 0.3, 1]), n - 1)
    return made_of(rng.integers(10, 200, n), levels, ends, log_weight)


def groups_of(segments, merged):
    n, ends = len(segments.sizes), segments.ends[merged]
    return connected_components(coo_array((np.ones(len(ends)), ends.T), shape=(n, n)))[1]


def sizes_after(segments, links, k):
    return sorted(np.bincount(groups_of(segments, links[k - 1 :]), segments.sizes))


def counts(found):
    return found.n_coarse, found.n_clusters, found.n_fine


def brute_force(segments):
    """With no queue, union-find or running sums."""
    known, merges = dict.fromkeys(range(len(segments.ends)), 0), []
    while known:
        link = min(known, key=lambda own: (round(known[own], 9), own))
        groups = groups_of(segments, [done[0] for done in merges])
        sides = [groups == groups[end] for end in segments.ends[link]]
        sizes = np.array([segments.sizes[side].sum() for side in sides])
        levels = (np.log(sizes) - [logsumexp(segments.log_mass[side]) for side in sides]) / MASS_POWER
        depths = segments.log_weight[link] - levels
        excess = depths.max() - MIN_DEPTH
        cost = sizes.prod() / sizes.sum() * (excess + np.sqrt(excess**2 + MIN_DEPTH**2)) / 2
        if cost > STALE * known[link]:
            known[link] = cost
        else:
            merges.append((link, cost, depths.min()))
            del known[link]
    return np.array(merges[::-1]).T


@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_merges_equal_brute_force(seed, has_ties):
    segments = random_segments(seed, has_ties)
    assert np.allclose(merge(segments), brute_force(segments))


@pytest.mark.parametrize("is_size_given", [False, True])
@pytest.mark.parametrize("has_ties", [False, True])
def test_levels_nest_and_ignore_the_numbering(has_ties, is_size_given):
    for seed in range(100):
        segments, rng = random_segments(seed, has_ties), np.random.default_rng(seed)
        order = rng.permutation(len(segments.sizes))
        ends = rng.permuted(order.argsort()[segments.ends], axis=1)
        renumbered = Segments(*(sums[order] for sums in segments[:3]), ends, segments.log_weight)
        found, again = (hierarchy(own, 2, None, is_size_given) for own in (segments, renumbered))
        assert np.array_equal(found.links, again.links)
        assert found[1:] == again[1:]
        assert sorted(found.links) == list(range(len(ends)))
        assert 1 <= found.n_coarse <= found.n_clusters <= found.n_fine <= len(order)
        assert found.n_clusters < 3 or 2 <= found.n_coarse <= max(found.n_clusters // 2, 2)


@pytest.mark.parametrize(("log_unit", "copies"), [(-700, 1), (700, 1), (0, 1000)])
def test_units_and_copies_of_every_row_change_nothing(log_unit, copies):
    for seed in range(30):
        segments = random_segments(seed, has_ties=False)
        changed = segments._replace(
            sizes=segments.sizes * copies,
            log_mass=segments.log_mass + np.log(copies) - MASS_POWER * log_unit,
            log_weight=segments.log_weight + log_unit,
        )
        found, again = hierarchy(segments, 2), hierarchy(changed, 2)
        assert np.array_equal(found.links, again.links)
        assert found[1:] == again[1:]


def test_one_segment_is_one_cluster():
    found = hierarchy(chain([]), 2)
    assert (len(found.links), counts(found), found.structured) == (0, (1, 1, 1), False)


@pytest.mark.parametrize("seed", range(5))
def test_an_even_region_has_no_structure(seed):
    found = hierarchy(chain(even(60, seed)), 2)
    assert (counts(found), found.structured) == ((1, 1, 1), False)


def test_too_few_rows_to_test_keep_their_split():
    found = hierarchy(chain([0.02, 0.1, 0.02], size=10), 2)
    assert (found.n_clusters, found.structured) == (2, False)


@pytest.mark.parametrize("k", [2, 3, 12])
def test_regions_between_deep_valleys_are_the_clusters(k):
    segments = chain(joined([even(9)] * k, 1))
    found = hierarchy(segments, 2)
    assert (found.n_clusters, found.n_fine, found.structured) == (k, k, True)
    assert sizes_after(segments, found.links, k) == [400] * k


def test_coarse_and_fine_are_the_scales_on_either_side():
    region = joined([even(1)] * 6, 0.5)
    segments = chain(joined([joined([region] * 2, 5)] * 2, 8))
    found = hierarchy(segments, 2)
    assert counts(found) == (2, 4, 24)
    assert sizes_after(segments, found.links, 24) == [80] * 24


def test_gaps_along_a_curve_are_no_peaks():
    rng = np.random.default_rng(0)
    segments = chain(joined(rng.uniform(0.2, 0.9, (3, 30)), 3))
    assert counts(hierarchy(segments, 2))[1:] == (3, 3)
    assert hierarchy(segments, 2, is_size_given=True).n_clusters == 3


def test_a_small_remote_group_is_a_cluster_though_it_costs_little():
    depths = np.append(joined([even(200)] * 2, 1), 4)
    segments = chain(depths, size=200)
    found = hierarchy(segments, 2)
    assert sizes_after(segments, found.links, found.n_clusters) == [200, 40_200, 40_200]


def test_a_remote_group_does_not_hide_those_that_touch():
    segments = chain(joined([joined([np.zeros(9)] * 2, 0.7), np.zeros(9)], 30))
    assert hierarchy(segments, 2).n_clusters == 3


def test_a_given_size_asks_for_every_peak_where_no_scale_stands_out():
    depths = np.random.default_rng(0).exponential(0.3, 300)
    assert hierarchy(chain(depths), 2).n_clusters < 30
    assert hierarchy(chain(depths), 2, is_size_given=True).n_clusters > (depths > PEAK_DEPTH).sum()


def test_a_hub_does_not_queue_its_links_again_after_every_merge(monkeypatch):
    n, pushes, push = 3000, [], heapq.heappush
    monkeypatch.setattr(heapq, "heappush", lambda *args: pushes.append(push(*args)))
    merge(made_of([n * 10] + [10] * n, np.zeros(n + 1), [(0, leaf + 1) for leaf in range(n)], np.ones(n)))
    assert len(pushes) < 3 * n

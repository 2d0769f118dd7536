from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.stats import chi2_contingency
from sklearn.metrics import normalized_mutual_info_score

from daskclust import CoupledKModes
from daskclust.engine.blocks import Block
from daskclust.geometry.ward import cut_merges, ward_merges
from daskclust.methods.categorical.coupling import BAND_ROWS, are_dependent, count_pairs, euclidean, symmetric
from daskclust.methods.categorical.peaks import density_peak
from tests.support import same_grouping

EXAMPLE = pd.DataFrame(map(list, ["apu", "apu", "apv", "bpv", "bqv", "cqv"]), columns=list("ABC"))
PAIRS = ["Aab", "Aac", "Abc", "Bpq", "Cuv"]
PUBLISHED = {"dissimilarity": "cado", "centers": "mode", "init": "density-peaks"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (PUBLISHED, [0.477743, 1.137889, 0.420187, 0.495436, 0.484686]),
        ({}, [1.042492, 1.881589, 0.678163, 1.137698, 1.113751]),
    ],
)
def test_the_worked_example(options, expected):
    model = CoupledKModes(2, **options).fit(EXAMPLE)
    assert [model.nmi_.loc[pair] for pair in combinations("ABC", 2)] == pytest.approx(
        [0.492094, 0.386253, 0.274018], abs=1e-6
    )
    assert [model.value_distances_[column].loc[x, y] for column, x, y in PAIRS] == pytest.approx(expected, abs=1e-6)


def test_the_worked_examples_clusters():
    model = CoupledKModes(2).fit(EXAMPLE)
    assert same_grouping(model.labels_, [0, 0, 0, 1, 1, 1])
    assert model.inertia_ == pytest.approx(1.953075, abs=1e-6)
    assert sorted(map("".join, model.modes_.values)) == ["apu", "bqv"]
    assert model.value_shares_.loc[model.labels_[0], ("C", "u")] == pytest.approx(2 / 3)


def test_published_distances_equal_the_plain_definitions_with_nulls():
    rng = np.random.default_rng(0)
    base = rng.integers(3, size=(200, 1))
    frame = pd.DataFrame((base + rng.integers(3, size=(200, 4))).astype(str), columns=list("wxyz")).mask(
        rng.random((200, 4)) < 0.1
    )
    model = CoupledKModes(2, **PUBLISHED).fit(frame)
    nmi = {other: normalized_mutual_info_score(*frame[["w", other]].dropna().values.T) for other in "xyz"}
    counts = frame["w"].value_counts()
    for x, y in combinations(counts.index, 2):
        given = {other: pd.crosstab(frame["w"], frame[other], normalize="index") for other in "xyz"}
        inter = sum(nmi[other] * np.minimum(table.loc[x], table.loc[y]).sum() for other, table in given.items()) / sum(
            nmi.values()
        )
        intra = counts[x] * counts[y] / (counts[x] + counts[y] + counts[x] * counts[y])
        assert model.value_distances_["w"].loc[x, y] == pytest.approx((1 / intra - 1) * (1 - inter))


def test_distances_that_no_points_have_are_repaired():
    repaired = np.sqrt(euclidean(np.array([[0, 1, 9], [1, 0, 1], [9, 1, 0.0]])))
    assert repaired[0, 2] <= repaired[0, 1] + repaired[1, 2] + 1e-9


@pytest.mark.parametrize("k", [1, 3, 12])
def test_weighted_ward_equals_scipys_on_repeated_rows(k):
    rng = np.random.default_rng(0)
    points, copies = rng.normal(size=(40, 3)), rng.integers(1, 4, 40)
    groups = cut_merges(ward_merges(points, copies), k)
    assert same_grouping(groups.repeat(copies), fcluster(linkage(points.repeat(copies, axis=0), "ward"), k, "maxclust"))


def test_the_density_peak_is_the_crowded_pattern():
    points = np.array([0, 5, 5.1, 9])
    assert density_peak(np.abs(points[:, None] - points), np.array([3.0, 2, 2, 1])) == 1


def test_pairs_are_counted_across_bands_of_rows():
    rng, n = np.random.default_rng(0), 2 * BAND_ROWS + 5
    rows, weights = (rng.integers(3, size=(n, 4)) + 3 * np.arange(4)).astype(np.uint16), rng.integers(4, size=n) * 1.0
    rows[rng.random(rows.shape) < 0.1] = 12  # Absent.
    one_hot = np.eye(13)[rows].sum(axis=1)[:, :-1]
    (upper,) = count_pairs([Block(rows, weights)], 4, 12)
    assert np.array_equal(symmetric(upper), one_hot.T * weights @ one_hot)


@pytest.mark.parametrize("seed", range(12))
def test_dependence_is_a_chi_squared_test_of_each_pair_on_the_rows_that_have_both(seed, monkeypatch):
    rng, sizes = np.random.default_rng(seed), np.array([2, 5, 3, 4])
    codes, starts = rng.integers(sizes + 1, size=(900, 4)), np.cumsum(sizes) - sizes  # The last code is a gap.
    one_hots = [np.eye(size + 1)[own, :-1] for size, own in zip(sizes, codes.T, strict=True)]
    least = min(chi2_contingency(one.T @ other, False).pvalue for one, other in combinations(one_hots, 2))
    for factor in (0.999, 1.001):
        monkeypatch.setattr("daskclust.methods.categorical.coupling.SIGNIFICANCE", 6 * least * factor)
        assert are_dependent(np.hstack(one_hots).T @ np.hstack(one_hots), starts) == (factor > 1)

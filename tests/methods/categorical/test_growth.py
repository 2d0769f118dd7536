import copy

import numpy as np
import pandas as pd
import pytest

from daskclust import CoupledKModes, CoupledKPrototypes
from tests.support import public_set

pytestmark = pytest.mark.filterwarnings("ignore::daskclust.ClusteringWarning", "error::RuntimeWarning")

WEIGHTS = {
    None: lambda rng, n: None,
    "large": lambda rng, n: rng.integers(1, 1000, n),
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "shares": lambda rng, n: np.full(n, 1 / n),
}


def sample(rng, n, width=6, noise=0.1, pattern=None):
    """Four classes, each with its own value in every column; or one class with the given pattern."""
    favourites = rng.integers(4, size=(n, 1)) if pattern is None else np.array(pattern)
    codes = np.where(rng.random((n, width)) < noise, rng.integers(4, size=(n, width)), favourites)
    return pd.DataFrame(codes).add_prefix("c")


def mixed(rng, n, shift=0, **options):
    return sample(rng, n, **options).astype(str).assign(amount=shift + rng.standard_t(3, n))


@pytest.mark.parametrize(
    ("n", "forgetting", "weights", "options"),
    [
        (20_000, 0, None, {}),
        (50, 0, None, {}),
        (5000, 0.5, None, {"width": 3}),
        (5000, 1, None, {"noise": 0.02}),
        (1000, 0, "skewed", {"width": 12, "noise": 0.3}),
        (60, 0.5, "large", {"noise": 0.03}),
        (2000, 0, "shares", {}),
    ],
    ids=str,
)
def test_thirty_updates_with_more_of_the_same_change_nothing(n, forgetting, weights, options):
    rng = np.random.default_rng(0)
    first = sample(rng, 20_000, **options)
    model = CoupledKModes(forgetting=forgetting, k_range=(2, 6))
    before = model.fit(first, sample_weight=WEIGHTS[weights](rng, len(first))).labels_
    for _ in range(30):
        model.partial_fit(sample(rng, n, **options), sample_weight=WEIGHTS[weights](rng, n))
    assert model.n_clusters_ == 4
    assert (model.predict(first) == before).mean() >= 0.99


@pytest.fixture(scope="module")
def fitted():
    return CoupledKModes().fit(sample(np.random.default_rng(0), 20_000))


@pytest.mark.parametrize(("size", "others"), [(20, 0), (40, 20_000), (5000, 20_000)])
@pytest.mark.parametrize("pattern", [[0, 1, 2, 3, 0, 1], [9] * 6], ids=["known values", "new values"])
def test_a_new_group_gets_one_new_number(fitted, pattern, size, others):
    rng = np.random.default_rng(1)
    group = sample(rng, size, pattern=pattern)
    model = copy.deepcopy(fitted).partial_fit(pd.concat([group, sample(rng, others)]))
    assert model.changes_["appeared"] == [4]
    assert (model.predict(group) == 4).mean() >= 0.85
    assert model.partial_fit(sample(rng, 5000, pattern=pattern)).n_clusters_ == 5


def test_three_new_groups_get_three_numbers(fitted):
    rng = np.random.default_rng(1)
    batch = pd.concat([sample(rng, 500, pattern=[value] * 6) for value in (7, 8, 9)])
    assert copy.deepcopy(fitted).partial_fit(batch).changes_["appeared"] == [4, 5, 6]


def test_a_batch_of_one_known_class_adds_nothing(fitted):
    batch = sample(np.random.default_rng(1), 50_000, pattern=[2] * 6)
    assert copy.deepcopy(fitted).partial_fit(batch).n_clusters_ == 4


def test_weights_that_count_rows_or_are_shares_still_show_a_new_group():
    rng = np.random.default_rng(0)
    first, batch = sample(rng, 5000), pd.concat([sample(rng, 5000), sample(rng, 100, pattern=[9] * 6)])
    counted = CoupledKModes().fit(first).partial_fit(batch.value_counts().reset_index(), sample_weight="count")
    shared = CoupledKModes().fit(first, sample_weight=np.full(5000, 2e-4))
    assert counted.n_clusters_ == shared.partial_fit(batch, sample_weight=np.full(5100, 2e-4)).n_clusters_ == 5


def test_heavy_tails_add_no_cluster_but_a_far_group_does():
    rng = np.random.default_rng(0)
    model = CoupledKPrototypes(k_range=(2, 8)).fit(mixed(rng, 3000))
    k = model.n_clusters_
    assert {model.partial_fit(mixed(rng, 1000)).n_clusters_ for _ in range(30)} == {k}
    batch = pd.concat([mixed(rng, 1000), mixed(rng, 50, shift=40, pattern=[0] * 6)])
    assert model.partial_fit(batch).n_clusters_ == k + 1


def test_shuffled_batches_of_dependent_columns_add_nothing():
    frame = public_set("categorical/mushroom")[0].sample(frac=1, random_state=0)
    model = CoupledKModes()
    assert len({model.partial_fit(frame[start::10]).n_clusters_ for start in range(10)}) == 1

import shutil

import numpy as np
import pytest

from daskclust import GridKMeans, InputError, load
from tests.support import as_frame, blobs, same_grouping, sse, write_files


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_ten_batches_end_near_a_full_fit(order):
    rows, truth = blobs([1500] * 10, 3, gap=5)
    rows = rows[np.argsort(truth, kind="stable")] if order == "sorted" else rows
    model, before = GridKMeans(10), None
    for end in range(1500, 15_001, 1500):
        model.partial_fit(rows[end - 1500 : end])
        if order == "shuffled" and before is not None:
            assert (model.predict(rows[: end - 1500]) == before).mean() >= 0.99
        before = model.predict(rows[:end])
    assert sse(rows, model.cluster_centers_) <= 1.01 * GridKMeans(10).fit(rows).inertia_
    assert model.sizes_.sum() == 15_000
    assert model.model_.state.cells.count <= 2048


@pytest.mark.parametrize("size", [30, 3000])
def test_with_automatic_k_a_new_group_gets_a_new_number(size):
    rows, truth = blobs([600, 400, 200, size])
    old, new = rows[truth < 3], rows[truth == 3]
    model = GridKMeans().fit(old)
    before = model.labels_
    model.partial_fit(new)
    assert np.array_equal(model.predict(old), before)
    assert set(model.labels_) == {3}
    assert model.changes_ == {"moved": {}, "appeared": [3], "emptied": [], "files_seen_before": 0}


def test_more_of_the_same_adds_no_cluster():
    rows, _ = blobs([900] * 4, gap=5)
    model = GridKMeans()
    assert [model.partial_fit(batch).n_clusters_ for batch in np.split(rows, 4)] == [4] * 4


def test_scaling_stays_as_first_fitted():
    rows, _ = blobs()
    model = GridKMeans(3, scale="standard").fit(rows)
    space = model.model_.pipeline
    assert model.partial_fit(rows * 3).model_.pipeline == space


@pytest.mark.parametrize(("forgetting", "expected"), [(0, 1), (0.5, 4 / 3), (1, 2)])
def test_forgetting_follows_drift(forgetting, expected):
    rows, _ = blobs(gap=40)
    model = GridKMeans(3, forgetting=forgetting).fit(rows)
    before = model.cluster_centers_
    model.partial_fit(rows + 2)
    assert np.allclose(model.cluster_centers_ - before, expected)
    assert set(model.changes_["moved"]) == {"0", "1", "2"}


def test_a_forgotten_cluster_is_reported_empty_and_keeps_its_number():
    rows, truth = blobs()
    model = GridKMeans(forgetting=1).fit(rows).partial_fit(rows[truth != 1])
    assert model.changes_["emptied"] == [1]
    assert np.array_equal(model.predict(rows), truth)


def test_files_are_counted_once_even_when_copied(tmp_path):
    rows, _ = blobs()
    first, second = (
        write_files(tmp_path / name, as_frame(part), 2) for name, part in zip("ab", np.split(rows, 2), strict=True)
    )
    GridKMeans(3).fit(first).partial_fit(second).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    centres = model.cluster_centers_
    model.partial_fit([first, shutil.copytree(second, tmp_path / "again")])
    assert model.sizes_.sum() == 600
    assert np.array_equal(model.cluster_centers_, centres)
    assert model.changes_["files_seen_before"] == 4


def test_a_first_batch_smaller_than_k_is_made_up_later():
    rows, truth = blobs()
    with pytest.warns(UserWarning, match="only 2 distinct"):
        model = GridKMeans(3).partial_fit(rows[:2])
    assert same_grouping(model.partial_fit(rows[2:]).predict(rows), truth)


def test_a_batch_with_no_weight_is_bad_input():
    rows = blobs()[0]
    with pytest.raises(InputError, match="no row"):
        GridKMeans(3).fit(rows).partial_fit(rows, sample_weight=np.zeros(len(rows)))


@pytest.mark.parametrize(("noise", "largest_weight"), [("normal", 1000), ("lognormal", 1)])
def test_thirty_updates_with_more_of_the_same_change_nothing(noise, largest_weight):
    rng = np.random.default_rng(0)

    def sample(n):
        rows = 10 * rng.integers(2, size=(n, 2)) + getattr(rng, noise)(size=(n, 2))
        return {"X": rows, "sample_weight": rng.integers(largest_weight, size=n) + 1}

    first = sample(300)["X"]
    model = GridKMeans(k_range=(2, 6), forgetting=1).fit(first)
    before = model.labels_
    assert {model.partial_fit(**sample(100)).n_clusters_ for _ in range(30)} == {4}
    assert (model.predict(first) == before).mean() >= 0.99


@pytest.mark.parametrize("weight", [0.001, 500])
def test_a_group_is_counted_in_rows_whatever_they_weigh(weight):
    rows, truth = blobs([300, 200, 100, 30])
    old, new = rows[truth < 3], rows[truth == 3]
    model = GridKMeans().fit(old, sample_weight=np.full(600, weight))
    assert model.partial_fit(new[:1], sample_weight=[weight]).n_clusters_ == 3
    assert model.partial_fit(new[1:], sample_weight=np.full(29, weight)).n_clusters_ == 4


def test_a_pile_that_was_always_there_is_not_new():
    rows = blobs([1000, 1000, 9], gap=30)[0]
    model = GridKMeans().fit(rows)
    before = model.model_.diagnostics.k_choice
    for _ in range(3):
        assert model.partial_fit(rows).n_clusters_ == 2
    assert model.model_.diagnostics.k_choice == before

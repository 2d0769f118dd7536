import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from daskclust import DPOPTICS, ClusteringWarning, InputError, load
from tests.support import as_frame, blobs, run, same_grouping, write_files

pytestmark = pytest.mark.filterwarnings("ignore::daskclust.ClusteringWarning", "error::RuntimeWarning")


def nested(size=400, seed=0):
    """Two far pairs of towns, each town of two districts. A row's district is its truth, and the bits nest."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(8, size=8 * size)
    centres = np.column_stack([(truth >> 2) * 400 + (truth & 1) * 6, (truth >> 1 & 1) * 40])
    return centres + rng.normal(size=(len(truth), 2)), truth


def assert_nested(model, rows):
    coarse, main, fine = (model.predict(rows, level) for level in ("coarse", "main", "fine"))
    assert len(set(zip(fine, main, strict=True))) == len(set(fine))
    assert len(set(zip(main, coarse, strict=True))) == len(set(main))
    assert np.array_equal(main < 0, coarse < 0) and np.array_equal(main < 0, fine < 0)


@pytest.mark.parametrize("counts", [(2, 8), ("auto", "auto")])
def test_the_levels_are_the_scales_on_either_side_and_survive_saving(tmp_path, counts):
    rows, truth = nested()
    DPOPTICS(4, coarse=counts[0], fine=counts[1]).fit(rows).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert np.array_equal(model.predict(rows), DPOPTICS(4).fit_predict(rows))
    kept = model.predict(rows) >= 0
    assert same_grouping(model.predict(rows, "coarse")[kept], truth[kept] >> 2)
    assert adjusted_rand_score(model.predict(rows, "fine")[kept], truth[kept]) > 0.98
    assert_nested(model, np.vstack([nested(seed=1)[0], [[200, 20]]]))


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_coarse_level_has_as_many_clusters_as_asked(count):
    rows, _ = nested()
    model = DPOPTICS(4, coarse=count, fine=4 * count).fit(rows)
    assert [model.predict(rows, level).max() + 1 for level in ("coarse", "fine")] == [count, 4 * count]
    assert_nested(model, rows)


def test_numbers_that_cannot_nest_give_the_nearest_with_a_warning():
    with pytest.warns(ClusteringWarning, match="The (coarse|fine) level has 3, not"):
        model = DPOPTICS(coarse=9, fine=2).fit(blobs()[0])
    assert_nested(model, blobs()[0])


@pytest.mark.parametrize(
    "rows",
    [np.ones((9, 2)), np.eye(5).repeat(300, axis=0), np.vstack([blobs()[0], np.full((50, 2), 300)]), blobs([400])[0]],
    ids=["one point", "piles alone", "a remote pile", "no structure"],
)
@pytest.mark.parametrize("count", [2, "auto"])
def test_odd_clusters_nest(rows, count):
    assert_nested(DPOPTICS(coarse=count, fine=count).fit(rows), rows)


def test_wide_topics_nest():
    rng = np.random.default_rng(0)
    truth, (fields, topics) = rng.integers(12, size=3000), rng.normal(size=(2, 12, 128))
    rows = 2 * fields[truth // 4] + topics[truth] + rng.normal(0, 0.7, (3000, 128))
    model = DPOPTICS(coarse=3, fine="auto").fit(rows)
    kept = model.labels_ >= 0
    assert same_grouping(model.predict(rows, "coarse")[kept], truth[kept] // 4)
    assert_nested(model, rows)
    assert adjusted_rand_score(DPOPTICS(3, fine=12).fit(rows).predict(rows, "fine"), truth) > 0.9


def test_the_command_writes_levels_whose_sizes_add_up(tmp_path, monkeypatch):
    monkeypatch.setattr("daskclust.methods.density.extraction.select_exemplars.FIRST_SAMPLE", 500)
    data = write_files(tmp_path / "data", as_frame(nested()[0]), 3)
    options = "--method", "optics", "--scale", "none", "-k", 4, "--coarse", 2, "--fine", 8
    summary = run("fit", data, *options, "--out", tmp_path / "run")
    model = load(tmp_path / "run").model_
    for name, level in summary["levels"].items():
        assert level["sizes"] == model.levels[name].sizes.tolist()
        assert sum(level["sizes"]) == sum(summary["sizes"])


def test_a_level_can_be_extracted_later_but_not_with_an_eps():
    rows, _ = nested()
    assert DPOPTICS().fit(rows).extract(coarse=2).predict(rows, "coarse").max() == 1
    for options in ({"eps": 1}, {"extraction": "levels"}):
        with pytest.raises(InputError, match="coarse and fine cannot be combined with eps"):
            DPOPTICS(fine=9, **options).fit(rows)


def test_coarse_clusters_of_equal_size_are_numbered_alike_on_any_tiling():
    rng = np.random.default_rng(2)
    towns = rng.uniform(0, 200, (3, 2))
    rows = np.vstack([towns, towns + np.array([0, 5])]).repeat(100, axis=0) + rng.normal(0, 0.3, (600, 2))
    models = [DPOPTICS(6, coarse=3, assign_noise=True, tile_size=size).fit(rows) for size in (None, 250, 70)]
    assert len({model.predict(rows, "coarse").tobytes() for model in models}) == 1

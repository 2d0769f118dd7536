import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from daskclust import ClusteringWarning, CoupledKModes, CoupledKPrototypes, GridKMeans, InputError, load
from tests.report.runs import words
from tests.support import as_frame, customers, fit_frame, labelled, run, same_grouping, write_files

ESTIMATORS = [GridKMeans, CoupledKModes, CoupledKPrototypes]


def nested(n=2400, seed=0):
    """Two pairs of groups, each of two blobs; as numbers and as categories."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(8, size=n)
    bits = truth[:, None] >> np.array([2, 1, 0]) & 1
    frame = as_frame(bits * [900, 90, 12] + rng.normal(size=(n, 3)))
    for place, (name, shift) in enumerate(zip("pqrstuv", [2, 2, 2, 2, 1, 1, 0], strict=True)):
        frame[name] = [f"{place}-{value}" for value in truth >> shift]
    return frame, truth


def nests(inner, outer):
    return pd.Series(np.asarray(outer)).groupby(np.asarray(inner)).nunique().max() == 1


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_levels_nest_and_leave_the_clusters_alone(estimator, tmp_path):
    frame, truth = nested()
    frame = frame.drop(columns=list("bc")) if estimator is CoupledKPrototypes else frame
    estimator(4, coarse=2, fine=8).fit(frame).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert np.array_equal(model.predict(frame), estimator(4).fit_predict(frame))
    for level, shift in (("coarse", 2), ("main", 1), ("fine", 0)):
        labels = model.predict(frame, level=level)
        assert same_grouping(labels, truth >> shift)
        assert np.bincount(labels).tolist() == model.model_.levels[level].sizes.tolist()
        assert model.describe(frame, level=level)["size"].tolist() == np.bincount(labels).tolist()


def test_automatic_levels_are_the_natural_ones():
    frame, truth = nested()
    model = GridKMeans(4, coarse="auto", fine="auto").fit(frame)
    assert same_grouping(model.predict(frame, level="coarse"), truth >> 2)
    assert same_grouping(model.label(frame, "part", level="fine")["part"], truth)


def test_any_rows_nest_on_any_partitioning(client):
    frame, options = customers(), {"scale": "auto", "missing": "ignore", "outlier_fraction": 0.02}
    model = GridKMeans(5, coarse=2, fine=17, **options).fit(frame)
    lazy = GridKMeans(5, coarse=2, fine=17, **options).fit(dd.from_pandas(frame, npartitions=4))
    rows = customers(seed=1).mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    coarse, main, fine = (model.predict(rows, level=level) for level in ("coarse", "main", "fine"))
    assert nests(fine, main)
    assert nests(main, coarse)
    assert np.array_equal(np.minimum(fine, 0), np.minimum(main, 0))
    assert set(fine) == set(range(-2, 17))
    assert np.array_equal(lazy.predict(rows, level="fine"), fine)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_update_keeps_each_levels_numbers_and_gives_a_new_group_its_own(estimator):
    frame, _ = nested()
    model = estimator(k_range=(4, 5), coarse=2, fine=8).fit(frame)
    before = {level: model.predict(frame, level=level) for level in ("coarse", "main", "fine")}
    new = frame[:600].assign(a=lambda own: own["a"] * 0 + 5000, b=0.0, c=0.0, **dict.fromkeys("pqrstuv", "new"))
    model.set_params(k_range=(4, 6)).partial_fit(pd.concat([nested(seed=1)[0], new]))
    for level, labels in before.items():
        assert np.array_equal(model.predict(frame, level=level), labels)
        assert set(model.predict(new, level=level)) == {labels.max() + 1}
        assert model.model_.levels[level].sizes.sum() == pytest.approx(2 * 2400 + 600)


def test_a_refit_keeps_each_levels_numbers():
    frame, truth = nested()
    first = GridKMeans(4, coarse=2, fine=8).fit(frame)
    second = GridKMeans(4, coarse=2, fine=8).fit(frame, sample_weight=1 + truth % 5 * 3).keep_numbers_of(first, frame)
    for level in ("coarse", "main", "fine"):
        assert np.array_equal(second.predict(frame, level=level), first.predict(frame, level=level))


def test_the_command_writes_reports_predicts_and_updates_them(tmp_path):
    summary, rows = fit_frame(tmp_path, customers(), "-k", 4, "--coarse", 2, "--fine", 9, "--label-column", "segment")
    assert list(rows)[3:] == ["segment", "segment_coarse", "segment_fine"]
    fine = summary["levels"]["fine"]
    assert fine["sizes"] == np.bincount(rows["segment_fine"]).tolist()
    assert fine["main_clusters"] == [[main] for main in rows.groupby("segment_fine")["segment"].first()]
    page = words((tmp_path / "run" / "report.html").read_text())
    assert all(text in page for text in ["The coarse level", "The fine level", *fine["descriptions"]])
    more = write_files(tmp_path / "more", customers(seed=1))
    for action in ("predict", "update"):
        assert run(action, tmp_path / "run", more, "--out", tmp_path / action)["levels"].keys() == {"coarse", "fine"}
        found = labelled(tmp_path / action).to_pandas()
        assert nests(found["cluster_fine"], found["cluster"])
        assert nests(found["cluster"], found["cluster_coarse"])
    assert run("fit", tmp_path / "run" / "labels", "--out", tmp_path / "again")["columns"] == list("abc")


def test_levels_that_cannot_nest_are_refused_or_noted():
    frame, _ = nested()
    for options in ({"coarse": 5}, {"fine": 3}, {"fine": 2.5}):
        with pytest.raises(InputError, match="must be a whole number from"):
            GridKMeans(4, **options).fit(frame)
    with pytest.warns(ClusteringWarning, match="The coarse level has 2, not 3, clusters"):
        GridKMeans(k_range=(2, 2), coarse=3).fit(frame)
    with pytest.raises(InputError, match="no level 'fine'"):
        GridKMeans(2).fit(frame).predict(frame, level="fine")

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from daskclust import ClusteringWarning, GridKMeans, InputError
from tests.support import as_frame, blobs, public_folder, public_set, same_grouping, sse


@pytest.mark.filterwarnings("ignore::daskclust.ClusteringWarning")
@parametrize_with_checks([GridKMeans(), GridKMeans(3, scale="standard", missing="error")])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_fitted_attributes_agree_with_each_other():
    rows, truth = blobs()
    model = GridKMeans(3).fit(rows)
    assert np.array_equal(model.labels_, truth)  # Numbered by falling size.
    assert model.labels_.dtype == np.int32
    assert model.sizes_.tolist() == [300, 200, 100]
    assert np.allclose(model.cluster_centers_, [rows[truth == cluster].mean(axis=0) for cluster in range(3)])
    assert model.inertia_ == pytest.approx(sse(rows, model.cluster_centers_)) == -model.score(rows)
    assert np.allclose(model.transform(rows), np.linalg.norm(rows[:, None] - model.cluster_centers_, axis=2))


def test_scaling_equals_a_pipeline_and_centres_keep_their_units():
    rows = blobs()[0] * [1, 1000]
    model = GridKMeans(3, scale="standard").fit(rows)
    pipeline = make_pipeline(StandardScaler(), GridKMeans(3)).fit(rows)
    assert model.inertia_ == pytest.approx(pipeline[1].inertia_)
    assert np.allclose(model.cluster_centers_, pipeline[0].inverse_transform(pipeline[1].cluster_centers_))


@pytest.mark.parametrize("lattice", [False, True])
@pytest.mark.parametrize("on_workers", [False, True])
def test_partitions_workers_and_row_order_change_nothing(request, on_workers, lattice):
    if on_workers:
        request.getfixturevalue("client")
    rng = np.random.default_rng(0)
    rows = np.indices((9, 9, 9)).reshape(3, -1).T.repeat(4, axis=0) / 10 if lattice else rng.normal(size=(30_000, 3))
    model = GridKMeans(7, scale="standard")
    expected, n = model.fit_predict(rows), len(rows)
    for chunks in [(n,), (n - 100, 0, 100), (0, *[n // 16] * 15, n - 15 * (n // 16))]:
        assert np.array_equal(model.fit_predict(da.from_array(rows, (chunks, 3))).compute(), expected)
    order = rng.permutation(n)
    assert np.array_equal(model.fit_predict(dd.from_pandas(as_frame(rows[order]), 5)).compute(), expected[order])


@pytest.mark.parametrize("scale", [None, "standard", "robust"])
@pytest.mark.parametrize(
    "disguise",
    [
        lambda rows: rows + 1.7e9,
        lambda rows: (rows * 1e9).astype(np.int64) + 1_700_000_000_000_000_000,
        lambda rows: (rows * 4).round().astype(np.int64) + 1_700_000_000_000_000_001,
        lambda rows: (rows * 4 + 99).round().astype(np.uint64) + np.uint64(2**63),
        lambda rows: rows * 1e-6,
        lambda rows: (rows * 1e-30).astype(np.float32),
        lambda rows: (rows + 1e5).astype(np.float32),
        lambda rows: np.column_stack([rows, np.full(len(rows), 1.7e18)]),
    ],
)
def test_offsets_and_scales_lose_no_accuracy(disguise, scale):
    rows, truth = blobs()
    assert np.array_equal(GridKMeans(3, scale=scale).fit_predict(da.from_array(disguise(rows), (250, -1))), truth)


def test_fewer_distinct_rows_than_k():
    points = np.array([[0.1, 0.2], [5, 5], [9, 1]])
    with pytest.warns(ClusteringWarning, match="only 3 distinct rows"):
        model = GridKMeans(7).fit(points.repeat([50, 30, 20], axis=0))
    assert np.allclose(model.cluster_centers_, points, rtol=1e-15)
    assert model.inertia_ == 0


def test_350_clusters():
    labels = GridKMeans(350).fit_predict(np.random.default_rng(0).random((5000, 2)))
    assert np.array_equal(np.unique(labels), np.arange(350))
    assert (np.diff(np.bincount(labels)) <= 0).all()


def test_a_far_cluster_of_20_rows_among_a_million_gets_its_centre():
    rows, _ = blobs([250_000] * 4)
    rows[:20] = blobs([20])[0] + 5000
    for k in (5, "auto"):
        assert np.array_equal(np.flatnonzero(GridKMeans(k).fit_predict(rows) == 4), np.arange(20))


@pytest.mark.parametrize("scale", [None, "standard", "robust"])
def test_a_weight_of_four_counts_as_four_copies(scale):
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(3000, 2)), rng.choice([0, 1, 4], 3000)
    copied = GridKMeans(5, scale=scale).fit(rows.repeat(weights, axis=0))
    frame = dd.from_pandas(as_frame(rows).assign(w=weights), 4)
    for data, given in [(rows, weights), (frame, "w"), (frame[["a", "b"]], frame["w"]), (frame[["a", "b"]], weights)]:
        model = GridKMeans(5, scale=scale).fit(data, sample_weight=given)
        assert np.allclose(model.cluster_centers_, copied.cluster_centers_)
        assert model.inertia_ == pytest.approx(copied.inertia_)


@pytest.mark.parametrize("bad", [-1, np.nan])
def test_bad_weights_are_refused(bad):
    with pytest.raises(InputError, match="Weights must be zero or more"):
        GridKMeans(2).fit(np.eye(3), sample_weight=[1, bad, 1])


def test_column_weights_multiply_squared_distance_and_zero_leaves_out():
    frame = as_frame(np.random.default_rng(0).normal(size=(500, 3)))
    frame.loc[:400, "c"] = np.nan
    model = GridKMeans(4, columns=list("abc"), column_weights={"a": 4, "c": 0}).fit(frame)
    assert np.array_equal(model.labels_, GridKMeans(4).fit_predict(frame[["a", "b"]] * [2, 1]))
    assert model.columns_ == ["a", "b"]


@pytest.mark.parametrize("scale", [None, "standard"])
def test_cosine_groups_by_direction(scale):
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [300, 200, 100])
    rows = (np.array([[3, 1, 1], [1, 3, 1], [1, 1, 3]])[truth] + rng.normal(0, 0.1, (600, 3))) * rng.lognormal(
        0, 2, (600, 1)
    )
    model = GridKMeans(3, metric="cosine", scale=scale).fit(rows)
    assert np.array_equal(model.labels_, truth)
    assert np.allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    assert model.predict(np.zeros((1, 3))).tolist() == [-2]


def test_the_three_missing_policies():
    rows, truth = blobs()
    rows[0, 0], rows[1, 1] = np.nan, np.inf
    assert np.array_equal(GridKMeans(3).fit_predict(rows), [-2, -2, *truth[2:]])
    filled = np.where(np.isfinite(rows), rows, np.ma.masked_invalid(rows).mean(axis=0))
    assert GridKMeans(3, missing="impute").fit(rows).inertia_ == pytest.approx(GridKMeans(3).fit(filled).inertia_)
    with pytest.raises(InputError, match="column 'a' has a null, NaN or infinite"):
        GridKMeans(3, missing="error").fit(as_frame(rows))


def test_outliers_are_trimmed_and_labelled_noise():
    rows, truth = blobs([490] * 4)
    everything = np.vstack([rows, np.random.default_rng(0).uniform(100, 900, (40, 2))])
    model = GridKMeans(4, outlier_fraction=0.02).fit(everything)
    assert np.array_equal(np.flatnonzero(model.labels_ == -1), np.arange(1960, 2000))
    assert same_grouping(model.labels_[:1960], truth)
    assert model.inertia_ == pytest.approx(sse(rows, model.cluster_centers_))


def test_given_centres_are_in_the_original_units():
    rows = np.array([[0, 0], [0, 1], [4, 0], [4, 1.0]]) + 1000
    model = GridKMeans(init=[[1002, 1000], [1002, 1001]], search=False).fit(rows)
    assert model.cluster_centers_.tolist() == [[1002, 1000], [1002, 1001]]
    assert model.set_params(search=True).fit(rows).inertia_ == 1


@pytest.mark.parametrize("dtype", [pa.float32(), pa.float64()])
def test_a_list_column_is_an_unscaled_embedding(dtype):
    rows, truth = blobs(width=48)
    lists = pa.array([None, [], *rows[2:].tolist()], pa.list_(dtype))
    model = GridKMeans(3, scale="standard").fit(pa.table({"embedding": lists}))
    assert np.array_equal(model.labels_, [-2, -2, *truth[2:]])
    assert model.inertia_ == pytest.approx(sse(rows[2:], model.cluster_centers_), rel=1e-5)


@pytest.mark.parametrize(
    "options",
    [{"n_clusters": 0}, {"n_clusters": 2.5}, {"scale": "minmax"}, {"init": np.ones((2, 5))}, {"similarity": "cosine"},
     {"grid": "product", "init": "network"}, {"outlier_fraction": 1}, {"column_weights": {"z": 1}}, {"columns": ["z"]}],
    ids=str,
)  # fmt: skip
def test_bad_parameters_are_refused(options):
    with pytest.raises(InputError):
        GridKMeans(**options).fit(as_frame(blobs()[0]))


def test_sse_is_near_the_best_known():
    best = pd.read_csv(public_folder() / "kmeans_best_sse.csv")
    excess = [
        GridKMeans(k).fit(public_set(f"numeric/{name}")[0].to_numpy(float)).inertia_ / low - 1
        for name, k, low in best.values
    ]
    assert np.mean(excess) <= 0.001
    assert max(excess) <= 0.01


@pytest.mark.parametrize("far", [100, 1])
def test_given_centres_that_outnumber_the_distinct_rows_are_not_kept(far):
    with pytest.warns(ClusteringWarning, match="only 3 distinct rows"):
        model = GridKMeans(init=np.arange(5.0)[:, None] * far, search=False).fit([[0], [1], [2]])
    assert sorted(model.cluster_centers_.ravel()) == [0, 1, 2]


def test_either_byte_order_gives_the_same_labels():
    rows = blobs()[0]
    assert np.array_equal(GridKMeans(3).fit_predict(rows.astype(">f8")), GridKMeans(3).fit_predict(rows))

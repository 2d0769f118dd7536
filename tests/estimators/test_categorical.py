import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.latent_classes import planted
from daskclust import ClusteringWarning, CoupledKModes, CoupledKPrototypes, InputError, load
from daskclust.metrics import matched_accuracy_score
from daskclust.report.summary import describe_model
from tests.methods.categorical.test_coupling import PUBLISHED
from tests.support import flights, labels_in, public_folder, public_set, run, same_grouping, write_files

pytestmark = pytest.mark.filterwarnings("ignore::daskclust.ClusteringWarning")


def table(n=3000, **options):
    codes, truth = planted(n, **{"width": 10, "values": 6, "k": 4} | options)
    return pd.DataFrame({f"c{j}": np.char.add("v", column.astype(str)) for j, column in enumerate(codes.T)}), truth


def expected_failures(estimator):
    if isinstance(estimator, CoupledKModes):
        return dict.fromkeys(["check_clustering"], "its rows are continuous, so that no category repeats")
    return {}


@parametrize_with_checks([CoupledKModes(), CoupledKPrototypes()], expected_failed_checks=expected_failures)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("options", [{}, PUBLISHED], ids=["default", "published"])
def test_partitions_workers_order_and_spelling_change_nothing(client, tmp_path, options):
    frame, _ = table(12_000, width=6)
    model = CoupledKModes(7, **options)
    expected = model.fit_predict(frame)
    respelt = frame.iloc[:, ::-1].map(lambda value: str(9 - int(value[1:]))).add_prefix("z")
    order = np.random.default_rng(0).permutation(len(frame))
    for number, part in enumerate(np.array_split(np.arange(len(frame)), 5)):
        columns = {name: pa.array(frame[name][part]).dictionary_encode() for name in frame}  # Each file's own codes.
        write_files(tmp_path / str(number), pa.table(columns))
    assert np.array_equal(model.fit_predict(respelt), expected)
    assert np.array_equal(
        model.fit_predict(dd.from_pandas(frame.iloc[order], 17, sort=False)).compute(), expected[order]
    )
    assert np.array_equal(model.fit_predict(tmp_path).compute(), expected)
    assert np.array_equal(np.bincount(expected), model.sizes_)


def test_costs_equal_brute_force():
    frame, _ = table(300)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    model = CoupledKModes(3, column_weights={"c0": 3}).fit(frame)
    expected = np.zeros((300, 3))
    for name, distances in model.value_distances_.items():
        for cluster in range(3):
            shares = (
                frame[name][model.labels_ == cluster]
                .value_counts(normalize=True)
                .reindex(distances.index, fill_value=0)
            )
            costs = distances @ shares - shares @ distances @ shares / 2
            expected[:, cluster] += frame[name].map(costs).fillna(0) * (3 if name == "c0" else 1)
    assert np.allclose(model.transform(frame), expected)
    assert np.array_equal(model.labels_, expected.argmin(axis=1))
    assert model.inertia_ == pytest.approx(expected.min(axis=1).sum()) == -model.score(frame)


def test_nulls_and_unseen_values_add_no_cost():
    frame, truth = table()
    model = CoupledKModes(4).fit(frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1))
    assert model.labels_.min() == 0
    assert adjusted_rand_score(truth, model.labels_) > 0.9
    assert np.array_equal(model.transform(frame.assign(c0="new")), model.transform(frame.assign(c0=None)))
    assert model.predict(pd.DataFrame([["new"] * 10, [None] * 10], columns=frame.columns)).tolist() == [-2, -2]


def test_the_other_missing_policies():
    frame, _ = table(300)
    frame.loc[0, "c0"] = None
    assert np.flatnonzero(CoupledKModes(4, missing="skip").fit_predict(frame) < 0).tolist() == [0]
    imputing = CoupledKModes(4, missing="impute").fit(frame)
    assert np.array_equal(imputing.transform(frame), imputing.transform(frame.fillna(frame["c0"].mode()[0])))
    with pytest.raises(InputError, match="'c0' has a null"):
        CoupledKModes(4, missing="error").fit(frame)


def test_a_yes_or_null_flag_counts():
    frame = pd.DataFrame({"flag": ["yes"] * 10 + [None] * 90, "same": "x"})
    model = CoupledKModes(2).fit(frame)
    assert model.labels_.tolist() == [1] * 10 + [0] * 90
    assert model.left_out_ == {"same": "constant"}


@pytest.mark.parametrize("n", [3000, 60_000])
@pytest.mark.parametrize("nuisance", ["id", "zipf", "place"])
def test_irrelevant_columns_do_not_wreck_planted_clusters(nuisance, n):
    (frame, truth), rng = table(n, width=8), np.random.default_rng(0)
    city = rng.integers(40, size=n)
    extra = {
        "id": {"key": np.arange(n)},
        "zipf": {f"z{j}": rng.zipf(1.4, n) for j in range(3)},
        "place": {"city": city, "state": city % 5},
    }[nuisance]
    noisy = frame.assign(**{name: values.astype(str) for name, values in extra.items()})
    clean = adjusted_rand_score(truth, CoupledKModes(4).fit_predict(frame))
    assert adjusted_rand_score(truth, CoupledKModes(4, columns=list(noisy)).fit_predict(noisy)) > clean - 0.02 > 0.8


def test_a_cluster_with_no_value_in_a_column_has_no_mode_there():
    model = CoupledKModes(2).fit(
        pd.DataFrame({"a": list("xxxxxyy"), "b": list("xxxxxyy"), "c": [*"ppppq", None, None]})
    )
    assert describe_model(model.model_)["centres"]["c"] == ["p", None]
    assert model.value_shares_["c"].to_numpy().tolist() == [[0.8, 0.2], [0, 0]]


def test_text_may_be_a_hive_key_or_differ_between_files(tmp_path):
    write_files(tmp_path / "key=p", pa.table({"s": pa.array(["x"] * 4, pa.large_string()), "t": ["u", "u", "u", "v"]}))
    write_files(tmp_path / "key=q", pa.table({"s": pa.array(["y"] * 2).dictionary_encode(), "t": pa.nulls(2)}))
    write_files(tmp_path / "key=q" / "more", pa.table({"s": ["y"]}))
    model = CoupledKModes(2, columns=["key", "s", "t"]).fit(tmp_path)
    assert describe_model(model.model_)["centres"] == {"key": ["p", "q"], "s": ["x", "y"], "t": ["u", None]}


def test_one_column():
    values = np.repeat(["a", "b", "c"], [50, 30, 20])
    assert same_grouping(CoupledKModes(3).fit_predict(values[:, None]), values)


def test_independent_columns_get_k_clusters_or_a_warning():
    rows = np.random.default_rng(0).integers(4, size=(3000, 6))
    assert CoupledKModes(5).fit(rows).n_clusters_ == 5
    with pytest.warns(ClusteringWarning, match="no cluster structure"):
        CoupledKModes().fit(rows)


@pytest.mark.parametrize("n_patterns", [1, 3])
def test_fewer_patterns_than_k(n_patterns):
    rows = np.array([list("ax"), list("by"), list("bz")])[:n_patterns].repeat(9, axis=0)
    with pytest.warns(ClusteringWarning, match=f"only {n_patterns} distinct row"):
        assert same_grouping(CoupledKModes(7).fit_predict(rows), rows[:, 1])


def test_350_clusters():
    assert np.array_equal(np.unique(CoupledKModes(350).fit_predict(table(width=6)[0])), np.arange(350))


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64()])
def test_integer_categories_above_2_to_the_53(tmp_path, kind):
    column = pa.array([2**62] * 6 + [2**62 + 1] * 3 + [None], kind)
    CoupledKModes(2, columns=["x"]).fit(pa.table({"x": column})).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    assert model.predict(pa.table({"x": column.cast(pa.int64())})).tolist() == [0] * 6 + [1] * 3 + [-2]
    assert model.modes_["x"].tolist() == [2**62, 2**62 + 1]


def test_a_category_may_drift_between_integers_floats_and_text():
    model = CoupledKModes(2).fit(pd.DataFrame({"x": [1, 1, 2]}))
    for column in ([2.0, 1.0, np.nan], ["2", "1", "x"]):
        assert model.predict(pd.DataFrame({"x": column})).tolist() == [1, 0, -2]


def test_a_column_weight_of_zero_equals_leaving_it_out_and_row_weights_equal_copies():
    frame, weights = table(500)[0], np.random.default_rng(0).integers(0, 5, 500)
    without = CoupledKModes(6).fit(frame.drop(columns="c3").loc[frame.index.repeat(weights)])
    weighted = CoupledKModes(6, column_weights={"c3": 0}).fit(frame, sample_weight=weights)
    assert np.array_equal(weighted.transform(frame), without.transform(frame))


@pytest.mark.parametrize("seed", range(4))
def test_the_cost_never_rises(seed):
    rng = np.random.default_rng(seed)
    rows = (rng.zipf(1.5, (20_000, 6)).clip(max=30) + rng.integers(3, size=(20_000, 1))).astype(float)
    rows[rng.random(rows.shape) < 0.1] = np.nan
    for model in (CoupledKModes(9), CoupledKPrototypes(9, categorical=[0, 1, 2])):
        costs = model.fit(rows).cost_history_
        assert len(costs) > 1
        assert (np.diff(costs) <= 1e-9 * costs[0]).all()


@pytest.mark.parametrize("k", [2, 5, 9])
def test_automatic_k(k):
    model = CoupledKModes().fit(table(k=k)[0])
    assert model.n_clusters_ == k
    assert {2, k, k + 1} <= set(model.k_scores_)


def test_memory_is_bounded_with_10_million_distinct_values():
    def part(number):
        ids = np.arange(number * 250_000, (number + 1) * 250_000)
        return pd.DataFrame({"key": ids, "x": ids % 3, "y": ids % 3})

    tracemalloc.start()
    model = CoupledKModes(3, columns=["key", "x", "y"]).fit(dd.from_map(part, range(40)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.left_out_ == {"key": "ID-like"}
    assert peak < 40 * 10**7  # The cached codes and weights, twice.


def test_200_columns_fit_and_past_the_budget_the_widest_are_named():
    frame, truth = table(1000, width=200)
    assert same_grouping(CoupledKModes(4).fit_predict(frame), truth)
    wide = frame.assign(**{f"wide{j}": (np.arange(1000) % 250).astype(str) for j in range(12)})
    with pytest.raises(InputError, match=r"limit is 4,096.*'wide0' \(250\)"):
        CoupledKModes(4).fit(wide)


@pytest.mark.parametrize("estimator", [CoupledKModes, CoupledKPrototypes])
def test_updates_learn_new_categories_and_keep_numbers(tmp_path, estimator):
    frame, truth = table(6000)
    frame["amount"] = truth + np.random.default_rng(0).normal(size=6000)
    old, batch = frame[:3000], frame[3000:].assign(c0=np.where(truth[3000:] == 0, "new", frame["c0"][3000:]))
    estimator().fit(old).save(tmp_path / "model.npz")
    model = load(tmp_path / "model.npz")
    before = model.predict(old)
    model.partial_fit(batch)
    assert (model.predict(old) == before).mean() > 0.98
    assert model.sizes_.sum() == pytest.approx(6000)
    assert model.value_shares_[("c0", "new")].max() > 0.4
    assert model.changes_["appeared"] == []

    strangers = old[:200].assign(**{f"c{j}": "other" for j in range(10)}, amount=1.0)
    assert set(model.partial_fit(strangers).labels_) == {4}
    assert model.changes_["appeared"] == [4]


def test_mixed_tables_need_both_kinds_of_column():
    rng = np.random.default_rng(0)
    left, high = rng.integers(2, size=(2, 2000))
    frame = pd.DataFrame(
        {"side": np.array(["l", "r"])[left], "code": left * 7, "size": (high * 9 + rng.normal(size=2000)) * 1e6}
    )
    frame.loc[:9, "size"] = np.nan
    model = CoupledKPrototypes(4, categorical=["code"]).fit(frame)
    assert same_grouping(model.labels_[10:], (2 * left + high)[10:])
    assert model.labels_.min() == 0
    assert sorted(model.modes_["size"]) == pytest.approx([0, 0, 9e6, 9e6], abs=2e5)
    assert np.array_equal(model.fit_predict(dd.from_pandas(frame.iloc[:, ::-1], 7)).compute(), model.predict(frame))


@pytest.mark.parametrize(("more", "method"), [("", "kmodes"), (",distance,dep_delay", "kprototypes")])
def test_the_flights_from_the_command_line(tmp_path, more, method):
    data = write_files(tmp_path / "flights", flights(), 3)
    summary = run("fit", data, "--columns", "carrier,origin,dest,tailnum" + more, "-k", 6, "--out", tmp_path / "run")
    assert (summary["method"], summary["n_rows"], summary["n_incomplete"]) == (method, 336_776, 0)
    assert "'tailnum' cover only" in summary["notes"][0]
    assert np.array_equal(np.bincount(labels_in(tmp_path / "run")), summary["sizes"])


def test_with_no_informative_numbers_the_command_takes_the_categories(tmp_path):
    frame = table(500)[0].assign(id=range(500), flag=[True, False] * 250)
    assert run("fit", write_files(tmp_path / "in", frame), "--out", tmp_path / "run")["method"] == "kmodes"


def test_the_public_sets():
    problems = {
        path.stem: public_set(f"categorical/{path.stem}") for path in (public_folder() / "categorical").iterdir()
    }
    found = {name: (y, CoupledKModes(len(set(y))).fit_predict(X)) for name, (X, y) in problems.items()}
    assert np.mean([adjusted_rand_score(*pair) for pair in found.values()]) >= 0.6
    for name, accuracy in {"zoo": 0.88, "breast_cancer": 0.72, "soybean_small": 1}.items():
        assert matched_accuracy_score(*found[name]) >= accuracy


def test_an_infinite_number_is_skipped_like_a_null():
    frame, truth = table(600)
    holed = frame.assign(x=np.where(np.arange(600) < 5, np.nan, truth))
    expected, found = (CoupledKPrototypes(4, missing="skip").fit(own) for own in (holed, holed.fillna(np.inf)))
    assert found.labels_[:5].tolist() == [-2] * 5
    assert np.array_equal(found.labels_, expected.labels_)


def test_an_update_learns_its_batch_even_with_one_pass():
    frame = table(900)[0]
    model = CoupledKModes(4, max_iter=1).fit(frame[:300])
    assert model.partial_fit(frame[300:600]).partial_fit(frame[600:]).sizes_.sum() == pytest.approx(900)

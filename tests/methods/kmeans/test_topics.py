import dask.array as da
import numpy as np
import pyarrow as pa
import pytest

from daskclust import ClusteringWarning, GridKMeans, metrics
from tests.support import embeddings, fit_frame, labels_in, public_folder, public_set, run, same_grouping


@pytest.mark.parametrize(("k", "n", "width"), [(2, 600, 128), (12, 1200, 1536), (90, 3600, 256)])
def test_clear_topics_are_found_past_the_usual_range(k, n, width):
    rows, truth = embeddings(k, n, width)
    model = GridKMeans(metric="cosine").fit(rows)
    assert same_grouping(model.labels_, truth)
    assert model.notes_ == []


@pytest.mark.parametrize("decay", [0, 1])
def test_one_population_is_said_to_have_no_structure(decay):
    rows = np.random.default_rng(0).normal(size=(1500, 128)) / np.arange(1, 129) ** decay
    with pytest.warns(ClusteringWarning, match="no cluster structure"):
        GridKMeans().fit(rows)


def test_topics_ignore_partitions_keep_to_a_range_and_survive_updates():
    rows, truth = embeddings()
    model = GridKMeans(coarse=3, fine=24).fit(rows)
    assert model.model_.diagnostics.k_choice.case == "topics"
    assert np.array_equal(GridKMeans().fit(da.from_array(rows[::-1], (400, -1))).predict(rows), model.labels_)
    assert [len(set(model.predict(rows, level=level))) for level in ("coarse", "fine")] == [3, 24]
    assert same_grouping(model.partial_fit(embeddings(seed=1)[0]).predict(rows), truth)
    assert GridKMeans(k_range=(2, 5)).fit(rows).n_clusters_ <= 5


@pytest.mark.parametrize(("length", "metric"), [(1, "cosine"), (3, "euclidean")])
def test_the_command_clusters_an_embedding_alone(tmp_path, length, metric):
    (rows, truth), rng = embeddings(), np.random.default_rng(0)
    table = pa.table(
        {"vector": list(rows * length), "views": rng.lognormal(9, 2, 1500), "lang": rng.choice(["a", "b"], 1500)}
    )
    summary, found = fit_frame(tmp_path, table)
    assert (summary["columns"], summary["parameters"]["metric"]) == (["vector"], metric)
    assert summary["left_out"]["views"] == "beside an embedding"
    assert same_grouping(found["cluster"], truth)


def test_real_snippets(tmp_path):
    run("fit", public_folder() / "embeddings" / "snippets.parquet", "--out", tmp_path / "run", "--no-report")
    truth = public_set("embeddings/snippets")[1]
    assert metrics.normalized_mutual_info_score(truth, labels_in(tmp_path / "run")) > 0.55

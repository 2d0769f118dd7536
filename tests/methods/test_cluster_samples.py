import numpy as np
import pytest

from daskclust import GridKMeans
from daskclust.engine.blocks import Block, distinct_rows
from daskclust.io.inputs import open_source
from daskclust.methods.cluster_samples import sample_clusters
from tests.methods.test_levels import nested
from tests.support import as_frame, blobs, same_grouping, write_files


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("daskclust.methods.cluster_samples.SAMPLE_VALUES", 0)
    monkeypatch.setattr("daskclust.methods.cluster_samples.BATCH_VALUES", 200)


def test_batches_hold_each_clusters_distinct_rows_of_smallest_hash(client, small_batches, tmp_path):
    frame = as_frame(blobs((300, 200, 100, 50, 20), gap=40)[0].round(0) + 0.0)  # With many copies.
    model = GridKMeans(5).fit(frame)
    batches = list(sample_clusters(model.model_, open_source(write_files(tmp_path, frame, 3)), 5))
    assert [positions.tolist() for positions, _ in batches] == [[0, 2, 4], [1, 3]]
    for positions, samples in batches:
        for position, sample in zip(positions, samples, strict=True):
            rows = model.model_.pipeline.encode_points(frame[model.labels_ == position].to_numpy())
            expected = distinct_rows(Block(rows, np.ones(len(rows))), 32)
            assert np.array_equal(sample.rows, expected.rows)
            assert sample.weights == pytest.approx(expected.weights * len(rows) / expected.weights.sum())


def test_levels_are_made_and_updated_a_batch_at_a_time(small_batches, monkeypatch):
    monkeypatch.setattr("daskclust.methods.levels.MAX_GROWN", 0)
    frame, truth = nested()
    model = GridKMeans(4, coarse=2, fine=8).fit(frame).partial_fit(nested(seed=1)[0])
    assert same_grouping(model.predict(frame, level="coarse"), truth >> 2)
    assert same_grouping(model.predict(frame, level="fine"), truth)

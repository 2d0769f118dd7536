import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client

from daskclust import InputError, load
from daskclust.estimators.loading import ESTIMATORS
from daskclust.model.model_file import FORMAT_VERSION
from tests.support import METHODS, labelled, run

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("method", METHODS)
def test_a_model_predicts_after_its_cluster_has_gone(cluster, mixed_data, tmp_path, method):
    with Client(cluster):
        fitted = ESTIMATORS[method](exclude=np.array(["t"]) if method == "kmeans" else None).fit(mixed_data)
        labels = fitted.labels_.compute()
    fitted.save(tmp_path / "model")
    model, frame = load(tmp_path / "model"), pd.read_parquet(mixed_data)
    assert np.array_equal(model.predict(frame.iloc[:, ::-1]), labels)
    assert model.model_.parameters == fitted.model_.parameters
    assert np.array_equal(model.cluster_centers_, fitted.cluster_centers_)
    with np.load(tmp_path / "model", allow_pickle=False) as archive:
        assert all(archive[name].dtype != object for name in archive)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_released_format_opens_whole(tmp_path, version, method):
    folder = RELEASED / f"v{version}" / method
    rows, summary = labelled(folder).to_pandas(), json.loads((folder / "summary.json").read_text())
    model = load(folder)
    assert np.array_equal(model.predict(rows), rows["cluster"])
    shown = run("inspect", folder)
    assert all(shown[key] == summary[key] for key in ("method", "columns", "n_clusters", "sizes", "left_out"))
    if method != "optics":
        assert np.array_equal(model.partial_fit(rows).labels_, rows["cluster"])


def test_truncated_foreign_and_newer_files_are_refused(tmp_path):
    good, path = RELEASED / "v1" / "kmeans" / "model.npz", tmp_path / "model.npz"
    content = good.read_bytes()
    for damaged in (b"", content[:100], content[:-30], content[:900] + b"\xff" * 9 + content[909:], b"\x80\x04K\x01."):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="not a daskclust model file"):
            load(path)
    for arrays in ({"x": np.ones(3)}, {"meta": np.array([{}], object)}, {"meta": np.frombuffer(b"[]", np.uint8)}):
        np.savez(path, **arrays)
        with pytest.raises(InputError, match="not a daskclust model file"):
            load(path)
    newer = json.dumps({"format": "daskclust-model", "format_version": FORMAT_VERSION + 1})
    np.savez(path, meta=np.frombuffer(newer.encode(), np.uint8))
    with pytest.raises(InputError, match="from a newer daskclust"):
        load(path)
    with pytest.raises(InputError, match="not a finished run"):
        load(tmp_path)

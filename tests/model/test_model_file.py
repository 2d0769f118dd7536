import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client

from daskclust import CoupledKModes, GridKMeans, InputError, load
from daskclust.estimators.loading import ESTIMATORS
from daskclust.features.steps import Step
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


def test_every_format_is_kept_for_every_method():
    assert all((RELEASED / f"v{version + 1}" / name).is_dir() for version in range(FORMAT_VERSION) for name in METHODS)


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("v*/*")), ids=lambda path: f"{path.parent.name}-{path.name}")
def test_every_released_format_opens_whole(folder):
    rows, summary = labelled(folder).to_pandas(), json.loads((folder / "summary.json").read_text())
    model = load(folder)
    assert np.array_equal(model.predict(rows), rows["cluster"])
    shown = run("inspect", folder)
    assert all(shown[key] == summary[key] for key in ("method", "columns", "n_clusters", "sizes", "left_out"))
    if summary["method"] != "optics":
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


def test_names_that_look_like_the_files_own_marks_stay_text(tmp_path):
    frame = pd.DataFrame({"$array": ["$float", "$dict"] * 20, "$record": ["inf", "nan"] * 20, "$dict": 1})
    fitted = CoupledKModes(2, column_weights={"$record": 2}).fit(frame)
    fitted.save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.modes_.equals(fitted.modes_)
    assert (model.left_out_, model.column_weights) == (fitted.left_out_, {"$record": 2})


@dataclass(frozen=True)
class FirstColumnSquared(Step):
    factor: float

    def apply(self, rows):
        return rows[:, :1] ** 2 * self.factor


def test_a_step_that_narrows_rows_and_has_no_inverse_is_saved(tmp_path):
    rows = np.array([[1.0, 5], [-1, 7], [3, 9], [-3, 2]])
    model = GridKMeans(2).fit(rows).model_
    numbers = [replace(column, origin=0) for column in model.pipeline.numbers]
    pipeline = replace(model.pipeline, numbers=numbers, row_steps=[FirstColumnSquared(2)])
    predictor = replace(model.predictor, centres=np.array([[2.0], [18]]))
    GridKMeans.from_model(replace(model, pipeline=pipeline, predictor=predictor)).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.predict(rows).tolist() == [0, 0, 1, 1]
    assert loaded.cluster_centers_.shape == (2, 2)
    assert np.isnan(loaded.cluster_centers_).all()

"""A fifth method needs only its own definitions and a line in the registry."""

from dataclasses import dataclass, replace

import numpy as np

from daskclust.engine.partitions import total
from daskclust.features.fit_pipeline import PipelineFitter
from daskclust.job.run import run
from daskclust.job.spec import Job
from daskclust.methods.algorithm import Algorithm, Clusters
from daskclust.methods.method import Method
from daskclust.methods.parameters import Parameters
from daskclust.methods.registry import METHODS
from daskclust.model.predictor import Prediction
from tests.support import labelled


@dataclass(eq=False, repr=False, kw_only=True)
class CutParameters(Parameters):
    cut: float = 0.0


@dataclass(frozen=True)
class Sides:
    cut: float
    positions: np.ndarray

    def predict(self, rows):
        return Prediction(self.positions[(rows[:, 0] > self.cut).astype(int)], np.abs(rows[:, 0] - self.cut))

    def reordered(self, order):
        return replace(self, positions=np.argsort(order)[self.positions])


class Cut(Algorithm):
    records = (Sides,)

    def fit(self, source, parameters):
        pipeline = PipelineFitter({"a": 1.0}).fit(source)
        sides = Sides(pipeline.encode_points(np.array([[parameters.cut]])).item(), np.arange(2))
        counts = pipeline.blocks(source).map(lambda block: np.bincount(sides.predict(block.rows).labels, minlength=2))
        return Clusters(pipeline, sides, None, counts.reduce(total, "Counting rows"))

    def is_structured(self, model):
        return None

    def typical_values(self, model):
        return {}

    def diagnostics(self, model):
        return {"cut": model.parameters["cut"]}


def test_a_new_method_fits_reports_saves_and_predicts(monkeypatch, data, tmp_path):
    method = Method("cut", "one cut", "numbers", CutParameters, (), algorithm_path="")
    method.__dict__["algorithm"] = Cut()
    monkeypatch.setitem(METHODS, "cut", method)
    summary = run(Job("fit", [str(data)], str(tmp_path / "fit"), method="cut", parameters={"cut": 6.0}))
    assert (summary["cut"], summary["n_clusters"], summary["files"][-1]) == (6, 2, "report.html")
    run(Job("predict", [str(data)], str(tmp_path / "again"), model=str(tmp_path / "fit")))
    rows = labelled(tmp_path / "again").to_pandas()
    assert (rows["cluster"] == (rows["a"] > 6)).all()

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from daskclust import CoupledKPrototypes, GridKMeans
from daskclust.cli.show import show
from daskclust.model.diagnostics import Diagnostics
from daskclust.report.summary import describe_model
from tests.report.runs import report
from tests.support import blobs


def test_only_predict_marks_the_notes_as_the_fits():
    rows = blobs()[0]
    model = GridKMeans.from_model(
        replace(GridKMeans(3).fit(rows).model_, diagnostics=Diagnostics(["3 rows lie far away."]))
    )
    assert report(model, rows)[0]["notes"] == ["About the fit, not these rows: 3 rows lie far away."]
    assert report(model, rows, "fit")[0]["notes"] == describe_model(model.model_)["notes"] == ["3 rows lie far away."]


def test_what_json_cannot_hold_is_null():
    model = GridKMeans(3).fit(blobs()[0]).model_
    model = replace(model, state=model.state._replace(inertia=np.inf), parameters={"eps": [1.0, np.nan]})
    summary = json.loads(json.dumps(describe_model(model), allow_nan=False))
    assert (summary["inertia"], summary["parameters"]["eps"]) == (None, [1.0, None])


def test_a_centre_has_no_value_where_most_of_its_cluster_has_none():
    frame = pd.DataFrame(
        {
            "x": [0.0] * 100 + [9.0] * 50,
            "kind": [None] * 87 + ["a"] * 13 + ["b"] * 30 + ["a"] * 10 + [None] * 10,
            "income": [np.nan] * 87 + [5.0] * 13 + [7.0] * 50,
        }
    )
    model = CoupledKPrototypes(2, columns=list(frame)).fit(frame)
    summary = describe_model(model.model_)
    assert summary["centres"]["kind"] == [None, "b"]
    assert summary["centres"]["income"] == [None, pytest.approx(7)]
    assert summary["mode_shares"] == {"kind": [None, 0.6]}
    assert model.modes_["kind"].tolist() == ["a", "b"]


def test_too_many_slots_are_not_listed(monkeypatch, capsys):
    model = GridKMeans(3).fit(pd.DataFrame({"embedding": list(blobs(width=4)[0])})).model_
    assert len(describe_model(model)["centres"]) == 4
    monkeypatch.setattr("daskclust.report.summary.MAX_SLOT_VALUES", 11)
    show(summary := describe_model(model), as_json=False)
    assert summary["centres"] == {}
    assert "The centres are too many to list" in capsys.readouterr().out

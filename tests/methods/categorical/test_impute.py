import numpy as np
import pandas as pd
import pytest

from daskclust import CoupledKModes, CoupledKPrototypes, load

pytestmark = pytest.mark.filterwarnings("ignore::daskclust.ClusteringWarning", "error::RuntimeWarning")


def column(n_null=0, **counts):
    values = [value for value, count in counts.items() for _ in range(count)] + [None] * n_null
    return pd.DataFrame({"x": pd.array(values, "string")})


@pytest.mark.parametrize("estimator", [CoupledKModes, CoupledKPrototypes])
def test_nulls_take_the_commonest_value(estimator):
    frame = column(a=2, z=10, n_null=9).assign(amount=np.arange(21.0))
    model = estimator(1, missing="impute").fit(frame)
    assert model.value_shares_["x"].iloc[0].to_dict() == pytest.approx({"z": 19 / 21, "a": 2 / 21})
    assert np.array_equal(model.transform(frame), model.transform(frame.fillna("z")))


def test_the_commonest_goes_by_weight():
    model = CoupledKModes(2, missing="impute").fit(column(a=3, z=1, n_null=1), sample_weight=[1, 1, 1, 9, 1])
    assert model.labels_.tolist() == [1, 1, 1, 0, 0]
    assert model.sizes_.tolist() == [10, 3]


def test_a_tie_does_not_go_by_spelling():
    frame = column(a=6, z=6, n_null=4).assign(y=list("pppppq" + "qqqrrr" + "ppqr"))
    first, second = (
        CoupledKModes(2, missing="impute").fit(own) for own in (frame, frame.replace({"a": "z", "z": "a"}))
    )
    assert np.array_equal(first.labels_, second.labels_)
    assert np.array_equal(np.bincount(first.labels_), first.sizes_)


@pytest.mark.parametrize(("counts", "fill"), [({"a": 3}, "z"), ({"a": 40}, "a"), ({"new": 40}, "new")])
def test_an_update_follows_the_commonest(tmp_path, counts, fill):
    model = CoupledKModes(1, missing="impute").fit(column(a=2, z=10, n_null=9))
    model.partial_fit(column(n_null=5, **counts)).save(tmp_path / "model.npz")
    expected = pd.Series({"a": 2, "z": 19}).add(pd.Series(counts), fill_value=0)
    expected[fill] += 5
    model = load(tmp_path / "model.npz")
    assert (model.value_shares_["x"].iloc[0] * model.sizes_[0]).to_dict() == pytest.approx(expected.to_dict())
    assert np.array_equal(model.transform(column(n_null=1)), model.transform(column(**{fill: 1})))

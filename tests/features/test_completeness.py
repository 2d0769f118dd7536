import numpy as np
import pytest

from daskclust import DPOPTICS, GridKMeans, InputError
from tests.support import as_frame, blobs, write_files

REFUSAL = "480 of 600 rows cannot be placed: there are only zeros in 480. .* has no direction"


def with_zeros(n_zeros):
    rows = blobs()[0] + 5
    rows[:n_zeros] = 0
    return rows


@pytest.mark.parametrize(
    "model",
    [GridKMeans(2), GridKMeans(2, strategy="one-pass"), GridKMeans(2, scale="standard", missing="impute"), DPOPTICS()],
    ids=str,
)
def test_a_fit_of_mostly_zeros_is_refused(tmp_path, model):
    model.set_params(metric="cosine")
    for rows in (with_zeros(480), write_files(tmp_path, as_frame(with_zeros(480)), 3)):
        with pytest.raises(InputError, match=REFUSAL):
            model.fit(rows)
    assert (model.fit_predict(with_zeros(300)) == -2).sum() == 300


def test_so_are_an_update_and_a_description():
    model = GridKMeans(2, metric="cosine").fit(with_zeros(0))
    with pytest.raises(InputError, match=REFUSAL):
        model.partial_fit(with_zeros(480), sample_weight=np.full(600, 7))
    with pytest.raises(InputError, match=r"480 of 600 rows cannot be placed.*has no direction"):
        model.describe(with_zeros(480))
    assert model.sizes_.sum() == 600


@pytest.mark.parametrize("strategy", ["passes", "one-pass"])
def test_zeros_and_gaps_count_together(strategy):
    rows = with_zeros(200)
    rows[400:, 0] = np.nan
    with pytest.raises(InputError, match=r"400 of 600 .* zeros in 200, and missing values in 200"):
        GridKMeans(2, metric="cosine", strategy=strategy).fit(rows)

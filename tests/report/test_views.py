import numpy as np
import pandas as pd

from daskclust import GridKMeans
from daskclust.report.views import heat_columns, shown_columns
from tests.support import as_frame, blobs

ROWS, TRUTH = blobs()


def cells(**others):
    frame = as_frame(ROWS).assign(**others)
    profile = GridKMeans(3, columns=["a", "b"]).fit(frame).profile(frame)
    return {heat.name: heat.texts for heat in heat_columns(shown_columns(profile))}, " ".join(
        map(str, profile.descriptions)
    )


def test_no_long_number_of_an_unclustered_column_is_shown_whole():
    rising = 5_551_234_567 + 1000 * TRUTH
    serial = pd.array(np.where(np.arange(600) % 10, rising + np.arange(600), None), "Int64")
    texts, words = cells(phone=serial, reference=rising + np.arange(600) % 20)
    assert "phone" not in texts
    assert set(texts["reference"]) == {"5,550,000,000"}
    assert "5,551" not in words


def test_times_and_years_read_as_such():
    waits = pd.to_timedelta(93_784 * (TRUTH + 1), unit="s")
    texts = cells(wait=waits, seen=pd.Timestamp("2026-01-01") + waits / 10, year=2011.0 + TRUTH)[0]
    assert texts["wait"][0] == "1 day, 2:03:04"
    assert len(set(texts["seen"])) == 3
    assert texts["year"] == ["2011", "2012", "2013"]


def test_the_heat_map_has_every_column_that_a_headline_names():
    rng = np.random.default_rng(0)
    truth = rng.integers(24, size=4800)
    frame = pd.DataFrame(rng.normal(size=(4800, 24)) + 20 * np.eye(24)[truth]).add_prefix("x")
    profile = GridKMeans(24).fit(frame).profile(frame)
    assert [column.name for column in shown_columns(profile)] == list(frame)

import html
import re

import numpy as np
import pandas as pd
import pytest

from daskclust import DPOPTICS, GridKMeans
from daskclust.estimators.loading import ESTIMATORS
from tests.report.runs import words
from tests.support import METHODS, as_frame, blobs

ROWS, TRUTH = blobs()
FRAME = as_frame(ROWS).assign(s=np.array(["plum", "fig", "lime"])[TRUTH], t=np.array(["u", "v", "w"])[TRUTH])


@pytest.mark.parametrize("method", METHODS)
def test_the_page_is_a_fits_for_the_fitted_rows_and_shows_drift_for_others(method):
    model = ESTIMATORS[method](3).fit(FRAME)
    assert "3 clusters in 600 rows" in words(model.report(FRAME))
    assert "Drift from the fit" in words(model.report(FRAME[TRUTH > 0]))


def test_the_keywords_the_file_and_the_notebook(data, tmp_path):
    model = GridKMeans(3, columns=["a", "b"], coarse=2).fit(data)
    page = model.report(FRAME.assign(n=2), tmp_path / "page.html", title='"中" <i>', totals="n", text_column="s")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == page
    assert all(text in words(page) for text in ('"中" <i>', "300 50.0% 600 50.0% plum", "The coarse level"))
    assert (
        html.unescape(re.fullmatch(r'<iframe sandbox [^<]* srcdoc="([^"<]*)"></iframe>', page._repr_html_())[1]) == page
    )
    assert len(repr(page)) < 80


def test_the_line_of_all_rows_counts_noise():
    rng = np.random.default_rng(0)
    frame = as_frame(np.vstack([ROWS, rng.uniform(100, 9000, (900, 2))]))
    frame = frame.assign(age=np.append(20.5 + 10 * TRUTH, [90.5] * 900), s=np.append(FRAME.s, ["other"] * 900))
    page = words(DPOPTICS(columns=["a", "b"], eps=2).fit(frame).report(frame))
    assert re.search(r"All rows 1,500 100.0% [^A]*age 20 to 90 s plum 20%, fig 13%, lime 7%", page)
    assert re.search(r"All rows [^A]* 90.5 plum 20%", page)


def test_the_total_of_a_handful_of_rows_is_not_on_the_page():
    frame = as_frame(np.vstack([ROWS, [[900, 900]]])).assign(pay=[1] * 600 + [77_777])
    page = words(GridKMeans(4, columns=["a", "b"]).fit(frame).report(frame, totals=["pay"]))
    assert "78,377" in page
    assert "77,777" not in page


def test_a_projections_axes_name_the_columns_that_go_with_them():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 3)), columns=["spend", "age", "other"])
    frame += np.array([[0, 0, 0], [40, 0, 0], [80, 0, 0]])[TRUTH] + [[0, 9, 0]] * rng.normal(size=(600, 1))
    assert "higher spend → higher age →" in words(GridKMeans(3).fit(frame).report(frame))


def test_coordinates_have_one_precision():
    frame = pd.DataFrame(ROWS / [100, 900] + [29.7, -95.4], columns=["lat", "lon"])
    page = GridKMeans(3).fit(frame).report(frame)
    tables = words(" ".join(re.findall("<table.*?</table>", page, re.S)))
    assert "around lat 29." in tables
    assert {len(digits) for digits in re.findall(r"(?:29|-95)\.(\d+)", tables)} == {4}

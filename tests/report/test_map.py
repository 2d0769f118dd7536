import re

import numpy as np
import pytest

from daskclust import DPOPTICS, GridKMeans
from daskclust.report.map import draw_map
from tests.places import DATE_LINE, OSLO, POLE, as_columns, discs
from tests.support import public_folder, run, write_files


def scale_bar_km(page):
    size, unit = re.search(r'class="scale">.*?>([\d,.]+) (k?m)', page).groups()
    return float(size.replace(",", "")) / (1 if unit == "km" else 1000)


def test_a_remote_cluster_is_listed_beside_the_map(tmp_path):
    rows = as_columns(discs([*OSLO, (5.32, 60.39)], sizes=(300, 200, 100, 40)))
    run("fit", write_files(tmp_path / "in", rows), "--eps", 0.6, "--out", tmp_path / "run")
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert re.findall(r'class="mark">(\d+)', page) == ["0", "1", "2"]
    assert page.count('class="outline"') == 3
    assert scale_bar_km(page) == 2
    assert re.search(r">3</span>.*>40<.*3[01]\d km away.*60.39°N 5.32°E", page.partition("<aside>")[2])


@pytest.mark.parametrize("centres", [DATE_LINE, POLE], ids=["date line", "pole"])
def test_neighbours_stay_together(centres):
    rows = as_columns(discs(centres, 10))
    model = DPOPTICS(eps=6, metric="haversine").fit(rows)
    drawn = draw_map(model.model_, model.profile(rows))
    assert not drawn.far
    assert scale_bar_km(drawn.svg) <= 20


def test_one_address_has_a_map_and_other_numbers_have_none():
    rows = as_columns(np.tile(OSLO[0], (30, 1)))
    model = GridKMeans(1, columns=["lat", "lon"])
    assert scale_bar_km(draw_map(model.fit(rows).model_, model.profile(rows)).svg) < 0.1
    assert draw_map(model.fit(rows * 100).model_, model.profile(rows * 100)) is None


def test_houston_fills_its_map(tmp_path):
    data = public_folder() / "tables/houston_crime.parquet"
    run("fit", data, "--eps", 0.2, "--min-samples", 150, "--out", tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert scale_bar_km(page) <= 10
    assert "Beyond the frame" in page

import html
import os
import re
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from playwright.sync_api import sync_playwright

from tests.support import METHODS, as_frame, blobs, run, topics, write_files

HOSTILE = "<script>alert(1)</script> $x^$ {{ 7 * 7 }} 中文\"'"
OFFLINE = [f"--disable-{name}" for name in ("gpu", "quic", "background-networking", "component-update", "sync")]


def text_of(out):
    page = re.sub(r"<style>.*?</style>", "", (out / "report.html").read_text(encoding="utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


def assert_renders(browser, out, sections):
    page, events = browser.new_page(viewport={"width": 1000, "height": 800}), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda request: request.url.startswith("file:") or events.append(request))
    page.goto((out / "report.html").as_uri())
    assert not events
    assert page.locator("script").count() == 0
    assert all(page.locator(f"#{section} :is(svg, table, dl)").first.is_visible() for section in sections)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000
    assert not re.search(r"\bnan\b|\binf\b", page.content())
    return page.inner_text("body")


@pytest.mark.parametrize("method", METHODS)
def test_each_methods_report_renders_offline_and_keeps_text_as_text(browser, mixed_data, tmp_path, method):
    frame = pd.read_parquet(mixed_data).rename(columns={"a": HOSTILE, "s": f"s {HOSTILE}"}).replace("t0", HOSTILE)
    run("fit", write_files(tmp_path / "in", frame), "--method", method, "--out", tmp_path / "run")
    assert HOSTILE in assert_renders(
        browser, tmp_path / "run", ["clusters", "picture", "heat", "columns", "evidence", "trust"]
    )


@pytest.mark.parametrize(("width", "k"), [(1, 1), (1, 2), (768, 200)])
def test_the_extremes_stay_readable(browser, tmp_path, width, k):
    rows = blobs([10] * max(k, 2), width)[0].astype(np.float32)
    column = pa.FixedSizeListArray.from_arrays(rows.ravel(), width) if width > 1 else rows[:, 0]
    run("fit", write_files(tmp_path / "in", pa.table({"long name " * 30: column})), "-k", k, "--out", tmp_path / "run")
    assert_renders(browser, tmp_path / "run", ["clusters", "picture", "heat", "columns", "trust"])
    assert (tmp_path / "run" / "report.html").stat().st_size < 1_500_000


def test_a_run_where_all_is_noise_still_has_a_report(browser, data, tmp_path):
    assert run("fit", data, "--method", "optics", "--eps", 1e-9, "--out", tmp_path / "run")["n_noise"] == 600
    assert "Every row is noise" in assert_renders(browser, tmp_path / "run", ["clusters", "picture", "trust"])


def test_no_id_or_raw_row_appears(tmp_path):
    rows, truth = blobs()
    frame = as_frame(rows).assign(
        user_id=truth + 918_273, serial=np.argsort(np.argsort(truth)) + 645_000,
        name=[f"person{i}" for i in range(600)],
        contact=[f"team{group}@example.org" for group in truth], kind=np.array(["plum", "fig", "lime"])[truth],
    )  # fmt: skip
    run("fit", write_files(tmp_path / "in", frame), "--columns", "a,b", "--out", tmp_path / "run")
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "plum" in page
    assert not re.search(r"918,?27|645,?\d\d\d|person\d|example\.org", page)
    assert not any(f"{value:.6f}"[:-1] in page for value in rows[:, 0])


@pytest.mark.parametrize(
    ("sizes", "k", "has_structure"), [([2000], 4, False), ([2000], "auto", False), ([700] * 3, 12, True)]
)
def test_the_report_says_when_there_is_no_structure(tmp_path, sizes, k, has_structure):
    run("fit", write_files(tmp_path / "in", as_frame(blobs(sizes)[0])), "-k", k, "--out", tmp_path / "run")
    assert ("No real cluster structure" in text_of(tmp_path / "run")) != has_structure


@pytest.mark.parametrize("action", ["predict", "update"])
def test_drift_is_measured_from_the_fit(data, tmp_path, action):
    rows, truth = blobs()
    run("fit", data, "--out", tmp_path / "run", "--no-report")
    assert not (tmp_path / "run" / "report.html").exists()
    run(action, tmp_path / "run", write_files(tmp_path / "same", as_frame(rows[::-1])), "--out", tmp_path / "calm")
    run(action, tmp_path / "run", write_files(tmp_path / "new", as_frame(rows[truth > 0])), "--out", tmp_path / "moved")
    assert "drifted" not in text_of(tmp_path / "calm")
    assert "1 33.3% 66.7% +33.3 points 1.00\N{MULTIPLICATION SIGN} drifted" in text_of(tmp_path / "moved")


def test_no_two_texts_overlap_in_the_picture_of_a_hundred_topics(browser, tmp_path):
    data, out = write_files(tmp_path / "data", topics(100)), tmp_path / "run"
    run("fit", data, "-k", 100, "--text-column", "text", "--out", out)
    page = browser.new_page()
    page.goto((out / "report.html").as_uri())
    edges = "texts => texts.map(text => text.getBBox()).map(box => [box.x, box.y, box.width, box.height])"
    boxes = np.array(page.eval_on_selector_all("#picture text", edges))
    owners = np.array(
        page.eval_on_selector_all("#picture text", "texts => texts.map(text => text.parentNode.innerHTML)")
    )
    starts_before_end = (boxes[:, None, :2] < boxes[:, :2] + boxes[:, 2:]).all(axis=2)
    assert len(set(owners)) == 100
    assert len(boxes) > 250
    assert not (starts_before_end & starts_before_end.T & (owners[:, None] != owners)).any()


def test_a_long_table_folds_between_rows_and_keeps_its_last_line(browser, tmp_path):
    run("fit", write_files(tmp_path / "in", as_frame(blobs([20] * 40)[0])), "-k", 40, "--out", tmp_path / "run")
    page = browser.new_page()
    page.goto((tmp_path / "run" / "report.html").as_uri())
    assert page.locator("#clusters tbody tr:visible").count() == 15
    assert page.locator("#clusters tfoot").is_visible()
    page.click("#clusters summary")
    assert page.locator("#clusters tbody tr:visible").count() == 40
    assert page.eval_on_selector_all(".scroll", "boxes => boxes.every(box => box.scrollHeight <= box.clientHeight)")


def test_naming_the_fitted_rows_shows_no_drift_and_no_case_for_nulls_that_they_lack(data, tmp_path):
    run("fit", data, "--out", tmp_path / "fit")
    run("predict", tmp_path / "fit", data, "--out", tmp_path / "named", "--names", "0=First")
    text = text_of(tmp_path / "named")
    assert "Rules of thumb" in text
    assert "or missing" not in text
    assert "Drift from the fit" not in text

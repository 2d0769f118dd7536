import matplotlib.pyplot as plt
import pandas as pd
import pytest

from daskclust import DPOPTICS, CoupledKPrototypes, GridKMeans, InputError, plot
from tests.support import topics

plt.switch_backend("agg")
FORMULA = "$x^$"


@pytest.fixture
def frame(mixed_data):
    yield pd.read_parquet(mixed_data).rename(columns={"a": FORMULA, "s": f"s{FORMULA}"}).replace("s0", FORMULA)
    plt.close("all")


def drawn(function, *arguments):
    given = plt.subplots()[1]
    assert function(*arguments, ax=given) is given
    given.figure.canvas.draw()  # Text read as a formula would fail here.
    return given


def test_charts_of_the_data(frame):
    model = GridKMeans().fit(frame)
    profile = model.profile(frame)
    assert [bar.get_width() for bar in drawn(plot.sizes, model, frame).patches] == [1500, 1000, 500]
    assert drawn(plot.clusters, model, profile).get_xlabel() == FORMULA
    assert drawn(plot.heatmap, model, profile).images[0].get_array().shape == (3, 4)
    assert len(drawn(plot.distribution, model, profile, FORMULA).patches) == 3
    assert FORMULA in [
        text.get_text() for text in drawn(plot.distribution, model, profile, f"s{FORMULA}").get_legend().texts
    ]
    with pytest.raises(InputError, match="'nope' is not among"):
        plot.distribution(model, profile, "nope")


def test_charts_of_the_evidence(frame):
    coupled, density = CoupledKPrototypes().fit(frame), DPOPTICS().fit(frame)
    assert list(drawn(plot.k_scores, coupled).lines[0].get_xdata()) == list(coupled.k_scores_)
    assert drawn(plot.nmi, coupled).images[0].get_array().shape == (2, 2)
    assert drawn(plot.k_distances, density).lines[0].get_ydata() == pytest.approx(sorted(density.core_distances_))
    heights = [segment[1, 1] for segment in plot.reachability(density).collections[0].get_segments()]
    assert sorted(heights) == pytest.approx(sorted(density.reachability_)[:-1])


@pytest.mark.parametrize("chart", [plot.k_distances, plot.reachability, plot.nmi])
def test_a_chart_of_another_method_is_refused(frame, chart):
    with pytest.raises(InputError, match="not of a GridKMeans"):
        chart(GridKMeans(3).fit(frame))


def test_times_are_spelled_out_on_an_axis(frame):
    frame["seen"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(frame["b"].abs(), unit="D")
    ax = drawn(plot.distribution, GridKMeans(3).fit(frame), frame, "seen")
    assert all(tick.get_text().startswith("2026-") for tick in ax.get_xticklabels())


def test_many_topics_have_words_that_do_not_overlap():
    frame = topics(20, 400)
    model = GridKMeans(20).fit(frame)
    ax = drawn(plot.clusters, model, model.profile(frame, text_column="text"))
    boxes = [text.get_window_extent() for text in ax.texts]
    assert sum("unquestion" in text.get_text() for text in ax.texts) == 20
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    plt.close("all")

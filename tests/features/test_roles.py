import numpy as np
import pandas as pd
import pytest

from daskclust import GridKMeans
from daskclust.features.roles import CALENDAR, CODE, non_quantities
from daskclust.io.inputs import open_source
from tests.support import as_frame, blobs, fit_frame, same_grouping


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("zip", [10001, 94110], CODE),
        ("BillingZipCode", [10001.0, np.nan, 94110], CODE),
        ("flight", [11, 1545], CODE),
        ("rownames", [3, 900], CODE),
        ("account_number", [3, 900], CODE),
        ("number_of_orders", [3, 900], None),
        ("visits_per_store", [3, 900], None),
        ("distance_to_station", [3, 900], None),
        ("age_of_account", [3, 900], None),
        ("orders_first_week", [0, 9], None),
        ("from_station", [3, 900], CODE),
        ("ship_to_zip", [10001, 94110], CODE),
        ("reynolds_number", [0.5, 900], None),
        ("month", [1, 12], CALENDAR),
        ("DayOfWeek", [0, 6], CALENDAR),
        ("hour_of_day", [0, 23], CALENDAR),
        ("order_date", [20260101, 20261231], CALENDAR),
        ("dep_time", [517.0, 2359], CALENDAR),
        ("air_time", [20, 1075], None),
        ("wait_time", [5, 45], None),
        ("tenure_month", [1, 70], None),
        ("orders_last_month", [1, 9], None),
        ("recency_days", [1, 30], None),
    ],
)
def test_the_name_and_the_values_must_agree(name, values, expected):
    assert non_quantities(open_source(pd.DataFrame({name: values})), [name]).get(name) == expected


def test_they_count_when_named_or_when_there_is_nothing_else():
    frame = pd.DataFrame({"hour": [1, 2, 22, 23] * 5, "x": np.arange(20) / 7})
    assert GridKMeans(2).fit(frame).left_out_ == {"hour": CALENDAR}
    assert GridKMeans(2, columns=["hour", "x"]).fit(frame).columns_ == ["hour", "x"]
    assert GridKMeans(2).fit(frame[["hour"]]).columns_ == ["hour"]


def test_the_command_takes_categories_and_short_codes_beside_numbers(tmp_path):
    (rows, truth), rng = blobs(), np.random.default_rng(0)
    frame = as_frame(rows).assign(
        plan=np.array(list("xyz"))[truth],
        region_code=truth * 7,
        zip=rng.integers(10_000, 10_200, 600),
        street=rng.integers(150, size=600).astype(str),
        signup_month=rng.choice(["Jan", "Feb"], 600),
    )
    summary, found = fit_frame(tmp_path, frame)
    assert (summary["method"], summary["columns"]) == ("kprototypes", ["a", "b", "plan", "region_code"])
    assert summary["left_out"] == {"zip": CODE, "street": "spread over too many values", "signup_month": CALENDAR}
    assert summary["decisions"][-2:] == [
        "Taken as categories, since they are codes: region_code.",
        "Sharing one vote, as near copies: plan, region_code.",
    ]
    assert same_grouping(found["cluster"], truth)
    assert fit_frame(tmp_path, frame, "--init", "network", name="own")[0]["method"] == "kmeans"

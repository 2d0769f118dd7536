"""A generated dataset to try the product on, as skewed and mixed as real customers are."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS_PER_MONTH = 50_000
CHANNELS = np.array(["web", "app", "store"])
FAVOURITE_SHARE = 0.85  # Of a segment, who use its channel.
NULL_SHARE = 0.02


class Segment(NamedTuple):
    """With its medians."""

    share: float
    repeat_orders: float
    basket_eur: float
    days_since_order: float
    discount_share: float
    channel: int


SEGMENTS = {
    "lapsed": Segment(0.36, 0.4, 30, 240, 0.10, channel=0),
    "bargain hunter": Segment(0.24, 6, 22, 35, 0.55, channel=1),
    "regular": Segment(0.20, 22, 55, 9, 0.12, channel=2),
    "newcomer": Segment(0.13, 0.4, 45, 12, 0.15, channel=1),
    "big spender": Segment(0.07, 9, 420, 25, 0.05, channel=0),
}


def write_customers(folder: Path) -> None:
    """Six months of customers from five segments, as hive-partitioned Parquet."""
    rng = np.random.default_rng(0)
    for month in range(1, 7):
        (folder / f"month={month}").mkdir(parents=True, exist_ok=True)
        pq.write_table(_customers(rng, month * ROWS_PER_MONTH), folder / f"month={month}" / "customers.parquet")


def _customers(rng: np.random.Generator, first_id: int, n: int = ROWS_PER_MONTH) -> pa.Table:
    """With long tails, nulls, a placeholder, an ID and a code."""
    segments = np.array(list(SEGMENTS.values()))
    own = Segment(*rng.choice(segments, n, p=[segment.share for segment in SEGMENTS.values()]).T)
    days = (own.days_since_order * rng.lognormal(0, 0.4, n)).round().astype(int)
    discounts = (own.discount_share + rng.normal(0, 0.08, n)).clip(0, 1).round(2)
    channels = np.where(rng.random(n) < FAVOURITE_SHARE, own.channel, rng.integers(len(CHANNELS), size=n))
    return pa.table(
        {
            "customer_id": first_id + np.arange(n),
            "zip": rng.integers(10_000, 99_000, n) // 50 * 50,
            "orders": 1 + rng.poisson(own.repeat_orders * rng.lognormal(0, 0.3, n)),
            "basket_eur": (own.basket_eur * rng.lognormal(0, 0.4, n)).round(2),
            "days_since_order": np.where(rng.random(n) < NULL_SHARE, -999, days),
            "discount_share": pa.array(discounts, mask=rng.random(n) < NULL_SHARE),
            "channel": CHANNELS[channels.astype(int)],
        }
    )

"""A generated dataset to try the product on."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS_PER_MONTH = 50_000
COLUMNS = ("visits", "basket_eur", "discount_share", "minutes_on_site")
SPREADS = (1.6, 9.0, 0.035, 2.2)
SEGMENTS = {  # Share of customers, the columns' means, and the favourite channel.
    "occasional": (0.40, (6, 45, 0.15, 9), "web"),
    "bargain hunter": (0.25, (15, 40, 0.55, 26), "app"),
    "regular": (0.20, (26, 85, 0.18, 13), "store"),
    "browser": (0.10, (22, 38, 0.14, 42), "web"),
    "big spender": (0.05, (9, 210, 0.12, 20), "store"),
}


def write_customers(folder: Path) -> None:
    """Six months of customers from five segments, as hive-partitioned Parquet with a few nulls."""
    rng = np.random.default_rng(0)
    shares, means, channels = map(np.array, zip(*SEGMENTS.values(), strict=True))
    for month in range(1, 7):
        segment = rng.choice(len(shares), ROWS_PER_MONTH, p=shares)
        values = np.abs(rng.normal(means[segment], SPREADS)).round(2)
        table = pa.table(
            {
                "customer_id": np.arange(ROWS_PER_MONTH) + month * ROWS_PER_MONTH,
                **{
                    name: pa.array(column, mask=rng.random(len(column)) < 0.002)
                    for name, column in zip(COLUMNS, values.T, strict=True)
                },
                "channel": np.where(
                    rng.random(len(segment)) < 0.7, channels[segment], rng.choice(channels, len(segment))
                ),
            }
        )
        (folder / f"month={month}").mkdir(parents=True, exist_ok=True)
        pq.write_table(table, folder / f"month={month}" / "customers.parquet")

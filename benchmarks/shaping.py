"""What --where and --keep-columns cost, beside the same job on a copy that holds only the wanted data."""

import shutil
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.datasets import Blobs
from benchmarks.harness import DATA, daskclust, median_run, table

BLOBS, MONTH, GROUP_ROWS = Blobs(width=8, k=8), 6, 100_000
FEATURES = [f"x{j}" for j in range(8)]


def main(options: Namespace) -> None:
    n, folder = int(1_000_000 * options.size), DATA / "shaping"
    shutil.rmtree(folder, ignore_errors=True)
    _write(folder, n)
    where = "--where", f"month = {MONTH}"
    cases = {
        "One month of twelve, in hive folders": ("hive", "month", where),
        "The same, in one sorted file": ("sorted", "month", where),
        "The same, scattered through one file": ("scattered", "month", where),
        "One id of 50 columns": ("wide", "narrow", ("--keep-columns", "id")),
    }
    job = "--out", folder / "out", "--columns", ",".join(FEATURES), "-k", 8

    def results() -> Iterator[list[str]]:
        for name, (whole, copy, flags) in cases.items():
            ours = median_run(daskclust("fit", folder / whole, *job, *flags), options.repeats).seconds
            floor = median_run(daskclust("fit", folder / copy, *job), options.repeats).seconds
            yield [name, f"{ours:.2f}", f"{floor:.2f}", f"{ours / floor:.2f}"]

    table(f"Fits of {n:,} wanted rows, with the report", ("", "seconds", "on the copy", "ratio"), results())
    shutil.rmtree(folder)


def _write(folder: Path, n: int) -> None:
    rng = np.random.default_rng(0)
    months = [BLOBS.table(n, month).append_column("month", pa.array(np.full(n, month))) for month in range(1, 13)]
    year, narrow = pa.concat_tables(months), BLOBS.table(n, 0).append_column("id", pa.array(np.arange(n)))
    wide = pa.table(
        dict(zip(narrow.column_names, narrow.columns, strict=True)) | {f"y{j}": rng.normal(size=n) for j in range(41)}
    )
    tables = {"month": months[MONTH - 1], "sorted": year, "scattered": year.take(rng.permutation(len(year)))}
    tables |= {f"hive/month={month}": own.drop_columns("month") for month, own in enumerate(months, 1)}
    for name, own in (tables | {"wide": wide, "narrow": narrow}).items():
        (folder / name).mkdir(parents=True)
        pq.write_table(own, folder / name / "part.parquet", row_group_size=GROUP_ROWS, use_dictionary=False)

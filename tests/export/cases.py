"""Models and rows that every SQL engine is tried on."""

from dataclasses import replace
from decimal import Decimal
from functools import cache

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from click.testing import CliRunner

from daskclust.cli.commands import daskclust
from tests.support import flights, labelled, public_folder, run, write_files

ODD_NAME = 'it\'s "a" `b` \\ {x} $1;\n--'
ODD_VALUES = ["it's", 'say "x"', "back\\", "\\'; DROP TABLE data; --", "a\nb\r", "${env:HOME}", "é😀", "", "%s {x} \\n"]
NUMBERS = "plain,skewed,falling,coded,far,single,price,flag"
TIMES = "day,moment,zoned"
CATEGORIES = "word,code,rate,flag,marked,day"

CASES = {
    "numbers": ("--columns", NUMBERS, "-k", 5, "--coarse", 2, "--fine", 9, "--outlier-fraction", 0.05),
    "imputed": ("--columns", NUMBERS, "-k", 4, "--missing", "impute"),
    "skipped": ("--columns", NUMBERS, "-k", 4, "--missing", "skip", "--scale", "robust"),
    "times": ("--columns", TIMES, "-k", 6, "--scale", "standard"),
    "cosine": ("--columns", "vector", "-k", 4, "--metric", "cosine"),
    "modes": ("--columns", CATEGORIES, "--method", "kmodes", "-k", 4, "--fine", 7),
    "tied modes": ("--columns", "word,code", "--method", "kmodes", "-k", 5, "--centers", "mode", "--missing", "impute"),
    "mixed": ("--columns", f"word,plain,skewed,{ODD_NAME}", "-k", 4, "--coarse", 2, "--fine", 6),
    "mixed, skipped": ("--columns", "word,rate,plain", "--categorical", "rate", "-k", 3, "--missing", "skip"),
}
PUBLIC = ["cdnow_may", "loans", "diamonds", "flights"]


@cache
def awkward_rows(seed, n=600):
    """Overlapping groups, so that any error moves some rows. Any seed but 0 also brings new and unusable values."""
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=n)

    def near():
        return group + rng.normal(size=n)

    def pick(values):
        return np.array(values)[(3 * group + rng.integers(4, size=n)) % len(values)]

    # These span the hours that New York's clocks skipped in 2024.
    moments = np.datetime64("2024-03-10T03", "us") + (near() * 3.6e9).astype("timedelta64[us]")
    columns = {
        "plain": np.where(rng.random(n) < 0.03 * seed, rng.choice([np.nan, np.inf, -np.inf, 1e200], n), near() - 50),
        "skewed": np.exp(1.5 * near()) - seed,
        "falling": 100 - np.exp(1.5 * near()),
        "coded": np.where(rng.random(n) < 0.1, -999, 30 + 4 * near()).astype(np.int32),
        "far": 2**62 + (10 * near()).astype(np.int64),
        "single": near().astype(np.float32),
        "price": [Decimal(f"{value:.2f}") for value in 20 + near()],
        "flag": near() > 1,
        "day": np.datetime64("1969-12-30") + near().round().astype("timedelta64[D]"),
        "moment": moments,
        "zoned": rng.permutation(moments),
        "word": pick(ODD_VALUES + ["new"] * seed),
        ODD_NAME: pick(list("abcde")),
        "code": pick(range(-2, 6 + seed)),
        "rate": pick([0.1, 0.25, np.nan, 1e-7, np.inf]),
        "marked": np.full(n, "yes"),
    }
    gaps = np.where(rng.random(n) < 0.1, 0.8, 0.05)
    arrays = {name: pa.array(values, mask=rng.random(n) < gaps) for name, values in columns.items()}
    arrays["zoned"] = arrays["zoned"].cast(pa.timestamp("us", "Asia/Tokyo"))
    vectors = np.column_stack([near(), -near(), rng.normal(size=n)]).tolist()
    vectors[:5] = [None, [], [0.0, 0.0, 0.0], [1.0, None, 2.0], [None, None, 2.0]]
    return pa.table({"id": np.arange(n), **arrays, "vector": vectors})


def export(*arguments):
    result = CliRunner().invoke(daskclust, ["export", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout_bytes.decode()


def fit_case(folder, name):
    """A run, a file of other rows, and those rows as `predict` labels them."""
    fitted, new = (write_files(folder / f"rows{seed}", awkward_rows(seed)) for seed in (0, 1))
    run("fit", fitted, "--out", folder / "run", "--no-report", *CASES[name])
    run("predict", folder / "run", new, "--out", folder / "new", "--no-report")
    return folder / "run", new / "part.0.parquet", labelled(folder / "new")


def fit_public(folder, name):
    """The same of a public table, with no options."""
    if name == "flights":
        table = pa.Table.from_pandas(flights())
    else:
        table = pq.read_table(public_folder() / "tables" / f"{name}.parquet")
    rows = write_files(folder / "rows", table.append_column("id", pa.array(np.arange(len(table)))))
    run("fit", rows, "--out", folder / "run", "--no-report")
    return folder / "run", rows / "part.0.parquet", labelled(folder / "run")


def in_duckdb(query, rows):
    with duckdb.connect() as connection:
        connection.execute("SET TimeZone = 'America/New_York'")
        (connection.from_arrow(rows) if isinstance(rows, pa.Table) else connection.read_parquet(str(rows))).create(
            "data"
        )
        return connection.sql(query).to_arrow_table()


def agreement(found, expected):
    """The share of rows that have all their labels right. The columns must be the same, and in the same order."""
    assert found.column_names == expected.column_names
    names = [name for name in expected.column_names if name.startswith("cluster")]
    found, expected = (table.select(["id", *names]).sort_by("id").to_pandas() for table in (found, expected))
    return (found == expected).all(axis=1).mean()


def with_names(model):
    """A model whose first clusters have awkward names."""
    return model.with_level("main", replace(model.clusters, names=dict(enumerate(ODD_VALUES[3:6]))))


def has_names(found, column="cluster"):
    """Whether a query of such a model gave each row its label's name."""
    names = {-2: "incomplete", -1: "noise"} | dict(enumerate(ODD_VALUES[3:6]))
    return found[f"{column}_name"].to_pylist() == [
        names.get(own, f"cluster {own}") for own in found[column].to_pylist()
    ]

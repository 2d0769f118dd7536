"""Real tables through the command with no options, beside an expert's few lines of pandas and scikit-learn."""

import shutil
import statistics
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score
from sklearn.preprocessing import PowerTransformer, StandardScaler

from benchmarks.datasets import stored
from benchmarks.harness import DATA, daskclust, measure, public_data, table
from benchmarks.kmeans_quality import N_SIPU
from benchmarks.kmeans_speed import BLOBS, K

OUT = DATA / "out"
REAL = ("wine", "seeds", "iris", "glass", "ecoli", "statlog", "pendigits", "ionosphere", "wdbc", "yeast")


def quality(options: Namespace) -> None:
    warnings.simplefilter("ignore")
    groups = {
        "10 real numeric sets": [public_data() / "numeric" / f"{name}.parquet" for name in REAL],
        "3 mixed sets": sorted((public_data() / "mixed").glob("*.parquet")),
    }
    rows = ([title, *np.mean(list(map(_scores, paths)), axis=0).round(3)] for title, paths in groups.items())
    table("Mean AMI with the classes", ["", "no options", "k given", "expert, k given"], rows)
    header = ["", "segments", "largest", "smallest", "June's spend", "June's repurchase"]
    table("cdnow_may: the share of next month's variance that the segments explain", header, _customers())
    table("Other checks", ["", "result"], _checks())
    shutil.rmtree(OUT)


def speed(options: Namespace) -> None:
    """In turns, so that a machine whose speed drifts slows both alike."""
    n = int(10_000_000 * options.size)
    source = stored("kmeans", n, BLOBS.table)
    flags = {"k and --scale none": ["-k", K, "--scale", "none"], "no options": []}
    seconds: dict[str, list[float]] = {name: [] for name in flags}
    for _ in range(options.repeats + 1):
        for name, own in flags.items():
            shutil.rmtree(OUT, ignore_errors=True)
            seconds[name].append(measure(daskclust("fit", source, "--out", OUT, *own)).seconds)
    medians = {name: statistics.median(own[1:]) for name, own in seconds.items()}
    rows = ([name, f"{own:.1f}", f"{own / medians['k and --scale none']:.2f}"] for name, own in medians.items())
    table(f"{n:,} rows x 8 columns, with the report", ["", "seconds", "ratio"], rows)
    shutil.rmtree(OUT)


def fit(frame: pd.DataFrame, *flags: object) -> tuple[np.ndarray, dict]:
    DATA.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path := DATA / "table.parquet", index=False)
    summary = measure(daskclust("fit", path, "--out", OUT, *flags)).result
    return pd.read_parquet(OUT / "labels", columns=["cluster"])["cluster"].to_numpy(), summary


def expert(frame: pd.DataFrame, k: int) -> np.ndarray:
    """Yeo-Johnson on the numbers, one-hot categories, and the best of 10 runs."""
    numbers = frame.select_dtypes("number")
    shaped = PowerTransformer().fit_transform(numbers.fillna(numbers.median()))
    categories = frame.drop(columns=numbers.columns)
    one_hot = [pd.get_dummies(categories).to_numpy(float)] if categories.shape[1] else []
    return KMeans(k, n_init=10, random_state=0).fit_predict(np.hstack([shaped, *one_hot]))


def _scores(path: Path) -> list[float]:
    frame = pd.read_parquet(path)
    k = (classes := frame.pop("class")).nunique()
    return [
        adjusted_mutual_info_score(classes, own) for own in (fit(frame)[0], fit(frame, "-k", k)[0], expert(frame, k))
    ]


def _customers() -> Iterator[list[object]]:
    may, june = (pd.read_parquet(public_data() / "tables" / f"cdnow_{month}.parquet") for month in ("may", "jun"))
    change = june.set_index("customer_id").loc[may["customer_id"]].reset_index() - may
    logs = StandardScaler().fit_transform(np.log1p(may.drop(columns="customer_id")))
    found = {
        "no options": fit(may)[0],
        "log1p, scaling, KMeans(5)": KMeans(5, n_init=10, random_state=0).fit_predict(logs),
    }
    for name, labels in found.items():
        shares, outcomes = np.bincount(labels) / len(labels), (change["spend"], 1.0 * (change["orders"] > 0))
        explained = [f"{own.groupby(labels).transform('mean').var() / own.var():.3f}" for own in outcomes]
        yield [name, len(shares), f"{shares.max():.0%}", f"{shares.min():.0%}", *explained]


def _checks() -> Iterator[list[object]]:
    rng = np.random.default_rng(14)
    labels, _ = fit(pd.read_parquet(public_data() / "tables" / "loans.parquet"))
    yield ["loans: rows placed", f"{(labels >= 0).mean():.1%}"]

    tiers = rng.choice(3, 20_000, p=[0.6, 0.3, 0.1])
    pay = pd.DataFrame({"pay": 20_000 * 10.0**tiers * rng.lognormal(0, 0.35, len(tiers))})
    yield ["three pay tiers: ARI", f"{adjusted_rand_score(tiers, fit(pay)[0]):.3f}"]

    groups = rng.integers(3, size=20_000)
    frame = pd.DataFrame(rng.normal(size=(len(groups), 3)) + np.outer(groups, [20, 0, 0]), columns=list("abc"))
    yield ["three groups beside two noise columns: ARI", f"{adjusted_rand_score(groups, fit(frame)[0]):.3f}"]
    frame.loc[0, "a"] = 99_999_999
    yield ["the same, with one 99999999: ARI", f"{adjusted_rand_score(groups, fit(frame)[0]):.3f}"]

    _, summary = fit(pd.DataFrame(rng.lognormal(size=(20_000, 3)), columns=list("abc")))
    yield ["one skewed blob: verdict", summary["verdict"].partition(".")[0]]

    rows = BLOBS.rows(1_000_000)[0]
    rows[:20] = rng.normal(300, 1, (20, rows.shape[1]))
    labels, _ = fit(pd.DataFrame(rows).add_prefix("x"))
    yield ["20 far rows in a million: rows in their cluster", np.isin(labels, labels[:20]).sum()]

    n_right = 0
    for name in pd.read_csv(public_data() / "kmeans_best_sse.csv")["dataset"][:N_SIPU]:
        frame = pd.read_parquet(public_data() / "numeric" / f"{name}.parquet")
        k = frame.pop("class").nunique()
        n_right += fit(frame, *(["--k-max", 120] if k > 64 else []))[1]["n_clusters"] == k
    yield ["SIPU sets with the right k (--k-max 120 for the birch sets)", f"{n_right} of {N_SIPU}"]

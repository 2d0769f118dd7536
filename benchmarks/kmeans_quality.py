"""How good GridKMeans' clusters are: its variants, automatic k and updates."""

import time
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans, MiniBatchKMeans

from benchmarks.datasets import Blobs
from benchmarks.harness import public_data, table
from benchmarks.optics_quality import public_set
from daskclust import GridKMeans
from daskclust.geometry.nearest import nearest
from daskclust.metrics import matched_accuracy_score

N_SIPU = 12  # The first sets in the table of best SSEs.
VARIANTS: dict[str, Callable[[int], Any]] = {
    "default": GridKMeans,
    "network seeds": lambda k: GridKMeans(k, init="network"),
    "one-pass, 8 partitions": lambda k: GridKMeans(k, strategy="one-pass"),
    "as published": lambda k: GridKMeans(k, grid="product", search=False),
    "k-means++, one run": lambda k: KMeans(k, n_init=1, random_state=0),
    "k-means++, best of 10": lambda k: KMeans(k, n_init=10, random_state=0),
}


def main(options: Namespace) -> None:
    warnings.simplefilter("ignore")
    best = pd.read_csv(public_data() / "kmeans_best_sse.csv")
    sets = [(*public_set(name), k, sse) for name, k, sse in best.to_numpy()]
    header = "", "mean, all 22", "worst", "mean, 12 SIPU", "mean, 10 real"
    table("SSE above the best known", header, (_excess(name, sets) for name in VARIANTS))
    table("Sets on which automatic k is right", ["", "auto", "balanced", "bwp"], _automatic(sets))
    header = "", "mean SSE above a full fit", "worst", "MiniBatchKMeans' mean", "fewest old rows keeping their number"
    table("Ten batches of each SIPU set", header, (_batches(order, sets[:N_SIPU]) for order in ("shuffled", "sorted")))
    table("Seconds for an update with 200,000 x 8 rows", ["2nd batch", "20th batch"], [_update_times()])
    rows, classes = public_set("balance_scale")
    accuracies = [
        matched_accuracy_score(classes, VARIANTS[name](3).fit_predict(rows)) for name in ("default", "as published")
    ]
    table("Accuracy on Balance Scale", ["default", "as published"], [[f"{value:.1%}" for value in accuracies]])


def sse_of(model: Any, rows: np.ndarray) -> float:
    return float(nearest(rows, model.cluster_centers_).closest_dist_sq.sum())


def _excess(name: str, sets: list[Any]) -> list[str]:
    excess = np.array(
        [
            sse_of(
                VARIANTS[name](k).fit(da.from_array(rows, (len(rows) // 8 + 1, -1)) if "pass" in name else rows), rows
            )
            / sse
            - 1
            for rows, _, k, sse in sets
        ]
    )
    return [
        name,
        *(f"{value:.3%}" for value in (excess.mean(), excess.max(), excess[:N_SIPU].mean(), excess[N_SIPU:].mean())),
    ]


def _automatic(sets: list[Any]) -> Iterator[list[str]]:
    rng = np.random.default_rng(2027)
    shapes = [(width, k) for width in (2, 8, 32) for k in (3, 6, 12, 20)]
    suites: dict[str, list[tuple[np.ndarray, int]]] = {
        "SIPU": [(rows, k) for rows, _, k, _ in sets[:N_SIPU]],
        "real sets, against their number of classes": [(rows, k) for rows, _, k, _ in sets[N_SIPU:]],
        "blobs with 2% far outliers": [],
        "blobs of 200 to 50,000 rows": [],
    }
    for width, k in shapes:
        centres = Blobs(width, k, reach=25 * k ** (1 / width), seed=rng.integers(2**31)).centres
        rows = centres.repeat(1000, axis=0) + rng.normal(size=(1000 * k, width))
        outliers = rng.uniform(-20, 20, (20 * k, width)) * np.abs(rows).max()
        suites["blobs with 2% far outliers"].append((np.vstack([rows, outliers]), k))
        rows = centres.repeat(np.geomspace(200, 50_000, k).astype(int), axis=0)
        suites["blobs of 200 to 50,000 rows"].append((rows + rng.normal(size=rows.shape), k))
    for name, members in suites.items():
        right = (
            sum(
                GridKMeans(criterion=criterion, k_range=(2, 120) if k > 64 else None).fit(rows).n_clusters_ == k
                for rows, k in members
            )
            for criterion in ("auto", "balanced", "bwp")
        )
        yield [name, *(f"{count} of {len(members)}" for count in right)]


def _batches(order: str, sets: list[Any]) -> list[str]:
    ours, theirs, kept = [], [], []
    for rows, classes, k, _ in sets:
        rows = rows[
            np.argsort(classes, kind="stable") if order == "sorted" else np.random.default_rng(0).permutation(len(rows))
        ]
        model, peer, seen, before = GridKMeans(k), MiniBatchKMeans(k, n_init=1, random_state=0), 0, np.empty(0)
        for batch in np.array_split(rows, 10):
            model.partial_fit(batch), peer.partial_fit(batch)
            after = model.predict(rows[: seen + len(batch)])
            kept += [(after[:seen] == before).mean()] if seen else []
            seen, before = len(after), after
        full = GridKMeans(k).fit(rows).inertia_
        ours.append(sse_of(model, rows) / full - 1)
        theirs.append(sse_of(peer, rows) / full - 1)
    fewest = (
        f"{min(kept):.1%}; under 99% in {sum(share < 0.99 for share in kept)} of {len(kept)} updates"
        if order == "shuffled"
        else ""
    )
    return [order, f"{np.mean(ours):.2%}", f"{max(ours):.2%}", f"{np.mean(theirs):.0%}", fewest]


def _update_times() -> list[str]:
    model, seconds = GridKMeans(32), []
    for seed in range(20):
        rows, started = Blobs(8, 32).rows(200_000, seed)[0], time.perf_counter()
        model.partial_fit(rows)
        seconds.append(time.perf_counter() - started)
    return [f"{seconds[1]:.2f}", f"{seconds[-1]:.2f}"]

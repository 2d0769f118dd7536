"""K-means where it is hard, fit only."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.datasets import Blobs
from benchmarks.harness import chosen, fit_only, table, timed
from daskclust.geometry.cells import pool

CASES = {  # Rows, columns, k, and how far the centres spread.
    "overlapping": (2_000_000, 8, 32, 2.0),
    "many clusters": (1_000_000, 2, 1000, 150.0),
}
CONTESTANTS = ["daskclust", "scikit-learn", "scikit-learn-intelex", "faiss"]


def main(options: Namespace) -> None:
    def results() -> Iterator[list[str]]:
        for case, (n, width, k, _) in CASES.items():
            first = None
            for name in chosen(dict.fromkeys(CONTESTANTS), options):
                run = fit_only("kmeans_hard.contest", 1, name, case, int(n * options.size))
                first = first or run
                ratios = f"{run.seconds / first.seconds:.2f}", f"{run.result['sse'] / first.result['sse']:.4f}"
                yield [
                    f"{case}: {int(n * options.size):,} x {width}, k = {k}",
                    name,
                    f"{run.seconds:.1f}",
                    *ratios,
                    f"{run.peak_mb:,.0f}",
                ]

    table(
        "Fit and label in memory", ["", "", "seconds", "over daskclust", "SSE over daskclust's", "peak MB"], results()
    )


def contest(name: str, case: str, n: int) -> dict[str, Any]:
    _, width, k, reach = CASES[case]
    rows = Blobs(width, k, reach).rows(n)[0]
    seconds, labels = timed(lambda part: _fit(name, part, k if len(part) == n else 8), rows)
    return {"seconds": seconds, "sse": pool(labels, rows, np.ones(n)).scatter.sum()}


def _fit(name: str, rows: np.ndarray, k: int) -> np.ndarray:
    if name == "faiss":
        import faiss

        model = faiss.Kmeans(rows.shape[1], k)
        model.train(single := rows.astype(np.float32, copy=False))
        return model.index.search(single, 1)[1][:, 0]
    if name == "daskclust":
        from daskclust import GridKMeans

        return GridKMeans(k).fit_predict(rows)
    if name == "scikit-learn":
        from sklearn.cluster import KMeans
    else:
        from sklearnex.cluster import KMeans
    return KMeans(k, n_init=1, random_state=0).fit(rows).labels_

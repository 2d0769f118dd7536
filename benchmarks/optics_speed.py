"""How long DPOPTICS takes beside its peers, fit only."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.datasets import Blobs
from benchmarks.harness import chosen, fit_only, table, timed

K = 5
WARM_UP_ROWS = 45_000  # Enough for two tiles and a sample of exemplars, so that every kernel is loaded.


def blobs(width: int) -> Blobs:
    return Blobs(width, 20, reach=60 / width**0.5, uneven_spread=True)


def main(options: Namespace) -> None:
    peers = ["DPOPTICS", "its tree alone", "quitefastmst, tree alone", "fast_plscan", "fast_hdbscan"]
    cases = [
        (10**6, 2, peers),
        (10**7, 2, peers[:1]),
        (10**6, 3, peers[:-1]),
        (100_000, 8, peers),
        (50_000, 16, peers),
    ]

    def results() -> Iterator[list[object]]:
        for n, width, names in cases:
            baseline = None
            for name in chosen(dict.fromkeys(names), options):
                run = fit_only("optics_speed.contest", options.repeats, name, int(n * options.size), width)
                baseline = baseline or run.seconds
                ari = f"{run.result['ari']:.3f}" if "ari" in run.result else ""
                yield [
                    f"{int(n * options.size):,} x {width}",
                    name,
                    f"{run.seconds:.1f}",
                    f"{run.seconds / baseline:.2f}",
                    f"{run.peak_mb:,.0f}",
                    ari,
                ]

    table("20 blobs of uneven spread, fit only", ["rows", "", "seconds", "over DPOPTICS", "peak MB", "ARI"], results())


def widths(options: Namespace) -> None:
    """Where the k-d tree stops paying."""
    n = int(20_000 * options.size)
    rows = (
        [
            width,
            data,
            *(f"{fit_only('optics_speed.by_search', 1, n, width, limit, data).seconds:.1f}" for limit in (999, 0)),
        ]
        for data in ("20 blobs", "one blob")
        for width in (8, 12, 16, 24, 32, 64)
    )
    table(f"Seconds for the spanning tree of {n:,} rows", ["columns", "data", "k-d tree", "brute force"], rows)


def contest(name: str, n: int, width: int) -> dict[str, Any]:
    from sklearn.metrics import adjusted_rand_score

    rows, classes = blobs(width).rows(n)
    seconds, labels = timed(lambda part: _fit(name, part), rows, WARM_UP_ROWS if width <= 3 else 3000)
    return {"seconds": seconds} | ({} if labels is None else {"ari": adjusted_rand_score(classes, labels)})


def by_search(n: int, width: int, limit: int, data: str) -> dict[str, Any]:
    from daskclust.neighbours import search

    search.MAX_TREE_WIDTH = limit
    rows = (blobs(width) if data == "20 blobs" else Blobs(width, 1)).rows(n)[0]
    return {"seconds": timed(_tree, rows)[0]}


def _fit(name: str, rows: np.ndarray) -> np.ndarray | None:
    size = int(0.75 * len(rows) ** 0.5)
    if name == "DPOPTICS":
        from daskclust import DPOPTICS

        return DPOPTICS().fit_predict(rows)
    if name == "fast_hdbscan":
        import fast_hdbscan

        return fast_hdbscan.HDBSCAN(min_samples=K, min_cluster_size=size).fit_predict(rows)
    if name == "fast_plscan":
        import fast_plscan

        return fast_plscan.PLSCAN().fit_predict(rows)
    if name == "its tree alone":
        return _tree(rows)
    import quitefastmst

    quitefastmst.mst_euclid(rows, K)
    return None


def _tree(rows: np.ndarray) -> None:
    from daskclust.engine.blocks import Block
    from daskclust.engine.partitions import Partitions
    from daskclust.methods.density.tiling.sorting import default_tile_size, make_tiles
    from daskclust.methods.density.tree.build import build_tree

    blocks = Partitions([[Block(half, np.ones(len(half)))] for half in np.array_split(rows, 2)], local=True)
    build_tree(make_tiles(blocks, len(rows), default_tile_size(*rows.shape)), K)

"""How long k-means takes beside its peers."""

import shutil
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.dataset as ds

from benchmarks.datasets import Blobs, stored
from benchmarks.harness import DATA, call, chosen, daskclust, measure, median_run, table
from daskclust.geometry.cells import merge, pool
from daskclust.geometry.nearest import nearest

K = 32
BLOBS = Blobs(width=8, k=K)


def main_job(options: Namespace) -> None:
    """The whole process, from Parquet to labelled Parquet."""
    n = int(10_000_000 * options.size)
    source, out = stored("kmeans", n, BLOBS.table), DATA / "out"
    ours = "fit", source, "--out", out, "--scale", "none"
    contestants = {
        "daskclust": daskclust(*ours, "-k", K, "--no-report"),
        "daskclust, with its report": daskclust(*ours, "-k", K),
        "daskclust, automatic k": daskclust(*ours, "--no-report"),
        "daskclust, one-pass": daskclust(*ours, "-k", K, "--no-report", "--strategy", "one-pass"),
        "read and write only": call("kmeans_peers.floor", source, out, K),
        "read and write only, tuned": call("kmeans_peers.tuned_floor", source, out, K),
        "faiss": call("kmeans_peers.faiss", source, out, K),
        **{f"scikit-learn, seed {seed}": call("kmeans_peers.scikit_learn", source, out, K, seed) for seed in range(3)},
        "Spark MLlib": call("kmeans_peers.spark", source, out, K),
        "dask-ml": call("kmeans_peers.dask_ml", source, out, K),
    }
    generating = sum(nearest(rows, BLOBS.centres).closest_dist_sq.sum() for rows, _ in _batches(source))

    def results() -> Iterator[list[str]]:
        baseline = None
        for name, command in chosen(contestants, options).items():
            shutil.rmtree(out, ignore_errors=True)
            run = measure(command) if "seed" in name else median_run(command, options.repeats)
            baseline = baseline or run.seconds
            sse = "" if "only" in name else f"{sse_of(out) / generating:.4f}"
            yield [name, f"{run.seconds:.1f}", f"{run.seconds / baseline:.2f}", f"{run.peak_mb:,.0f}", sse]

    header = "", "seconds", "over daskclust", "peak MB", "SSE over the generating centres'"
    table(f"Parquet to labelled Parquet: {n:,} rows x 8 columns, k = {K}", header, results())
    shutil.rmtree(out, ignore_errors=True)


def sse_of(out: Path) -> float:
    """The SSE of written labels about their own means, so that every contestant is judged alike."""
    folder = out / "labels" if (out / "labels").exists() else out
    return merge([pool(labels, rows, np.ones(len(rows))) for rows, labels in _batches(folder)]).scatter.sum()


def _batches(folder: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for batch in ds.dataset(folder).to_batches():
        rows = np.column_stack([batch[name] for name in batch.column_names if name.startswith("x")])
        yield rows, np.array(batch["cluster"] if "cluster" in batch.column_names else [])

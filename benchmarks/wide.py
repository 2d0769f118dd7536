"""k-means of embeddings beside faiss and SuperKMeans, and how time grows with k."""

import shutil
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks.datasets import Blobs, stored
from benchmarks.harness import DATA, call, chosen, daskclust, fit_only, measure, public_data, table

SIZES = (200_000, 256), (500_000, 1000)
LOOSE_TOL = 0.1
WARM_UP_ROWS = 20_000  # Enough to take every step that the full rows do.
FILE_ROWS = 50_000
Fitted = tuple[np.ndarray, np.ndarray]


def blended(n: int, seed: int) -> np.ndarray:
    """Any number of rows shaped like real embeddings: one plus 0.4 of another and a little noise, at unit length."""
    real, rng = _real_embeddings(), np.random.default_rng(seed)
    rows = real[rng.integers(len(real), size=n)] + 0.4 * real[rng.integers(len(real), size=n)]
    rows += 0.02 * rng.standard_normal(rows.shape, np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def main(options: Namespace) -> None:
    contestants = {
        "daskclust": "ours",
        "faiss": "faiss",
        f"daskclust, tol={LOOSE_TOL}": "loose",
        "SuperKMeans": "superkmeans",
    }
    header = "", "seconds", "SSE", "SSE about the labels' means", "peak memory over the rows' size"
    for n, k in SIZES:
        path = DATA / f"blended-{(n := int(n * options.size))}.npy"
        if not path.exists():
            DATA.mkdir(parents=True, exist_ok=True)
            np.save(path, blended(n, 0))
        runs = (
            (name, fit_only("wide.in_memory", options.repeats, own, path, k).result)
            for name, own in chosen(contestants, options).items()
        )
        rows = (
            [name, f"{run['seconds']:.2f}", f"{run['sse']:,.0f}", f"{run['least_sse']:,.0f}", f"{run['memory']:.2f}"]
            for name, run in runs
        )
        table(f"Fit and label in memory: {n:,} x 384, k = {k:,}", header, rows)


def at_scale(options: Namespace) -> None:
    n, k, out = int(2_000_000 * options.size), int(20_000 * options.size), DATA / "out"
    source = stored("blended", n, _blended_table, FILE_ROWS)
    ours = "fit", source, "--out", out, "--workers", 2, "--memory-limit", "2GB"
    contestants = {
        f"daskclust, k = {k:,}": daskclust(*ours, "-k", k, "--metric", "euclidean"),
        "daskclust, by density": daskclust(*ours, "--method", "optics"),
        f"SuperKMeans, k = {k:,}": call("wide.superkmeans_job", source, out, k),
    }

    def results() -> Iterator[list[str]]:
        for name, command in chosen(contestants, options).items():
            shutil.rmtree(out, ignore_errors=True)
            run = measure(command)
            sse = f"{run.result['inertia']:,.0f}" if "inertia" in run.result else ""
            yield [name, f"{run.seconds:.0f}", sse, f"{run.driver_mb:,.0f}", f"{run.peak_mb:,.0f}"]

    header = "", "seconds", "SSE", "driver MB", "peak MB in all"
    table(f"Parquet to labelled Parquet: {n:,} x 384", header, results())
    shutil.rmtree(out, ignore_errors=True)


def growth(options: Namespace) -> None:
    n = int(100_000 * options.size)
    cases = {
        "k-means, 8 columns": (10, 100, 1000, 10_000),
        "k-means, 384 columns": (10, 100, 1000, 10_000),
        "k-modes, 20 columns": (8, 80, 800),
    }

    def results() -> Iterator[list[str]]:
        for name, ks in chosen(cases, options).items():
            runs = [measure(call("wide.fit_and_update", name, n, k)).result for k in ks]
            for step in ("fit", "update"):
                yield [
                    f"{name}, {step}",
                    ", ".join(f"{k:,}" for k in ks),
                    ", ".join(f"{run[step]:.2f}" for run in runs),
                ]

    table(f"Ten times k: {n:,} rows in memory", ("", "k", "seconds"), results())


def fit_and_update(case: str, n: int, k: int) -> dict:
    from daskclust import CoupledKModes, GridKMeans

    rows = blended(2 * n, 0) if "384" in case else Blobs(20 if "modes" in case else 8, 100).rows(2 * n)[0]
    rows, make = (rows // 3).astype(int) if "modes" in case else rows, CoupledKModes if "modes" in case else GridKMeans
    make(min(k, 300)).fit(rows[:3000]).partial_fit(rows[-3000:])
    model = make(k)
    seconds = {"fit": _seconds(lambda: model.fit(rows[:n]))}
    return seconds | {"update": _seconds(lambda: model.partial_fit(rows[n:]))}


def in_memory(contestant: str, path: str, k: int) -> dict:
    from daskclust.geometry.cells import pool

    fit: Callable[[np.ndarray, int], Fitted] = globals()[f"_{contestant}"]
    fit(np.array(np.load(path, "r")[:WARM_UP_ROWS]), k)
    before = psutil.Process().memory_info().rss
    rows = np.load(path)
    start = time.perf_counter()
    centres, labels = fit(rows, k)
    seconds, peak = time.perf_counter() - start, _peak_bytes()
    clusters = pool(labels, rows, np.ones(len(rows)))
    sse, least_sse = clusters.sse(centres[clusters.keys]), clusters.scatter.sum()
    return {"seconds": seconds, "sse": sse, "least_sse": least_sse, "memory": (peak - before) / rows.nbytes}


def superkmeans_job(source: str, out: str, k: int) -> dict:
    """All rows in memory, which takes more than the 4 GB that our workers get."""
    rows = ds.dataset(source).to_table().combine_chunks()
    matrix = rows["embedding"].chunk(0).flatten().to_numpy().reshape(len(rows), -1)
    centres, labels = _superkmeans(matrix, k)
    Path(out).mkdir()
    pq.write_table(rows.append_column("cluster", pa.array(labels)), Path(out) / "labels.parquet", use_dictionary=False)
    parts = (slice(start, start + FILE_ROWS) for start in range(0, len(matrix), FILE_ROWS))
    return {"inertia": sum(float(((matrix[part] - centres[labels[part]]) ** 2).sum()) for part in parts)}


def _ours(rows: np.ndarray, k: int, tol: float | str = "auto") -> Fitted:
    from daskclust import GridKMeans

    model = GridKMeans(k, tol=tol).fit(rows)
    return model.cluster_centers_, model.labels_


def _loose(rows: np.ndarray, k: int) -> Fitted:
    return _ours(rows, k, LOOSE_TOL)


def _faiss(rows: np.ndarray, k: int) -> Fitted:
    import faiss

    model = faiss.Kmeans(rows.shape[1], k)
    model.train(rows)
    return model.centroids, model.assign(rows)[1]


def _superkmeans(rows: np.ndarray, k: int) -> Fitted:
    from superkmeans import SuperKMeans

    model = SuperKMeans(k, rows.shape[1])
    centres = model.train(rows)
    return centres, model.assign(rows, centres)


def _peak_bytes() -> int:
    """From Linux's own record. That of `getrusage` starts at the parent's peak."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _blended_table(n: int, seed: int) -> pa.Table:
    rows = blended(n, seed)
    return pa.table({"embedding": pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])})


@cache
def _real_embeddings() -> np.ndarray:
    paths = [public_data() / "embeddings" / f"{name}.parquet" for name in ("banking77", "clinc150", "stackoverflow")]
    return np.vstack([np.stack(pq.read_table(path)["embedding"].to_numpy()) for path in paths], dtype=np.float32)

"""The whole command on data beyond memory, on awkward files, on more workers, and with nothing compiled."""

import shutil
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks import optics_speed
from benchmarks.datasets import FILE_ROWS, as_table, stored
from benchmarks.harness import DATA, Run, chosen, daskclust, fit_only, measure, median_run, table
from benchmarks.kmeans_speed import BLOBS, K
from benchmarks.latent_classes import planted

OUT = DATA / "out"


def categories(n: int, seed: int) -> pa.Table:
    letters = pa.array(list("abcdefgh"))
    return pa.table({f"c{j}": letters.take(codes.copy()) for j, codes in enumerate(planted(n, seed)[0].T)})


def places(n: int, seed: int) -> pa.Table:
    return as_table(optics_speed.blobs(2).rows(n, seed)[0])


METHODS = {  # The data, its largest size, the options, and each of the two workers' memory.
    "kmeans": (BLOBS.table, 200_000_000, ["-k", K], "2GB"),
    "kmodes": (categories, 100_000_000, ["-k", 8], "2GB"),
    "optics": (places, 200_000_000, [], "4GB"),
}
# The circle then holds as many rows as that of 0.1 does among a million.
DBSCAN_OPTIONS = ["--scale", "none", "--eps", 0.007, "--min-samples", 10]


def files(method: str, n: int) -> list[Path]:
    return sorted(stored(method, n, METHODS[method][0]).glob("*.parquet"))


def fit(method: str, inputs: list[Path], *options: object) -> list[str]:
    shutil.rmtree(OUT, ignore_errors=True)
    return daskclust("fit", *inputs, "--method", method, *METHODS[method][2], "--out", OUT, *options)


def beyond_memory(options: Namespace) -> None:
    def results() -> Iterator[list[object]]:
        cases = {method: (method, []) for method in METHODS} | {"with eps": ("optics", DBSCAN_OPTIONS)}
        for name, (method, flags) in chosen(cases, options).items():
            _, n, _, memory = METHODS[method]
            inputs, cluster = files(method, int(n * options.size)), ["--workers", 2, "--memory-limit", memory, *flags]
            measure(fit(method, inputs[:1], *cluster))
            runs: list[Run] = []
            for count in (len(inputs) // 10, len(inputs)):
                runs.append(run := measure(fit(method, inputs[:count], *cluster)))
                sizes = f"{run.driver_mb:,.0f}", f"{run.peak_mb:,.0f}", run.result["n_clusters"]
                yield [
                    name,
                    f"{run.result['n_rows']:,}",
                    f"2 x {memory}",
                    f"{run.seconds:.1f}",
                    f"{run.seconds / runs[0].seconds:.1f}",
                    *sizes,
                ]

    header = "", "rows", "workers", "seconds", "over a tenth of the rows", "driver MB", "all processes MB", "clusters"
    table("`daskclust fit`, with its report", header, results())
    shutil.rmtree(OUT, ignore_errors=True)


def layouts(options: Namespace) -> None:
    def results() -> Iterator[list[object]]:
        cases = ("5,000 files", 10_000_000, 2000, options.repeats), ("one file", 80_000_000, 80_000_000, 1)
        for name, n, file_rows, repeats in chosen({case[0]: case for case in cases}, options).values():
            n = int(n * options.size)
            folders = stored("kmeans", n, BLOBS.table), stored("kmeans", n, BLOBS.table, file_rows)
            plain, awkward = (median_run(fit("kmeans", [folder]), repeats) for folder in folders)
            yield [
                name,
                f"{n:,}",
                f"{awkward.seconds:.1f}",
                f"{plain.seconds:.1f}",
                f"{awkward.seconds / plain.seconds:.2f}",
            ]

    table("k-means on awkward layouts", ["", "rows", "seconds", f"in files of {FILE_ROWS:,} rows", "ratio"], results())
    shutil.rmtree(OUT, ignore_errors=True)


def workers(options: Namespace) -> None:
    folder = stored("kmeans", int(10_000_000 * options.size), BLOBS.table)
    one, two = (fit_only("scale.passes", options.repeats, folder, count).seconds for count in (1, 2))
    table(
        "Five Lloyd passes over 10M cached rows",
        ["one worker", "two workers", "speed-up"],
        [[f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}"]],
    )


def passes(folder: str, n_workers: int) -> dict[str, Any]:
    from distributed import Client

    from daskclust.engine.sampling import sample_distinct
    from daskclust.features.fit_pipeline import PipelineFitter
    from daskclust.io.inputs import open_source
    from daskclust.methods.kmeans.cell_summary import cached_blocks
    from daskclust.methods.kmeans.lloyd import LloydSolver

    with Client(n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        source = open_source(folder)
        blocks = cached_blocks(source, PipelineFitter(dict.fromkeys(source.schema.names, 1.0)).fit(source), K)
        sample = sample_distinct(blocks, 1000)
        one_pass = LloydSolver(blocks, sample, max_iter=1, tol=0)
        one_pass.run(BLOBS.centres, cutoff=np.finfo(float).max)  # A cutoff makes each pass visit every row.
        started = time.perf_counter()
        for _ in range(5):
            one_pass.run(BLOBS.centres, cutoff=np.finfo(float).max)
        return {"seconds": time.perf_counter() - started}


def cold_start(options: Namespace) -> None:
    def results() -> Iterator[list[str]]:
        for method in chosen(METHODS, options):
            for name, cluster in (("threads", []), ("2 processes", ["--workers", 2])):
                with tempfile.TemporaryDirectory() as cache:
                    command = fit(method, files(method, FILE_ROWS), *cluster)
                    cold, warm = (measure(command, {"NUMBA_CACHE_DIR": cache}).seconds for _ in range(2))
                yield [method, name, f"{cold:.1f}", f"{warm:.1f}", f"{cold - warm:.1f}"]

    table("Seconds for `daskclust fit` on 1M rows", ["", "", "empty compile cache", "warm", "difference"], results())
    table("Start-up", ["`daskclust --help`"], [[f"{_help_seconds():.2f} s"]])


def _help_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "daskclust", "--help"], check=True, capture_output=True)
    return time.perf_counter() - started

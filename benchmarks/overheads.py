"""What grows with the number of partitions rather than with the work: tasks, bytes moved and driver time."""

import shutil
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from benchmarks.datasets import stored
from benchmarks.harness import call, chosen, measure, table
from benchmarks.scale import METHODS, OUT

CASES = {
    "kmeans": [(1_000_000, 100), (10_000_000, 1000), (10_000_000, 10_000)],
    "kmodes": [(1_000_000, 100), (1_000_000, 1000)],
    "optics": [(1_000_000, 100), (1_000_000, 1000)],
}


def main(options: Namespace) -> None:
    def results() -> Iterator[list[str]]:
        for method, cases in chosen(CASES, options).items():
            for n, parts in cases:
                run = measure(call("overheads.count", method, stored(method, n, METHODS[method][0], n // parts)))
                tasks, moved, seconds = run.result["tasks"], run.result["bytes"] / 1e6, run.result["cpu"]
                yield [
                    method,
                    f"{n:,}",
                    f"{parts:,}",
                    f"{tasks:,}",
                    f"{moved:,.0f}",
                    f"{seconds:.1f}",
                    f"{run.driver_mb:,.0f}",
                ]

    header = "", "rows", "partitions", "tasks", "MB moved by workers", "driver and scheduler CPU seconds", "driver MB"
    table("A whole job on two workers, with one partition forced for each file", header, results())


def count(method: str, folder: str) -> dict[str, Any]:
    from distributed import Client, LocalCluster

    from daskclust.engine.cluster import ClusterOptions
    from daskclust.io import parquet
    from daskclust.job.run import run
    from daskclust.job.spec import Job

    plan = parquet.ParquetSource._plan
    parquet.ParquetSource._plan = lambda self, columns: [[span] for spans in plan(self, columns) for span in spans]
    parameters = {"n_clusters": METHODS[method][2][1]} if METHODS[method][2] else {}
    shutil.rmtree(OUT, ignore_errors=True)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        started = time.process_time()
        run(
            Job(
                "fit",
                [folder],
                str(OUT),
                method=method,
                parameters=parameters,
                cluster=ClusterOptions(cluster.scheduler_address),
            )
        )
        seconds = time.process_time() - started
        with Client(cluster) as client:
            moved = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return {"tasks": cluster.scheduler.n_tasks, "bytes": sum(moved.values()), "cpu": seconds}

"""What grows with the number of partitions rather than with the work: tasks, bytes moved and driver time."""

import shutil
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partialmethod
from typing import Any
from unittest.mock import patch

from distributed import Client, LocalCluster, Scheduler, SchedulerPlugin

from benchmarks.datasets import stored
from benchmarks.harness import call, chosen, measure, table
from benchmarks.scale import METHODS, OUT

CASES = {  # Rows, partitions, and the most tasks that a pass is batched into.
    "kmeans": [
        (10**6, 100, 100),
        (10**7, 100, 100),
        (10**7, 1000, 1000),
        (10**7, 10_000, 10_000),
        (10**7, 10_000, 1600),
    ],
    "kmodes": [(10**6, 100, 100), (10**7, 100, 100), (10**7, 1000, 1000)],
    "optics": [(10**6, 32, 32), (4 * 10**6, 32, 32), (4 * 10**6, 250, 250)],
}


class MergedBytes(SchedulerPlugin):
    """The size of all that reductions merge. On a large cluster, nearly all of it would cross the network."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.tasks, self.total = scheduler.tasks, 0

    def transition(self, key: Any, start: str, finish: str, *_: Any, **__: Any) -> None:
        if finish == "memory" and any(task.prefix.name == "merge" for task in self.tasks[key].dependents):
            self.total += self.tasks[key].nbytes


def main(options: Namespace) -> None:
    def results() -> Iterator[list[str]]:
        for method, cases in chosen(CASES, options).items():
            for n, parts, batches in cases:
                folder = stored(method, n, METHODS[method][0], n // parts)
                run = measure(call("overheads.count", method, folder, n // parts, batches))
                tasks, moved, merged, seconds = run.result.values()
                figures = n, parts, batches, tasks, moved / 1e6, merged / 1e6, seconds, run.driver_mb
                yield [method, *(f"{figure:,.0f}" for figure in figures)]

    header = (
        "",
        "rows",
        "partitions",
        "tasks a pass",
        "tasks",
        "MB sent",
        "MB merged",
        "driver CPU seconds",
        "driver MB",
    )
    table("A whole job on two workers, with a partition and an OPTICS tile for each file", header, results())
    shutil.rmtree(OUT, ignore_errors=True)


def count(method: str, folder: str, file_rows: int, batches: int) -> dict[str, Any]:
    """Plan small files as large ones would be planned, and batch them as a larger cluster would."""
    from daskclust.engine.cluster import ClusterOptions
    from daskclust.engine.partitions import Partitions
    from daskclust.io.parquet.spans import plan_spans
    from daskclust.job.run import run
    from daskclust.job.spec import Job

    parameters = {"tile_size": file_rows} if method == "optics" else {"n_clusters": METHODS[method][2][1]}
    shutil.rmtree(OUT, ignore_errors=True)
    with (
        patch(
            "daskclust.io.parquet.source.plan_spans",
            lambda *given: [[s] for spans in plan_spans(*given) for s in spans],
        ),
        patch("daskclust.io.parquet.source.SMALL_FILE_BYTES", 0),
        patch.object(Partitions, "batched", partialmethod(Partitions.batched, most=batches)),
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
    ):
        cluster.scheduler.add_plugin(merged := MergedBytes(cluster.scheduler))
        options, started = ClusterOptions(cluster.scheduler_address), time.process_time()
        run(Job("fit", [folder], str(OUT), method=method, parameters=parameters, cluster=options))
        seconds = time.process_time() - started
        with Client(cluster) as client:
            sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return {"tasks": cluster.scheduler.n_tasks, "sent": sum(sent.values()), "merged": merged.total, "cpu": seconds}

"""Running tasks on the active Client, or else on Dask's threads."""

import logging
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from threading import Event
from typing import TYPE_CHECKING, Any

import dask
import dask.threaded
from dask.callbacks import Callback
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

from daskclust.engine.machine import memory_limit
from daskclust.engine.progress import watcher

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger(__name__)

MEMORY_SETTING = "daskclust.memory"
"""The key in Dask's configuration for the bytes that a job on this process's threads may keep."""
AS_BUILT: dict[str, Any] = {"optimize_graph": False}  # These graphs hold no unused task for Dask to cull.
_thread_pools = cache(ThreadpoolController)  # Finding the libraries is slow.
stopping = Event()
"""Set while a command waits for its threads to end. Dask cannot stop a task that has begun."""


def active_client(local: bool = False) -> "Client | None":
    if local or "distributed" not in sys.modules:
        return None
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        return None


def driver_memory() -> int:
    """Bytes that this process may use, within any container limit."""
    return min(dask.config.get(MEMORY_SETTING, memory_limit()), memory_limit())


def workers_of(client: "Client") -> list[dict[str, Any]]:
    """The scheduler's record of each worker. Dask does not document its keys, nor that -1 asks for all."""
    return list(client.scheduler_info(n_workers=-1)["workers"].values())


def worker_memory(local: bool = False) -> list[int]:
    """Bytes that each worker may use."""
    client = active_client(local)
    workers = workers_of(client) if client else []
    return [worker["memory_limit"] or driver_memory() for worker in workers] or [driver_memory()]


def thread_count(local: bool = False) -> int:
    client = active_client(local)
    return max(sum(client.nthreads().values()), 1) if client else dask.config.get("num_workers", None) or CPU_COUNT


def compute(result: Delayed, title: str, steps: Sequence[Delayed], local: bool) -> Any:
    """Compute `result`, telling the watcher as each of the `steps` towards it finishes."""
    log.info(title)
    if (client := active_client(local)) is None:
        with _thread_pools().limit(limits=1), _progress_of_threads(title, steps):
            if _means_threads(local):
                return dask.threaded.get(dict(result.dask), result.key)
            return result.compute(**AS_BUILT)
    if (watch := watcher.get()) is None:
        return client.compute(result, **AS_BUILT).result()

    from distributed import as_completed

    final, *futures = client.compute([result, *steps], **AS_BUILT)
    pending = as_completed(futures)
    del futures  # A step's result is freed once it is both counted and merged.
    watch(title, 0, len(steps))
    for done, future in enumerate(pending, 1):
        if future.status == "error":
            future.result()
        watch(title, done, len(steps))
    return final.result()


def gather(tasks: Sequence[Delayed], title: str, local: bool) -> list[Any]:
    """Bring the tasks' results to the driver."""
    # Given one list as an argument, Dask would optimise the graph in time that grows with its square.
    return compute(dask.delayed(_as_list)(*tasks), title, tasks, local)


def keep(tasks: Sequence[Delayed], title: str, local: bool) -> list[Any]:
    """Hold the tasks' results where they are made. A Client remakes those that a lost worker held."""
    if (client := active_client(local)) is None:
        return gather(tasks, title, local)
    log.info(title)
    return list(client.persist(list(tasks), **AS_BUILT))


def _means_threads(local: bool) -> bool:
    """If so, Dask need not choose a scheduler, for which it would import `distributed` and rebuild the graph."""
    default = None if "distributed" in sys.modules else "threads"
    return local or (dask.config.get("scheduler", None) or default) == "threads"


def _progress_of_threads(title: str, steps: Sequence[Delayed]) -> AbstractContextManager[object]:
    if (watch := watcher.get()) is None:
        return nullcontext()
    pending = {step.key for step in steps}

    def count(key: object, *_: object) -> None:
        if key in pending:
            pending.remove(key)
            watch(title, len(steps) - len(pending), len(steps))

    watch(title, 0, len(steps))
    return Callback(posttask=count)


def _as_list(*values: object) -> list[object]:
    return list(values)

"""Where a command computes: on this process's threads, on worker processes that it starts, or on a given scheduler."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import dask
import psutil
from dask.system import CPU_COUNT
from dask.utils import format_bytes, parse_bytes

from daskclust.engine import scheduler
from daskclust.errors import InputError

# Measured: a thread that reads, labels and writes holds about six copies of its chunk.
THREAD_BYTES = 100 << 20


@dataclass(frozen=True)
class ClusterOptions:
    scheduler: str | None = None
    workers: int | None = None
    memory_limit: str | None = None
    timeout: float = 30


def connect(options: ClusterOptions) -> AbstractContextManager[object]:
    """When the block ends, no task is running any more on this machine."""
    try:
        memory_limit = parse_bytes(options.memory_limit) if options.memory_limit else None
    except ValueError as error:
        raise InputError(f"--memory-limit {options.memory_limit!r} is not a size such as 4GB") from error
    if not (options.scheduler or options.workers):
        return _threads(memory_limit)

    from daskclust.engine import clients  # Importing `distributed` would slow every other run.

    if not options.scheduler:
        return clients.local_cluster(options.workers or 1, memory_limit, options.timeout)
    if memory_limit:
        raise InputError("--memory-limit sizes a local cluster. With --scheduler, set it on each `dask worker`")
    return clients.remote_cluster(options.scheduler, options.workers or 1, options.timeout)


@contextmanager
def _threads(memory_limit: int | None) -> Iterator[None]:
    """Kernels release the GIL, so threads are as quick as processes. They start at once, and open no port."""
    n_threads, settings = CPU_COUNT, {}
    if memory_limit:
        in_use = psutil.Process().memory_info().rss
        if (room := memory_limit - in_use) < THREAD_BYTES:
            raise InputError(
                f"the job needs more memory than {format_bytes(memory_limit)}: at least "
                f"{format_bytes(in_use + THREAD_BYTES)}. Raise --memory-limit"
            )
        # At most half of the room goes to the threads, and the rest is for what they keep.
        n_threads = min(n_threads, max(room // (2 * THREAD_BYTES), 1))
        settings[scheduler.MEMORY_SETTING] = room - n_threads * THREAD_BYTES
    pool = ThreadPoolExecutor(n_threads)
    try:
        with dask.config.set(settings, scheduler="threads", pool=pool, num_workers=n_threads):
            yield
    finally:
        scheduler.stopping.set()
        pool.shutdown(cancel_futures=True)
        scheduler.stopping.clear()

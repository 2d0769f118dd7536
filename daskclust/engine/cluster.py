"""The Client that a command runs on: a LocalCluster on loopback, or a given scheduler."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pkgutil import resolve_name
from threading import Event, Thread

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_bytes
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.comm import CommClosedError

from daskclust import __version__
from daskclust.errors import InputError, RunError
from daskclust.formatting import display


@dataclass(frozen=True)
class ClusterOptions:
    scheduler: str | None = None
    workers: int | None = None
    memory_limit: str | None = None
    timeout: float = 30


@contextmanager
def connect(options: ClusterOptions) -> Iterator[Client]:
    with _remote(options) if options.scheduler else _local(options) as client:
        finished, deserted = Event(), Event()
        Thread(target=_watch_workers, args=(client, options.timeout, finished, deserted), daemon=True).start()
        try:
            yield client
        except KilledWorker as error:
            raise RunError("workers died again and again on one task. They may need more memory") from error
        except (CancelledError, CommClosedError) as error:
            lost = f"has had no workers for {options.timeout:g} s" if deserted.is_set() else "was lost"
            raise RunError(f"the scheduler {lost}, so the job cannot finish") from error
        finally:
            finished.set()


def _watch_workers(client: Client, timeout: float, finished: Event, deserted: Event) -> None:
    """Dask waits for ever for lost workers to return. A job that nobody watches must not."""
    last_seen = time.monotonic()
    with suppress(Exception):  # If the scheduler is gone, the job's own calls fail.
        while not finished.wait(1):
            if client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > timeout:
                deserted.set()
                client.cancel([Future(key, client) for key in list(client.futures)])


@contextmanager
def _local(options: ClusterOptions) -> Iterator[Client]:
    """Threads of this process, since kernels release the GIL and start at once; or `workers` processes."""
    workers = options.workers or 1
    try:
        memory = parse_bytes(options.memory_limit) if options.memory_limit else "auto"
    except ValueError as error:
        raise InputError(f"--memory-limit {options.memory_limit!r} is not a size such as 4GB") from error
    settings = {
        "distributed.worker.profile.enabled": False,
        "distributed.admin.large-graph-warning-threshold": "1GB",
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.deploy.lost-worker-timeout": "1h",  # Or a worker that is slow to restart is dropped for good.
    }
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=max(CPU_COUNT // workers, 1),
            processes=options.workers is not None,
            memory_limit=memory,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def _remote(options: ClusterOptions) -> Iterator[Client]:
    address, seconds, wanted = display(options.scheduler or ""), options.timeout, options.workers or 1
    if options.memory_limit:
        raise InputError("--memory-limit sizes a local cluster. With --scheduler, set it on each `dask worker`")
    try:
        client = Client(options.scheduler, timeout=seconds)
    except OSError as error:
        raise RunError(
            f"cannot reach a Dask scheduler at {address} within {seconds:g} s: {error.__cause__ or error}. "
            "Check the address and the TLS settings, or raise --timeout"
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot use the scheduler address {address!r}: {error}") from error
    with client:
        try:
            client.wait_for_workers(wanted, timeout=seconds)
        except TimeoutError as error:
            raise RunError(
                f"the scheduler at {address} has {len(client.nthreads())} of {wanted} workers after "
                f"{seconds:g} s. Start workers, or raise --timeout"
            ) from error
        _check_versions(client)
        yield client


def _check_versions(client: Client) -> None:
    # A function of the standard library, so that a process without daskclust can still answer.
    question = resolve_name, "daskclust:__version__"
    try:
        answers = {"the scheduler": client.run_on_scheduler(*question)}
    except ImportError as error:
        answers = {"the scheduler": error}
    answers |= {f"the worker {name}": answer for name, answer in client.run(*question, on_error="return").items()}
    for process, answer in answers.items():
        if answer != __version__ and isinstance(answer, str | ImportError):
            has = f"has daskclust {answer}" if isinstance(answer, str) else "lacks daskclust"
            raise InputError(f"{process} {has}. Install daskclust {__version__} on the scheduler and every worker")

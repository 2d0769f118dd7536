"""The Dask Client of a command: that of a LocalCluster that nobody else can reach, or of a given scheduler."""

import gc
import logging
import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, LocalCluster, Security, Worker, WorkerPlugin
from distributed.comm import CommClosedError

from daskclust.engine.scheduler import workers_of
from daskclust.errors import InputError, RunError
from daskclust.formatting import counted, display
from daskclust.version import __version__

LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1GB",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.deploy.lost-worker-timeout": "1h",  # Or a worker that is slow to restart is dropped for good.
}


@contextmanager
def local_cluster(n_workers: int, memory_limit: int | None, timeout: float) -> Iterator[Client]:
    """Any user of a machine can reach its loopback ports, so these demand credentials made for this one run."""
    security = Security.temporary()
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(LOCAL_SETTINGS))
        # Workers spill rows to this folder and import from it, and Dask's default is one that all users share.
        scratch = stack.enter_context(
            TemporaryDirectory(prefix="daskclust-", dir=dask.config.get("temporary-directory"))
        )
        with _interrupts_held():
            cluster = LocalCluster(
                n_workers=n_workers,
                threads_per_worker=max(CPU_COUNT // n_workers, 1),
                processes=True,
                memory_limit=memory_limit or "auto",
                protocol="tls",
                security=security,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                local_directory=scratch,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
        client = stack.enter_context(Client(cluster))
        client.run_on_scheduler(_close_scheduler_http)
        client.register_plugin(_CloseHttp())
        client.register_plugin(_ExitQuickly())
        with _watched(client, timeout):
            yield client


@contextmanager
def remote_cluster(address: str, n_workers: int, timeout: float) -> Iterator[Client]:
    try:
        client = Client(address, timeout=timeout)
    except OSError as error:
        raise RunError(
            f"cannot reach a Dask scheduler at {display(address)} within {timeout:g} s: {error.__cause__ or error}. "
            "Check the address and the TLS settings, or raise --timeout"
        ) from error
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot use the scheduler address {display(address)!r}: {error}") from error
    with client:
        _wait_for_workers(client, n_workers, timeout)
        _check_versions(client)
        with _watched(client, timeout):
            yield client


class _CloseHttp(WorkerPlugin):
    """Dask always opens an HTTP port, which takes no credentials."""

    def setup(self, worker: Worker) -> None:
        worker.http_server.stop()


class _ExitQuickly(WorkerPlugin):
    """Spares a worker's process its last collection of garbage, which the command would wait for."""

    def teardown(self, worker: Worker) -> None:
        gc.freeze()


def _close_scheduler_http(dask_scheduler: Any) -> None:
    dask_scheduler.http_server.stop()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C goes to every process of a terminal. Those started here never get it, and are closed by the driver."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # Starting it later would let interrupts through again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _wait_for_workers(client: Client, wanted: int, timeout: float) -> None:
    # An adaptive cluster starts a worker only once a task waits for it.
    bait = [client.submit(os.getpid, pure=False) for _ in range(wanted - len(client.nthreads()))]
    try:
        client.wait_for_workers(wanted, timeout=timeout)
    except TimeoutError as error:
        if shortage := _memory_shortage(workers_of(client), timeout):
            raise RunError(shortage) from error
        raise RunError(
            f"the scheduler at {display(client.scheduler.address)} has {len(client.nthreads())} of "
            f"{counted(wanted, 'worker')} after {timeout:g} s. Start workers, or raise --timeout"
        ) from error
    finally:
        client.cancel(bait)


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


@contextmanager
def _watched(client: Client, timeout: float) -> Iterator[None]:
    watchdog = _Watchdog(client, timeout)
    watchdog.start()
    try:
        yield
    except KilledWorker as error:
        raise RunError("workers died again and again on one task. They may need more memory") from error
    except (CancelledError, CommClosedError) as error:
        raise RunError(watchdog.cause or "the scheduler was lost, so the job cannot finish") from error
    finally:
        watchdog.finished.set()


class _Watchdog(Thread):
    """Dask waits for ever for lost workers to return, and for paused ones to resume. An unattended job must not."""

    def __init__(self, client: Client, timeout: float) -> None:
        super().__init__(daemon=True)
        self.client, self.timeout = client, timeout
        self.finished = Event()
        self.cause: str | None = None

    def run(self) -> None:
        last_progress, last_state = time.monotonic(), None
        with suppress(Exception):  # If the scheduler is gone, the job's own calls fail.
            while not self.finished.wait(min(self.timeout / 2, 1)):
                workers = workers_of(self.client)
                # A paused worker that still spills to disk may yet resume.
                state = [(own["metrics"]["task_counts"], own["metrics"]["spilled_bytes"]) for own in workers]
                cause = self._stall(workers)
                if cause is None or state != last_state:
                    last_progress, last_state = time.monotonic(), state
                elif time.monotonic() - last_progress > self.timeout:
                    self.cause = cause
                    self.client.cancel([Future(key, self.client) for key in list(self.client.futures)])

    def _stall(self, workers: list[dict[str, Any]]) -> str | None:
        """Why the job's tasks are not running, if they are not."""
        if not any(state.status in ("pending", "lost") for state in list(self.client.futures.values())):
            return None
        if not workers:
            return f"the scheduler has had no workers for {self.timeout:g} s, so the job cannot finish"
        is_busy = any(worker["metrics"]["task_counts"].get("executing") for worker in workers)
        return None if is_busy else _memory_shortage(workers, self.timeout)


def _memory_shortage(workers: list[dict[str, Any]], seconds: float) -> str | None:
    if not (n_paused := sum(worker["status"] == "paused" for worker in workers)):
        return None
    return (
        f"the job needs more memory: Dask has paused {n_paused} of {counted(len(workers), 'worker')} near their "
        f"limit, and nothing has run for {seconds:g} s. Raise their --memory-limit"
    )

"""The Client that a command runs on: a LocalCluster on loopback, or a given scheduler."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_bytes
from distributed import Client, LocalCluster

from daskclust import __version__
from daskclust.errors import InputError, RunError, listed


@dataclass(frozen=True)
class ClusterOptions:
    scheduler: str | None = None
    workers: int | None = None
    memory_limit: str | None = None
    timeout: float = 30


@contextmanager
def connect(options: ClusterOptions) -> Iterator[Client]:
    with _remote(options) if options.scheduler else _local(options) as client:
        yield client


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
    address, seconds, wanted = options.scheduler, options.timeout, options.workers or 1
    try:
        client = Client(address, timeout=seconds)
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
    # A standard-library function, so that a worker without daskclust can still answer.
    found = client.run(version, "daskclust", on_error="return")
    for worker, answer in found.items():
        if answer != __version__ and (isinstance(answer, str | ImportError)):
            has = f"has daskclust {answer}" if isinstance(answer, str) else "lacks daskclust"
            others = listed(name for name in found if name != worker and found[name] != __version__)
            raise InputError(
                f"worker {worker} {has}{f', as may {others}' if others else ''}. "
                f"Install daskclust {__version__} on the scheduler and every worker"
            )

"""Measuring contestants, each in a process of its own, and printing the results."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("DASKCLUST_BENCH_DIR", ROOT / "benchmarks" / "data"))
QUICK_SECONDS = 40


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    """Resident memory of the process and its children together."""
    driver_mb: float
    result: dict[str, Any]
    """The JSON on the last line of its output."""


def daskclust(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "daskclust", *map(str, arguments), "--quiet", "--json", "--overwrite"]


def call(function: str, *arguments: Any) -> list[str]:
    """The command that calls `module.function` of this package, and prints its result."""
    module, name = function.rsplit(".", 1)
    code = f"import json, sys, benchmarks.{module} as m; print(json.dumps(m.{name}(*json.loads(sys.argv[1])) or {{}}))"
    return [sys.executable, "-c", code, json.dumps(arguments, default=str)]


def measure(command: Sequence[str], environment: dict[str, str] | None = None) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=ROOT, stdout=output, stderr=errors, env=os.environ | (environment or {})
        )
        watched, children, looks, peak, driver = psutil.Process(process.pid), [], itertools.count(), 0, 0
        while process.poll() is None:
            with suppress(psutil.Error):
                if next(looks) % 10 == 0:  # Listing children reads every process, which would slow the contestant.
                    children = watched.children(recursive=True)
                own = watched.memory_info().rss
                driver = max(driver, own)
                peak = max(peak, own + sum(child.memory_info().rss for child in children if child.is_running()))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()[-3000:]}")
        return Run(seconds, peak / 1e6, driver / 1e6, json.loads(output.read().splitlines()[-1]))


def median_run(command: Sequence[str], repeats: int) -> Run:
    """The median of several runs. A quick contestant's first run only warms the caches; a slow one runs once."""
    first = measure(command)
    if first.seconds > QUICK_SECONDS:
        return first
    return sorted((measure(command) for _ in range(repeats)), key=lambda run: run.seconds)[repeats // 2]


def timed(work: Callable[[Any], Any], data: Any, warm_up_rows: int = 3000) -> tuple[float, Any]:
    """Seconds for the work alone, after a small run has loaded its imports and compiled code."""
    work(data[:warm_up_rows])
    started = time.perf_counter()
    result = work(data)
    return time.perf_counter() - started, result


def fit_only(function: str, repeats: int, *arguments: Any) -> Run:
    """The median run of a function that times itself, and reports its `seconds`."""
    runs = [measure(call(function, *arguments))]
    runs += [measure(call(function, *arguments)) for _ in range(repeats - 1) if runs[0].result["seconds"] < 10]
    run = sorted(runs, key=lambda run: run.result["seconds"])[len(runs) // 2]
    return run._replace(seconds=run.result["seconds"])


def chosen(contestants: dict[str, Any], options: Namespace) -> dict[str, Any]:
    skipped = [word for word in options.skip.lower().split(",") if word]
    return {name: value for name, value in contestants.items() if not any(word in name.lower() for word in skipped)}


def public_data() -> Path:
    if "DASKCLUST_DATA" not in os.environ:
        sys.exit("Set DASKCLUST_DATA to the folder of public benchmark sets: see docs/benchmarks.md")
    return Path(os.environ["DASKCLUST_DATA"])


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row at a time as the results come in."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)

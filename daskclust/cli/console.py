"""Progress and errors on stderr: bars on a terminal, and elsewhere plain or JSON lines."""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from daskclust.engine.progress import watcher
from daskclust.formatting import display, printable

log = logging.getLogger("daskclust")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry | getattr(record, "fields", {}))


class StepTitles(logging.Handler):
    """Shows a step on the driver, which has only a title, where the passes show their progress."""

    def __init__(self, show: Callable[[str], object]) -> None:
        super().__init__(logging.INFO)
        self.show = show

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.INFO:
            self.show(record.getMessage())


def set_up_logging(quiet: bool, log_format: str) -> None:
    handler = logging.StreamHandler()
    is_json = log_format == "json"
    handler.setFormatter(JsonLines() if is_json else logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    if is_json:
        handler.addFilter(lambda record: record.name.startswith("daskclust") or record.levelno >= logging.WARNING)
        logging.captureWarnings(True)
        logging.getLogger().handlers = [handler]


@contextmanager
def progress(quiet: bool, log_format: str) -> Iterator[None]:
    has_bars = sys.stderr.isatty() and not quiet and log_format != "json"
    set_up_logging(quiet or has_bars, log_format)
    if not has_bars:
        yield
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bar = bars.add_task("Starting", total=None)
        token = watcher.set(lambda title, done, total: bars.update(bar, description=title, completed=done, total=total))
        log.handlers[0].setLevel(logging.WARNING)
        log.addHandler(titles := StepTitles(lambda title: bars.update(bar, description=title, completed=0, total=1)))
        log.setLevel(logging.INFO)
        try:
            yield
        finally:
            log.removeHandler(titles)
            watcher.reset(token)


def report_failure(message: str) -> None:
    message = display(message)  # A storage client's own message may hold a signed URL.
    if any(isinstance(handler.formatter, JsonLines) for handler in log.handlers):
        log.error(message)
    else:
        print(f"Error: {printable(message)}", file=sys.stderr)

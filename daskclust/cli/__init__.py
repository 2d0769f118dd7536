"""The `daskclust` command."""

import gc
import logging
import os
import signal
import sys
from types import FrameType

import click

from daskclust.cli.commands import daskclust
from daskclust.cli.console import report_failure
from daskclust.errors import InputError, RunError

STORAGE_CLIENTS = ("botocore", "aiobotocore", "aiohttp", "gcsfs")  # Their messages say all that there is to say.
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
GC_THRESHOLD = 1_000_000  # More new objects than the imports make. They leave no garbage to look for.


class Terminated(BaseException):
    """Like KeyboardInterrupt, this passes through `except Exception` and runs every clean-up."""


def main() -> None:
    """Exit with 0 for success, 2 for bad arguments or input, which a retry cannot help, and otherwise 1."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Dask supplies the threads.
    for number in STOP_SIGNALS:
        signal.signal(number, _terminate)
    gc.set_threshold(GC_THRESHOLD)
    try:
        daskclust(prog_name="daskclust", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except InputError as error:
        _fail(str(error), 2)
    except (Terminated, click.Abort):
        _fail("stopped by a signal. The unfinished output was removed", 1)
    except (RunError, OSError) as error:
        _fail(str(error), 1)
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in STORAGE_CLIENTS:
            logging.getLogger(__name__).error("unexpected failure", exc_info=error)
        _fail(f"{type(error).__name__}: {error}", 1)
    finally:
        gc.freeze()  # Spares the last collection, which takes half a second.


def _terminate(number: int, frame: FrameType | None) -> None:
    for own in STOP_SIGNALS:
        signal.signal(own, signal.SIG_IGN)  # A second signal must not cut the clean-up short.
    raise Terminated


def _fail(message: str, status: int) -> None:
    report_failure(message)
    sys.exit(status)

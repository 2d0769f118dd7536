"""What density clustering can afford."""

from daskclust.engine import scheduler
from daskclust.errors import InputError
from daskclust.neighbours.search import MAX_TREE_WIDTH

DRIVER_BYTES_PER_ROW, WIDE_DRIVER_BYTES_PER_ROW = 50, 200
MAX_CHEAP_WIDTH = 4  # Above it most rows are near a tile's wall, so the driver joins their edges.
TILE_BYTES_PER_ROW, TILE_BYTES_PER_VALUE = 170, 24  # The second allows for three copies of a double.
MAX_POINTS = 2**31 - 1  # Their ids are 32-bit.
MEMORY_SHARE, SMALL_JOB_BYTES = 0.8, 1 << 28  # A job may fill this share of the driver. A small one always runs.
BRUTE_FORCE_BUDGET = 1e13  # Rows squared times columns, for each thread: roughly an hour.
PAIR_OVERHEAD = 32  # What a pair of rows costs whatever its width, in columns.


def check_affordable(n_rows: int, width: int, local: bool) -> None:
    """Refuse at the start a job that would be killed for memory, or would run for many hours."""
    has_workers = not local and scheduler.active_client() is not None
    row_bytes = DRIVER_BYTES_PER_ROW if width <= MAX_CHEAP_WIDTH else WIDE_DRIVER_BYTES_PER_ROW
    row_bytes += 0 if has_workers else TILE_BYTES_PER_ROW + TILE_BYTES_PER_VALUE * width
    is_large = n_rows * row_bytes > SMALL_JOB_BYTES
    if is_large and n_rows > (most := min(MEMORY_SHARE * scheduler.driver_memory() / row_bytes, MAX_POINTS)):
        spill = "" if has_workers or local else ", add --workers (in Python, a Client) so that tiles spill to disk"
        raise InputError(
            f"{n_rows:,} rows need {n_rows * row_bytes / 1e9:,.1f} GB on the driver, which has room for {most:,.0f} "
            f"rows. Give the driver more memory{spill}, or fit on a part of the rows and predict the rest"
        )
    if width <= MAX_TREE_WIDTH:
        return
    if n_rows > (most := (BRUTE_FORCE_BUDGET * scheduler.thread_count(local) / (width + PAIR_OVERHEAD)) ** 0.5):
        raise InputError(
            f"above {MAX_TREE_WIDTH} columns every pair of rows is compared, and {n_rows:,} rows of {width} columns "
            f"would take hours. These workers can take {most:,.0f} rows. Add workers, fit on a part of the rows and "
            f"predict the rest, or reduce to {MAX_TREE_WIDTH} columns (such as by PCA). Only eps, levels and the "
            "OPTICS attributes need this exact tree: other extractions take wide data of any size"
        )

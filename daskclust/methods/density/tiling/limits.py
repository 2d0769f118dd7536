"""What density clustering can afford."""

from daskclust.engine import scheduler
from daskclust.errors import InputError
from daskclust.neighbours.search import MAX_TREE_WIDTH

# Bytes, as measured at their peak.
TILE_BYTES_PER_ROW, TILE_BYTES_PER_VALUE = 40, 24  # The second allows for three copies of a double.
TREE_BYTES_PER_ROW = 130
JOIN_BYTES_PER_FRAGMENT = 200  # A tile has about one fragment for each point along its walls.
WHOLE_TREE_BYTES_PER_ROW = 50

MAX_JOINED = 2**31 - 1  # Points or fragments that one process joins, since it numbers them in 32 bits.
MEMORY_SHARE, SMALL_JOB_BYTES = 0.8, 1 << 28  # A job may fill this share of the driver. A small one always runs.
WORKER_SHARE = 0.3  # What one task may take of a worker, which spills its tiles only down to 0.6.
BRUTE_FORCE_BUDGET = 1e13  # Rows squared times columns, for each thread: roughly an hour.
PAIR_OVERHEAD = 32  # What a pair of rows costs whatever its width, in columns.


def join_bytes(n_rows: int, dimension: int, tile_size: int) -> float:
    """What it takes to join the tiles' trees. Only the points along a tile's walls add to that."""
    wall_share = 2 * dimension * tile_size ** (-1 / dimension) if n_rows > tile_size else 0
    return JOIN_BYTES_PER_FRAGMENT * n_rows * min(wall_share, 1)


def fits_a_worker(n_bytes: float, local: bool) -> bool:
    """It decides only where the work is done, and not its result."""
    return not _has_workers(local) or n_bytes <= WORKER_SHARE * min(scheduler.worker_memory(local))


def check_memory(n_rows: int, width: int, local: bool, join: float | None, is_whole: bool) -> None:
    """Refuse at the start a job that would be killed. `join` is None if it builds no tree.

    `is_whole` says that the tree must come to the driver.
    """
    n_bytes = WHOLE_TREE_BYTES_PER_ROW * n_rows if is_whole else 0.0
    if not _has_workers(local):
        n_bytes += n_rows * (TILE_BYTES_PER_ROW + TILE_BYTES_PER_VALUE * width)
        n_bytes += 0 if join is None else n_rows * TREE_BYTES_PER_ROW + join
    elif join and not fits_a_worker(join, local):
        n_bytes += join
    if (n_joined := n_rows if is_whole else (join or 0) / JOIN_BYTES_PER_FRAGMENT) > MAX_JOINED:
        raise InputError(
            f"{n_rows:,} rows would have one process join {n_joined:,.0f} points, and the most is {MAX_JOINED:,}. "
            "Give one eps, or fit on a part of the rows and predict the rest"
        )
    if n_bytes > SMALL_JOB_BYTES and n_rows > (most := n_rows * MEMORY_SHARE * scheduler.driver_memory() / n_bytes):
        spill = (
            "" if local or _has_workers(local) else ", add --workers (in Python, a Client) so that tiles spill to disk"
        )
        whole = ". Only levels and the OPTICS attributes bring the whole tree there" if is_whole else ""
        raise InputError(
            f"{n_rows:,} rows need {n_bytes / 1e9:,.1f} GB on the driver, which has room for {most:,.0f} "
            f"rows. Give the driver more memory{spill}, or fit on a part of the rows and predict the rest{whole}"
        )


def check_time(n_rows: int, width: int, local: bool) -> None:
    """Refuse at the start a job that would run for many hours."""
    if width <= MAX_TREE_WIDTH:
        return
    if n_rows > (most := (BRUTE_FORCE_BUDGET * scheduler.thread_count(local) / (width + PAIR_OVERHEAD)) ** 0.5):
        raise InputError(
            f"above {MAX_TREE_WIDTH} columns every pair of rows is compared, and {n_rows:,} rows of {width} columns "
            f"would take hours. These workers can take {most:,.0f} rows. Add workers, fit on a part of the rows and "
            f"predict the rest, or reduce to {MAX_TREE_WIDTH} columns (such as by PCA). Only eps, levels and the "
            "OPTICS attributes need exact distances: other extractions take wide data of any size"
        )


def _has_workers(local: bool) -> bool:
    return scheduler.active_client(local) is not None

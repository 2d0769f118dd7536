"""Stopping a job in which most rows could not be placed."""

from collections.abc import Mapping

import pyarrow as pa

from daskclust.engine.partitions import total
from daskclust.errors import InputError, listed
from daskclust.features.column_stats import TableStats, column_stats, complete_row_stats, counted_rows
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.steps import UnitLength
from daskclust.io.source import Source

NO_DIRECTION = "Under the cosine metric, a row of zeros has no direction"


def complete_rows(source: Source, columns: list[str]) -> TableStats:
    """The statistics of the rows that have every column, which must be most of them."""
    complete = complete_row_stats(source, columns)
    require_most_complete(complete[columns[0]].n_present, column_stats(source, columns))
    return complete


def require_most_complete(n_complete: int, found: TableStats) -> None:
    n_rows = max(stats.n_rows for stats in found.values())
    require_most_placed(n_rows - n_complete, n_rows, {name: n_rows - m.n_present for name, m in found.items()})


def check_directions(source: Source, pipeline: FeaturePipeline, n_placed: int | None = None) -> None:
    """Stop if rows of zeros leave most rows unplaced under the cosine metric. Without `n_placed`, that costs a pass."""
    if n_placed is None:
        n_placed = source.tables(pipeline.columns).map(_count_placed, pipeline).reduce(total, "Counting rows of zeros")
    n_rows = counted_rows(source, pipeline.columns)
    if 2 * n_placed < n_rows:
        is_skipping = pipeline.missing == "skip"
        n_complete = (
            complete_row_stats(source, pipeline.columns)[pipeline.columns[0]].n_present if is_skipping else n_rows
        )
        require_most_directed(n_placed, n_complete, n_rows)


def require_most_directed(n_placed: int, n_complete: int, n_rows: int) -> None:
    """The same from counts. A complete row that was not placed is a row of zeros."""
    if 2 * n_placed < n_rows:
        gaps = f", and missing values in {n_rows - n_complete:,}" if n_complete < n_rows else ""
        raise InputError(
            f"{n_rows - n_placed:,} of {n_rows:,} rows cannot be placed: there are only zeros in "
            f"{n_complete - n_placed:,}{gaps}. {NO_DIRECTION}. Leave those rows out, or use the Euclidean metric"
        )


def no_rows_error(pipeline: FeaturePipeline) -> InputError:
    reason = f". {NO_DIRECTION}" if pipeline.has_step(UnitLength) else ""
    return InputError(f"no row of {listed(pipeline.columns)} can be placed{reason}")


def require_most_placed(n_unplaced: int, n_rows: int, gaps: Mapping[str, int]) -> None:
    """Stop if most rows would be labelled -2. `gaps` counts each column's unusable values."""
    if 2 * n_unplaced > n_rows:
        worst = [name for name in sorted(gaps, key=lambda name: -gaps[name]) if gaps[name]][:12]
        if not worst:
            raise InputError(
                f"{n_unplaced:,} of {n_rows:,} rows cannot be placed, though no value of {listed(gaps)} is missing. "
                f"{NO_DIRECTION}; under any metric, a value may be too large to square"
            )
        shares = ", ".join(f"{name!r} ({gaps[name] / n_rows:.0%})" for name in worst)
        raise InputError(
            f"{n_unplaced:,} of {n_rows:,} rows cannot be placed, for want of usable values in {shares}. "
            "Leave those columns out, fill them, or fit with missing set to 'impute'"
        )


def _count_placed(table: pa.Table, pipeline: FeaturePipeline) -> int:
    return len(pipeline.block(table).rows)

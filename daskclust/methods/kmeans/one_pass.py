"""A summary from a single read: each chunk is clustered on its own grid, and the results are merged."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import distinct_rows
from daskclust.errors import InputError
from daskclust.features.column_stats import TableStats, chunk_stats, merge_stats, time_units
from daskclust.features.completeness import require_most_complete, require_most_directed
from daskclust.features.fitting import Recipe
from daskclust.features.pipeline import Space
from daskclust.features.weights import block_of
from daskclust.geometry.breathing import lloyd
from daskclust.geometry.cells import Cells, concatenate
from daskclust.io.source import Source
from daskclust.methods.kmeans.compress import compress
from daskclust.methods.kmeans.grid import SAMPLE_PER_CELL, build_grid, cell_budget, summarise


class _Sketch(NamedTuple):
    """Cells in the space that the rows seen so far suggest. The final space is known only at the end."""

    present: TableStats
    used: TableStats
    cells: Cells | None
    n_placed: int = 0


def summarise_once(source: Source, recipe: Recipe, k: int) -> tuple[Space, Cells]:
    columns = list(recipe.column_weights)
    space_of: Callable[[TableStats], Space] = partial(recipe.from_survey, schema=source.schema)
    if recipe.scale == "robust" or (recipe.scale and recipe.unit_length):
        # Quantiles do not merge, and a direction cannot be rescaled later: these cost extra reads.
        space_of = partial(_fixed, recipe.fit(source, count_zeros=False))
    sketches = source.tables(columns).map(_sketch, time_units(source.schema, columns), recipe.missing, space_of, k)
    sketch = sketches.reduce(partial(_merge, space_of, k), "Summarising rows")
    if sketch is None:
        raise InputError("the input has no rows")
    recipe.check(sketch.present)
    if recipe.missing == "skip":
        require_most_complete(sketch.used[columns[0]].n_present, sketch.present)
    space = space_of(sketch.used)
    if sketch.cells is None:
        raise space.no_rows_error()
    if space.unit_length:
        n_rows = sketch.present[columns[0]].n_rows
        n_complete = sketch.used[columns[0]].n_present if recipe.missing == "skip" else n_rows
        require_most_directed(sketch.n_placed, n_complete, n_rows)
    return space, sketch.cells


def _fixed(space: Space, _: TableStats) -> Space:
    return space


def _sketch(
    table: pa.Table, units: dict[str, str | None], missing: str, space_of: Callable[[TableStats], Space], k: int
) -> _Sketch:
    present = chunk_stats(table, units, complete_only=False)
    has_gaps = any(moments.n_present < moments.n_rows for moments in present.values())
    used = chunk_stats(table, units, complete_only=True) if has_gaps and missing == "skip" else present
    if any(len(moments.widths) > 1 for moments in present.values()):
        return _Sketch(present, used, None)
    block = block_of(table, space_of(used).encode)
    if not len(block.rows):
        return _Sketch(present, used, None)
    n_cells = cell_budget(k, block.rows.shape[1])
    fine = summarise(block, build_grid(distinct_rows(block, SAMPLE_PER_CELL * n_cells), 2 * n_cells))
    local = lloyd(fine, compress(fine, n_cells).means, max_iter=2)
    return _Sketch(present, used, fine.regroup(local.labels), len(block.rows))


def _merge(space_of: Callable[[TableStats], Space], k: int, sketches: list[_Sketch]) -> _Sketch:
    present, used = merge_stats([s.present for s in sketches]), merge_stats([s.used for s in sketches])
    if any(len(moments.widths) > 1 for moments in present.values()):
        return _Sketch(present, used, None)
    target = space_of(used)
    moved = [_move(s.cells, s.used, space_of(s.used), target) for s in sketches if s.cells is not None]
    cells = compress(concatenate(moved), 2 * cell_budget(k, target.width)) if moved else None
    return _Sketch(present, used, cells, sum(sketch.n_placed for sketch in sketches))


def _move(cells: Cells, seen: TableStats, source: Space, target: Space) -> Cells:
    """Express cells in another space of the same columns."""
    means, scatter = [], []
    ends = np.cumsum([len(feature.fill) for feature in source.features])[:-1]
    columns = zip(np.split(cells.means, ends, axis=1), np.split(cells.scatter, ends, axis=1), strict=True)
    for old, new, (mean, spread) in zip(source.features, target.features, columns, strict=True):
        ratio = new.factor / old.factor
        if seen[old.name].n_present or old == new:
            means.append(mean * ratio + float(old.origin - new.origin) * new.factor)
            scatter.append(spread * ratio**2)
        else:  # The chunk had no value to impute with.
            means.append(np.tile(new.fill, (cells.count, 1)) * new.factor)
            scatter.append(np.zeros_like(means[-1]))
    return cells._replace(means=np.hstack(means), scatter=np.hstack(scatter))

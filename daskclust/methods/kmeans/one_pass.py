"""A summary from a single read: each chunk is clustered on its own grid, and the results are merged."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.engine.blocks import distinct_rows
from daskclust.engine.records import join_records
from daskclust.features.column_stats import TableStats, chunk_stats, merge_stats, time_units
from daskclust.features.completeness import no_rows_error, require_most_complete, require_most_directed
from daskclust.features.fit_pipeline import PipelineFitter, check_usable
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.point_columns import geometries
from daskclust.geometry.breathing import lloyd
from daskclust.geometry.cells import Cells
from daskclust.geometry.incomplete import choose_donors, filled_from_donors
from daskclust.io.source import Source
from daskclust.methods.kmeans.compress import compress
from daskclust.methods.kmeans.grid import CELLS_PER_DONOR, SAMPLE_PER_CELL, build_grid, cell_budget, summarise
from daskclust.options import Missing


class _Sketch(NamedTuple):
    """Cells under the pipeline that the rows seen so far suggest. The final pipeline is known only at the end."""

    present: TableStats
    used: TableStats
    cells: Cells | None
    n_placed: int = 0


def summarise_once(source: Source, fitter: PipelineFitter, k: int) -> tuple[FeaturePipeline, Cells]:
    columns = list(fitter.column_weights)
    pipeline_of: Callable[[TableStats], FeaturePipeline] = partial(fitter.from_stats, schema=source.schema)
    if fitter.scale in ("auto", "robust") or (fitter.scale and fitter.unit_length) or geometries(source, columns):
        # Quantiles do not merge, and a direction or a place cannot be rescaled later: these cost extra reads.
        pipeline_of = partial(_fixed, fitter.fit(source))
    sketches = source.tables(columns).map(_sketch, time_units(source.schema, columns), fitter.missing, pipeline_of, k)
    sketch = sketches.reduce_rows(partial(_merge, pipeline_of, k), "Summarising rows")
    check_usable(sketch.present)
    if fitter.missing == "skip":
        require_most_complete(sketch.used[columns[0]].n_present, sketch.present)
    elif fitter.missing == "ignore" and not fitter.unit_length:
        require_most_complete(sketch.n_placed, sketch.present)
    pipeline = pipeline_of(sketch.used)
    if sketch.cells is None:
        raise no_rows_error(pipeline)
    if fitter.unit_length:
        n_rows = sketch.present[columns[0]].n_rows
        n_complete = sketch.used[columns[0]].n_present if fitter.missing == "skip" else n_rows
        require_most_directed(sketch.n_placed, n_complete, n_rows)
    return pipeline, sketch.cells


def _fixed(pipeline: FeaturePipeline, _: TableStats) -> FeaturePipeline:
    return pipeline


def _sketch(
    table: pa.Table,
    units: dict[str, str | None],
    missing: Missing,
    pipeline_of: Callable[[TableStats], FeaturePipeline],
    k: int,
) -> _Sketch:
    present = chunk_stats(table, units, complete_only=False)
    has_gaps = any(stats.n_present < stats.n_rows for stats in present.values())
    used = chunk_stats(table, units, complete_only=True) if has_gaps and missing == "skip" else present
    if any(len(stats.widths) > 1 for stats in present.values()):
        return _Sketch(present, used, None)
    block = pipeline_of(used).block(table)
    if not len(block.rows):
        return _Sketch(present, used, None)
    n_cells = cell_budget(k, block.rows.shape[1])
    sample = distinct_rows(block, SAMPLE_PER_CELL * n_cells)
    donors = choose_donors(sample, n_cells // CELLS_PER_DONOR)
    fine = summarise(filled_from_donors(block, donors), build_grid(filled_from_donors(sample, donors), 2 * n_cells))
    local = lloyd(fine, compress(fine, n_cells).means, max_iter=2)
    return _Sketch(present, used, fine.regroup(local.labels), len(block.rows))


def _merge(pipeline_of: Callable[[TableStats], FeaturePipeline], k: int, sketches: list[_Sketch]) -> _Sketch:
    present, used = merge_stats([s.present for s in sketches]), merge_stats([s.used for s in sketches])
    if any(len(stats.widths) > 1 for stats in present.values()):
        return _Sketch(present, used, None)
    target = pipeline_of(used)
    moved = [_move(s.cells, s.used, used, pipeline_of(s.used), target) for s in sketches if s.cells is not None]
    cells = compress(join_records(moved), 2 * cell_budget(k, target.width)) if moved else None
    return _Sketch(present, used, cells, sum(sketch.n_placed for sketch in sketches))


def _move(cells: Cells, seen: TableStats, used: TableStats, source: FeaturePipeline, target: FeaturePipeline) -> Cells:
    """Express cells under another pipeline of the same columns. Its steps are affine, or it is the same one."""
    if source == target:
        return cells
    means, scatter = [], []
    ends = np.cumsum([column.width for column in source.numbers])[:-1]
    columns = zip(np.split(cells.means, ends, axis=1), np.split(cells.scatter, ends, axis=1), strict=True)
    for old, new, (mean, spread) in zip(source.numbers, target.numbers, columns, strict=True):
        factor = new.scale.factor
        ratio = factor / old.scale.factor
        if seen[old.name].n_present or old == new:
            means.append(mean * ratio + float(old.origin - new.origin) * factor)
            scatter.append(spread * ratio**2)
        else:  # The chunk had no value to fill its gaps with.
            means.append(new.apply(np.full((cells.count, new.width), used[new.name].mean)))
            scatter.append(np.zeros_like(means[-1]))
    return cells._replace(means=np.hstack(means), scatter=np.hstack(scatter))

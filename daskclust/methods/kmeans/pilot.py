"""A first look at the rows, for a fit of many clusters: a small sample, and some counts."""

from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block, rows_and_weight
from daskclust.engine.partitions import Partitions, total
from daskclust.engine.rounding import round_reproducibly
from daskclust.engine.sampling import sample_distinct, sampled_share
from daskclust.features.column_stats import counted_rows
from daskclust.features.pipeline import FeaturePipeline
from daskclust.geometry.incomplete import choose_donors, filled_from_donors
from daskclust.io.source import Source
from daskclust.methods.kmeans.cell_summary import require_enough_placed

MIN_ROWS, CENTRES_PER_ROW = 4096, 4  # That gives each region 32 rows or more to be placed by.
N_DONORS = 256  # Their gaps need only be filled well enough for a start.


class Pilot(NamedTuple):
    sample: Block
    """Distinct rows, with their gaps filled from the donors."""
    donors: np.ndarray
    n_distinct: float
    """Among all rows: exact if the sample holds them all, and otherwise within a few percent."""
    n_placed: int
    weight: float


def take_pilot(source: Source, pipeline: FeaturePipeline, blocks: Partitions[Block], k: int) -> Pilot:
    n_placed, weight = blocks.map(rows_and_weight).reduce(total, "Counting rows")
    require_enough_placed(source, pipeline, int(n_placed))
    size = max(MIN_ROWS, k // CENTRES_PER_ROW)
    sample = sample_distinct(blocks, size, counted_rows(source, pipeline.columns))
    donors = choose_donors(sample, N_DONORS)
    return Pilot(
        filled_from_donors(sample, donors),
        donors,
        len(sample.rows) / sampled_share(sample, size),
        int(n_placed),
        float(round_reproducibly(weight)),
    )

"""Quick k-means of a sample into many small groups: first into regions, and then each region by itself."""

from math import ceil

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.geometry.cells import group_sums
from daskclust.methods.kmeans.predictor import NearestCentre

# These were set on the benchmarks.
SEEDS_PER_REGION, MIN_REGIONS = 512, 4
LLOYD_STEPS = 3
FAR_SHARE = 0.5  # Of the seeds, drawn by squared distance, so that small far groups get theirs.


def count_regions(n_seeds: float) -> int:
    return max(ceil(n_seeds / SEEDS_PER_REGION), MIN_REGIONS)


def find_regions(sample: Block, count: int) -> NearestCentre:
    """Seeded at random, so that they hold about equally many rows. The sample must be in the order of its hashes."""
    return NearestCentre(_lloyd(sample, sample.rows[:count]).rows)


def split_region(sample: Block, n_seeds: float) -> Block:
    """That many centres for some distinct rows, and their weights."""
    if (count := ceil(n_seeds)) >= len(sample.rows):
        return sample
    rng = np.random.default_rng(0)
    chosen = _draw(sample.weights, ceil((1 - FAR_SHARE) * count), rng)
    dist_sq = NearestCentre(sample.rows[chosen]).nearest(sample.rows)[1]
    chosen = np.append(chosen, _draw(sample.weights * dist_sq, count - len(chosen), rng))
    return _lloyd(sample, sample.rows[chosen])


def _draw(odds: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Without replacement, as the first to finish a race of exponential times."""
    return np.argsort(-odds / rng.exponential(size=len(odds)), kind="stable")[:count]


def _lloyd(sample: Block, centres: np.ndarray) -> Block:
    """The centres that keep any rows, and their weights."""
    for _ in range(LLOYD_STEPS):
        slots = np.unique_inverse(NearestCentre(centres).nearest(sample.rows)[0]).inverse_indices
        weights = np.bincount(slots, sample.weights)
        centres = group_sums(slots, len(weights), sample.weights / weights[slots], sample.rows)
    return Block(centres.astype(sample.rows.dtype), weights)

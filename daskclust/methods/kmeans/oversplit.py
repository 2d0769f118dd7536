"""Quick k-means of a sample into many small groups: first into regions, and then each region by itself."""

from math import ceil

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.geometry.cells import pooled
from daskclust.geometry.centre_index import nearest_listed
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


def halved(sample: Block, labels: np.ndarray) -> tuple[Block, np.ndarray]:
    """Each cluster's 2-means, and their labels. The first cut is across the line from its mean to its first row."""
    clusters, first, slots = np.unique(labels, return_index=True, return_inverse=True)
    means = pooled(sample, slots)[0].rows
    halves = np.stack([sample.rows[first], 2 * means - sample.rows[first]], axis=1).reshape(2 * len(means), -1)
    pairs = (2 * slots[:, None] + np.arange(2)).astype(np.int32)
    for _ in range(LLOYD_STEPS):
        found, keys = pooled(sample, nearest_listed(sample.rows, halves, pairs))
        halves[keys] = found.rows
    return found, clusters[keys // 2]


def _draw(odds: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Without replacement, as the first to finish a race of exponential times."""
    return np.argsort(-odds / rng.exponential(size=len(odds)), kind="stable")[:count]


def _lloyd(sample: Block, centres: np.ndarray) -> Block:
    """The centres that keep any rows, and their weights."""
    for _ in range(LLOYD_STEPS):
        means, _ = pooled(sample, NearestCentre(centres).nearest(sample.rows)[0])
        centres = means.rows
    return means

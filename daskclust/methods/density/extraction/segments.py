"""Cutting the spanning tree into small segments, and summing up each. They are all that the driver sees of it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.engine.rounding import round_reproducibly
from daskclust.engine.tasks import Task
from daskclust.geometry.cells import distinct_slots
from daskclust.methods.density.extraction.merging import MASS_POWER, Segments, segment_size
from daskclust.methods.density.tiling.tiles import Tile
from daskclust.methods.density.tree.boruvka_local import Fragments
from daskclust.methods.density.tree.build import TiledTree
from daskclust.methods.density.tree.contraction import Contraction, Membership, contract

SEGMENTS_PER_CLUSTER = 8  # Where their number is given, so that there is a choice of cuts.
MIN_FIRST_SIZE = 3  # Smaller segments are tried only if these are too few.


class Placed(NamedTuple):
    """A tile's points as extraction needs them."""

    segment: np.ndarray
    counts: np.ndarray
    """The rows that count towards density."""
    log_core: np.ndarray
    log_entry: np.ndarray


class Segmentation(NamedTuple):
    segments: Segments
    log_core: np.ndarray
    """The sum over each segment's counted rows."""
    placed: list[Task[Placed]]


def log_distance(squared: np.ndarray) -> np.ndarray:
    """A distance too small to square counts as the least that is not."""
    return np.log(np.maximum(squared, np.finfo(float).smallest_subnormal)) / 2


def find_segments(tree: TiledTree, n_clusters: int | None, min_size: int | None) -> Segmentation:
    """There are fewer than `n_clusters` only if there are too few distinct or large groups."""
    size = segment_size(tree.n_counted)
    if n_clusters:
        size = max(min(size, tree.n_counted // n_clusters // SEGMENTS_PER_CLUSTER), min_size or MIN_FIRST_SIZE)
    else:
        size = min_size or max(size, MIN_FIRST_SIZE)
    # A size that is given is in rows, whatever the cap.
    cap, n_rows = (None, tree.tiling.n_rows) if min_size else (tree.cap, tree.n_counted)
    while True:
        contraction = contract(tree, min(size, n_rows), partial(np.clip, a_min=0, a_max=cap))
        if len(contraction.links.weight) + 1 >= (n_clusters or 1) or size == (min_size or 1):
            return _summed(tree, contraction)
        size = max(size // 2, min_size or 1)


def _summed(tree: TiledTree, contraction: Contraction) -> Segmentation:
    tiling, links = tree.tiling, contraction.links
    tasks = tiling.map(_place, [tree.fragments, contraction.members], tree.cap)
    placed, parts = tiling.tasks.keep_fields(tasks, 2, "Measuring segments")
    present, masses, *sums = map(np.concatenate, zip(*tiling.tasks.get(parts, "Collecting segments"), strict=True))
    sizes, n_points, log_core = (np.bincount(present, own) for own in sums)
    log_mass = np.full(len(sizes), -np.inf)
    np.logaddexp.at(log_mass, present, masses)
    log_mass, log_core = round_reproducibly(log_mass, 1), round_reproducibly(log_core, sizes)
    segments = Segments(sizes, n_points, log_mass, np.column_stack(links[:2]), log_distance(links.weight))
    return Segmentation(segments, log_core, placed)


def _place(
    tile: Tile, fragments: Fragments, members: Membership, cap: int | None
) -> tuple[Placed, tuple[np.ndarray, ...]]:
    """Also the segments that the tile has, the log of their masses there, and their other sums."""
    counts, log_core = np.clip(tile.counts, 0, cap).astype(float), log_distance(fragments.density.core)
    log_entry = np.maximum(log_distance(members.entry), log_core)
    present, slots = distinct_slots(members.segment)
    lowest = np.full(len(present), np.inf)
    np.minimum.at(lowest, slots, log_entry)
    masses = np.bincount(slots, counts * np.exp(MASS_POWER * (lowest.take(slots) - log_entry)))
    sums = (np.bincount(slots, own) for own in (counts, None, counts * log_core))
    placed = Placed(members.segment, counts, log_core.astype(np.float32), log_entry.astype(np.float32))
    return placed, (present, np.log(masses) - MASS_POWER * lowest, *sums)

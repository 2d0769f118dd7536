"""A pile is a point, or a tight group of points, with enough copies to be a cluster.

The cap keeps a pile from setting its cluster's density, but so many rows are never noise.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.engine.tasks import Task
from daskclust.methods.density.extraction.noise import DETACHED, Pieces
from daskclust.methods.density.extraction.segments import Placed, Segmentation, log_distance
from daskclust.methods.density.tree.build import TiledTree
from daskclust.methods.density.tree.contraction import Membership, contract
from daskclust.methods.density.tree.union_find import connected_components

OVER_CAP = 2  # Most of a pile's rows are above the cap. A stretch of background with a few copies in it is not one.


class _Loose(NamedTuple):
    """A tile's points that are in piles and outside the cores."""

    members: np.ndarray
    pile: np.ndarray
    piece: np.ndarray
    is_remote: np.ndarray


def cores_with_piles(
    tree: TiledTree, found: Segmentation, pieces: Pieces, eps: np.ndarray, pile_size: int, may_stand_alone: bool
) -> tuple[list[Task[np.ndarray]], np.ndarray]:
    """Each tile's core labels, and each cluster's eps. A remote pile that may stand alone is a further cluster."""
    tiling, tasks, shared = tree.tiling, tree.tiling.tasks, tree.tiling.tasks.share(pieces)
    cores = [tasks.call(Pieces.cores, shared, own) for own in found.placed]
    piled_rows = partial(_piled_rows, OVER_CAP * (tree.cap or tiling.n_rows))
    if tree.n_counted == tiling.n_rows or tiling.total(piled_rows) < pile_size:
        return cores, eps

    members, links = contract(tree, pile_size, piled_rows)
    loose = [tasks.call(_loose, *own, shared) for own in zip(cores, found.placed, members, strict=True)]
    loose = tasks.keep(loose, "Finding piles")
    piles, piece = np.hstack(tasks.read(_remote_piles, loose, "Collecting piles"))
    reach, labels = np.full(len(links.weight) + 1, -1.0), np.full(len(links.weight) + 1, -1, np.int32)
    if may_stand_alone:  # Piles within eps of each other are one cluster.
        np.maximum.at(reach, piles, eps[piece])
        is_near = np.sqrt(links.distance) <= np.minimum(reach[links.source], reach[links.target])
        groups, _ = connected_components(len(reach), links.source, links.target, is_near)
        distinct, numbers = np.unique_inverse(groups[piles])
        labels[piles], eps = len(eps) + numbers, np.append(eps, np.zeros(len(distinct)))
        np.maximum.at(eps, labels[piles], reach[piles])
    shared_labels = tasks.share(labels)
    return [tasks.call(_with_loose, *own, shared_labels) for own in zip(cores, loose, strict=True)], eps


def _piled_rows(least: int, counts: np.ndarray) -> np.ndarray:
    return np.where(counts > least, counts, 0)


def _loose(cores: np.ndarray, placed: Placed, piles: Membership, pieces: Pieces) -> _Loose:
    members = np.flatnonzero(cores < 0)
    members = members[log_distance(piles.entry[members]) <= pieces.log_eps[pieces.of_segment[placed.segment[members]]]]
    piece = pieces.of_segment[placed.segment[members]]
    return _Loose(members, piles.segment[members], piece, placed.log_entry[members] > pieces.log_eps[piece] + DETACHED)


def _remote_piles(loose: _Loose) -> np.ndarray:
    return np.unique(np.array([loose.pile, loose.piece])[:, loose.is_remote], axis=1)


def _with_loose(cores: np.ndarray, loose: _Loose, pile_labels: np.ndarray) -> np.ndarray:
    labels, own = cores.copy(), pile_labels[loose.pile]
    labels[loose.members] = np.where(loose.is_remote & (own >= 0), own, loose.piece)
    return labels

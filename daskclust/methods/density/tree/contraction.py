"""Contracting the spanning tree to its segments, where it lies.

Take the edges by rising weight. A component is large once it has a given number of rows. An edge between two large
components is a link, and the segments are what is left when the links are cut.

A tile cannot tell the size of a component that has reached another tile. So it contracts only the edges that it
knows are no links, and sends on the pieces that those make. The same sweep then contracts the pieces of a few
tiles together, and so on upwards.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskclust.engine.partitions import FAN_IN
from daskclust.engine.records import join_records
from daskclust.engine.tasks import Task, Tasks
from daskclust.methods.density.tiling.tiles import Tile
from daskclust.methods.density.tree.build import TiledTree
from daskclust.methods.density.tree.union_find import connected_components, sweep_sizes
from daskclust.neighbours.edges import Edges, writable

ELSEWHERE = -1  # The end of an edge that lies in another tile.


class Membership(NamedTuple):
    """Of each point, or each piece."""

    segment: np.ndarray
    entry: np.ndarray
    """The squared weight of the edge that first made it part of a large component, or zero if none was needed."""


class Contraction(NamedTuple):
    members: list[Task[Membership]]
    links: Edges
    """Between segments, in order."""


class _Pieces(NamedTuple):
    sizes: np.ndarray
    """Of each piece, up to the least that is large, and without the rows that joined it once it was large."""
    edges: Edges


def contract(tree: TiledTree, min_size: int, rows_of: Callable[[np.ndarray], np.ndarray]) -> Contraction:
    """`rows_of` gives how many of each point's copies count. All together must reach `min_size`."""
    joins = tree.centre.split(tree.centre.call(_by_tile, tree.joins, tree.tiling.starts), len(tree.certain))
    contracted = tree.tiling.map(_contract_tile, [tree.certain, joins], min_size, rows_of)
    members, pieces = tree.tiling.tasks.keep_fields(contracted, 2, "Contracting each tile's tree")
    further, links = _contract_upwards(tree.centre, pieces, min_size)
    return Contraction(_compose(tree.tiling.tasks, members, further), links)


def _contract_upwards(
    centre: Tasks, parts: list[Task[_Pieces]], min_size: int
) -> tuple[list[Task[Membership]] | None, Edges]:
    """The membership of each part's pieces, unless they are the segments already; and the links.

    Neighbouring tiles come in runs, and within a run most edges between tiles find their other end.
    """
    if len(parts) == 1:
        return None, writable(centre.get(parts, "Collecting links")[0].edges)
    runs = [centre.call(_contract_run, min_size, *parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    members, pieces, firsts = centre.keep_fields(runs, 3, "Contracting the tree")
    further, links = _contract_upwards(centre, pieces, min_size)
    members = _compose(centre, members, further)
    places = (divmod(part, FAN_IN) for part in range(len(parts)))
    return [centre.call(_part_of, members[run], firsts[run], place) for run, place in places], links


def _compose(
    tasks: Tasks, members: list[Task[Membership]], further: list[Task[Membership]] | None
) -> list[Task[Membership]]:
    return members if further is None else [tasks.call(_composed, *own) for own in zip(members, further, strict=True)]


def _contract(pieces: _Pieces, min_size: int) -> tuple[Membership, _Pieces]:
    """The sweep. Where an entry is left at zero for a piece that reaches another tile, the next sweep sets it."""
    sizes, edges = np.minimum(pieces.sizes, min_size), writable(pieces.edges)
    is_kept, entry = sweep_sizes(edges, sizes, min_size)
    piece, _ = connected_components(len(sizes), edges.source, edges.target, ~is_kept)
    kept, numbers = edges.take(is_kept), np.append(piece, np.int32(ELSEWHERE))
    kept = kept._replace(source=numbers[kept.source], target=numbers[kept.target])
    return Membership(piece, entry), _Pieces(np.bincount(piece, sizes).astype(np.int64), kept)


def _by_tile(joins: Edges, starts: np.ndarray) -> list[Edges]:
    """Each tile's edges, in order and in its own numbers. One between two tiles goes to both."""
    source_tile, target_tile = (starts.searchsorted(ends, side="right") - 1 for ends in joins[:2])
    crossing = np.flatnonzero(source_tile != target_tile)
    places, tiles = np.append(np.arange(len(source_tile)), crossing), np.append(source_tile, target_tile[crossing])
    source = np.append(joins.source, joins.target[crossing]) - starts[tiles]
    target = np.where(source_tile == target_tile, joins.target - starts[target_tile], ELSEWHERE)[places]
    edges = joins.take(places)._replace(source=source.astype(np.int32), target=target.astype(np.int32))
    by_tile = np.split(np.lexsort((places, tiles)), np.bincount(tiles, minlength=len(starts) - 1).cumsum()[:-1])
    return [edges.take(own) for own in by_tile]


def _contract_tile(
    tile: Tile, certain: Edges, joins: Edges, min_size: int, rows_of: Callable[[np.ndarray], np.ndarray]
) -> tuple[Membership, _Pieces]:
    return _contract(_Pieces(rows_of(tile.counts), join_records([certain, joins]).sorted(is_in_runs=True)), min_size)


def _contract_run(min_size: int, *parts: _Pieces) -> tuple[Membership, _Pieces, np.ndarray]:
    """Also where each part's pieces start in the membership."""
    firsts = np.cumsum([0, *(len(own.sizes) for own in parts)], dtype=np.int32)
    edges = join_records([_counted_from(first, own.edges) for first, own in zip(firsts, parts, strict=False)])
    order = edges.argsort(is_in_runs=True)
    # The two halves of an edge between two of the parts are now side by side.
    halves = np.flatnonzero(edges.target[order] == ELSEWHERE)
    pairs = np.flatnonzero(np.diff(edges.hash[order[halves]]) == 0)
    edges.target[order[halves[pairs]]] = edges.source[order[halves[pairs + 1]]]
    whole = _Pieces(np.concatenate([own.sizes for own in parts]), edges.take(np.delete(order, halves[pairs + 1])))
    return *_contract(whole, min_size), firsts


def _counted_from(first: int, edges: Edges) -> Edges:
    return edges._replace(source=edges.source + first, target=edges.target + first * (edges.target != ELSEWHERE))


def _part_of(run: Membership, firsts: np.ndarray, place: int) -> Membership:
    return Membership(*(field[firsts[place] : firsts[place + 1]].copy() for field in run))


def _composed(own: Membership, further: Membership) -> Membership:
    return Membership(further.segment.take(own.segment), np.maximum(further.entry.take(own.segment), own.entry))

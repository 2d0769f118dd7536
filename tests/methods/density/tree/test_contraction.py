import numpy as np
import pytest

from daskclust.engine.records import join_records
from daskclust.methods.density.tiling.sorting import make_tiles
from daskclust.methods.density.tree.build import build_tree
from daskclust.methods.density.tree.contraction import ELSEWHERE, _by_tile, contract
from daskclust.neighbours.edges import Edges
from tests.methods.density.tree.test_build import dataset
from tests.support import blocks_of, same_grouping


def plain_sweep(edges, counts, min_size):
    component, segment = np.arange(len(counts)), np.arange(len(counts))
    entry, links = np.where(counts >= min_size, 0, np.nan), []
    for edge, (source, target, weight) in enumerate(zip(*edges[:3], strict=True)):
        sides = [component == component[end] for end in (source, target)]
        sizes = [counts[side].sum() for side in sides]
        component[sides[1]] = component[source]
        if min(sizes) >= min_size:
            links.append(edge)
        else:
            segment[segment == segment[target]] = segment[source]
        if sum(sizes) >= min_size:
            entry[(sides[0] | sides[1]) & np.isnan(entry)] = weight
    return segment, entry, edges.take(np.array(links, int))


@pytest.mark.parametrize("tile_size", [1000, 90, 15])
@pytest.mark.parametrize(
    ("name", "seed"), [("blobs", 0), ("lattice", 0), ("duplicates", 0), ("duplicates", 1), ("eight", 0)]
)
def test_segments_equal_a_plain_sweep_on_any_tiling(name, seed, tile_size):
    rows = dataset(name, seed)
    tiling = make_tiles(blocks_of(rows, parts=3), len(rows), tile_size)
    tree, counts = build_tree(tiling, 5, 2), np.hstack([tile.counts for tile in tiling.tiles])
    certain = [own.shifted(start, start) for own, start in zip(tree.certain, tiling.starts, strict=False)]
    edges = join_records([*certain, tree.joins]).sorted()
    for min_size, cap in [(1, None), (4, None), (7, 2), (30, None), (len(rows), None)]:
        segment, entry, links = plain_sweep(edges, counts.clip(max=cap), min_size)
        found = contract(tree, min_size, lambda counts, cap=cap: counts.clip(max=cap))
        found_segment, found_entry = map(np.hstack, zip(*tiling.tasks.get(found.members, ""), strict=True))
        assert same_grouping(found_segment, segment)
        assert np.array_equal(found_entry, entry)
        assert np.array_equal(found.links.hash, links.hash)
        assert np.array_equal(np.sort(found.links[:2], axis=0), np.sort(found_segment[np.array(links[:2])], axis=0))


def test_ids_may_pass_32_bits():
    starts, joins = np.array([0, 2**31, 2**33, 2**33 + 9]), Edges.unfilled(np.arange(2))
    inner = joins._replace(source=np.array([1, 2], np.int32), target=np.array([3, 4], np.int32))
    joins = join_records([inner.take([0]).shifted(2**33, 2**33), inner.take([1]).shifted(2**31, 2**33)])
    found = [list(zip(own.source, own.target, strict=True)) for own in _by_tile(joins, starts)]
    assert found == [[], [(2, ELSEWHERE)], [(1, 3), (4, ELSEWHERE)]]

"""Automatic k for embeddings: the communities of a sample's neighbour graph give both k and the seeds.

In hundreds of dimensions all rows are about equally far apart, so no index of distances sees the topics. Who is
whose neighbour still does. This is the network paper's idea, carried from the seeds to their number.
"""

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.geometry.cells import pool
from daskclust.geometry.projection import leading_components
from daskclust.methods.kmeans.choose_k import Chosen
from daskclust.methods.kmeans.parameters import MAX_CLUSTERS
from daskclust.methods.parameters import KRange
from daskclust.model.diagnostics import KChoice
from daskclust.neighbours.communities import communities
from daskclust.neighbours.graph import NeighbourGraph, neighbour_graph

MIN_WIDTH, MIN_ROWS = 100, 200  # Narrower or fewer rows are served as well by the usual criterion.
MAX_ROWS = 16_384  # All pairs of them are compared.
N_AXES = 64  # Neighbours on the leading axes are as good as on all, at a fraction of the cost.
# The rest were set on the benchmark sets.
NEIGHBOURS, ROWS_PER_NEIGHBOUR = (10, 40), 100
RESOLUTIONS = (0.5, 1, 2, 4, 8, 16, 32, 64)
REWARD = 0.1  # Of the neighbours, that may be parted for each factor of e in k. Real borders part fewer.
TEST_ROWS, BEYOND_CHANCE = 2000, 0.05  # The share of neighbours by which the rows must beat one normal population.


def choose_topics(sample: Block, k_range: KRange) -> Chosen | None:
    """None if the rows are no embedding, have no topics, or have none within the range."""
    if sample.rows.shape[1] < MIN_WIDTH or len(sample.rows) < MIN_ROWS:
        return None
    sample = Block(sample.rows[:MAX_ROWS], sample.weights[:MAX_ROWS])
    points = leading_components(sample.rows, N_AXES)
    low, high = (end or default for end, default in zip(k_range or (None, None), (2, MAX_CLUSTERS), strict=True))
    graph = _graph_of(points)
    scores: dict[int, float] = {}
    found: dict[int, np.ndarray] = {}
    for resolution in RESOLUTIONS:
        labels = communities(graph.links, resolution)
        k, score = _score(graph, labels)
        if low <= k <= high and score > scores.get(k, 0):
            scores[k], found[k] = score, labels
        if k > high or score < max(scores.values(), default=0) - REWARD:
            break
    if not scores or not _beats_chance(points[:TEST_ROWS]):
        return None
    centres = pool(found[max(scores, key=scores.__getitem__)], *sample).means
    return Chosen(centres, np.inf, KChoice(dict(sorted(scores.items())), low, high, structured=True, case="topics"))


def _graph_of(points: np.ndarray) -> NeighbourGraph:
    return neighbour_graph(points, int(np.clip(len(points) // ROWS_PER_NEIGHBOUR, *NEIGHBOURS)))


def _score(graph: NeighbourGraph, labels: np.ndarray) -> tuple[int, float]:
    k = int(labels.max()) + 1
    return k, graph.kept_share(labels) + REWARD * float(np.log(k))


def _beats_chance(points: np.ndarray) -> bool:
    """Any graph has communities. These axes are uncorrelated, so a normal population like them is easily drawn."""
    chance = np.random.default_rng(0).normal(size=points.shape) * points.std(axis=0)
    own, by_chance = (_score(graph, communities(graph.links, 1))[1] for graph in map(_graph_of, (points, chance)))
    return own > by_chance + BEYOND_CHANCE

"""The neighbour graph of a sample of embeddings, and whether it shows topics.

In hundreds of dimensions all rows are about equally far apart, so no index of distances sees the topics. Who is
whose neighbour still does.
"""

import numpy as np

from daskclust.neighbours.communities import communities
from daskclust.neighbours.graph import NeighbourGraph, neighbour_graph

MIN_WIDTH, MIN_ROWS = 100, 200  # Narrower or fewer rows are served as well by their distances.
MAX_ROWS = 16_384  # All pairs of them are compared.
N_AXES = 64  # Neighbours on the leading axes are as good as on all, at a fraction of the cost.
# The rest were set on the benchmark sets.
NEIGHBOURS, ROWS_PER_NEIGHBOUR = (10, 40), 100
REWARD = 0.05  # Of the links' weight, that may be cut for each factor of e in k. Real borders cut less.
TEST_ROWS, BEYOND_CHANCE = 2000, 0.05  # The score by which the rows must beat one normal population.


def topic_graph(points: np.ndarray) -> NeighbourGraph:
    return neighbour_graph(points, int(np.clip(len(points) // ROWS_PER_NEIGHBOUR, *NEIGHBOURS)))


def topic_score(graph: NeighbourGraph, labels: np.ndarray) -> float:
    return graph.kept_share(labels) + REWARD * float(np.log(labels.max() + 1))


def beats_chance(points: np.ndarray) -> bool:
    """Any graph has communities. Principal axes are uncorrelated, so a normal population like them is easily drawn."""
    points = points[:TEST_ROWS]
    chance = np.random.default_rng(0).normal(size=points.shape) * points.std(axis=0)
    own, by_chance = (topic_score(graph, communities(graph.links, 1)) for graph in map(topic_graph, (points, chance)))
    return own > by_chance + BEYOND_CHANCE

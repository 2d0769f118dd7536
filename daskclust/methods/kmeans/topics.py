"""Automatic k for embeddings: the communities of a sample's neighbour graph give both k and the seeds.

This is the network paper's idea, carried from the seeds to their number.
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
from daskclust.neighbours.topic_graph import (
    MAX_ROWS,
    MIN_ROWS,
    MIN_WIDTH,
    N_AXES,
    REWARD,
    beats_chance,
    topic_graph,
    topic_score,
)

RESOLUTIONS = (0.5, 1, 2, 4, 8, 16, 32, 64)  # Set on the benchmark sets.


def choose_topics(sample: Block, k_range: KRange) -> Chosen | None:
    """None if the rows are no embedding, have no topics, or have none within the range."""
    if sample.rows.shape[1] < MIN_WIDTH or len(sample.rows) < MIN_ROWS:
        return None
    sample = Block(sample.rows[:MAX_ROWS], sample.weights[:MAX_ROWS])
    points = leading_components(sample.rows, N_AXES)
    low, high = (end or default for end, default in zip(k_range or (None, None), (2, MAX_CLUSTERS), strict=True))
    graph = topic_graph(points)
    scores: dict[int, float] = {}
    found: dict[int, np.ndarray] = {}
    for resolution in RESOLUTIONS:
        labels = communities(graph.links, resolution)
        k, score = int(labels.max()) + 1, topic_score(graph, labels)
        if low <= k <= high and score > scores.get(k, 0):
            scores[k], found[k] = score, labels
        if k > high or score < max(scores.values(), default=0) - REWARD:
            break
    if not scores or not beats_chance(points):
        return None
    centres = pool(found[max(scores, key=scores.__getitem__)], *sample).means
    return Chosen(centres, np.inf, KChoice(dict(sorted(scores.items())), low, high, structured=True, case="topics"))

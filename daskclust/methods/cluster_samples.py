"""A sample of each main cluster. Those of many clusters would not fit the driver, so they come a batch at a time."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import Block, row_hashes
from daskclust.engine.partitions import total
from daskclust.engine.records import join_records, ranks_within
from daskclust.engine.rounding import round_reproducibly
from daskclust.io.source import Source
from daskclust.model.model import Model
from daskclust.model.predictor import Predictor

SAMPLE_VALUES, MOST_ROWS = 4_000_000, 2048  # In the whole sample, which is then 32 MB; and of one main cluster.
ROWS_PER_CENTRE = 32  # The fewest that are sampled for a fine cluster, which place it to a fifth of its radius.
BATCH_VALUES = 16_000_000  # 128 MB as points. Each batch reads the rows again.
FAN_IN = 3  # Any partition's sample may be as large as the batch.

Located = tuple[Block, np.ndarray]
"""Rows, and the position of each one's cluster."""


class _Sample(NamedTuple):
    """Distinct rows, sorted by cluster and then by hash."""

    rows: np.ndarray
    weights: np.ndarray
    clusters: np.ndarray
    hashes: np.ndarray


def sample_clusters(model: Model, source: Source, n_centres: int) -> Iterator[tuple[np.ndarray, list[Block]]]:
    """The positions of some clusters; and distinct rows of each, which together weigh what the cluster does.

    A batch takes every nth cluster, so that each has large and small ones alike.
    """
    pipeline, k = model.pipeline, len(model.clusters.ids)
    quota = max(min(SAMPLE_VALUES // pipeline.width // k, MOST_ROWS), ROWS_PER_CENTRE * -(-n_centres // k))
    batch_rows = max(BATCH_VALUES // (pipeline.n_numbers + pipeline.vocabulary.size), quota)
    blocks, n_batches = pipeline.blocks(source), 1
    if k * quota > batch_rows:
        n_rows = sum(source.lengths(pipeline.columns))
        n_batches = -(-min(k * quota, n_rows) // batch_rows)
    # Among many clusters, a row's position costs far more to find than a read. With one batch none is needed again.
    n_bytes = 4 * n_rows if n_batches > 1 else np.inf
    located = blocks.beside(partial(_positions, model.predictor), n_bytes, "Finding each row's cluster")
    for batch in range(n_batches):
        positions, title = np.arange(batch, k, n_batches), "Sampling each cluster"
        title += f", batch {batch + 1} of {n_batches}" if n_batches > 1 else ""
        sample, weights = located.map(_sample_chunk, positions, quota).reduce(partial(_merge, quota), title, FAN_IN)
        scales = weights / np.maximum(np.bincount(sample.clusters, sample.weights, len(weights)), np.finfo(float).tiny)
        scaled = round_reproducibly(sample.weights * scales[sample.clusters])
        ends = np.searchsorted(sample.clusters, np.arange(len(positions) + 1))
        yield positions, [Block(sample.rows[start:stop], scaled[start:stop]) for start, stop in pairwise(ends)]


def _positions(predictor: Predictor, block: Block) -> np.ndarray:
    return predictor.predict(block.rows).labels.astype(np.int32)


def _sample_chunk(located: Located, wanted: np.ndarray, quota: int) -> tuple[_Sample, np.ndarray]:
    """With the weight of all the rows of each wanted cluster."""
    block, positions = located
    is_wanted = np.isin(positions, wanted)
    (rows, weights), clusters = block.take(is_wanted), np.searchsorted(wanted, positions[is_wanted])
    sample = _lowest(_Sample(rows, weights, clusters, row_hashes(rows)), quota)
    return sample, np.bincount(clusters, weights, len(wanted))


def _merge(quota: int, chunks: list[tuple[_Sample, np.ndarray]]) -> tuple[_Sample, np.ndarray]:
    samples, weights = zip(*chunks, strict=True)
    return _lowest(join_records(samples), quota), total(list(weights))


def _lowest(sample: _Sample, quota: int) -> _Sample:
    """Each cluster's `quota` distinct rows of smallest hash, each with the weight of all its copies."""
    _, distinct, copy_of = np.unique(sample.hashes, return_index=True, return_inverse=True)
    order = np.argsort(sample.clusters[distinct], kind="stable")
    clusters = sample.clusters[distinct[order]]
    kept = order[ranks_within(clusters) < quota]
    weights = np.bincount(copy_of, sample.weights).astype(float)[kept]
    return _Sample(*(field[distinct[kept]] for field in sample))._replace(weights=weights)

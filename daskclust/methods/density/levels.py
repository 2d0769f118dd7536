"""The coarse and the fine level of density clusters, in the form that a model keeps."""

from dataclasses import replace

import numpy as np

from daskclust.engine.records import rows_by_group
from daskclust.features.pipeline import FeaturePipeline
from daskclust.geometry.cells import pool
from daskclust.methods.algorithm import Nesting
from daskclust.methods.density.extraction.exemplars import Exemplars
from daskclust.methods.density.extraction.nesting import SegmentTree, divide_clusters, join_clusters
from daskclust.methods.density.parameters import DensityParameters
from daskclust.methods.density.predictor import NearestExemplar
from daskclust.model.levels import WHOLE, Part


def find_nesting(
    predictor: NearestExemplar,
    pipeline: FeaturePipeline,
    tree: SegmentTree | None,
    ids: np.ndarray,
    wanted: DensityParameters,
) -> Nesting:
    """`ids` has a point of the tree for each exemplar. With no tree, each level is the main one."""
    exemplars, n_clusters = predictor.exemplars, len(predictor.eps)
    groups, parts = np.arange(n_clusters), [WHOLE] * n_clusters
    if tree is None:
        return Nesting(groups, parts)
    labels, segments = exemplars.labels, tree.segments_of(ids)
    if wanted.coarse:
        groups = join_clusters(tree, labels[labels >= 0], segments[labels >= 0], n_clusters, wanted.coarse)
    if wanted.fine:
        numbers = np.full(len(labels), -1)
        numbers[labels >= 0] = divide_clusters(tree, labels[labels >= 0], segments[labels >= 0], wanted.fine)
        by_cluster = rows_by_group(np.where(numbers >= 0, labels, -1), n_clusters)
        parts = [_part(predictor, pipeline, members, numbers[members]) for members in by_cluster]
    return Nesting(_as_they_appear(groups), parts)


def _part(whole: NearestExemplar, pipeline: FeaturePipeline, members: np.ndarray, numbers: np.ndarray) -> Part:
    """A row of the cluster takes the part of the nearest of these exemplars, however far that is."""
    labels = _as_they_appear(numbers)
    if (n_parts := int(labels.max(initial=0)) + 1) == 1:
        return WHOLE
    points, endless = whole.exemplars.points[members], np.full(len(members), np.inf)
    centres = pipeline.decode(pool(labels, points, np.ones(len(points))).means)
    exemplars = Exemplars(points, labels, whole.exemplars.core[members], endless)
    return Part(replace(whole, exemplars=exemplars, centres=centres, eps=endless[:n_parts]), n_parts)


def _as_they_appear(numbers: np.ndarray) -> np.ndarray:
    """Renumbered, since the numbers of segments and of their groups depend on the tiling."""
    _, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts)).astype(np.int32)[places]

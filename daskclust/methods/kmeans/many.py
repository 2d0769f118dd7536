"""Fits and updates of so many clusters that no summary is searched. The model keeps one cell for each."""

import numpy as np

from daskclust.engine.records import join_records
from daskclust.features.pipeline import FeaturePipeline
from daskclust.geometry.cells import Cells
from daskclust.geometry.centre_index import suits_index
from daskclust.geometry.regions import by_region
from daskclust.io.source import Source
from daskclust.methods.kmeans import incremental
from daskclust.methods.kmeans.cell_summary import cached_blocks
from daskclust.methods.kmeans.finish import as_clusters, finish, given_centres, make_solver, shaped
from daskclust.methods.kmeans.initializer import Initializer
from daskclust.methods.kmeans.lloyd import without_passes
from daskclust.methods.kmeans.parameters import KMeansParameters
from daskclust.methods.kmeans.pilot import CENTRES_PER_ROW, take_pilot
from daskclust.methods.kmeans.predictor import NearestCentre
from daskclust.methods.kmeans.shortlist_passes import ShortlistSolver
from daskclust.methods.kmeans.start import Start
from daskclust.methods.kmeans.state import KMeansClusters, KMeansModel
from daskclust.methods.kmeans.two_levels import two_level_centres
from daskclust.methods.parameters import DEFAULT_MAX_K
from daskclust.methods.size_limit import size_limit

ANCHORS_PER_NEW_CENTRE = 2  # If an update raises k, so that there is a choice of where.


def is_many(parameters: KMeansParameters, width: int) -> bool:
    """Whether a search of a summary would be too slow, or too coarse, for so many clusters."""
    k = parameters.given_k() or 0
    return k > DEFAULT_MAX_K and suits_index(k, width) and not parameters.needs_summary()


def fit_many(source: Source, pipeline: FeaturePipeline, parameters: KMeansParameters) -> KMeansClusters:
    k = parameters.largest_k()
    blocks = cached_blocks(source, pipeline, k)
    pilot = take_pilot(source, pipeline, blocks, k)
    limit = size_limit(parameters, k, pilot.weight)
    if isinstance(parameters.init, str):
        centres = two_level_centres(blocks, pilot, k, parameters.search, limit)
    else:
        centres = given_centres(pipeline, parameters)
    start = Start(centres, np.inf, np.full(len(centres), limit.weight), limit.is_strict)
    solver = make_solver(pipeline, blocks, pilot.sample, pilot.n_placed, k, parameters)
    return finish(pipeline, None, solver, start, None, parameters)


def update_many(model: KMeansModel, source: Source, parameters: KMeansParameters) -> tuple[KMeansClusters, np.ndarray]:
    """As for few clusters, but each region of neighbouring centres by itself."""
    pipeline, old = model.pipeline, model.predictor.centres
    n_new = max((parameters.given_k() or 0) - len(old), 0)
    earlier = model.state.cells._replace(scatter=model.state.cells.scatter.sum(axis=1, keepdims=True))
    # Whole clusters cannot show how far out the farthest rows lie, so the fit's cutoff stays.
    cutoff = model.predictor.cutoff if parameters.outlier_fraction else np.inf
    batch = _summarise_batch(source, pipeline, old, n_new, cutoff)
    kept_share = 1 - parameters.forgetting
    cells = join_records([incremental.fade(earlier, kept_share), batch])
    centres = old.copy()
    if n_new:
        costs = cells.weights * model.predictor.nearest(cells.means)[1]
        centres = np.vstack(
            [old, cells.means[np.argsort(-costs, kind="stable")[: min(n_new, np.count_nonzero(costs))]]]
        )
    initializer, started = Initializer.of(parameters, "grid"), NearestCentre(centres.copy())
    earlier_labels, batch_labels = (started.nearest(own.means)[0] for own in (earlier, batch))
    labels = np.concatenate([earlier_labels[incremental.outlasts(earlier, kept_share)], batch_labels])
    for members, (now, before) in by_region(centres, [labels, earlier_labels], "Moving centres"):
        if len(now):
            own, own_old = cells.take(now), old[members[members < len(old)]]
            moved = incremental.follow(own, centres[members], len(members), initializer)
            is_numbered = len(before) and len(own_old)
            centres[members] = incremental.steadied(own, earlier.take(before), own_old, moved) if is_numbered else moved
    result = without_passes(cells, shaped(pipeline, centres), parameters.outlier_fraction, cutoff)
    return as_clusters(pipeline, None, result, None, parameters), incremental.moves(old, result.centres, result.inliers)


def _summarise_batch(source: Source, pipeline: FeaturePipeline, old: np.ndarray, n_new: int, cutoff: float) -> Cells:
    """Pool the rows about the old centres and about some of their own number, which give a new group its cells."""
    n_anchors = max(len(old) // CENTRES_PER_ROW, ANCHORS_PER_NEW_CENTRE * n_new)
    blocks = cached_blocks(source, pipeline, len(old) + n_anchors)
    pilot = take_pilot(source, pipeline, blocks, CENTRES_PER_ROW * n_anchors)
    solver = ShortlistSolver(blocks, pilot.sample, max_iter=1, tol=0, n_rows=pilot.n_placed, keeps_labels=False)
    found = solver.run(np.vstack([old, pilot.sample.rows[:n_anchors]]), cutoff)
    return join_records([found.inliers, found.outliers])

"""From a start to the fitted clusters."""

from dataclasses import replace

import numpy as np

from daskclust.engine.blocks import Block
from daskclust.engine.partitions import Partitions
from daskclust.engine.records import join_records
from daskclust.errors import InputError
from daskclust.features.pipeline import FeaturePipeline
from daskclust.features.steps import UnitLength
from daskclust.geometry.cells import Cells, merge
from daskclust.geometry.centre_index import suits_index
from daskclust.geometry.nearest import nearest, to_unit_length
from daskclust.methods.algorithm import Clusters
from daskclust.methods.kmeans.choose_k import Chosen
from daskclust.methods.kmeans.compress import compress
from daskclust.methods.kmeans.grid import cell_budget
from daskclust.methods.kmeans.lloyd import Clustering, LloydSolver, without_passes
from daskclust.methods.kmeans.parameters import KMeansParameters
from daskclust.methods.kmeans.predictor import NearestCentre
from daskclust.methods.kmeans.shortcuts import ShortcutSolver
from daskclust.methods.kmeans.shortlist_passes import ShortlistSolver
from daskclust.methods.kmeans.start import Start
from daskclust.methods.kmeans.state import KMeansClusters, KMeansState
from daskclust.methods.size_limit import account_for_k
from daskclust.model.diagnostics import KChoice, Note
from daskclust.model.predictor import NOISE

TOL = 3e-6  # Set on the benchmark sets, as are the bounds for costly passes.
COSTLY_TOLS = 1e-4, 2e-3
WORK_PER_TOL = 1e13  # Rows times centres times columns. A pass of a tenth of a second must then gain about 0.1%.


def make_solver(
    pipeline: FeaturePipeline,
    blocks: Partitions[Block],
    sample: Block,
    n_rows: int,
    k: int,
    parameters: KMeansParameters,
    n_distinct: float | None = None,
) -> LloydSolver:
    is_costly = suits_index(k, pipeline.width)
    worth = float(np.clip(n_rows * k * pipeline.width / WORK_PER_TOL, *COSTLY_TOLS)) if is_costly else TOL
    tol = worth if parameters.tol == "auto" else parameters.tol
    settings = blocks, sample, parameters.max_iter, tol, pipeline.has_step(UnitLength), parameters.search
    if is_costly:
        return ShortlistSolver(*settings, n_rows=n_rows)
    if n_distinct and parameters.search:
        return ShortcutSolver(*settings, n_distinct=n_distinct)
    return LloydSolver(*settings)


def finish(
    pipeline: FeaturePipeline,
    cells: Cells | None,
    solver: LloydSolver | None,
    start: Start,
    chosen: Chosen | None,
    parameters: KMeansParameters,
) -> KMeansClusters:
    """Refine the centres on the rows, if there is a solver. A cluster that must be larger and cannot be is merged."""
    centres, floors = start.centres, start.floors
    while True:
        if solver:
            result = replace(solver, floors=floors).finish(centres, start.cutoff, parameters.outlier_fraction)
        elif cells:
            result = without_passes(cells, shaped(pipeline, centres), parameters.outlier_fraction)
        found = as_clusters(pipeline, cells, result, chosen.choice if chosen else None, parameters)
        if not start.is_strict or len(found.sizes) == 1 or found.sizes.min() >= floors[0]:
            break
        # Among many clusters, each fit that removed just one would make the time quadratic.
        n_removed = 1 if cells else -(-int((found.sizes < floors[0]).sum()) // 2)
        centres = np.delete(result.centres, np.argsort(found.sizes, kind="stable")[:n_removed], axis=0)
        floors = floors[: len(centres)]
    n_wanted = len(chosen.centres) if chosen else len(start.centres)
    notes, k_choice = account_for_k(parameters, len(found.sizes), n_wanted, found.k_choice, start.is_strict)
    return replace(found, notes=found.notes + notes, k_choice=k_choice)


def as_clusters(
    pipeline: FeaturePipeline,
    cells: Cells | None,
    result: Clustering,
    k_choice: KChoice | None,
    parameters: KMeansParameters,
) -> KMeansClusters:
    """Rows beyond the cutoff are noise if an outlier fraction was asked for, and otherwise count.

    With no summary, the clusters themselves are the cells that the model keeps.
    """
    centres, is_trimmed = result.centres, bool(parameters.outlier_fraction)
    totals = result.inliers if is_trimmed or not result.outliers.count else merge([result.inliers, result.outliers])
    if cells is None:
        kept = join_records([result.inliers, result.outliers])
    else:
        n_cells = 2 * cell_budget(max(parameters.largest_k(), len(centres)), pipeline.width)
        kept = compress(cells, n_cells, nearest(cells.means, centres).labels)
    labels = (
        None
        if result.keys is None
        else np.where(result.keys < len(centres), result.keys, NOISE if is_trimmed else result.keys - len(centres))
    )
    far_weight = 0 if is_trimmed else result.outliers.weights.sum()
    return Clusters(
        pipeline,
        NearestCentre(centres, result.cutoff if is_trimmed else np.inf),
        KMeansState(kept, totals.sse(centres[totals.keys]), result.n_passes),
        sizes=np.bincount(totals.keys, totals.weights, len(centres)),
        notes=[Note(_far_rows_text(far_weight), is_warning=False)] if far_weight else [],
        k_choice=k_choice,
        labels=labels,
    )


def given_centres(pipeline: FeaturePipeline, parameters: KMeansParameters) -> np.ndarray:
    centres, shape = np.asarray(parameters.init, float), (parameters.given_k(), len(pipeline.axes))
    if centres.shape != shape or not np.isfinite(centres).all():
        raise InputError(f"init must hold finite centres of shape {shape}, not shape {centres.shape}")
    return np.nan_to_num(pipeline.encode_points(centres))  # A centre of zeros has no direction, and is soon replaced.


def shaped(pipeline: FeaturePipeline, centres: np.ndarray) -> np.ndarray:
    return to_unit_length(centres) if pipeline.has_step(UnitLength) else centres


def _far_rows_text(weight: float) -> str:
    if round(weight) <= 1:  # A weight may be less than a row's.
        return (
            "1 row lies far from every cluster. It got the nearest, but did not move its centre. "
            "--outlier-fraction would label it -1."
        )
    return (
        f"{weight:,.0f} rows lie far from every cluster. They got the nearest, but did not move its centre. "
        "--outlier-fraction would label them -1."
    )

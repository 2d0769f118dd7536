"""The report on a model and any rows, with no job."""

from collections.abc import Sequence

import numpy as np

from daskclust.explain.profile import Profile
from daskclust.io.source import Source
from daskclust.methods import operations
from daskclust.model.levels import MAIN
from daskclust.model.model import Model
from daskclust.options import Action
from daskclust.report.document import Report
from daskclust.report.page import render
from daskclust.report.summary import describe_rows

FITTED_TOLERANCE = 0.01  # Of the rows. A density model's `predict` differs from its fit on a few.


def make_report(
    model: Model, source: Source, title: str | None, totals: Sequence[str], text_column: str | None, code: str
) -> Report:
    """One pass for each level. `code` makes the estimator."""
    profiles = {level: operations.profile(model, source, level, text_column, totals) for level in model.levels}
    action: Action = "fit" if _are_the_fitted_rows(model, profiles[MAIN]) else "predict"
    summary = describe_rows(model, {level: own.tally for level, own in profiles.items()}, action)
    return Report(render(model, profiles, summary | {"title": title, "inputs": [], "where": None, "command": code})[0])


def _are_the_fitted_rows(model: Model, profile: Profile) -> bool:
    """A model keeps no rows, so this goes by the clusters' sizes."""
    fitted = model.clusters.baseline
    if model.diagnostics.changes or fitted.ids != profile.ids.tolist():
        return False
    return bool(np.abs(profile.sizes - fitted.sizes).sum() <= FITTED_TOLERANCE * sum(fitted.sizes))

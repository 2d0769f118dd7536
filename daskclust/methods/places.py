"""The outlines of a model of any method."""

import numpy as np

from daskclust.errors import InputError, listed
from daskclust.explain.outlines import Outliner
from daskclust.features.places import place_axes
from daskclust.io.points import are_degrees
from daskclust.methods.registry import METHODS
from daskclust.model.model import Model


def outliner_of(model: Model) -> Outliner:
    """Raises InputError, with the reason, for a model whose clusters are not areas on a map."""
    algorithm = METHODS[model.method].algorithm
    if not (names := place_axes(model.pipeline)):
        raise InputError(
            f"the model clusters {listed(model.pipeline.columns)}, so its clusters are not areas on a map. "
            "Fit it on just a point column, or a latitude and a longitude"
        )
    if (footprint := algorithm.footprint(model)) is None:
        raise InputError(f"a {model.method} model does not keep where its rows lie. Fit with another method")
    typical = algorithm.typical_values(model)
    centres = np.column_stack([typical[name] for name in names])
    if centres.dtype.kind != "f" or not are_degrees(centres[:, ::-1]):
        raise InputError(f"the model's {listed(names)} are not a latitude and a longitude in degrees")
    return Outliner(model, footprint, centres, list(map(model.pipeline.axes.index, names)))

"""The data of the charts that a method may offer, which the report and the plots know how to draw."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


class DensityProfile(NamedTuple):
    """Of all distinct rows, or a uniform sample of them."""

    k_dists: np.ndarray
    """Sorted, and as in the whole dataset."""
    borders: np.ndarray
    """The K-dists between density levels."""
    reachability: np.ndarray
    """In OPTICS order, within the sample."""
    labels: np.ndarray
    is_sample: bool


class MethodCharts(NamedTuple):
    density: DensityProfile | None = None
    nmi: "pd.DataFrame | None" = None

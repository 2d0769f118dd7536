"""Colours that stay apart under the common kinds of colour blindness, from Okabe and Ito, and Paul Tol."""

import numpy as np

OKABE_ITO = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"]
TOL = ["#332288", "#999933", "#882255", "#44AA99"]
CLUSTERS = OKABE_ITO + TOL
NOISE = "#B4B9C0"
LOW, MIDDLE, HIGH = np.array([[33, 102, 172], [247, 247, 247], [179, 88, 6]])


def colour(label: int) -> str:
    """Colours repeat after ten clusters, so every chart also shows the numbers."""
    return CLUSTERS[label % len(CLUSTERS)] if label >= 0 else NOISE


def diverging(value: float) -> str:
    """Blue at -1, through white, to orange at 1."""
    share = min(abs(value), 1) if np.isfinite(value) else 0
    return "#{:02x}{:02x}{:02x}".format(*np.round(MIDDLE + share * ((HIGH if value > 0 else LOW) - MIDDLE)).astype(int))

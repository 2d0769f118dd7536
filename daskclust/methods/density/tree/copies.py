"""What repeated rows say about density.

Rounding makes copies in proportion to density, so that neighbouring points have about as many as each other. Those
are spread out again. A default value or a parked device makes a pile on one point, which says nothing of the
density around it. So copies count only up to a cap: about as many as the most repeated points' neighbours have.
"""

from typing import NamedTuple

import numpy as np

from daskclust.engine.blocks import smallest

PEAK_OVER_NEIGHBOURS = 2  # Rounded to whole deviations, a Gaussian's peak has 1.6 times the rows of the next value.
MIN_WITNESSES = 7  # So that even in a small set, three piles are a minority.
MAX_WIDENING = 10  # Chance seldom puts the fifth neighbour ten times as far as the first. A gap between clusters does.


class Neighbourhoods(NamedTuple):
    """Each point's nearest distinct points on any tile, itself first. Distances are squared."""

    distances: np.ndarray
    counts: np.ndarray

    def k_dists(self, k: int) -> np.ndarray:
        """The exact distance to the k-th nearest other row."""
        if self.counts.max(initial=1) == 1:
            return self.distances[:, -1].copy()
        places = (self.counts.cumsum(axis=1) <= k).sum(axis=1).clip(max=self.counts.shape[1] - 1)
        return self.distances[np.arange(len(places)), places]

    def balls(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The radius that each point's copies are spread over, and which of its neighbours lie inside it.

        It is the distance to the k-th distinct point, unless far nearer points hold k rows already.
        Points on the rim are left out, since on a lattice the tiling decides which of several ties is listed.
        """
        nearest = self.distances[:, :2].max(axis=1)
        radius = np.minimum(self.distances[:, -1], MAX_WIDENING**2 * np.maximum(self.k_dists(k), nearest))
        is_inside = self.distances < radius[:, None]
        is_inside[:, 0] = True
        return radius, is_inside

    def median_counts(self, k: int) -> np.ndarray:
        """Within each point's ball."""
        return np.nanmedian(np.where(self.balls(k)[1], self.counts, np.nan), axis=1)


def count_witnesses(n_points: int) -> int:
    """How many of the most repeated points set the cap.

    Enough that a few piles side by side cannot vouch for each other, and few enough to lie near the peaks.
    """
    return max(MIN_WITNESSES, int(n_points**0.5))


def most_repeated(counts: np.ndarray, hashes: np.ndarray, n_witnesses: int) -> np.ndarray:
    """The places of the witnesses. Among equal counts their hashes choose."""
    least = np.sort(counts)[-n_witnesses:][0]
    above, tied = np.flatnonzero(counts > least), np.flatnonzero(counts == least)
    return np.append(above, tied[smallest(hashes[tied], n_witnesses - len(above))])


def find_cap(counts: np.ndarray, hashes: np.ndarray, medians: np.ndarray, n_witnesses: int) -> int:
    """The most copies of one row that count towards density, from all tiles' witnesses."""
    return int(PEAK_OVER_NEIGHBOURS * np.median(medians[most_repeated(counts, hashes, n_witnesses)]))


def spread_copies(around: Neighbourhoods, k: int, cap: int, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's core distance and the factor on its distances, both squared, were copies spread evenly."""
    radius, is_inside = around.balls(k)
    distance_scale = np.minimum(around.counts, cap).mean(axis=1, where=is_inside) ** (-2 / dimension)
    return radius * distance_scale, distance_scale

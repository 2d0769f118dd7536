"""Whether a group of a batch holds more rows than the known clusters would put there by chance.

Any frequent pattern is cheaper in a cluster of its own, so cost cannot tell a new group from a corner of an old one.
The earlier rows are gone, but their counts and moments limit how many of them can have been like the group.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, kl_div

from daskclust.engine.blocks import Block
from daskclust.geometry.division import divide_or_zero
from daskclust.methods.categorical.centres import CostModel, Totals

SIGNIFICANCE = 1e-4  # Small, since each update tries many groups, and a cluster once added stays.
EXCESS = 2  # How far an estimated chance may be out. In a large batch the slightest error would be significant.
STANDARD_ERRORS = 2  # The earlier rows are a sample too, so their shares are taken this much higher.
MIN_OBSERVED = 4  # Traits are read off the group's own rows, so one or two rows always share rare ones.
MIN_REMEMBERED = 15  # Rows. Forgetting shrinks a cluster's weight, but its shares still tell it from a new group.


class Earlier(NamedTuple):
    """What is known of the earlier rows."""

    clusters: Totals
    cooccurrence: np.ndarray

    def dependence(self, values: np.ndarray) -> np.ndarray:
        """How many more rows held each pair of values than if columns were independent within each cluster."""
        counts = self.clusters.frequencies[:, values]
        independent = counts.T @ (counts / self.clusters.sizes[:, None])
        return np.maximum(self.cooccurrence[np.ix_(values, values)] - independent, 0)


@dataclass(frozen=True)
class Comparison:
    """A group, beside its homes: the known clusters that would otherwise take its rows."""

    cost_model: CostModel
    group: Block
    labels: np.ndarray
    """The home of each of its rows."""
    homes: Totals
    arrivals: Totals
    """The rows of the batch that each home would take, with the group's among them."""
    earlier: Earlier | None
    """None if the homes themselves arose in this batch."""
    unit: float
    """The weight that counts as one observation."""
    doubtful: float
    """Weight that may belong to a single row, and so proves nothing."""

    def is_new(self) -> bool:
        return self._has_new_values() or self._has_new_numbers()

    def _has_new_values(self) -> bool:
        """Whether too many rows hold the group's most telling value, or its two most telling, and so on."""
        if not self.cost_model.distances:
            return False
        shares = self.homes.frequencies / self.homes.sizes[:, None]
        traits, holders, expected = self._traits(shares)
        lengths, n_values = np.arange(1, len(traits) + 1), shares.shape[1]
        log_choices = gammaln(n_values + 1) - gammaln(lengths + 1) - gammaln(n_values - lengths + 1)
        is_excess = self._is_excess(holders, EXCESS * expected, log_choices)
        if self.earlier:
            # Pairs cannot show every dependence. A group that was there all along adds nothing to its values' counts.
            is_excess &= self._rows_added(traits, shares[:, traits]) > holders / EXCESS
        return bool(is_excess.any())

    def _traits(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The group's modes that are rarer in its homes, the most telling first.

        With each come the weight of the rows that hold it and all before it, and the weight that the homes explain.
        """
        rows, weights = self.group
        modes = self.cost_model.modes(self.cost_model.tally(self.group, np.zeros(len(rows), int), 1).frequencies)[0]
        holds, alone = rows[:, : len(modes)] == modes, self._at_most(shares[:, modes])
        dependence = self.earlier.dependence(modes) if self.earlier else np.zeros((len(modes), len(modes)))
        chances, counts = alone, alone * self.homes.sizes[:, None]
        is_left = weights @ holds > weights @ chances[self.labels]
        traits, holders, expected, explained = [], [], [], self.arrivals.sizes
        while is_left.any() and weights.any() and explained.any():
            # Long chains of chances underflow, so their scale is taken out.
            column = np.where(is_left, weights @ holds / (explained / explained.max() @ chances), -1).argmax()
            weights, explained = np.where(holds[:, column], weights, 0), explained * chances[:, column]
            is_left[column] = False
            traits.append(modes[column])
            holders.append(weights.sum())
            expected.append(explained.sum())
            # A value that goes with this one is now likelier. All that dependence might lie in any one home.
            chances = np.maximum(chances, np.minimum(alone + dependence[column] / counts[:, [column]], 1))
        return np.array(traits, int), np.array(holders), np.array(expected)

    def _rows_added(self, traits: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """How many new rows with all the traits so far would explain the rise in their counts, by least squares."""
        rises = self.arrivals.frequencies[:, traits].sum(axis=0) - self.arrivals.sizes @ shares
        rise_per_row = 1 - self.group.weights @ shares[self.labels] / self.group.weights.sum()
        precisions = 1 / (self.arrivals.sizes @ self._at_most(shares))
        return divide_or_zero(np.cumsum(precisions * rises), np.cumsum(precisions * rise_per_row))

    def _has_new_numbers(self) -> bool:
        """Whether too many rows lie far out in some number. Cantelli's bound holds however heavy the tails are."""
        home = int(np.bincount(self.labels, self.group.weights).argmax())
        rows, weights = self.group.take(self.labels == home)
        for values, moments in zip(rows[:, len(self.cost_model.distances) :].T, self.homes.moments[home], strict=True):
            weight, total, total_sq = moments
            if not weight:
                continue
            mean = total / weight
            variance = max(total_sq / weight - mean**2, 0)
            for distances in (values - mean, mean - values):
                order = np.argsort(-distances, kind="stable")[: np.count_nonzero(distances > 0)]
                squares = distances[order] ** 2
                bounds = np.divide(variance, variance + squares, out=np.ones_like(squares), where=squares > 0)
                expected = self.arrivals.sizes[home] * self._at_most(bounds[None], [home])[0]
                if self._is_excess(weights[order].cumsum(), expected, np.log(2 * self.cost_model.n_numbers)).any():
                    return True
        return False

    def _at_most(self, shares: np.ndarray, homes: slice | list[int] = slice(None)) -> np.ndarray:
        """How large each home's shares may really be. None is zero, even for a value never seen."""
        n = np.maximum(self.homes.sizes[homes, None] / self.unit, MIN_REMEMBERED)
        standard_error = 0.5 / np.sqrt(n)  # That of a share's square root, whatever the share.
        return np.minimum((np.sqrt(shares) + STANDARD_ERRORS * standard_error) ** 2, 1)

    def _is_excess(self, weights: np.ndarray, explained: np.ndarray, log_choices: np.ndarray | float) -> np.ndarray:
        """A Poisson test, with Bonferroni's correction for the traits that might have been picked instead."""
        observed, expected = np.maximum(weights - self.doubtful, 0) / self.unit, explained / self.unit
        log_tail = -kl_div(observed, expected)  # Chernoff's bound, which as a logarithm cannot underflow.
        is_significant = log_tail + log_choices < np.log(SIGNIFICANCE)
        return is_significant & (observed > expected) & (observed >= MIN_OBSERVED)

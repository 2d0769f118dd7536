"""The search for many centres. A thorough one passes over all cells hundreds of times, which is quadratic in k."""

import numpy as np

from daskclust.geometry.breathing import Solution, assign, grow, lloyd, search, shrink
from daskclust.geometry.cells import Cells, neighbourhoods
from daskclust.geometry.seeding import select

MAX_CENTRES = 64  # That are searched for at once.
MAX_MENDED = 1024  # And that are mended together. Mending more would take longer than their searches.
FAN_OUT = 8  # The most groups that one step divides into. Fewer would take more steps, and so cut more clusters.
BREATH_SHARES = 4, 8, 16, 32  # One centre in so many moves in each round. A fifth round gains under 0.1%.


def divided_search(cells: Cells, k: int) -> np.ndarray:
    """Each cell's label. Groups of cells are searched alone, and the clusters that their borders cut are mended.

    Too many to mend together are mended in neighbourhoods, whose borders are not those of the groups.
    """
    centres = _centres_by_group(cells, k)
    if len(centres) <= MAX_MENDED:
        return _mended(cells, centres).labels
    nearest_centres, labels = assign(cells, centres).labels, np.empty(cells.count, int)
    for own in neighbourhoods(centres, MAX_MENDED):
        if (members := np.isin(nearest_centres, own)).any():
            labels[members] = own[_mended(cells.take(members), centres[own]).labels]
    return labels


def share_out(groups: list[Cells], k: int) -> list[int]:
    """The centres of each group: at least one, and at most one a cell.

    In d columns the SSE falls as k^(-2/d) (Zador), so the best shares go by its power d / (d + 2).
    """
    width = groups[0].means.shape[1]
    claims = np.array([group.whole().scatter.sum() for group in groups]) ** (width / (width + 2))
    held = [np.arange(1, group.count) for group in groups]
    owners = np.repeat(np.arange(len(groups)), list(map(len, held)))
    quotients = claims[owners] / (np.concatenate(held) + 0.5)  # Sainte-Laguë's method.
    winners = owners[np.argsort(-quotients, kind="stable")[: max(k - len(groups), 0)]]
    return (1 + np.bincount(winners, minlength=len(groups))).tolist()


def _centres_by_group(cells: Cells, k: int) -> np.ndarray:
    if k <= MAX_CENTRES:
        return search(cells, select(cells, np.ones(cells.count), 0, k), 1).centres
    labels = lloyd(cells, select(cells, np.ones(cells.count), 0, min(k // MAX_CENTRES + 2, FAN_OUT))).labels
    groups = [cells.take(labels == label) for label in np.unique(labels)]
    if len(groups) == 1:  # The cells all lie on one spot.
        return cells.means[:k]
    return np.vstack([_centres_by_group(*pair) for pair in zip(groups, share_out(groups, k), strict=True)])


def _mended(cells: Cells, centres: np.ndarray) -> Solution:
    """A few breaths over all the cells, in a fixed number of passes."""
    best = current = lloyd(cells, centres, 1)
    for share in BREATH_SHARES:
        if (breath := min(len(centres) // share, cells.count - len(centres))) <= 0 or best.cost == 0:
            break
        current = lloyd(cells, shrink(lloyd(cells, grow(cells, current, breath), 1), breath), 1)
        best = current if current.cost < best.cost else best
    return best

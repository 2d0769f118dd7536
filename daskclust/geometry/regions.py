"""Groups of neighbouring points, so that work on all their pairs grows only with their number."""

from collections.abc import Iterator

import numpy as np

from daskclust.engine.progress import watched
from daskclust.engine.records import rows_by_group

REGION = 128  # Centres that are searched together.
CUT_SAMPLE, CUT_STEPS = 512, 4  # Points and Lloyd steps that find where to halve a group.


def by_region(
    centres: np.ndarray, labellings: list[np.ndarray], title: str
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """Groups of neighbouring centres: their numbers, rising, and where each labelling has one of them."""
    groups, regions = compact_groups(centres, REGION, np.random.default_rng(0)), np.empty(len(centres), int)
    for region, members in enumerate(groups):
        regions[members] = region
    places = [rows_by_group(regions[labels], len(groups)) for labels in labellings]
    for region, members in enumerate(watched(groups, title)):
        yield np.sort(members), [own[region] for own in places]


def compact_groups(points: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Groups of at most `size`. Each cut is a 2-means, so it follows the gaps, in any number of columns."""
    groups, pending = [], [np.arange(len(points))]
    while pending:
        members = pending.pop()
        if len(members) <= size:
            groups.append(members)
            continue
        sample = points[rng.choice(members, CUT_SAMPLE)].astype(float)
        middle = sample.mean(axis=0)
        sample = (sample - middle) / (np.abs(sample - middle).max() or 1)
        axis, cut = sample[0], 0.0
        for _ in range(CUT_STEPS):
            if 0 < (is_beyond := sample @ axis > cut).sum() < len(sample):
                near, far = sample[~is_beyond].mean(axis=0), sample[is_beyond].mean(axis=0)
                axis, cut = far - near, (far - near) @ (far + near) / 2
        places = (points[members] - middle.astype(points.dtype)) @ axis.astype(points.dtype)
        # No side gets under a quarter, which bounds the depth.
        n_near = int(np.clip(np.mean(sample @ axis <= cut), 0.25, 0.75) * len(members))
        pending += np.split(members[np.argsort(places, kind="stable")], [max(n_near, 1)])
    return groups

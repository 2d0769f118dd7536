from itertools import combinations

import numpy as np
import pytest

from daskclust.features.shaping import Values, best_slices, find_placeholders, find_shape
from daskclust.features.steps import LimitTails, Log

RNG = np.random.default_rng(0)


def values_of(numbers):
    return Values.of(np.asarray(numbers, float), np.ones(len(numbers)))


@pytest.mark.parametrize("seed", range(10))
def test_slices_cost_the_least_of_all_cuts(seed):
    def cost(slices):
        return sum(len(own) * own.var() for own in slices)

    points = np.sort(np.random.default_rng(seed).integers(8, size=11)).astype(float)
    for k, slices in enumerate(best_slices(points, 4), 2):
        assert len(slices) == k
        assert cost(slices) == pytest.approx(
            min(cost(np.split(points, at)) for at in combinations(range(1, 11), k - 1))
        )


@pytest.mark.parametrize("step", [Log(2, 3), Log(2, -0.5), LimitTails(-1, 4, 0.5)], ids=str)
def test_steps_rise_and_can_be_undone(step):
    values = np.sort(RNG.standard_cauchy(500) * 10)[:, None]
    assert (np.diff(step.apply(values), axis=0) > 0).all()
    assert step.invert(step.apply(values)) == pytest.approx(values)
    assert np.isnan(step.apply(np.full((1, 1), np.nan))).all()


@pytest.mark.parametrize(
    ("numbers", "is_logged"),
    [
        (RNG.lognormal(size=5000), True),
        (-RNG.lognormal(size=5000), True),
        (RNG.lognormal(size=5000) * (RNG.random(5000) < 0.3), True),
        (RNG.normal(size=5000), False),
        (np.append(RNG.normal(size=300), 1e8), False),
        (np.append(RNG.normal(size=5000), [1e4] * 50), False),
        (1000 + RNG.lognormal(size=5000), False),
        (RNG.random(5000) < 0.02, False),
        (RNG.normal(size=5000) + 12 * (RNG.random(5000) < 0.06), False),
    ],
)
def test_only_a_long_tail_gets_a_log(numbers, is_logged):
    assert (find_shape(values_of(numbers), 0).log is not None) == is_logged


@pytest.mark.parametrize("n", [50, 5000])
def test_one_wild_value_leaves_the_spread_alone(n):
    assert find_shape(values_of(np.append(RNG.normal(size=n), 1e12)), 0).tails.unit == pytest.approx(1, rel=0.35)


@pytest.mark.parametrize(
    "numbers",
    [RNG.normal(size=999), RNG.random(999), RNG.integers(3, size=999), RNG.normal(9, 1, 999) * (RNG.random(999) < 0.5)],
)
def test_counts_and_piles_of_zeros_are_not_gaps(numbers):
    assert find_shape(values_of(numbers), 0).gap_factor == 1


def test_a_column_with_gaps_is_measured_inside_its_modes():
    shape = find_shape(values_of(RNG.normal(size=5000) + 20 * RNG.integers(3, size=5000)), 0)
    assert shape.tails.unit / shape.gap_factor == pytest.approx(1, rel=0.2)


@pytest.mark.parametrize(
    ("others", "extreme", "expected"),
    [
        (range(18, 90), 999, [999]),
        (range(0, 10**6, 997), -999, [-999]),
        (range(-40, 40), -999.9, [-999.9]),
        (range(18, 90), 99, []),
        (range(100, 950), 999, []),
        (range(-900, 900), -999, []),
        (range(18, 90), 1000, []),
        (range(18, 90), 10**9, []),
        ([*range(18, 90), -999], -9999, [-9999, -999]),
        ([9, 19, 99] * 50, 99, []),
        ([1, 2, 3, 4, 5] * 50, 99, [99]),
    ],
)
def test_nines_are_a_placeholder_only_far_from_the_rest(others, extreme, expected):
    column = values_of([*others, extreme])
    assert list(find_placeholders(column, is_single=False)) == pytest.approx(expected)

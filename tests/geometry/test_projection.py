import numpy as np
import pytest

from daskclust.geometry.projection import MAX_EXACT_WIDTH, leading_components


@pytest.mark.parametrize("width", [3, 40, MAX_EXACT_WIDTH + 1])
def test_leading_components_are_those_of_the_full_svd(width):
    rows = np.random.default_rng(0).normal(size=(100, width)) / np.arange(1, width + 1) + 1e6
    left, lengths, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    found, expected = np.abs(leading_components(rows, 5)), np.abs(left * lengths)[:, :5]
    assert found / found.max() == pytest.approx(expected / expected.max(), abs=1e-4)

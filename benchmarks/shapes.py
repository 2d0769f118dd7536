"""Generated problems for density clustering. Each gives rows and their classes, with -1 for noise."""

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.datasets import Blobs

Problem = tuple[np.ndarray, np.ndarray]


def curves(rng: np.random.Generator, n: int) -> Problem:
    """Long, thin, parallel waves."""
    classes, along = rng.integers(rng.integers(2, 6), size=n), rng.uniform(0, 20, n)
    across = np.sin(along * rng.uniform(0.3, 1)) + 2 * classes + rng.normal(0, rng.choice([0.005, 0.03, 0.1]), n)
    return np.column_stack([along, across]), classes


def spirals(rng: np.random.Generator, n: int) -> Problem:
    arms = rng.integers(2, 4)
    classes, angle = rng.integers(arms, size=n), np.sqrt(rng.uniform(0.05, 1, n)) * rng.uniform(2, 3.5) * np.pi
    turned = angle * np.exp(1j * (angle + 2 * np.pi * classes / arms))
    return np.column_stack([turned.real, turned.imag]) + rng.normal(0, rng.choice([0.02, 0.1, 0.2]), (n, 2)), classes


def rings(rng: np.random.Generator, n: int) -> Problem:
    classes = rng.integers(rng.integers(2, 4), size=n)
    turned = (1 + classes + rng.normal(0, rng.choice([0.01, 0.04, 0.09]), n)) * np.exp(2j * np.pi * rng.random(n))
    return np.column_stack([turned.real, turned.imag]), classes


def blobs(rng: np.random.Generator, n: int) -> Problem:
    """Gaussians of uneven size and spread, some of which touch."""
    width, k = rng.choice([2, 2, 2, 3, 5]), rng.integers(2, max(int(n**0.5 / 3), 4))
    while True:
        model = Blobs(width, k, rng.uniform(3, 7) * k ** (1 / width), uneven_spread=True, seed=rng.integers(2**31))
        gaps = np.linalg.norm(model.centres[:, None] - model.centres, axis=2) / (model.spreads + model.spreads[:, None])
        if np.sort(gaps, axis=None)[k] > 1.8 - 0.05 * k:
            return model.rows(n)


def crowded_blobs(rng: np.random.Generator, n: int) -> Problem:
    """Equal Gaussians on a jittered grid, four to six deviations apart."""
    side = rng.integers(2, max(int((n / 100) ** 0.5), 2) + 1)
    centres = (np.indices((side, side)).reshape(2, -1).T + rng.normal(0, 0.06, (side**2, 2))) * rng.uniform(4, 6)
    classes = rng.integers(side**2, size=n)
    return centres[classes] + rng.normal(size=(n, 2)), classes


def clumps(rng: np.random.Generator, n: int) -> Problem:
    """Many equal Gaussians thrown down at random, so that some stand alone and some form chains."""
    k, closest = int(np.clip(n // rng.choice([100, 150, 300]), 4, 50)), rng.uniform(4, 5.5)
    centres = np.zeros((1, 2))
    while len(centres) < k:
        candidate = rng.uniform(-4.2, 4.2, 2) * k**0.5
        if np.linalg.norm(centres - candidate, axis=1).min() > closest:
            centres = np.vstack([centres, candidate])
    classes = rng.integers(k, size=n)
    return centres[classes] + rng.normal(size=(n, 2)), classes


def discs(rng: np.random.Generator, n: int) -> Problem:
    """Evenly filled discs in a row, of different sizes and densities, that nearly touch."""
    k = rng.integers(2, 6)
    radii, classes = rng.uniform(1, 2, k), rng.choice(k, n, p=rng.dirichlet(np.full(k, 8.0)))
    centres = np.cumsum(2 * radii + rng.uniform(0, 0.5)) - radii
    spots = centres[classes] + radii[classes] * np.sqrt(rng.random(n)) * np.exp(2j * np.pi * rng.random(n))
    return np.column_stack([spots.real, spots.imag]), classes


def bands(rng: np.random.Generator, n: int) -> Problem:
    """Thick arcs of different densities, nested in two or three dimensions."""
    k, width = rng.integers(2, 5), rng.choice([2, 3])
    classes = rng.choice(k, n, p=rng.dirichlet(np.full(k, 6.0)))
    turned = (1 + classes) * np.exp(1j * np.pi * rng.uniform(0.7, 2) * rng.random(n))
    rows = np.column_stack([turned.real, turned.imag, np.zeros(n)])[:, :width]
    return rows + rng.uniform(-1, 1, (n, width)) * rng.uniform(0.12, 0.3), classes


def small_blobs(rng: np.random.Generator, n: int) -> Problem:
    """A few hundred rows at most, in Gaussians four to eight deviations apart."""
    width, k = rng.integers(2, 6), rng.integers(2, 5)
    classes = rng.choice(k, rng.choice([120, 200, 400]), p=rng.dirichlet(np.full(k, 10.0)))
    centres = np.cumsum(np.eye(width)[np.arange(k) % width] * rng.uniform(4, 8, (k, 1)), axis=0)
    return centres[classes] + rng.normal(size=(len(classes), width)), classes


def structureless(rng: np.random.Generator, n: int) -> Problem:
    draw = (rng.random, rng.standard_normal)[rng.integers(2)]
    return draw((min(n, rng.choice([300, 600, 1000, 3000])), rng.choice([1, 2, 2, 2, 3, 5]))), np.zeros(0, int)


def on_background(
    shape: Callable[[np.random.Generator, int], Problem],
) -> Callable[[np.random.Generator, int], Problem]:
    def make(rng: np.random.Generator, n: int) -> Problem:
        rows, classes = shape(rng, n)
        low, high, count = rows.min(axis=0), rows.max(axis=0), int(n * rng.uniform(0.05, 0.25))
        noise = rng.uniform(low - (high - low) / 10, high + (high - low) / 10, (count, rows.shape[1]))
        return np.vstack([rows, noise]), np.concatenate([classes, np.full(count, -1)])

    return make


FAMILIES = {
    "thin curves": curves,
    "spirals": spirals,
    "rings": rings,
    "blobs": blobs,
    "crowded blobs": crowded_blobs,
    "chains of blobs": clumps,
    "touching discs": discs,
    "thick arcs": bands,
    "small blobs": small_blobs,
    "structureless": structureless,
    "blobs on background noise": on_background(blobs),
    "spirals on background noise": on_background(spirals),
}


def problems(family: str, seed: int, count: int = 20) -> Iterator[Problem]:
    rng = np.random.default_rng([seed, list(FAMILIES).index(family)])
    for number in range(count):
        rows, classes = FAMILIES[family](rng, (400, 1000, 2000, 5000, 15_000)[number % 5])
        yield rows, classes if len(classes) else np.zeros(len(rows), int)

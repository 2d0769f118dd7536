"""Generated datasets. Each is a function of its arguments alone."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import DATA

FILE_ROWS = 1_000_000


class Blobs:
    """Gaussian clusters of uneven size, with centres spread over a box of `reach` deviations each way."""

    def __init__(self, width: int, k: int, reach: float = 10, uneven_spread: bool = False, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self.centres, self.shares = rng.uniform(-reach, reach, (k, width)), rng.dirichlet(np.full(k, 2.0))
        self.spreads = np.exp(rng.uniform(-1, 0.7, k)) if uneven_spread else np.ones(k)

    def rows(self, n: int, seed: int = 0, dtype: str = "float64") -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([1, seed])
        labels = rng.choice(len(self.shares), n, p=self.shares)
        rows = rng.standard_normal((n, self.centres.shape[1]), np.dtype(dtype).type)
        rows *= self.spreads[labels, None]
        rows += self.centres[labels]
        return rows, labels

    def table(self, n: int, seed: int) -> pa.Table:
        return as_table(self.rows(n, seed)[0])


def as_table(rows: np.ndarray) -> pa.Table:
    return pa.table({f"x{j}": column for j, column in enumerate(rows.T)})


def pieces(n: int, make: Callable[[int, int], pa.Table]) -> Iterator[pa.Table]:
    return (make(min(FILE_ROWS, n - start), seed) for seed, start in enumerate(range(0, n, FILE_ROWS)))


def stored(name: str, n: int, make: Callable[[int, int], pa.Table], file_rows: int = FILE_ROWS) -> Path:
    """A Parquet folder of `n` rows, written on first use."""
    folder = DATA / f"{name}-{n}-{file_rows}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        if file_rows > FILE_ROWS:
            with pq.ParquetWriter(folder / "all.parquet", make(1, 0).schema) as writer:
                for piece in pieces(n, make):
                    writer.write_table(piece)
        else:
            parts = (piece.slice(i, file_rows) for piece in pieces(n, make) for i in range(0, len(piece), file_rows))
            for number, part in enumerate(parts):
                pq.write_table(part, folder / f"part-{number:05}.parquet")
        (folder / "_SUCCESS").touch()
    return folder

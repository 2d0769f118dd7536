"""How well DPOPTICS finds known clusters."""

import warnings
from argparse import Namespace
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import chosen, public_data, table
from benchmarks.shapes import FAMILIES, problems
from daskclust import DPOPTICS
from daskclust.metrics import matched_accuracy_score

FRESH_SEED = 2027  # The method's constants were set on seed 0.
JAIN_EPS = [1.5, 3.5]  # The tops of the two levels' valleys in the reachability plot.


def fast_hdbscan(rows: np.ndarray, k: int) -> np.ndarray:
    from fast_hdbscan import HDBSCAN

    size = max(5, int(0.75 * len(rows) ** 0.5))
    return HDBSCAN(min_samples=5, min_cluster_size=size).fit_predict(rows)


def fast_plscan(rows: np.ndarray, k: int) -> np.ndarray:
    from fast_plscan import PLSCAN

    return PLSCAN().fit_predict(rows)


def genie(rows: np.ndarray, k: int) -> np.ndarray:
    from genieclust import Genie

    return Genie(k).fit_predict(rows) if k > 1 and rows.shape[1] > 1 else np.zeros(len(rows), int)


CONTESTANTS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "DPOPTICS": lambda rows, k: DPOPTICS().fit_predict(rows),
    "noise assigned": lambda rows, k: DPOPTICS(assign_noise=True).fit_predict(rows),
    "by levels": lambda rows, k: DPOPTICS(extraction="levels").fit_predict(rows),
    "k given": lambda rows, k: DPOPTICS(k).fit_predict(rows),
    "fast_plscan": fast_plscan,
    "fast_hdbscan, well set": fast_hdbscan,
    "Genie, k given": genie,
}


def main(options: Namespace) -> None:
    warnings.simplefilter("ignore")
    contestants = chosen(CONTESTANTS, options)
    names = pd.read_csv(public_data() / "density_ari.csv")["dataset"]
    suites = {f"the {len(names)} public sets": [public_set(name) for name in names]}
    shapes = [public_set(path.stem, "shapes") for path in sorted((public_data() / "shapes").glob("*.parquet"))]
    suites[f"the {len(shapes)} shapes"] = shapes
    suites |= {family: list(problems(family, FRESH_SEED)) for family in FAMILIES}
    scores = {
        suite: np.array([[_score(method, *problem) for method in contestants.values()] for problem in members])
        for suite, members in suites.items()
    }
    rows = [[suite, *(f"{value:.3f}" for value in found[..., 0].mean(axis=0))] for suite, found in scores.items()]
    table("Mean ARI on the rows that are not reference noise", ["", *contestants], rows)
    rows = [
        [suite, *(f"{value:.0%}" for value in found[..., 1].mean(axis=0))]
        for suite, found in scores.items()
        if "noise" in suite
    ]
    table("Share of the background that is labelled noise", ["", *contestants], rows)
    table(
        "Accuracy on the paper's sets",
        ["", "default", "by levels", "k given"],
        map(_paper, ("spiral", "jain", "iris", "seeds", "glass")),
    )


def public_set(name: str, folder: str = "numeric") -> tuple[np.ndarray, np.ndarray]:
    frame = pd.read_parquet(public_data() / folder / f"{name}.parquet")
    return np.ascontiguousarray(frame.drop(columns="class"), float), frame["class"].to_numpy()


def _score(method: Callable[[np.ndarray, int], np.ndarray], rows: np.ndarray, classes: np.ndarray) -> list[float]:
    known = classes >= 0
    labels = method(rows, len(set(classes[known])))
    if len(set(classes)) == 1:  # Structureless data is right if at most one cluster is found.
        return [float(labels.max() <= 0), 0]
    return [adjusted_rand_score(classes[known], labels[known]), (labels[~known] < 0).sum() / max((~known).sum(), 1)]


def _paper(name: str) -> list[str]:
    rows, classes = public_set(name)
    models = (
        DPOPTICS(),
        DPOPTICS(extraction="levels", eps=JAIN_EPS if name == "jain" else None),
        DPOPTICS(len(set(classes))),
    )
    return [name, *(f"{matched_accuracy_score(classes, model.fit_predict(rows)):.1%}" for model in models)]

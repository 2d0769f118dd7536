"""CoupledKModes and CoupledKPrototypes beside their peers."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import chosen, fit_only, public_data, table, timed
from benchmarks.latent_classes import FAMILIES, mixed_problems, planted, problems
from daskclust import CoupledKModes, CoupledKPrototypes
from daskclust.metrics import matched_accuracy_score

FRESH_SEED = 2027  # The method's constants were set on seed 0.
PUBLISHED = {"dissimilarity": "cado", "centers": "mode", "init": "density-peaks"}
Method = Callable[[pd.DataFrame, int], np.ndarray]


def one_hot(frame: pd.DataFrame, k: int, n_init: int = 10) -> np.ndarray:
    numbers = frame.select_dtypes("number")
    scaled = ((numbers - numbers.mean()) / numbers.std(ddof=0)).fillna(0)
    rows = pd.concat([pd.get_dummies(frame.drop(columns=numbers.columns)), scaled], axis=1).to_numpy(np.float32)
    return KMeans(k, n_init=n_init, random_state=0).fit_predict(rows)


def kmodes(frame: pd.DataFrame, k: int) -> np.ndarray:
    from kmodes.kmodes import KModes

    return KModes(k, init="Cao", n_init=1).fit_predict(_codes(frame))


def kprototypes(frame: pd.DataFrame, k: int) -> np.ndarray:
    from kmodes.kprototypes import KPrototypes

    numbers = frame.select_dtypes("number")
    codes = _codes(frame.drop(columns=numbers.columns))
    rows = np.hstack([codes, ((numbers - numbers.mean()) / numbers.std(ddof=0)).fillna(0)])
    return KPrototypes(k, n_init=3, random_state=0).fit_predict(rows, categorical=list(range(codes.shape[1])))


def kluster_fudge(frame: pd.DataFrame, k: int, n_init: int = 10) -> np.ndarray:
    from kluster_fudge import KModes

    return KModes(k, n_init=n_init, random_state=0).fit_predict(_codes(frame))


CATEGORICAL: dict[str, Method] = {
    "CoupledKModes": lambda frame, k: CoupledKModes(k).fit_predict(frame),
    "automatic k": lambda frame, k: CoupledKModes().fit_predict(frame),
    "as published": lambda frame, k: CoupledKModes(k, **PUBLISHED).fit_predict(frame),
    "one-hot k-means": one_hot,
}
MIXED: dict[str, Method] = {
    "CoupledKPrototypes": lambda frame, k: CoupledKPrototypes(k).fit_predict(frame),
    "automatic k": lambda frame, k: CoupledKPrototypes().fit_predict(frame),
    "scaled one-hot k-means": one_hot,
    "kmodes' KPrototypes": kprototypes,
}
TIMED: dict[str, Method] = {
    "CoupledKModes": CATEGORICAL["CoupledKModes"],
    "kluster-fudge, one run": lambda frame, k: kluster_fudge(frame, k, 1),
    "kluster-fudge, 10 runs": kluster_fudge,
    "one-hot k-means, one run": lambda frame, k: one_hot(frame, k, 1),
    "one-hot k-means, 10 runs": one_hot,
    "kmodes": kmodes,
}


def quality(options: Namespace) -> None:
    warnings.simplefilter("ignore")
    public = _public("categorical")
    _compare(chosen(CATEGORICAL | {"kmodes": kmodes}, options), {"the 8 public sets": list(public.values())})
    _compare(chosen(CATEGORICAL, options), {family: list(problems(family, FRESH_SEED)) for family in FAMILIES})
    _compare(
        chosen(MIXED, options),
        {
            "the 3 public mixed sets": list(_public("mixed").values()),
            "generated mixed": list(mixed_problems(FRESH_SEED)),
        },
    )
    rows = (
        [
            name,
            *(
                f"{matched_accuracy_score(y, CATEGORICAL[method](X, len(set(y)))):.3f}"
                for method in ("CoupledKModes", "as published")
            ),
        ]
        for name, (X, y) in public.items()
        if name in ("zoo", "breast_cancer", "soybean_small")
    )
    table("Accuracy on the paper's sets", ["", "default", "as published"], rows)


def speed(options: Namespace) -> None:
    cases = [(name, 100_000 if name == "kmodes" else 10**6) for name in chosen(TIMED, options)] + [
        ("CoupledKModes", 10**7)
    ]

    def results() -> Iterator[list[str]]:
        baseline = None
        for name, n in ((name, int(n * options.size)) for name, n in cases):
            run = fit_only("kmodes_suites.contest", options.repeats, name, n)
            baseline = baseline or run.seconds / n
            yield [
                name,
                f"{n:,}",
                f"{run.seconds:.2f}",
                f"{run.seconds / n / baseline:.2f}",
                f"{run.peak_mb:,.0f}",
                f"{run.result['ari']:.3f}",
            ]

    header = "", "rows", "seconds", "time a row, over CoupledKModes", "peak MB", "ARI"
    table("12 columns of 8 values, 8 planted clusters, fit only", header, results())


def contest(name: str, n: int) -> dict[str, Any]:
    codes, classes = planted(n)
    frame = pd.DataFrame(
        {f"c{j}": pd.Categorical.from_codes(column, list("abcdefgh")) for j, column in enumerate(codes.T)}
    )
    seconds, labels = timed(lambda rows: TIMED[name](rows, 8), frame, 6000)
    return {"seconds": seconds, "ari": adjusted_rand_score(classes, labels)}


def _compare(contestants: dict[str, Method], suites: dict[str, list[tuple[pd.DataFrame, np.ndarray]]]) -> None:
    def mean_ari(method: Method, members: list[tuple[pd.DataFrame, np.ndarray]]) -> str:
        return f"{np.mean([adjusted_rand_score(y, method(X, len(set(y)))) for X, y in members]):.3f}"

    rows = (
        [suite, *(mean_ari(method, members) for method in contestants.values())] for suite, members in suites.items()
    )
    table("Mean ARI", ["", *contestants], rows)


def _public(folder: str) -> dict[str, tuple[pd.DataFrame, np.ndarray]]:
    frames = {path.stem: pd.read_parquet(path) for path in sorted((public_data() / folder).glob("*.parquet"))}
    return {name: (frame.drop(columns="class"), frame["class"].to_numpy()) for name, frame in frames.items()}


def _codes(frame: pd.DataFrame) -> np.ndarray:
    return np.column_stack([frame[name].astype("category").cat.codes + 1 for name in frame])

"""Sentence embeddings through the command, with no options and by density, beside EVoC."""

import shutil
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.harness import DATA, call, daskclust, measure, median_run, public_data, table, timed

OUT = DATA / "out"
DENSITY_FORMATS = ".1%", ".3f", ".1f"


def main(options: Namespace) -> None:
    header = "", "classes", "k", "AMI", "EVoC's AMI", "process", "EVoC's process", "fit", "EVoC's fit"
    table(
        "Topics with no options: seconds for the whole process, and for the fit alone in memory",
        header,
        _results(options),
    )
    table("Topics by density", ("", "classes", "k", "noise", "AMI", "process"), _density_results(options))
    shutil.rmtree(OUT)


def evoc(path: str) -> dict:
    from evoc import EVoC

    frame = pd.read_parquet(path)
    rows = np.stack(frame["embedding"]).astype(np.float32)
    seconds, labels = timed(lambda own: EVoC(random_state=0).fit_predict(own), rows, 1000)
    return {"seconds": seconds, "ami": adjusted_mutual_info_score(frame["class"], _without_noise(rows, labels))}


def grid_kmeans(path: str) -> dict:
    from daskclust import GridKMeans

    rows = np.stack(pd.read_parquet(path)["embedding"]).astype(np.float32)
    return {"seconds": timed(lambda own: GridKMeans(metric="cosine").fit_predict(own), rows, 1000)[0]}


def _results(options: Namespace) -> Iterator[list[object]]:
    figures = []
    for path in _sets():
        ours = median_run(daskclust("fit", path, "--out", OUT, "--exclude", "class"), options.repeats)
        found = pd.read_parquet(OUT / "labels", columns=["class", "cluster"])
        peer = median_run(call("topics.evoc", path), options.repeats)
        own_fit = measure(call("topics.grid_kmeans", path)).result["seconds"]
        ami = adjusted_mutual_info_score(found["class"], found["cluster"])
        figures.append([ami, peer.result["ami"], ours.seconds, peer.seconds, own_fit, peer.result["seconds"]])
        yield [path.stem, found["class"].nunique(), ours.result["n_clusters"], *_spelled(figures[-1])]
    yield ["mean", "", "", *_spelled(np.mean(figures, axis=0).tolist())]


def _density_results(options: Namespace) -> Iterator[list[object]]:
    figures = []
    for path in _sets():
        command = daskclust("fit", path, "--out", OUT, "--exclude", "class", "--method", "optics")
        run, found = median_run(command, options.repeats), pd.read_parquet(OUT / "labels")
        rows, labels = np.stack(found["embedding"]).astype(np.float32), found["cluster"].to_numpy()
        ami = adjusted_mutual_info_score(found["class"], _without_noise(rows, labels))
        figures.append([(labels < 0).mean(), ami, run.seconds])
        yield [
            path.stem,
            found["class"].nunique(),
            run.result["n_clusters"],
            *map(format, figures[-1], DENSITY_FORMATS),
        ]
    yield ["mean", "", "", *map(format, np.mean(figures, axis=0), DENSITY_FORMATS)]


def _sets() -> list[Path]:
    return sorted((public_data() / "embeddings").glob("*.parquet"))


def _without_noise(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Noise gets the cluster of its nearest labelled row, as every row gets one from k-means."""
    filled, is_noise = labels.copy(), labels < 0
    filled[is_noise] = labels[~is_noise][(rows[is_noise] @ rows[~is_noise].T).argmax(axis=1)]
    return filled


def _spelled(figures: list[float]) -> list[str]:
    return [f"{figure:.{digits}f}" for figure, digits in zip(figures, (3, 3, 1, 1, 1, 1), strict=True)]

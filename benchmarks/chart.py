"""Draw the README's chart from the k-means table of docs/benchmarks.md: `python -m benchmarks.chart`."""

import matplotlib.pyplot as plt

from benchmarks.harness import ROOT

SHOWN = {
    "daskclust": "daskclust",
    "faiss": "faiss",
    "scikit-learn, seed 0": "pandas + scikit-learn",
    "Spark MLlib": "Spark MLlib",
    "dask-ml": "dask-ml",
}

lines = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8").splitlines()
rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|")]
results = sorted((next(row for row in rows if row[0] == name) for name in SHOWN), key=lambda row: -float(row[1]))

figure, ax = plt.subplots(figsize=(8, 2.6), layout="constrained")
colours = ["#0072B2" if row[0] == "daskclust" else "#B4B9C0" for row in results]
bars = ax.barh([SHOWN[row[0]] for row in results], [float(row[1]) for row in results], color=colours)
ax.bar_label(bars, [f"{row[1]} s, SSE \N{MULTIPLICATION SIGN}{float(row[4]):.2f}" for row in results], padding=5)
ax.set_title("k-means from Parquet to labelled Parquet: 10M rows, 8 columns, two cores", loc="left", size=11)
ax.set(xticks=[], xlim=(0, 1.28 * float(results[0][1])))
ax.spines[["top", "right", "bottom"]].set_visible(False)
figure.savefig(ROOT / "docs" / "images" / "speed.png", dpi=110)

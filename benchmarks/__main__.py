"""Run suites by name: `python -m benchmarks kmeans-speed`."""

import argparse
from importlib import import_module

SUITES = {
    "tables": "tables.quality",
    "tables-speed": "tables.speed",
    "topics": "topics.main",
    "wide": "wide.main",
    "wide-scale": "wide.at_scale",
    "many-k": "wide.growth",
    "interfaces": "interfaces.main",
    "kmeans-speed": "kmeans_speed.main_job",
    "kmeans-hard": "kmeans_hard.main",
    "kmeans-quality": "kmeans_quality.main",
    "optics-speed": "optics_speed.main",
    "dbscan-speed": "dbscan_speed.main",
    "optics-widths": "optics_speed.widths",
    "optics-quality": "optics_quality.main",
    "kmodes-speed": "kmodes_suites.speed",
    "kmodes-quality": "kmodes_suites.quality",
    "shaping": "shaping.main",
    "cold-start": "scale.cold_start",
    "scale": "scale.beyond_memory",
    "layouts": "scale.layouts",
    "workers": "scale.workers",
    "overheads": "overheads.main",
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suites", nargs="+", choices=SUITES)
parser.add_argument("--skip", default="", help="contestants to leave out, such as dask-ml,spark")
parser.add_argument("--size", type=float, default=1, help="a factor on the number of rows, for a quick look")
parser.add_argument("--repeats", type=int, default=3, help="runs of each quick contestant; the median counts")
options = parser.parse_args()
for suite in options.suites:
    module, function = SUITES[suite].split(".")
    getattr(import_module(f"benchmarks.{module}"), function)(options)

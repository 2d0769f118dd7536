"""Reading the parts of a version 1 model file that all methods had. Each method reads its own `state`."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from daskclust.features.pipeline import FeaturePipeline, NumberColumn
from daskclust.features.steps import Impute, RequirePresent, Scale, Step, UnitLength
from daskclust.features.vocabulary import Category, Vocabulary
from daskclust.io.ledger.ledger import Ledger
from daskclust.model.diagnostics import Diagnostics, KChoice
from daskclust.model.levels import MAIN, Baseline, Level
from daskclust.model.model import Inputs, Model
from daskclust.model.predictor import Predictor


def read_model(saved: dict[str, Any], pipeline: FeaturePipeline, predictor: Predictor, state: object) -> Model:
    inputs = Inputs(saved["input_columns"], saved["named"], saved["left_out"], saved["weight_column"])
    level = replace(
        Level.of(saved["sizes"], saved["cluster_ids"], saved["next_id"]), baseline=Baseline(**saved["baseline"])
    )
    if choice := saved.get("k_choice"):
        choice = KChoice(**choice | {"scores": {int(k): score for k, score in choice["scores"].items()}})
    diagnostics = Diagnostics(saved["notes"], choice, saved.get("changes", {}))
    ledger = Ledger(saved["seen_files"]) if "seen_files" in saved else Ledger()
    return Model(
        saved["method"], saved["parameters"], inputs, pipeline, predictor, state, {MAIN: level}, diagnostics, ledger
    )


def read_space(space: dict[str, Any]) -> FeaturePipeline:
    numbers = []
    for own in space["features"]:
        for_missing: dict[str, list[Step]] = {"impute": [Impute(own["fill"])], "error": [RequirePresent(own["name"])]}
        steps = [*for_missing.get(space["missing"], []), Scale(1, own["factor"])]
        numbers.append(NumberColumn(own["name"], own["is_list"], len(own["fill"]), own["unit"], own["origin"], steps))
    row_steps: list[Step] = [UnitLength()] if space["unit_length"] else []
    return FeaturePipeline([column.name for column in numbers], numbers, space["missing"], space["dtype"], row_steps)


def read_layout(layout: dict[str, Any]) -> FeaturePipeline:
    categories = [
        Category(own["name"], pa.array(own["values"], pa.type_for_alias(own["type"])), own["weight"])
        for own in layout["vocabulary"]
    ]
    numbers = read_space(layout["space"]).numbers if layout["space"] else []
    return FeaturePipeline(
        layout["columns"], numbers, layout["missing"], vocabulary=Vocabulary(categories), is_numeric=False
    )

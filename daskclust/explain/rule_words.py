"""Rules as people read them, for the report and for `export`."""

import math

import numpy as np

from daskclust.explain.thresholds import MAX_DIGITS
from daskclust.features import numeric
from daskclust.formatting import counted, number, percent, printable, some, visible
from daskclust.model.levels import Level
from daskclust.model.names import DEFAULT_NAMES
from daskclust.model.rules import Among, Condition, Range, Rules, Value


def spell_condition(condition: Condition) -> str:
    """Such as "spend < 50 or missing", "2 <= orders < 5" and 'cut is "Fair" or "Good"'."""
    name = _one_line(condition.name)
    return _range(name, condition) if isinstance(condition, Range) else _among(name, condition)


def label_name(label: int, level: Level) -> str:
    """Empty for a cluster that was given none."""
    name = level.names.get(label) or DEFAULT_NAMES.get(label)
    return _one_line(name) if name else ""


def spell_agreement(rules: Rules, level: Level) -> list[str]:
    """Sentences on how far the rules can be trusted."""
    subject = "This rule gives" if len(rules.rules) == 1 else f"These {len(rules.rules)} rules give"
    sentences = [
        f"{subject} {percent(rules.agreement)} of {counted(rules.n_rows, 'row')} the model's own label.",
        f"That is measured on {counted(rules.n_measured, 'sampled row')} that had no part in choosing the rules.",
        "Every row meets exactly one rule. A missing value meets only a condition that says so.",
    ]
    if len(rules.rules) > 1 and rules.commonest_share > 0.5:
        sentences.insert(2, f"Giving every row the commonest label would score {percent(rules.commonest_share)}.")
    if not all(rule.is_measured for rule in rules.rules):
        sentences.append("A rule that too few sampled rows could meet has no figure for its agreement.")
    if unruled := sorted(set(level.ids.tolist()) - {rule.label for rule in rules.rules}):
        sentences.append(f"No rule gives cluster{'s' if unruled[1:] else ''} {some(unruled, 12)}.")
    return sentences


def _range(name: str, condition: Range) -> str:
    low, high = (_threshold(end, condition.unit) for end in (condition.low, condition.high))
    if condition.is_empty:
        return f"{name} is missing"
    if not low and not high:
        return f"{name} is not missing"
    text = f"{low} <= {name} < {high}" if low and high else f"{name} >= {low}" if low else f"{name} < {high}"
    return f"{text} or missing" if condition.takes_null else text


def _among(name: str, condition: Among) -> str:
    values = list(map(_value, condition.values))
    if condition.is_negated and not values:
        return f"{name} is not missing"
    if condition.is_negated:
        return f"{name} is not {_either(values)}{', or is missing' if condition.takes_null else ''}"
    return f"{name} is {_either([*values, 'missing'] if condition.takes_null else values)}"


def _either(texts: list[str]) -> str:
    return f"{', '.join(texts[:-1])} or {texts[-1]}" if texts[1:] else texts[0]


def _threshold(value: float, unit: str | None) -> str:
    """Empty for an open end."""
    if math.isinf(value):
        return ""
    if unit:
        return str(numeric.spell(np.array([value]), unit)[0]).removesuffix(" 00:00:00")
    return _value(value)


def _value(value: Value) -> str:
    if isinstance(value, str):
        return '"' + printable(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    return number(value, MAX_DIGITS).replace(",", "") if isinstance(value, float) else str(value).lower()


def _one_line(text: str) -> str:
    return printable(visible(text))

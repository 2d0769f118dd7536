"""What the page's section on rules shows."""

from typing import Any

import pyarrow.compute as pc

from daskclust.explain.profile import Profile
from daskclust.explain.rule_words import label_name, spell_agreement, spell_condition
from daskclust.explain.rules import learn_rules, measure_rules
from daskclust.model.levels import Level
from daskclust.model.rules import Condition


def rules_view(level: Level, profile: Profile, are_fresh: bool) -> dict[str, Any] | None:
    """The model's rules, measured on these rows; or, if it has none, rules learnt from them."""
    rules = level.rules
    if not are_fresh:
        rules = measure_rules(rules.rules, profile) if rules else learn_rules(profile)
    if rules is None or len(rules.rules) < 2:
        return None
    table = profile.sample.table
    whole = {name for name in table.column_names if not pc.any(pc.is_null(table[name], nan_is_null=True)).as_py()}
    rows = [
        (rule, label_name(rule.label, level), [_spell(own, own.name in whole) for own in rule.conditions])
        for rule in rules.rules
    ]
    sentences = spell_agreement(rules, level)
    if any(own.name in whole for rule in rules.rules for own in rule.conditions):
        sentences.append("Where the sample has no missing value, only the exported rules say where one would go.")
    return {"sentences": sentences, "rows": rows}


def _spell(condition: Condition, is_whole: bool) -> str:
    return spell_condition(condition._replace(takes_null=False) if is_whole else condition)

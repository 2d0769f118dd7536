"""What the page's section on rules shows."""

from typing import Any

from daskclust.explain.profile import Profile
from daskclust.explain.rule_words import label_name, spell_agreement, spell_condition
from daskclust.explain.rules import learn_rules, measure_rules
from daskclust.model.levels import Level


def rules_view(level: Level, profile: Profile) -> dict[str, Any] | None:
    """The model's rules, measured on these rows; or, if it has none, rules learnt from them."""
    rules = measure_rules(level.rules.rules, profile) if level.rules else learn_rules(profile)
    if rules is None or len(rules.rules) < 2:
        return None
    rows = [(rule, label_name(rule.label, level), list(map(spell_condition, rule.conditions))) for rule in rules.rules]
    return {"sentences": spell_agreement(rules, level), "rows": rows}

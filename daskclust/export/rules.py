"""A model's threshold rules as text."""

import posixpath
from collections.abc import Sequence

from daskclust.errors import InputError
from daskclust.explain.rule_words import label_name, spell_agreement, spell_condition
from daskclust.explain.rules import MAX_RULES, MAX_SLOTS, MIN_SAMPLED, learn_rules
from daskclust.formatting import percent
from daskclust.io.inputs import open_source
from daskclust.io.runs import LABELS, MODEL
from daskclust.io.storage import PathLike
from daskclust.methods.operations import profile
from daskclust.model.model import Model
from daskclust.model.model_file import find_model
from daskclust.model.rules import Rules


def to_rules(model: Model, data: object = None) -> str:
    """The rules that the model holds; or, given `data`, rules learnt anew from those rows."""
    rules = model.clusters.rules if data is None else _learn(model, data)
    if rules is None:
        raise InputError("the model holds no rules, as no report was made of it. Give --data rows to learn them from")
    paragraphs = ["\n".join(spell_agreement(rules, model.clusters))]
    for rule in rules.rules:
        name = label_name(rule.label, model.clusters)
        figures = f"{percent(rule.share)} of rows" + (f", {percent(rule.agreement)} agree" if rule.is_measured else "")
        conditions = [spell_condition(condition) for condition in rule.conditions]
        conditions = [f"({text})" if conditions[1:] and " or " in text else text for text in conditions]
        body = "  if  " + "\n  and ".join(conditions) if conditions else "  always"
        paragraphs.append(f"cluster {rule.label}{f' ({name})' if name else ''}: {figures}\n{body}")
    return "\n\n".join(paragraphs)


def rows_of_run(url: PathLike) -> Sequence[str] | None:
    """The labelled rows of the run that a model is in, if it is in one."""
    storage, path = find_model(url)
    folder, name = posixpath.split(path)
    labels = f"{folder}/{LABELS}"
    return [storage.url_of(labels)] if name == MODEL and not storage.is_web and storage.info(labels) else None


def _learn(model: Model, data: object) -> Rules:
    source = open_source(data)
    try:
        source = model.align(source)
    except InputError as error:
        raise InputError(
            f"rules are learnt from rows with the model's columns. Give --data such rows: {error}"
        ) from error
    if (rules := learn_rules(profile(model, source))) is None:
        raise InputError(
            f"no rules describe this model. They need {MIN_SAMPLED} rows, half of all rows in the {MAX_RULES} largest "
            f"clusters, and a feature that is not a list of over {MAX_SLOTS} numbers"
        )
    return rules

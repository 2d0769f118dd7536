"""A job file: the command line's options as TOML, with the run's date in its paths, filter and title."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import Any, get_args

import click

from daskclust.cli import flags
from daskclust.errors import InputError
from daskclust.options import Action

ACTIONS = get_args(Action)
PATHS = ("inputs", "out", "model", "keep_numbers")
SPELLINGS = {"k": "n_clusters", "json": "as_json", "input": "inputs"}
DAYS = {"date": timedelta(0), "yesterday": timedelta(-1)}


def read_job_file(path: str, commands: Mapping[str, click.Command], day: date) -> tuple[Action, dict[str, Any]]:
    """The action, and the options that the file sets, checked and converted as on the command line."""
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the job file {path} as UTF-8 TOML: {error}") from error
    action = table.pop("action", "fit")
    if action not in ACTIONS:
        raise InputError(f"{path}: the key 'action' must be one of {', '.join(ACTIONS)}, not {action!r}")
    # An update with no model yet starts with a fit, and so takes its options too.
    known = {
        p.name or "": p for name in ({"fit", action} if action == "update" else {action}) for p in commands[name].params
    }
    del known["overwrite"]

    given: dict[str, Any] = {}
    for key, value in table.items():
        name = SPELLINGS.get(key, key.replace("-", "_"))
        if name in ("no_report", "no_search") and isinstance(value, bool):
            name, value = name.removeprefix("no_"), not value
        try:
            if name not in known:
                raise InputError(f"is not an option of a scheduled {action}{_suggestion(name, known)}")
            if name in given:
                raise InputError("sets an option that another key has set")
            given[name] = _convert(known[name], value, day)
        except InputError as error:
            raise InputError(f"{path}: the key {key!r} {error}") from error
        except click.BadParameter as error:
            raise InputError(f"{path}: the key {key!r} is wrong: {error}") from error
    for name in ("inputs", "out", "model") if action == "predict" else ("inputs", "out"):
        if not given.get(name):
            raise InputError(f"{path}: the key {name!r} is missing or empty")
    return action, given


def _convert(option: click.Parameter, value: Any, day: date) -> Any:
    if option.name == "inputs":
        return [_dated(_text(path), day) for path in (value if isinstance(value, list) else [value])]
    if option.name == "keep_numbers" and isinstance(value, bool):
        return value or None
    if option.name in PATHS:
        return _dated(_text(value), day)
    if option.name in ("where", "title"):  # Other braces may be part of a value.
        return re.sub(rf"\{{({'|'.join(DAYS)})(:[^{{}}]*)?\}}", lambda match: _dated(match[0], day), _text(value))
    if isinstance(option.type, flags.Names | flags.ClusterNames | flags.Weights | flags.Distances):
        return option.type.convert(value, None, None)
    if option.type is click.STRING and option.name != "memory_limit":
        return _text(value)
    return option.type.convert(str(value), None, None)  # As text, or 2.5 would pass for a whole number.


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise InputError(f"must be text in quotes, not {value!r}")
    return value


def _dated(path: str, day: date) -> str:
    def fill(match: re.Match[str]) -> str:
        name, _, pattern = match[1].partition(":")
        if name not in DAYS:
            raise InputError(
                f"has {match[0]}, but a path may hold only {{date}}, {{yesterday}} or such as {{date:%Y/%m}}"
            )
        return (day + DAYS[name]).strftime(pattern or "%Y-%m-%d")

    return re.sub(r"\{([^{}]*)\}", fill, path)


def _suggestion(name: str, known: dict[str, Any]) -> str:
    close = difflib.get_close_matches(name.lower(), [*known, *SPELLINGS, "action"], 1)
    return f". Did you mean {close[0].replace('_', '-')!r}?" if close else ""

"""What a method declares of itself. It imports nothing heavy, so that --help is quick."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from daskclust.errors import InputError
from daskclust.methods.parameters import CentreParameters, Parameters

if TYPE_CHECKING:
    from daskclust.methods.algorithm import Algorithm

ColumnKinds = Literal["numbers", "categories", "both"]


class Flag(NamedTuple):
    """A parameter that the command also takes."""

    parameter: str
    help: str
    values: tuple[str, ...] | Literal["switch", "count", "number", "distances", "names"]


@dataclass(frozen=True)
class Method:
    name: str
    """For --method, and in model files."""
    title: str
    takes: ColumnKinds
    parameters: type[Parameters]
    flags: tuple[Flag, ...]
    """Beyond those that the command has for all methods."""
    algorithm_path: str
    cost_name: str = "Cost"
    finds_dense_regions: bool = False
    """If so, clusters may have any shape, and a low silhouette is no fault."""
    command_defaults: tuple[tuple[str, object], ...] = ()
    """Where the command does more unasked than an estimator would."""

    @cached_property
    def algorithm(self) -> "Algorithm":
        return resolve_name(self.algorithm_path)()

    @property
    def parameter_names(self) -> set[str]:
        return {own.name for own in fields(self.parameters)}

    def accepts(self, values: Mapping[str, Any]) -> bool:
        try:
            self.parameters(**values).check()
        except (TypeError, InputError):
            return False
        return True

    @property
    def can_update(self) -> bool:
        return issubclass(self.parameters, CentreParameters)

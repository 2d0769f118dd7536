"""What a job is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from daskclust.engine.cluster import ClusterOptions
from daskclust.model.levels import level_column
from daskclust.options import Action


@dataclass(frozen=True)
class Job:
    action: Action
    inputs: Sequence[str]
    out: str
    model: str | None = None
    method: str = "auto"
    parameters: dict[str, Any] = field(default_factory=dict)
    """The estimator's parameters that the user set."""
    weight_column: str | None = None
    keep_numbers: str | bool | None = None
    """An earlier model. In a scheduled job, True stands for the latest."""
    will_be_updated: bool = False
    """Whether this fit starts a series of updates, which its method must then allow."""
    only_new: bool = False
    """Label only the rows that the model has not learnt."""
    where: str | None = None
    keep_columns: Sequence[str] = ()
    """All, if there are none."""
    partition_by: Sequence[str] = ()
    overwrite: bool = False
    report: bool = True
    label_column: str = "cluster"
    distance_column: str | None = None
    text_column: str | None = None
    names: dict[int, str] = field(default_factory=dict)
    """By label, over those that the model has."""
    totals: Sequence[str] = ()
    title: str | None = None
    cluster: ClusterOptions = field(default_factory=ClusterOptions)
    command: str = ""
    notes: Sequence[str] = ()
    """What the summary must say of how this job came about."""

    def column_of(self, level: str) -> str:
        return level_column(self.label_column, level)

    @classmethod
    def from_options(cls, action: Action, command: str, options: dict[str, Any]) -> "Job":
        """Sort the command line's options into the job's own, the cluster's and the estimator's."""
        rest = {name: value for name, value in options.items() if value is not None}
        own, cluster = (
            {f.name: rest.pop(f.name) for f in fields(kind) if f.name in rest} for kind in (cls, ClusterOptions)
        )
        if "k_min" in rest or "k_max" in rest:
            rest["k_range"] = rest.pop("k_min", None), rest.pop("k_max", None)
        if rest.get("scale") == "none":
            rest["scale"] = None
        return cls(action, **own, parameters=rest, cluster=ClusterOptions(**cluster), command=command)

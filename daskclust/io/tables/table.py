"""What a data file is, and what every table format offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.storage import Storage
from daskclust.io.tables.columns import TableColumns


class File(NamedTuple):
    storage: Storage
    path: str
    keys: dict[str, Any]
    """Its partition's values: text from hive folders, or typed values from a table's log."""
    table: TableColumns | None = None


class Edit(NamedTuple):
    """The same rows, before and after some of their values were changed."""

    before: list[File]
    after: list[File]


class PastRows(NamedTuple):
    """The rows that a table is known to have held, some of which `edits` may have changed."""

    versions: list[list[File]]
    """The files of one version, or of several if the table has gone back."""
    edits: Sequence[Edit] = ()


class Table(ABC):
    """The current version of a table."""

    id: str
    version: int
    """Greater for a later one."""
    version_id: int
    """Tells it from another version of that number, as in a table that was put back from a copy."""
    files: list[File]

    @abstractmethod
    def past_rows(self, learnt: dict[int, int]) -> PastRows | None:
        """From the id of each version that was learnt, in the order of learning. None if the log lacks them."""


def versions_since(learnt: dict[int, int], version: int) -> list[int]:
    """A table that went back to `version` may hold rows of the learnt version before that, and of any after it."""
    first = max((own for own in learnt if own <= version), default=version)
    return [own for own in learnt if own >= first]


def unreadable(table_format: str, root: str, cause: str) -> InputError:
    return InputError(f"the {table_format} table {display(root)} {cause}")

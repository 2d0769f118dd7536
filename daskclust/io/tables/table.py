"""What a data file is, and what every table format offers."""

from abc import ABC, abstractmethod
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


class PastRows(NamedTuple):
    """The rows that a table has gained no row since: those of `files`, less those of `retracted`."""

    files: list[File]
    retracted: list[File]


class Table(ABC):
    """The current version of a table."""

    id: str
    version: int
    files: list[File]

    @abstractmethod
    def past_rows(self, version: int) -> PastRows | None:
        """The rows of an earlier version, with any edits since. None if the log no longer goes back so far."""


def unreadable(table_format: str, root: str, cause: str) -> InputError:
    return InputError(f"the {table_format} table {display(root)} {cause}")

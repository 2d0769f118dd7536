"""Recognising a table by its folder, and opening it."""

import posixpath
import re
from collections.abc import Callable
from importlib import import_module
from typing import Literal

from daskclust.errors import InputError
from daskclust.formatting import display
from daskclust.io.storage import Storage
from daskclust.io.tables.table import Table, unreadable

TableFormat = Literal["Delta", "Iceberg", "Hudi"]

ICEBERG_METADATA = re.compile(r"v?(?P<version>\d+)(-[0-9a-f-]+)?(\.gz)?\.metadata\.json(\.gz)?")
READERS = {"Delta": ("delta", "deltalake"), "Iceberg": ("iceberg", "pyiceberg")}  # Our extra, and its package.


def format_of(storage: Storage, folder: str, holds: Callable[[str], bool]) -> TableFormat | None:
    """`holds` says whether the folder has a subfolder of a given name."""
    if holds("_delta_log"):
        return "Delta"
    if holds(".hoodie"):
        return "Hudi"
    if holds("metadata") and any(is_iceberg_metadata(entry.path) for entry in storage.entries(f"{folder}/metadata")):
        return "Iceberg"
    return None


def is_iceberg_metadata(path: str) -> bool:
    return bool(ICEBERG_METADATA.fullmatch(posixpath.basename(path)))


def open_table(table_format: TableFormat, storage: Storage, path: str) -> Table:
    if table_format not in READERS:
        raise unreadable(table_format, path, "is in a format that daskclust cannot read. Export its rows as Parquet")
    extra, package = READERS[table_format]
    try:
        import_module(package)
    except ImportError as error:
        raise unreadable(
            table_format, path, f"needs the package {package}: pip install 'daskclust[{extra}]'"
        ) from error
    return import_module(f"daskclust.io.tables.{extra}").open_table(storage, path)


def inside_table(path: str, table_format: TableFormat, root: str) -> InputError:
    remedy = f"Give {display(root)} itself" if table_format in READERS else "Export its rows as Parquet"
    return InputError(
        f"{display(path)} lies inside the {table_format} table {display(root)}, whose files may hold deleted or "
        f"repeated rows. {remedy}"
    )

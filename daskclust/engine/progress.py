"""How a pass tells whoever is watching how far it is."""

from collections.abc import Callable
from contextvars import ContextVar

Watcher = Callable[[str, int, int], None]
"""Called with a pass's title, its finished partitions, and their total."""

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)

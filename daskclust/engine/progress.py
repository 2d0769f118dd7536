"""How a pass tells whoever is watching how far it is."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

Watcher = Callable[[str, int, int], None]
"""Called with a pass's title, its finished partitions, and their total."""

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def watched(items: Sequence[T], title: str) -> Iterator[T]:
    """The items of a long loop on the driver, which the watcher follows as it would a pass's partitions."""
    watch = watcher.get()
    for done, item in enumerate(items):
        if watch:
            watch(title, done, len(items))
        yield item
    if watch:
        watch(title, len(items), len(items))

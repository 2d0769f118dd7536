"""How a pass tells whoever is watching how far it is."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

Watcher = Callable[[str, int, int], None]
"""Called with a pass's title, its finished partitions, and their total."""

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def watched(items: Collection[T], title: str) -> Iterator[T]:
    """The items of a long loop on the driver, which the watcher follows as it would a pass's partitions."""
    if len(items) > 1:
        log.info(title)
    watch = watcher.get()
    for done, item in enumerate(items):
        if watch:
            watch(title, done, len(items))
        yield item
    if watch:
        watch(title, len(items), len(items))

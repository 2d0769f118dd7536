"""A dataset as partitions, each a stream of chunks, with map and tree-reduce over them."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import CancelledError
from functools import partial
from itertools import accumulate, chain, count, pairwise
from typing import Any, Generic, TypeVar
from uuid import uuid4

from dask.delayed import Delayed, delayed

from daskclust.engine import scheduler
from daskclust.errors import InputError

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")
Rows = TypeVar("Rows", bound=Sized)
Part = TypeVar("Part")

CHUNK_BYTES = 16 << 20  # Bounds the memory of a pass. This and the next three were set on the benchmarks.
FAN_IN = 8  # Results that one task merges.
MIN_TASKS, TASKS_PER_THREAD = 64, 4  # A pass takes at most the larger of the two counts.
SMALL_BYTES = 4 * CHUNK_BYTES  # So little fits anywhere, without asking the workers.
CACHE_SHARE = 0.45  # Of the workers' memory. Dask starts to spill at 0.6.


class Partitions(Generic[T]):
    """A task takes one partition or several. It streams their chunks, so a pass needs little memory.

    `parts` are plain objects or Delayed ones, and `read` turns one into its chunks. `local` parts live
    in this process, and are worked on by its threads rather than sent to a cluster.
    """

    def __init__(
        self, parts: Sequence[Any], read: Callable[[Any], Iterable[T]] = iter, local: bool = False, n_bytes: float = 0
    ) -> None:
        self.parts, self.read, self.local = parts, read, local
        self.n_bytes = n_bytes
        """The size given to `cache`."""

    def __len__(self) -> int:
        return len(self.parts)

    def map(self, function: Callable[..., R], *args: Any) -> "Partitions[R]":
        """Lazily apply `function(chunk, *args)`, inside whichever task reads the chunk."""
        return Partitions(self.parts, partial(_mapped, self.read, function, args), self.local, self.n_bytes)

    def stream(self, function: Callable[[Iterable[T]], Iterable[R]]) -> "Partitions[R]":
        """Lazily replace each partition's chunks with `function(chunks)`."""
        return Partitions(self.parts, partial(_apply, self.read, function), self.local)

    def zip(self, extras: Sequence[object], join: Callable[[Iterable[T], Any], Iterable[R]]) -> "Partitions[R]":
        """Give each partition one extra value: its chunks become `join(chunks, extra)`."""
        pairs = [
            delayed(_pair)(as_argument(part), as_argument(extra))
            if isinstance(part, Delayed) or isinstance(extra, Delayed)
            else (part, extra)
            for part, extra in zip(self.parts, extras, strict=True)
        ]
        return Partitions(pairs, partial(_joined, self.read, join), self.local)

    def reduce(self, combine: Callable[[list[T]], T], title: str, fan_in: int = FAN_IN) -> T:
        """Merge all chunks in a tree of fixed order. With no chunks at all, the result is None."""
        fold = partial(_fold, combine, fan_in)
        if self._is_trivial():
            log.info(title)
            return fold(self.read(self.parts[0]))
        level = leaves = self.batched().tasks(fold, title)
        merge = _task_maker(partial(_call_with_all, fold), "merge")
        while len(level) > 1:
            level = [merge(*level[i : i + fan_in]) for i in range(0, len(level), fan_in)]
        return scheduler.compute(level[0], title, leaves, self.local)

    def reduce_rows(self, combine: Callable[[list[T]], T], title: str) -> T:
        """The same for work that needs some rows."""
        if (result := self.reduce(combine, title)) is None:
            raise InputError("the input has no rows")
        return result

    def collect(self, function: Callable[[Iterable[T]], R], title: str) -> list[R]:
        """Bring `function(chunks)` of each partition to the driver."""
        if self._is_trivial():
            log.info(title)
            return [function(self.read(self.parts[0]))]
        return scheduler.gather(self.tasks(function, title), title, self.local)

    def cache(self, n_bytes: float, title: str) -> "Partitions[T]":
        """Keep the chunks in memory if their `n_bytes` fit there. Otherwise each pass reads them again."""
        if not self.fits(n_bytes):
            return Partitions(self.parts, self.read, self.local, n_bytes)
        if self._is_trivial():
            return Partitions([list(self.read(self.parts[0]))], iter, self.local, n_bytes)
        kept = scheduler.keep(self.batched().tasks(list, title), title, self.local)
        return Partitions(kept, iter, self.local, n_bytes)

    def spread(self) -> "Partitions[T]":
        """Chunks that this process holds, one to a partition if that evens out the threads' work.

        A large row group is read by a few threads at most, and a remote one by one.
        """
        is_held = self.read is iter and all(isinstance(part, list) for part in self.parts)
        if not is_held or scheduler.active_client(self.local) or not any(self.parts):
            return self
        chunks = Partitions([[chunk] for part in self.parts for chunk in part], iter, self.local, self.n_bytes)
        return chunks if len(self) < TASKS_PER_THREAD * scheduler.thread_count(self.local) else self

    def recache(self, title: str) -> "Partitions[T]":
        """Keep the results of a `map` over cached chunks instead of those, if there is room.

        A Client frees each original as it goes, once the caller lets go of them. Threads hold both at once.
        """
        copies = 2 if scheduler.active_client(self.local) is None else 1
        return self.cache(self.n_bytes, title) if self.fits(copies * self.n_bytes) else self

    def beside(self, function: Callable[[T], R], n_bytes: float, title: str) -> "Partitions[tuple[T, R]]":
        """Pair each chunk with its result. The results are kept if their `n_bytes` fit, even if the chunks are not."""
        if not self.fits(n_bytes):
            return self.map(_with_result, function)
        batches = self.batched()
        return batches.zip(batches.map(function).cache(n_bytes, title).parts, zip)

    def fits(self, n_bytes: float) -> bool:
        if n_bytes <= SMALL_BYTES:
            return True
        return n_bytes <= CACHE_SHARE * sum(sorted(scheduler.worker_memory(self.local))[-len(self) :])

    def batched(self, most: int = MIN_TASKS) -> "Partitions[T]":
        """The same chunks in a few partitions a thread, since each task costs the scheduler milliseconds.

        Delayed parts stay as they are: joining them would move their data between workers.
        """
        if len(self) <= most or any(isinstance(part, Delayed) for part in self.parts):
            return self
        n_batches = min(max(most, TASKS_PER_THREAD * scheduler.thread_count(self.local)), len(self))
        ends = [len(self) * batch // n_batches for batch in range(n_batches + 1)]
        batches = [self.parts[start:stop] for start, stop in pairwise(ends)]
        return Partitions(batches, partial(_chained, self.read), self.local)

    def tasks(self, function: Callable[[Iterable[T]], object], title: str) -> list[Delayed]:
        """A task of `function(chunks)` for each partition. Their parameters travel once, as one node."""
        work, run = shared(partial(_apply, self.read, function)), _task_maker(call_unboxed, title)
        return [run(work, as_argument(part)) for part in self.parts]

    def _is_trivial(self) -> bool:
        return self.local and len(self) == 1 and not isinstance(self.parts[0], Delayed)


def shared(value: object) -> Delayed:
    """One graph node for a value that many tasks use. Unlike scattered data, it survives a lost worker."""
    return delayed(unbox)(_Box(value))


def numbered(chunks: Partitions[Rows], lengths: Sequence[int]) -> Partitions[tuple[int, Rows]]:
    """Pair each chunk with the number of its first row, given the rows in each partition."""
    return chunks.zip(first_rows(lengths), count_from)


def first_rows(lengths: Sequence[int]) -> list[int]:
    return list(accumulate(lengths[:-1], initial=0))


def count_from(chunks: Iterable[Rows], start: int) -> Iterator[tuple[int, Rows]]:
    for chunk in chunks:
        yield start, chunk
        start += len(chunk)


def total(values: list[Any]) -> Any:
    """The `combine` of reductions that add up."""
    return sum(values[1:], values[0])


class _Box:
    """Keeps Dask from searching a value for collections, or taking it for a key or a task."""

    def __init__(self, value: object) -> None:
        self.value = value


def as_argument(value: object) -> Delayed | _Box:
    return value if isinstance(value, Delayed) else _Box(value)


def unbox(value: Any) -> Any:
    return value.value if isinstance(value, _Box) else value


def call_unboxed(function: Callable[..., R], *args: object) -> R:
    return function(*map(unbox, args))


def _task_maker(function: Callable[..., object], title: str) -> Callable[..., Delayed]:
    """Dask learns how long tasks take by their names, and would move data to share out what it takes for long ones."""
    name = f"{title.partition(',')[0].lower().replace(' ', '_')}-{uuid4().hex}"
    call, numbers = delayed(function), count()
    return lambda *args: call(*args, dask_key_name=(name, next(numbers)))


def _pair(part: object, extra: object) -> tuple[object, object]:
    return unbox(part), unbox(extra)


def _apply(read: Callable[[Part], Iterable[T]], function: Callable[[Iterable[T]], R], part: Part) -> R:
    return function(_until_stopped(read(part)))


def _until_stopped(chunks: Iterable[T]) -> Iterator[T]:
    for chunk in chunks:
        if scheduler.stopping.is_set():
            raise CancelledError
        yield chunk


def _mapped(read: Callable[[Part], Iterable[T]], function: Callable[..., R], args: tuple, part: Part) -> Iterator[R]:
    return (function(chunk, *args) for chunk in read(part))


def _with_result(chunk: T, function: Callable[[T], R]) -> tuple[T, R]:
    return chunk, function(chunk)


def _chained(read: Callable[[Part], Iterable[T]], parts: Sequence[Part]) -> Iterable[T]:
    return chain.from_iterable(map(read, parts))


def _joined(read: Callable[[Part], Iterable[T]], join: Callable[..., Iterable[R]], pair: tuple) -> Iterable[R]:
    part, extra = pair
    return join(read(part), extra)


def _fold(combine: Callable[[list[T]], T], fan_in: int, values: Iterable[T | None]) -> Any:
    held: list[T] = []
    for value in values:
        if value is not None:
            held = [combine(held), value] if len(held) == fan_in else [*held, value]
    return combine(held) if len(held) > 1 else next(iter(held), None)


def _call_with_all(function: Callable[[Iterable[T]], R], *values: T) -> R:
    return function(values)

"""Graphs that are not a plain map and reduce: tasks that take one another's results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from math import isqrt
from operator import getitem
from typing import Any, TypeAlias
from uuid import uuid4

from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, TaskRef
from dask.task_spec import Task as TaskNode

from daskclust.engine import scheduler
from daskclust.engine.partitions import Partitions, R, T, shared

DIRECT_SHUFFLE = 16  # With no more partitions or targets than this, a task for each pair of them is affordable.

Task: TypeAlias = Delayed | T  # The result itself, if tasks are eager or kept by threads.
Buckets = list[list[Any]]  # A list of pieces for each target.


@dataclass(frozen=True)
class Tasks:
    """Makes and runs tasks. If `eager`, a task is just a call on the driver, so small input pays for no graph."""

    local: bool
    eager: bool = False

    def call(self, function: Callable[..., object], *args: object) -> Task:
        if self.eager:
            return function(*self.get(args, "Collecting results"))
        # Built directly, since `delayed` takes three times as long to search the arguments and to name the task.
        key = f"{getattr(function, '__name__', 'read')}-{uuid4().hex}"
        inputs: list[Any] = [own for own in args if isinstance(own, Delayed)]
        nodes = (TaskRef(own.key) if isinstance(own, Delayed) else DataNode(None, own) for own in args)
        return Delayed(key, HighLevelGraph.from_collections(key, {key: TaskNode(key, function, *nodes)}, inputs))

    def share(self, value: object) -> Task:
        """A value for many tasks, which travels once."""
        return value if self.eager else shared(value)

    def get(self, tasks: Sequence[Task], title: str) -> list[Any]:
        """Bring the results to the driver."""
        lazy = [task for task in tasks if isinstance(task, Delayed)]
        results = iter(scheduler.gather(lazy, title, self.local) if lazy else ())
        return [next(results) if isinstance(task, Delayed) else task for task in tasks]

    def read(self, function: Callable[[Any], R], kept: Sequence[Task], title: str) -> list[R]:
        """Bring a cheap function of each kept result to the driver. What threads keep is there already."""
        return self.get(
            [self.call(function, own) if isinstance(own, Delayed) else function(own) for own in kept], title
        )

    def stream(self, tasks: Sequence[Task], title: str) -> Iterator[Any]:
        """Like `get`, but one at a time, for results too large to hold twice."""
        kept = self.keep(tasks, title)[::-1]
        while kept:
            yield result.compute(**scheduler.AS_BUILT) if isinstance(result := kept.pop(), Delayed) else result

    def keep(self, tasks: Sequence[Task], title: str) -> list[Task]:
        """Run the tasks and leave their results on the workers, as arguments for later tasks."""
        return list(tasks) if self.eager else scheduler.keep(tasks, title, self.local)

    def keep_fields(self, tasks: Sequence[Task], n_fields: int, title: str) -> list[list[Task]]:
        """The same for tasks that give tuples, field by field, so that each is moved, spilled and freed by itself."""
        kept = self.keep([self.call(getitem, task, field) for task in tasks for field in range(n_fields)], title)
        return [kept[field::n_fields] for field in range(n_fields)]

    def split(self, task: Task[Sequence[T]], count: int) -> list[Task[T]]:
        """A task for each item of a task's result."""
        return [self.call(getitem, task, place) for place in range(count)]

    def shuffle(self, chunks: Partitions[T], split: Callable[[Iterable[T]], Buckets], count: int) -> list[list[Task]]:
        """For each of `count` targets, lists that together hold its pieces. `split` buckets a partition."""
        splits = chunks.collect(split, "Sorting rows") if self.eager else chunks.batched().tasks(split, "Sorting rows")
        if min(count, len(splits)) <= DIRECT_SHUFFLE:
            return self._by_target(splits, count)
        # A task for every partition and target would be millions. So they are shuffled in two stages.
        width, targets = isqrt(count), []
        for first in range(0, count, width):
            shares = [self.call(getitem, buckets, slice(first, first + width)) for buckets in splits]
            pooled = [self.call(_pool, *shares[start : start + width]) for start in range(0, len(shares), width)]
            targets += self._by_target(pooled, min(width, count - first))
        return targets

    def _by_target(self, splits: Sequence[Task], count: int) -> list[list[Task]]:
        return [[self.call(getitem, buckets, target) for buckets in splits] for target in range(count)]


def _pool(*splits: Buckets) -> Buckets:
    return [list(chain(*pieces)) for pieces in zip(*splits, strict=True)]

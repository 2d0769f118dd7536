import dask
import numpy as np
import pytest

from daskclust.engine import scheduler
from daskclust.engine.partitions import Partitions, total
from daskclust.engine.progress import watcher


@pytest.mark.parametrize("n_parts", [1, 3, 70])
def test_reduction_keeps_the_order_and_skips_empty_partitions(n_parts):
    parts = [[] if number % 3 == 1 else [[number, chunk] for chunk in range(11)] for number in range(n_parts)]
    assert Partitions(parts).reduce(total, "") == [value for part in parts for chunk in part for value in chunk]


def test_many_partitions_share_a_few_tasks(client):
    heard = []
    token = watcher.set(lambda title, done, count: heard.append(count))
    assert Partitions([[[number]] for number in range(5000)]).reduce(total, "") == list(range(5000))
    watcher.reset(token)
    assert set(heard) == {64}


def test_no_chunks_reduce_to_none():
    assert Partitions([[], []]).reduce(total, "") is None


def test_values_that_look_like_tasks_stay_values():
    parts = [[(len, "abc")], [(len, "de")]]
    assert Partitions(parts).collect(list, "") == parts


@pytest.mark.parametrize(("n_bytes", "expected_reads"), [(1, 4), (1e15, 12)])
def test_data_is_read_once_if_it_fits_and_again_if_not(n_bytes, expected_reads):
    reads = []
    parts = [dask.delayed(lambda number: reads.append(number) or [number])(number) for number in range(4)]
    cached = Partitions(parts).cache(n_bytes, "")
    assert [cached.reduce(total, "") for _ in range(3)] == [6, 6, 6]
    assert len(reads) == expected_reads


def test_cached_partitions_live_on_the_workers(client):
    cached = Partitions([[size] for size in (10, 20, 30)]).map(np.ones).cache(1, "")
    assert cached.map(np.sum).reduce(total, "") == 60
    assert sum(map(len, client.has_what().values())) >= 3
    assert len(scheduler.worker_memory()) == 2


def test_the_watcher_hears_of_every_partition(client):
    heard = []
    token = watcher.set(lambda *progress: heard.append(progress))
    assert Partitions([[1], [2], [3]]).reduce(total, "Adding") == 6
    watcher.reset(token)
    assert heard == [("Adding", done, 3) for done in range(4)]


def test_held_chunks_are_spread_over_the_threads_in_order():
    spread = Partitions([[[1], [2], [3]], [], [[4]]], local=True).cache(0, "").spread()
    assert (len(spread), spread.reduce(total, "")) == (4, [1, 2, 3, 4])


def test_a_scheduler_that_the_user_set_is_used():
    calls = []

    def get(graph, keys, **options):
        calls.append(keys)
        return dask.get(graph, keys)

    with dask.config.set(scheduler=get):
        assert Partitions([[1], [2]]).reduce(total, "") == 3
    assert len(calls) == 1

import dask
import pytest

from daskclust.engine.partitions import Partitions
from daskclust.engine.tasks import Tasks


@pytest.mark.parametrize(("n_parts", "count"), [(3, 5), (17, 17), (60, 50)])
def test_a_shuffle_delivers_every_piece_in_order_with_few_tasks(n_parts, count):
    def split(chunks):
        chunks = list(chunks)
        return [[(chunk, target) for chunk in chunks] for target in range(count)]

    tasks = Tasks(local=True)
    targets = tasks.shuffle(Partitions([[part] for part in range(n_parts)], list), split, count)
    joined = [tasks.call(lambda *lists: [piece for own in lists for piece in own], *own) for own in targets]
    assert tasks.get(joined, "") == [[(part, target) for part in range(n_parts)] for target in range(count)]
    assert n_parts < 50 or len(dask.delayed(print)(*joined).dask) < n_parts * count / 2

from distributed.system import MEMORY_LIMIT

from daskclust.engine.machine import cgroup_limits, memory_limit


def test_the_limit_is_the_one_that_workers_heed():
    assert memory_limit() == MEMORY_LIMIT


def test_a_container_limits_memory_under_either_version_of_cgroups(tmp_path):
    (tmp_path / "memory").mkdir()
    for name, text in {"memory/memory.limit_in_bytes": "5000\n", "memory.max": "max\n", "memory.high": "70\n"}.items():
        (tmp_path / name).write_text(text)
    assert cgroup_limits(tmp_path) == [5000, 70]

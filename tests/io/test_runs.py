import os

import pytest

from daskclust.io.runs import last_finished
from daskclust.io.storage import LOCAL

EARLIER, LATER = "2026-03-01T021700.123456-3fa9c1", "2026-03-02T021700.123456-0b12de"


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["model.npz"], LATER),
        (["model.npz", "_SUCCESS", "_staging-1"], LATER),
        (["model.npz", "_staging-1"], EARLIER),
        (["summary.json"], EARLIER),
    ],
)
def test_a_run_stays_finished_after_its_mark_expires(tmp_path, names, expected):
    for time, (run, own) in enumerate({EARLIER: ["model.npz", "_SUCCESS"], LATER: names}.items()):
        (tmp_path / run).mkdir()
        for name in own:
            (tmp_path / run / name).touch()
            os.utime(tmp_path / run / name, (time, time))
    assert last_finished(LOCAL, str(tmp_path)) == expected

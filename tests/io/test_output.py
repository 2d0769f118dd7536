import os
from pathlib import Path

import pytest

from daskclust import InputError
from daskclust.errors import RunError
from daskclust.io.output import Output


def write_run(out, text, overwrite=False):
    with Output(out, overwrite).staged() as folder:
        for name in (f"labels/part-{ord(text[0])}.parquet", "model.npz", "summary.json"):
            Path(folder, name).write_text(text)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "source", ["data", "data/", "link", "data/*.parquet", "data/**/*.parquet", "data/part.0.parquet"]
)
@pytest.mark.parametrize("out", ["data", "./data/../data", "link", ".", "file://{}/data"])
def test_output_that_is_or_holds_the_input_is_refused_however_spelled(data, monkeypatch, source, out):
    monkeypatch.chdir(data.parent)
    os.symlink("data", "link")
    with pytest.raises(InputError, match="inside the input"):
        Output(out.format(data.parent), True).refuse_overlap([source])


def test_output_inside_the_input_is_refused_but_a_sibling_is_not(data):
    (data.parent / "link").symlink_to(data)
    with pytest.raises(InputError, match="inside the input"):
        Output(data.parent / "link" / "new" / "run", False).refuse_overlap([data])
    Output(f"{data}-run", False).refuse_overlap([data])


def test_overwrite_replaces_a_run_and_leaves_nothing_stale(tmp_path):
    write_run(tmp_path / "run", "old")
    with pytest.raises(InputError, match="--overwrite"):
        write_run(tmp_path / "run", "new")
    write_run(tmp_path / "run", "new", overwrite=True)
    assert contents(tmp_path / "run") == {
        "labels/part-110.parquet": b"new",
        "model.npz": b"new",
        "summary.json": b"new",
        "_SUCCESS": b"",
    }


@pytest.mark.parametrize("is_run", [False, True])
@pytest.mark.parametrize("name", ["thesis.txt", "labels/mine.parquet"])
def test_overwrite_never_deletes_anything_else(tmp_path, is_run, name):
    if is_run:
        write_run(tmp_path, "old")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("precious")
    with pytest.raises(InputError, match="will not replace it"):
        write_run(tmp_path, "new", overwrite=True)
    assert (tmp_path / name).read_text() == "precious"


@pytest.mark.parametrize("has_earlier", [False, True])
def test_a_failed_run_changes_nothing(tmp_path, has_earlier):
    if has_earlier:
        write_run(tmp_path / "run", "old")
    before = contents(tmp_path)
    with pytest.raises(ZeroDivisionError), Output(tmp_path / "run", True).staged() as folder:
        Path(folder, "model.npz").write_text(str(1 / 0))
    assert contents(tmp_path) == before
    assert (tmp_path / "run").exists() == has_earlier


def test_of_two_overlapping_runs_the_first_to_finish_stays(tmp_path):
    with pytest.raises(RunError, match="another run"), Output(tmp_path, False).staged():
        write_run(tmp_path, "quick")
    assert contents(tmp_path)["model.npz"] == b"quick"


@pytest.mark.parametrize("moves", range(7))
def test_a_failure_while_moving_in_puts_the_earlier_run_back(tmp_path, monkeypatch, moves):
    write_run(tmp_path, "old")
    before, left, rename = contents(tmp_path), iter(range(-moves, 99)), os.rename
    monkeypatch.setattr(os, "rename", lambda *paths: rename(*paths) if next(left) else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_run(tmp_path, "new", overwrite=True)
    assert contents(tmp_path) == before

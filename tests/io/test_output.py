import os
from itertools import count

import pytest

from daskclust import InputError
from daskclust.errors import RunError
from daskclust.io.output import Output


def write_run(out, text, overwrite=False, parts=None):
    with Output(out, overwrite).staged() as run:
        for name in (
            *(f"labels/part-{number}.parquet" for number in parts or [ord(text[0])]),
            "model.npz",
            "summary.json",
        ):
            run.write(name, text.encode())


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
    with pytest.raises(ZeroDivisionError), Output(tmp_path / "run", True).staged() as run:
        run.write("model.npz", bytes(1 // 0))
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


def stored(store, folder="run"):
    """The objects of a run, without any staging folder."""
    paths = [path for path in store.fs.find(f"{store.url}/{folder}") if "_staging" not in path and path[-1] != "/"]
    return {path.split("/", 2)[2]: store.fs.cat_file(path) for path in paths}


def whole_run(text, parts):
    names = [*(f"labels/part-{number}.parquet" for number in parts), "model.npz", "summary.json"]
    return dict.fromkeys(names, text.encode()) | {"_SUCCESS": b""}


@pytest.mark.parametrize("lasting", [False, True])
def test_whichever_write_fails_a_marked_run_is_whole(store, lasting):
    old, new, outcomes = whole_run("old", [0, 1]), whole_run("new", [0]), set()
    for failing in range(5, 16):  # Requests before these only write the staged files, and later ones delete them.
        store.fault, folder, writes = lambda *_: None, f"run{failing}", count()
        for name, content in old.items():
            store.fs.pipe_file(f"{store.url}/{folder}/{name}", content)

        def fault(method, path, headers, failing=failing, writes=writes):
            number = next(writes) if method in ("PUT", "DELETE", "POST") else -1
            return 403 if number == failing or (lasting and number > failing) else None

        store.fault = fault
        try:
            write_run(f"{store.url}/{folder}", "new", True, [0])
            assert stored(store, folder) == new
            outcomes.add("new")
        except (OSError, RunError):
            is_unmarked = lasting and "_SUCCESS" not in stored(store, folder)
            assert is_unmarked or stored(store, folder) == old
            outcomes.add("unmarked" if is_unmarked else "old")
    assert outcomes == ({"old", "unmarked", "new"} if lasting else {"old", "new"})


def test_a_retry_mends_an_overwrite_that_could_not_be_undone(store):
    write_run(f"{store.url}/run", "old", parts=[0, 1])
    store.fault = lambda method, path, _: 403 if method == "PUT" and path.endswith("run/model.npz") else None
    with pytest.raises(RunError, match=r"has no _SUCCESS.*earlier run is whole in .*/replaced"):
        write_run(f"{store.url}/run", "new", True, [0])
    store.fault = lambda *_: None
    write_run(f"{store.url}/run", "new", parts=[0])
    assert len(store.fs.find(f"{store.url}/run")) == 4
    assert stored(store) == whole_run("new", [0])


@pytest.mark.parametrize("status", [403, 204])  # The second claims to have deleted.
@pytest.mark.parametrize("refused", ["", "/labels/"])
def test_refused_deletes_leave_the_earlier_run(store, status, refused):
    write_run(f"{store.url}/run", "old", parts=range(4))
    store.fault = lambda method, path, _: status if method in ("DELETE", "POST") and refused in path else None
    with pytest.raises((OSError, RunError)):
        write_run(f"{store.url}/run", "new", True, [0])
    assert stored(store) == whole_run("old", range(4))


@pytest.mark.parametrize("name", ["run[1]", "run*"])
def test_a_name_like_a_pattern_touches_no_other_run(store, name):
    write_run(f"{store.url}/run1", "other", parts=[0])
    write_run(f"{store.url}/{name}", "old", parts=[0, 1])
    write_run(f"{store.url}/{name}", "new", True, [0])
    assert stored(store, "run1") == whole_run("other", [0])
    assert stored(store, name) == whole_run("new", [0])


def test_folder_markers_are_neither_files_nor_foreign(store):
    for key in ("run/", "run/labels/", "run/labels_$folder$"):
        store.fs.call_s3("put_object", Bucket=store.url.removeprefix("s3://"), Key=key)
    write_run(f"{store.url}/run", "old", parts=[0, 1])
    write_run(f"{store.url}/run", "new", True, [0])
    assert {name: text for name, text in stored(store).items() if text} == dict.fromkeys(
        ["labels/part-0.parquet", "model.npz", "summary.json"], b"new"
    )


def test_two_dots_fool_no_guard(data):
    with pytest.raises(InputError, match="inside the input"):
        Output(f"{data}/new/..", False).refuse_overlap([data])
    write_run(f"{data}/new/../../run", "text")
    assert (data.parent / "run" / "_SUCCESS").exists()
    assert not (data / "new").exists()

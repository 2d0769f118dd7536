import ntpath
import os
import shutil
import subprocess

import pyarrow as pa
import pytest

from daskclust import InputError, load
from daskclust.errors import ClusteringWarning, RunError
from daskclust.io.inputs import open_source
from daskclust.io.output import Output
from tests.support import labelled, read_all, run, write


def test_only_data_files_are_read_in_natural_order(tmp_path):
    for name, value in {"part.10.parquet": 3, "part.2.parquet": 2, "000000_0": 1}.items():
        write(tmp_path / name, x=[value])
    for name in ("_temporary/0/part.parquet", ".1.parquet", ".hidden/part.parquet", "_metadata"):
        write(tmp_path / name, x=[99])
    for name in ("_SUCCESS", ".part.2.parquet.crc", "no-bytes.parquet"):
        (tmp_path / name).touch()
    write(tmp_path / "no-rows.parquet", x=pa.array([], pa.string()))
    assert read_all(tmp_path)["x"].to_pylist() == [1, 2, 3]
    assert read_all([tmp_path / "part.*", tmp_path])["x"].to_pylist() == [2, 3, 1]


def test_linked_folders_and_odd_names_are_read(tmp_path):
    write(tmp_path / "elsewhere" / "part.parquet", x=[1])
    write(tmp_path / "data [new]" / "a b.parquet", x=[2])
    (tmp_path / "data [new]" / "linked").symlink_to(tmp_path / "elsewhere")
    assert read_all(tmp_path / "data [new]")["x"].to_pylist() == [2, 1]


def test_hive_keys_keep_their_spelling(tmp_path):
    for folder in ("zip=00123/month=2", "zip=a%2Fb/month=10", "zip=__HIVE_DEFAULT_PARTITION__/month=1"):
        write(tmp_path / folder / "part.parquet", x=[1])
    assert read_all(tmp_path).to_pydict() == {"x": [1] * 3, "zip": ["00123", None, "a/b"], "month": [2, 1, 10]}


def test_a_glob_gives_the_same_keys_whether_or_not_the_shell_expands_it(tmp_path):
    for month in (1, 2):
        write(tmp_path / f"month={month}" / "part.parquet", x=[1])
    assert read_all(sorted(tmp_path.iterdir())) == read_all(tmp_path / "month=*") == read_all(tmp_path)


@pytest.mark.parametrize("pattern", ["", "*", "*/*.parquet", "**/*.parquet"])
def test_a_folder_that_cannot_be_listed_is_an_error_not_lost_rows(data, monkeypatch, pattern):
    def scandir(path, real=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    (data / "locked").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)  # Permissions would not stop root.
    with pytest.raises(InputError, match="locked: Permission denied"):
        open_source(data / pattern)


@pytest.mark.parametrize("pattern", ["", "*", "*/*.parquet", "**/*.parquet"])
@pytest.mark.parametrize(("status", "error"), [(403, InputError), (503, RunError)])
def test_so_is_a_prefix_that_the_store_will_not_list(store, data, pattern, status, error):
    for day in (1, 2):
        store.fs.put(f"{data}/", f"{store.url}/in/day={day}/", recursive=True)
    assert len(read_all(f"{store.url}/in/{pattern}")) == 1200
    store.fault = lambda method, path, _: status if "prefix=in%2Fday%3D2" in path else None
    with pytest.raises(error, match=r"cannot list .*day=2"):
        open_source(f"{store.url}/in/{pattern}")


@pytest.mark.parametrize("pattern", ["*", "*/", "*/*", "*/*/*", "*/*/*/*.parquet", "**/*.parquet", "**"])
@pytest.mark.parametrize("shell_expands", [False, True])
def test_a_folder_a_glob_and_its_expansion_give_the_same_rows_and_keys(tmp_path, pattern, shell_expands):
    folder = tmp_path / "data"
    write(folder / "year=2026" / "batch" / "month=1" / "part.parquet", x=[1])
    write(tmp_path / "elsewhere" / "part.parquet", x=[2])
    (folder / "year=2026" / "batch" / "month=2").symlink_to(tmp_path / "elsewhere")
    (folder / "year=2026" / "batch" / "month=3").mkdir()
    for hidden in ("_temporary/0/task/part.parquet", "_backup/a/b/part.parquet", "_metadata", "_common_metadata"):
        write(folder / hidden, x=[99])
    (folder / "_SUCCESS").touch()
    inputs = [f"{folder}/{pattern}"]
    if shell_expands:
        inputs = subprocess.check_output(["bash", "-O", "globstar", "-c", f"echo {inputs[0]}"], text=True).split()
    assert read_all(inputs) == read_all(folder)
    assert read_all(folder).to_pydict() == {"x": [1, 2], "year": [2026, 2026], "month": [1, 2]}


def test_a_hidden_name_that_is_singled_out_is_read(tmp_path):
    for value, name in enumerate(["_raw", "clean", "other", ".cache"]):
        write(tmp_path / name / "part.parquet", x=[value])
    assert read_all(tmp_path / "_raw")["x"].to_pylist() == [0]
    assert read_all([tmp_path / "_raw", tmp_path / "clean", tmp_path / ".cache"])["x"].to_pylist() == [0, 1, 3]


def test_one_partition_keeps_its_key(data, tmp_path):
    (tmp_path / "events").mkdir()
    data.rename(tmp_path / "events" / "month=1")
    summary = run("fit", tmp_path / "events" / "month=1", "--out", tmp_path / "run", "--no-report")
    assert labelled(tmp_path / "run")["month"].to_pylist() == [1] * 600
    assert summary["left_out"] == {"month": "a partition key"}


def test_a_folder_named_like_a_column_changes_nothing(tmp_path):
    write(tmp_path / "x=best" / "part.parquet", x=[1.0, 2.0])
    assert read_all(tmp_path / "x=best").to_pydict() == {"x": [1.0, 2.0]}
    assert not open_source(tmp_path / "x=best").structural


def test_links_in_a_circle_give_each_row_once(data):
    (data / "again").symlink_to(data)
    assert len(read_all(data)) == len(read_all(data / "**" / "*.parquet")) == 600


def test_a_glob_may_start_in_a_folder_with_brackets(tmp_path):
    write(tmp_path / "data[1]" / "part.parquet", x=[1])
    write(tmp_path / "data1" / "part.parquet", x=[2])
    assert read_all(tmp_path / "data[1]" / "*.parquet")["x"].to_pylist() == [1]


def test_backslashes_from_windows_hide_nothing_and_fool_no_guard(tmp_path, monkeypatch):
    def windows_realpath(path, real=os.path.realpath):
        return ntpath.normpath(real(path))

    write(tmp_path / "data" / "month=1" / "part.parquet", x=[1])
    write(tmp_path / "data" / "_temporary" / "part.parquet", x=[99])
    (tmp_path / "link").symlink_to(tmp_path / "data")
    windows_os = type(os)("os")
    vars(windows_os).update(vars(os), sep="\\", path=type(os)("path"))
    vars(windows_os.path).update(vars(os.path), realpath=windows_realpath)
    monkeypatch.setattr("daskclust.io.storage.os", windows_os)
    assert read_all(tmp_path / "data").to_pydict() == {"x": [1], "month": [1]}
    with pytest.raises(InputError, match="inside the input"):
        Output(tmp_path / "link" / "month=1" / "run", False).refuse_overlap([tmp_path / "data"])


def test_two_dots_lend_no_key_and_hide_nothing(tmp_path, monkeypatch):
    write(tmp_path / "data" / "part.parquet", x=[1])
    write(tmp_path / "more" / "part.parquet", x=[2])
    for folder in ("day=1", "_scratch"):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        assert read_all("../data").to_pydict() == {"x": [1]}
        assert read_all([tmp_path / "data", "../more/."]).to_pydict() == {"x": [1, 2]}
        assert read_all("../*/part.parquet").to_pydict() == {"x": [1, 2]}


def test_two_dots_after_a_link_lead_where_the_system_goes(tmp_path):
    write(tmp_path / "far" / "data" / "part.parquet", x=[1])
    write(tmp_path / "data" / "part.parquet", x=[99])
    (tmp_path / "far" / "day=1").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "far" / "day=1")
    assert read_all(f"{tmp_path}/link/../data").to_pydict() == {"x": [1]}


@pytest.mark.parametrize(
    ("link", "target"),
    [("current", "year=1"), ("current", "year=1/day=2"), ("year=1/a", "year=1/day=2"), ("a", "year=1/day=2/part")],
)
@pytest.mark.parametrize("pattern", ["", "*", "**/part", "*/*/part", "the shell's"])
def test_a_real_name_gives_the_keys_rather_than_a_link_to_it(tmp_path, link, target, pattern):
    for day in (1, 2):
        write(tmp_path / "year=1" / f"day={day}" / "part", x=[day])
    (tmp_path / link).symlink_to(tmp_path / target)
    inputs = sorted(tmp_path.iterdir()) if pattern == "the shell's" else tmp_path / pattern
    assert read_all(inputs).to_pydict() == {"x": [1, 2], "year": [1, 1], "day": [1, 2]}


@pytest.mark.parametrize("pattern", ["", "*", "*/", "*/*.parquet", "**/*.parquet"])
def test_a_link_to_nothing_is_an_error_not_lost_rows(tmp_path, pattern):
    write(tmp_path / "day=1" / "part.parquet", x=[1])
    (tmp_path / "day=2").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="day=2 is a link to something that does not exist"):
        open_source(f"{tmp_path}/{pattern}")
    assert len(read_all(tmp_path / "*=1" / "*.parquet")) == 1


@pytest.mark.parametrize("given", ["cluster=eu1/far=1/data", "cluster=eu1/far=1", "*/*/data/*.parquet"])
def test_a_key_above_the_input_gives_way_to_an_output_column(data, tmp_path, given):
    shutil.copytree(data, tmp_path / "x" / "cluster=eu1" / "far=1" / "data")
    summary = run("fit", tmp_path / "x" / given, "--out", tmp_path / "run", "--distance-column", "far", "--no-report")
    assert labelled(tmp_path / "run").column_names == ["a", "b", "cluster", "far"]
    assert set(labelled(tmp_path / "run")["cluster"].to_pylist()) == {0, 1, 2}
    assert sum("in the input's path" in note for note in summary["notes"]) == 2
    with pytest.warns(ClusteringWarning, match="cluster=eu1"):
        assert list(load(tmp_path / "run").label(tmp_path / "x" / given)) == ["a", "b", "far", "cluster"]


@pytest.mark.parametrize(("regions", "given"), [(["eu1"], ""), (["eu1", "eu2"], ""), (["eu1", "eu2"], "*")])
def test_a_key_of_the_dataset_itself_never_does(data, tmp_path, regions, given):
    for region in regions:
        shutil.copytree(data, tmp_path / "x" / f"cluster={region}")
    with pytest.raises(InputError, match="already has a column 'cluster'"):
        run("fit", tmp_path / "x" / given, "--out", tmp_path / "run")

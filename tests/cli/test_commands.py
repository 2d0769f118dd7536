import json
import os
import subprocess
import sys

import pytest

from tests.support import as_frame, blobs, shell, write_files


def test_help_imports_nothing_heavy():
    script = "import sys, daskclust.cli; sys.exit(bool({'numpy', 'dask', 'pyarrow', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
    assert "--columns" in shell("fit", "--help").stdout


def test_a_fit_imports_no_scikit_learn(data, tmp_path):
    result = shell("fit", data, "--out", tmp_path / "out", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0
    assert "daskclust.job.run" in result.stderr
    assert "sklearn" not in result.stderr


def test_a_table_of_numbers_needs_no_slow_import(data, tmp_path):
    for command in (["fit", data, "--out", tmp_path / "a"], ["predict", tmp_path / "a", data, "--out", tmp_path / "b"]):
        result = shell(*command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
        assert result.returncode == 0
        assert {"pyarrow", "pandas", "distributed", "scipy.sparse"} & imported == {"pyarrow"}


def test_the_demo_finds_its_segments_and_inspect_shows_them(tmp_path):
    demo = shell("demo", cwd=tmp_path)
    assert "5 clusters in 300,000 rows" in demo.stdout
    assert "customer_id is ID-like" in demo.stdout
    assert "zip is a code" in demo.stdout
    assert "-999 in days_since_order" in demo.stdout
    assert "standardised" in demo.stdout
    assert "Writing labels" in demo.stderr
    assert (tmp_path / "daskclust-demo" / "_SUCCESS").exists()
    shown = json.loads(shell("inspect", tmp_path / "daskclust-demo", "--json").stdout)
    assert shown["centres"]["basket_eur"] == pytest.approx([30, 22, 55, 45, 420], rel=0.05)
    assert all(title in demo.stdout for title in shown["descriptions"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--columns", "a,nope"], "no column 'nope'"),
        (["-k", "0"], "positive whole number"),
        (["--memory-limit", "x"], "4GB"),
    ],
)
def test_bad_input_exits_2_with_one_message(data, tmp_path, options, message):
    result = shell("fit", data, "--out", tmp_path / "run", "--quiet", *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "run").exists()


def test_names_stay_text_on_the_terminal(tmp_path):
    frame = as_frame(blobs()[0]).set_axis(["[/red]", "\x1b[2J"], axis=1)
    result = shell("fit", write_files(tmp_path / "in", frame), "--out", tmp_path / "run", "--quiet")
    assert result.stderr == ""
    assert min(result.stdout.count("[/red]"), result.stdout.count("\\x1b[2J")) >= 2
    assert "\x1b" not in result.stdout


def test_a_name_with_a_unit_in_brackets_is_shown_among_many_columns(tmp_path):
    frame = as_frame(blobs(width=10)[0]).rename(columns={"a": "price [EUR]"})
    shown = shell("fit", write_files(tmp_path / "data", frame), "--out", tmp_path / "run", "--no-report").stdout
    assert "price [EUR]" in next(line for line in shown.splitlines() if line.lstrip().startswith("cluster"))

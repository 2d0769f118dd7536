from datetime import date

import pytest

from daskclust import InputError
from daskclust.cli.commands import daskclust
from daskclust.cli.job_file import read_job_file

PATHS = 'inputs = "in/{date}"\nout = "runs"\n'


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "job.toml").write_bytes(text.encode(encoding))
    return read_job_file(str(tmp_path / "job.toml"), daskclust.commands, date(2026, 3, 1))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_options_are_converted_as_on_the_command_line(tmp_path, encoding, newline):
    text = (
        PATHS + 'k = 8\ncolumns = ["größe", "a,b"]\nexclude = "x, y"\nno-report = true\ncolumn_weights = {"größe" = 2}'
    )
    assert read(tmp_path, text.replace("\n", newline), encoding) == (
        "fit",
        {"inputs": ["in/2026-03-01"], "out": "runs", "n_clusters": 8, "columns": ["größe", "a,b"],
         "exclude": ["x", "y"], "report": False, "column_weights": {"größe": 2.0}},
    )  # fmt: skip


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PATHS + 'colums = "a"', "'colums' is not an option.*Did you mean 'columns'"),
        (PATHS + "workers = 2.5", "'workers' is wrong"),
        (PATHS + 'scale = "minmax"', "'scale' is wrong.*robust"),
        (PATHS + "label-column = 7", "'label-column' must be text"),
        (PATHS + "k = 2\nn-clusters = 3", "'n-clusters' sets an option that another"),
        (PATHS + 'action = "predict"\nk = 2', "'k' is not an option of a scheduled predict"),
        (PATHS + 'action = "predict"', "'model' is missing"),
        (PATHS + 'action = "train"', "'action' must be one of"),
        ('inputs = "in/{day}"', "'inputs' has {day}"),
        ('inputs = "in"', "'out' is missing"),
        ("inputs = in", "line 1"),
    ],
)
def test_errors_name_the_key(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)

"""The examples in the README, the manual and the notebooks all run."""

import os
import re
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from daskclust.cli.commands import daskclust
from tests.servers import BIN
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HUB_ERRORS = "LocalEntryNotFoundError", "HfHubHTTPError"  # No answer, and a refusal.


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.M | re.S)
    return [code for language, code in found if language in languages]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python", "sh")], ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path):
    """Python first, then the shell; but the README's shell makes the data for its Python."""
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "MPLBACKEND": "agg"}
    steps = [[sys.executable, "-c", "\n".join(blocks(page, "python"))], ["bash", "-ec", "\n".join(blocks(page, "sh"))]]
    printed = ""
    for step in steps[:: -1 if page.name == "README.md" else 1]:
        result = subprocess.run(step, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        printed += result.stdout
    for shown in blocks(page, "output"):
        assert " ".join(shown.split()) in " ".join(printed.split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]


def test_every_flag_is_in_the_reference():
    reference = (ROOT / "docs" / "command.md").read_text(encoding="utf-8")
    options = [option for command in daskclust.commands.values() for option in command.params]
    flags = {(option.secondary_opts or option.opts)[-1] for option in options if option.opts[-1].startswith("--")}
    assert [flag for flag in flags if flag not in reference] == []


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run(path, tmp_path):
    try:
        notebook = NotebookClient(nbformat.read(path, 4), resources={"metadata": {"path": tmp_path}}).execute()
    except CellExecutionError as error:
        if error.ename in HUB_ERRORS:
            pytest.skip(f"the model is not cached, and huggingface.co cannot be reached ({error.ename})")
        raise
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))

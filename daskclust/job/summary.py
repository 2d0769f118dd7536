"""The contents of summary.json."""

from typing import Any

from daskclust.explain.tally import Tally
from daskclust.formatting import display
from daskclust.io.runs import LABELS, MODEL, REPORT, SUMMARY
from daskclust.job.spec import Job
from daskclust.model.model import Model
from daskclust.report.summary import describe_rows


def describe_run(job: Job, model: Model, tallies: dict[str, Tally], seconds: float) -> dict[str, Any]:
    """The model and the rows that it labelled, with the facts of the job."""
    summary: dict[str, Any] = describe_rows(model, tallies, job.action) | {
        "title": job.title,
        "inputs": list(map(display, job.inputs)),
        "where": job.where,
        "out": display(job.out),
        "files": [f"{LABELS}/", MODEL, SUMMARY, *([REPORT] if job.report else [])],
        "label_column": job.label_column,
        "command": job.command,
        "seconds": round(seconds, 2),
    }
    for name, level in summary.get("levels", {}).items():
        level["column"] = job.column_of(name)
    return summary

"""What a job says of its clusters: the report, and the words that go into the summary and the model."""

import logging
import shlex
from dataclasses import replace
from typing import Any

from daskclust.explain.profile import Profile
from daskclust.explain.rules import learn_rules
from daskclust.explain.tally import Tally
from daskclust.explain.words import is_prose
from daskclust.io.output import StagedRun
from daskclust.io.runs import REPORT
from daskclust.job.spec import Job
from daskclust.methods.operations import profile_of
from daskclust.model.levels import MAIN, Level
from daskclust.model.model import Model
from daskclust.report.page import MAX_CLUSTERS, render

log = logging.getLogger(__name__)


def explain(job: Job, staged: StagedRun, model: Model, tallies: dict[str, Tally], summary: dict[str, Any]) -> Model:
    """Write the page, and add to the summary. Gives the model with its headlines. A failure is only noted."""
    log.info("Writing the report" if job.report else "Describing clusters")
    try:
        profiles = {level: profile_of(model, tally, level, job.text_column) for level, tally in tallies.items()}
        summary["notes"] += _hints(job, profiles[MAIN])
        if are_rules_fresh := job.action != "predict" and model.clusters.rules is None:
            model = model.with_level(MAIN, replace(model.clusters, rules=learn_rules(profiles[MAIN])))
        page, verdict = render(model, profiles, summary, are_rules_fresh) if job.report else ("", {})
        content = page.encode()
        for name, profile in profiles.items():
            entry = summary if name == MAIN else summary["levels"][name]
            entry |= {"words": profile.words} if job.text_column else {}
            if len(profile.ids) <= MAX_CLUSTERS:
                entry["descriptions"] = [about.title for about in profile.descriptions]
                model = model.with_level(name, _with_headlines(job, model.levels[name], profile))
    except Exception as error:  # The labels are written, and matter more.
        log.debug("The report failed", exc_info=True)
        summary["files"] = [name for name in summary["files"] if name != REPORT]
        summary["notes"].append(f"There is no report, as making it failed ({error!r}). The labels and model are whole.")
        return model
    if job.report:
        staged.write(REPORT, content)
    summary |= verdict
    return model


def _with_headlines(job: Job, level: Level, profile: Profile) -> Level:
    """A prediction leaves the model alone, and an update's batch may have too few of a cluster's rows to name it by."""
    if job.action == "predict":
        return level
    pairs = zip(level.ids.tolist(), profile.descriptions, strict=True)
    found = {cluster: about.headline for cluster, about in pairs if job.action == "fit" or about.headline.columns}
    return replace(level, headlines=level.headlines | found)


def _hints(job: Job, profile: Profile) -> list[str]:
    """An embedding's own slots tell a reader nothing."""
    if job.text_column or job.action != "fit" or not any(column.is_list for column in profile.pipeline.numbers):
        return []
    table = profile.sample.table
    texts = [name for name in table.column_names if is_prose(table[name])]
    return [f"Give --text-column {shlex.quote(name)} to describe the clusters by their words." for name in texts[:1]]

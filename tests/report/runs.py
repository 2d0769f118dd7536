"""A run's summary and page, from rows in memory and with no cluster to start."""

import html
import re
from dataclasses import replace

from daskclust.job.spec import Job
from daskclust.job.summary import describe_run
from daskclust.report.page import render


def report(model, rows, action="predict"):
    profile, model = model.profile(rows), model.model_
    if action == "fit":
        model = model.with_level("main", replace(model.clusters, baseline=profile.tally.baseline(model.clusters.ids)))
    summary = describe_run(Job(action, ["in"], "out"), model, {"main": profile.tally}, 0)
    page, in_words = render(model, {"main": profile}, summary)
    return summary | in_words | {"descriptions": [about.title for about in profile.descriptions]}, page


def words(page):
    page = re.sub(r"<style>.*?</style>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())

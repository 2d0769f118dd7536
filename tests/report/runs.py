"""A run's summary and page, from rows in memory and with no cluster to start."""

import html
import re

from daskclust.job.spec import Job
from daskclust.job.summary import describe_run
from daskclust.report.page import render


def report(model, rows, action="predict"):
    profile = model.profile(rows)
    if action == "fit":
        model.baseline_ = profile.tally.baseline(model.cluster_ids_)
    summary = describe_run(Job(action, ["in"], "out"), model, profile.tally, 0)
    page, in_words = render(model, profile, summary)
    return summary | in_words, page


def words(page):
    page = re.sub(r"<style>.*?</style>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())

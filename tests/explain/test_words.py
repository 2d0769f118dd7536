from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from daskclust import InputError, load
from daskclust.explain.distributions import Groups
from daskclust.explain.words import telling_words
from tests.support import embeddings, fit_frame, run

TOPICS = ["refund", "delivery", "password"]


def words_of(*clusters):
    labels = np.repeat(np.arange(len(clusters)), list(map(len, clusters)))
    texts = pa.chunked_array([pa.array([text for own in clusters for text in own], pa.string())])
    return telling_words(texts, Groups(labels, np.ones(len(labels)), len(clusters)))


@pytest.mark.parametrize("seed", range(3))
def test_the_words_are_those_of_counting_by_hand(seed):
    rng = np.random.default_rng(seed)
    vocabulary = [a + b for a in "pqrst" for b in "uvwxyz"]
    clusters = [[" ".join(rng.choice(vocabulary, 4, p=p)) for _ in range(40)] for p in rng.dirichlet(np.ones(30), 3)]
    counts = [Counter(word for text in own for word in set(text.split())) for own in clusters]
    overall, expected = sum(counts, Counter()), []
    for own in counts:
        kept = [w for w, n in own.items() if n >= 3 and overall[w] >= 5 and n / 40 >= 3 * ((overall[w] - n) / 80)]
        expected.append([w for _, w in sorted((-own[w] / 40 * np.log(1 + 120 / overall[w]), w) for w in kept)][:8])
    assert words_of(*clusters) == expected


def test_text_without_spaces_has_words():
    found = words_of(
        [f"{start}退款{end}" for start in "我他她" for end in "吧吗呢"], [f"iPhone的密码{end}" for end in "错忘改丢换"]
    )
    assert found[0] == ["退款"]
    assert {"密码", "iphone"} <= set(found[1])


def test_nothing_of_one_row_or_one_person_is_shown():
    own = ["Refund, please: ann@example.org 4111111111111111"] * 6 + ["secret " * 50, None, ""]
    assert words_of(own, ["other please"] * 9, []) == [["refund"], ["other"], []]
    assert words_of([None, "!"]) == [[]]


def test_the_command_and_describe_name_topics_by_their_words(tmp_path):
    rows, truth = embeddings(3, 600)
    table = pa.table({"vector": list(rows), "body": [f"about my {TOPICS[own]} no{i}" for i, own in enumerate(truth)]})
    plain, found = fit_frame(tmp_path, table)
    assert plain["notes"] == ["Give --text-column body to describe the clusters by their words."]
    expected = [TOPICS[truth[found["cluster"] == cluster][0]] for cluster in range(3)]
    for name, flags in {"page": [], "bare": ["--no-report"]}.items():
        summary, _ = fit_frame(tmp_path, table, "--text-column", "body", *flags, name=name)
        assert (summary["descriptions"], summary["words"]) == (expected, [[word] for word in expected])
        assert run("inspect", tmp_path / name)["descriptions"] == expected
    assert "<b>refund</b>" in (tmp_path / "page" / "report.html").read_text()
    described = load(tmp_path / "run").describe(table, text_column="body")
    assert [text.partition(":")[0] for text in described["description"]] == expected
    with pytest.raises(InputError, match="text column 'vector' holds list"):
        fit_frame(tmp_path, table, "--text-column", "vector", name="bad")

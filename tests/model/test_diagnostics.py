from daskclust.model.diagnostics import KChoice


def test_one_cluster_is_not_plural():
    (note,) = KChoice({}, 2, 2, structured=False).notes(1)
    assert note.text == "The data shows no cluster structure: all rows are in one cluster."

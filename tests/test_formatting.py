from daskclust.formatting import counted


def test_a_counted_noun_agrees_with_its_number():
    assert [counted(n, "row") for n in (0, 1, 2, 2400)] == ["0 rows", "1 row", "2 rows", "2,400 rows"]
    assert counted(1, "more column") == "1 more column"

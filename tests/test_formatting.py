from daskclust.formatting import counted, percent, some, visible


def test_a_counted_noun_agrees_with_its_number():
    assert [counted(n, "row") for n in (0, 1, 2, 2400)] == ["0 rows", "1 row", "2 rows", "2,400 rows"]
    assert counted(1, "more column") == "1 more column"


def test_only_none_is_0_percent_and_only_all_is_100():
    assert [percent(x) for x in (0, 1e-5, 0.25, 0.99999, 1)] == ["0.0%", "<0.1%", "25.0%", ">99.9%", "100.0%"]
    assert [percent(x, 0) for x in (0, 0.005, 0.25, 0.995, 1)] == ["0%", "<1%", "25%", ">99%", "100%"]


def test_a_blank_can_be_seen_and_told_from_other_blanks():
    assert [visible(text) for text in (None, "", " ", "  ", "\t", "\u200b", " a ")] == [
        "(null)",
        "(blank)",
        "(blank: 1 space)",
        "(blank: 2 spaces)",
        r"(blank: \t)",
        r"(blank: \u200b)",
        " a ",
    ]
    assert some(["a", ""]) == "a, (blank)"

import click
import pytest

from daskclust.cli.flags import ClusterNames


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0=Loyal,1=Lapsed,", {0: "Loyal", 1: "Lapsed"}),
        ("0=Over 1,000, loyal, -1 = a=b", {0: "Over 1,000, loyal", -1: "a=b"}),
        ("2=", {2: ""}),
    ],
)
def test_names_may_hold_commas(text, names):
    assert ClusterNames().convert(text, None, None) == names


@pytest.mark.parametrize("value", ["", "Loyal,Lapsed", "a=b", "0=a,0=b", {"0": 1}, ["a"]])
def test_bad_names(value):
    with pytest.raises(click.BadParameter):
        ClusterNames().convert(value, None, None)

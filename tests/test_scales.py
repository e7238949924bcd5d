import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekit.scoring.scales import SCALES, OwnScale, grade


def own(*grades, name="ours"):
    keys = ("score", "up_to_pct", "inclusive", "typo")
    return msgspec.convert({"name": name, "grades": [dict(zip(keys, each, strict=False)) for each in grades]}, OwnScale)


def test_the_cassava_ontology_calls_only_a_clean_root_1():
    percentages = [0, 0.01, 4.99, 5, 10, 10.01, 50, 50.01]
    assert [grade(SCALES["cassava-ontology"], each) for each in percentages] == [1, 2, 2, 3, 3, 4, 4, 5]


@pytest.mark.parametrize("scale", SCALES.values(), ids=SCALES)
def test_shipped_scales_meet_the_rules_for_own_ones(scale):
    assert len(own(*map(msgspec.structs.astuple, scale.grades)).grades) == len(scale.grades)


@pytest.mark.parametrize(
    ("grades", "cause"),
    [
        ([(1, 5), (2, 50)], "must include 100%"),
        ([(1, 50), (2, 5), (3, 100)], "no percentage would score 2"),
        ([(1, 0, False), (2, 100)], "no percentage would score 1"),
        ([(1, float("nan")), (2, 100)], "no percentage would score 1"),
        ([(1, 5), (1, 100)], "same score"),
        ([(1, 100, True, 0)], "unknown field `typo`"),
    ],
)
def test_a_scale_with_a_gap_or_an_empty_grade_is_refused(grades, cause):
    with pytest.raises(msgspec.ValidationError, match=cause):
        own(*grades)


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from([-1, 0, 5, 50, 100]), st.booleans()), max_size=3))
def test_a_scale_is_accepted_only_if_every_grade_is_reached_in_order(limits):
    try:
        scale = own(*((score, *limit) for score, limit in enumerate([*limits, (100, True)])))
    except msgspec.ValidationError:
        return
    scores = [grade(scale, each) for each in (0, 1, 5, 6, 50, 51, 100)]
    assert scores == sorted(scores)
    assert set(scores) == set(range(len(limits) + 1))

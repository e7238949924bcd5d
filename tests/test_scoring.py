import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekit.scoring.agreement import average_precision, class_ious, concordance, confusion_matrix, match_boxes
from edgekit.scoring.scales import SCALES, grade


def test_concordance_is_pearson_times_the_bias_factor():
    rng = np.random.default_rng(0)
    truth = rng.uniform(0, 40, 200)
    measured = 0.8 * truth + 5 + rng.normal(0, 3, 200)
    scale, shift = (
        truth.std() / measured.std(),
        (truth.mean() - measured.mean()) / np.sqrt(truth.std() * measured.std()),
    )
    expected = np.corrcoef(truth, measured)[0, 1] * 2 / (scale + 1 / scale + shift**2)
    assert concordance(truth, measured) == pytest.approx(expected)


@pytest.mark.parametrize("values", [[], [3], [0, 0, 0]])
def test_concordance_without_variation_is_unknown(values):
    assert concordance(values, values) is None


def test_iou_of_an_absent_class_is_unknown():
    assert class_ious(confusion_matrix(np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]), 3)) == [1 / 2, 2 / 3, None]


def test_average_precision_counts_a_double_as_a_miss():
    truth = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [60, 0, 70, 10]], float)
    hits = match_boxes(np.array([[0, 0, 10, 10], [1, 0, 11, 10], [21, 0, 31, 10]], float), truth)
    assert hits.tolist() == [True, False, True]
    assert average_precision(np.array([0.9, 0.8, 0.7]), hits, 4) == pytest.approx((26 + 25 * 2 / 3) / 101)


@pytest.mark.parametrize(
    ("scale", "percentages", "scores"),
    [
        ("horsfall-barratt", [0, 0.01, 3, 3.01, 50, 97, 99.9, 100], [0, 1, 1, 2, 5, 9, 10, 11]),
        ("tusubira", [0, 2, 5, 5.5, 10.5, 25, 26], [1, 1, 2, 3, 4, 4, 5]),
        ("ghosal", [0, 25.1, 75, 100], [1, 2, 3, 4]),
    ],
)
def test_grades_at_the_limits(scale, percentages, scores):
    assert [grade(SCALES[scale], each) for each in percentages] == scores


@settings(derandomize=True, max_examples=60)
@given(st.sampled_from(list(SCALES.values())), st.floats(0, 100), st.floats(0, 100))
def test_more_disease_never_grades_lower(scale, first, second):
    assert grade(scale, min(first, second)) <= grade(scale, max(first, second))

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekit.evaluation.boxes import BoxTally
from edgekit.scoring.agreement import concordance
from edgekit.scoring.bootstrap import concordance_interval, mean_interval
from edgekit.vision.detections import Detections


def test_the_interval_of_a_mean_is_that_of_normal_theory():
    values = np.random.default_rng(0).normal(5, 2, 400)
    reach = 1.96 * values.std() / 20
    assert mean_interval(values) == pytest.approx((values.mean() - reach, values.mean() + reach), abs=0.025)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 100), min_size=2, max_size=30))
def test_an_interval_holds_its_mean_and_repeats(values):
    low, high = mean_interval(np.array(values))
    assert min(values) <= low <= np.mean(values) <= high <= max(values)
    assert mean_interval(np.array(values)) == (low, high)


def test_concordance_resamples_pairs_together():
    rng = np.random.default_rng(0)
    true = rng.uniform(0, 50, 40)
    measured = true + rng.normal(0, 3, 40)
    low, high = concordance_interval(measured, true)
    assert 0.9 < low < concordance(measured, true) < high < 1


def test_what_the_data_cannot_define_has_no_interval():
    assert mean_interval(np.array([3.0])) is None
    assert concordance_interval(np.zeros(5), np.zeros(5)) is None


def test_ap50_resamples_whole_photos():
    boxes = np.array([[20 * index, 0, 20 * index + 10, 10] for index in range(30)], np.float32)
    tally = BoxTally()
    tally.add(Detections(boxes, np.ones(30)), boxes)
    tally.add(Detections(boxes[:0], np.ones(0)), boxes)
    assert tally.ap50_interval() == (0, 1)

import numpy as np
import pytest

from edgekit.records import HEALTHY, LESION
from edgekit.vision.lesions import LesionLayout, lesion_layout, list_lesions

SQUARE = (0, 0, 160, 160)
Y, X = np.mgrid[:160, :160]


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) <= radius


def slice_with(*lesions):
    mask = disc(79.5, 79.5, 70).astype(np.uint8)
    for lesion in lesions:
        mask[lesion & (mask == HEALTHY)] = LESION
    return mask


def test_a_clean_organ_has_no_position_and_specks_are_not_lesions():
    for mask in (slice_with(), slice_with(disc(80, 80, 0)), np.zeros((160, 160), np.uint8)):
        assert lesion_layout(mask, SQUARE) == LesionLayout(0, 0.0, None)
        assert list_lesions(mask, SQUARE) == []


def test_lesions_are_counted_sized_and_placed_in_the_source():
    mask = slice_with(disc(80, 80, 14), disc(140, 80, 7))
    window = (100, 50, 420, 530)
    layout = lesion_layout(mask, window)
    assert layout.count == 2
    assert layout.largest_pct == pytest.approx(4, abs=0.1)
    assert layout.central_pct == pytest.approx(80, abs=1)
    large, small = list_lesions(mask, window)
    assert (large.position, small.position) == ("centre", "edge")
    assert large.area_pct == layout.largest_pct
    assert large.area_px == pytest.approx(np.pi * 28 * 42, rel=0.02)
    assert small.centroid_xy == pytest.approx((381, 291.5))


@pytest.mark.parametrize("window", [SQUARE, (0, 0, 900, 300), (0, 0, 200, 800)])
def test_the_inner_half_is_half_of_the_area(window):
    assert lesion_layout(slice_with(X >= 0), window).central_pct == pytest.approx(50, abs=5)


def test_depth_follows_the_source_and_not_the_stretched_crop():
    mask = np.ones((160, 160), np.uint8)
    mask[74:86, 14:20] = LESION
    assert lesion_layout(mask, SQUARE).central_pct == 0
    assert lesion_layout(mask, (0, 0, 800, 200)).central_pct == 100


def test_the_list_and_the_summary_agree_on_any_mask():
    rng = np.random.default_rng(0)
    for _ in range(30):
        mask = rng.choice(3, (32, 32), p=rng.dirichlet((1, 1, 1))).astype(np.uint8)
        window = (0, 0, *rng.integers(1, 3000, 2).tolist())
        layout, lesions = lesion_layout(mask, window), list_lesions(mask, window)
        assert layout.count == len(lesions)
        assert layout.largest_pct == max((lesion.area_pct for lesion in lesions), default=0)

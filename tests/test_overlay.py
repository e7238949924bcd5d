import numpy as np
import pytest

from edgekit.records import HEALTHY, LESION, Findings, Organ
from edgekit.vision.overlay import annotate

GREEN = (40, 140, 60)


def organ_filling(window):
    mask = np.zeros((64, 64), np.uint8)
    mask[8:56, 8:56] = HEALTHY
    mask[28:40, 12:24] = LESION
    crop, explanation = np.zeros((64, 64, 3), np.uint8), mask[::2, ::2] * 100
    return Organ(window, window, 0.9, "stressed", 0.8, 6.25, 3, 1, 2304, crop, mask, explanation)


@pytest.mark.parametrize(("side", "drawn_side"), [(100, 800), (1000, 1000), (3000, 2400)])
def test_lesions_are_marked_in_place_at_any_size(side, drawn_side):
    image = np.full((side, side, 3), GREEN, np.uint8)
    picture = annotate(image, Findings([organ_filling((side // 2, side // 2, side, side))], [], False))

    assert picture.shape == (drawn_side, drawn_side, 3)
    rows, columns = np.nonzero((picture[..., 0] > 200) & (picture[..., 2] < 80))
    ring_xyxy = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) * 128 / drawn_side - 64
    assert ring_xyxy.tolist() == pytest.approx([12, 28, 24, 40], abs=0.6)
    assert (image == GREEN).all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 2), (300, 400)])
@pytest.mark.parametrize("organs", [[], [organ_filling((0, 0, 1, 1))]])
def test_every_picture_gets_a_tag(shape, organs):
    assert (annotate(np.full((*shape, 3), GREEN, np.uint8), Findings(organs, [], False)) != GREEN).any()

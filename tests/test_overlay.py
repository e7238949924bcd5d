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

    def at(mask_x, mask_y):
        return tuple(picture[(64 + mask_y) * drawn_side // 128, (64 + mask_x) * drawn_side // 128])

    assert picture.shape == (drawn_side, drawn_side, 3)
    assert at(18, 34)[0] > GREEN[0] + 30
    assert at(44, 34) == at(-30, -30) == GREEN
    assert (image == GREEN).all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 2), (300, 400)])
@pytest.mark.parametrize("organs", [[], [organ_filling((0, 0, 1, 1))]])
def test_every_picture_gets_a_tag(shape, organs):
    assert (annotate(np.full((*shape, 3), GREEN, np.uint8), Findings(organs, [], False)) != GREEN).any()

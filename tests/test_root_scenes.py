import cv2
import numpy as np
import pytest

from edgekit.scenes.root_slices import render_slice
from edgekit.scenes.roots import render_root_photo
from edgekit.vision.masks import severity_pct


def photo(seed, necrosis_pct=None, size_wh=(150, 200), **options):
    return render_root_photo(np.random.default_rng(seed), *size_wh, necrosis_pct, **options)


@pytest.mark.parametrize("necrosis_pct", [0, 0.5, 4, 40, 100])
def test_a_slice_has_the_necrosis_that_was_asked_for(necrosis_pct):
    for seed in range(6):
        _, face = render_slice(np.random.default_rng(seed), 120, necrosis_pct)
        tissue = face.alpha >= 128
        assert not (face.lesion & ~tissue).any()
        assert tissue[1:-1, 1:-1].sum() == tissue.sum()
        assert 100 * face.lesion.sum() / tissue.sum() == pytest.approx(necrosis_pct, abs=0.05)


def test_the_truth_lies_where_the_photo_shows_it():
    for seed in range(12):
        shown = photo(seed, [20])
        blue = shown.image[..., 0]
        assert np.median(blue[shown.mask == 2]) < 0.85 * np.median(blue[shown.mask == 1])
        assert shown.necrosis_pct == [pytest.approx(severity_pct(shown.mask))]


@pytest.mark.parametrize("count", [0, 1, 5, 12])
def test_each_slice_has_its_own_number_and_nothing_else_has_one(count):
    for seed in range(6):
        shown = photo(seed, [0] * count)
        assert np.unique(shown.instances).tolist() == list(range(count + 1))
        assert shown.necrosis_pct == [0] * count
        assert not shown.lesion.any()


def test_a_seed_gives_one_photo_at_any_shape():
    backdrop = cv2.randu(np.empty((40, 60, 3), np.uint8), (0, 0, 0), (255, 255, 255))
    for seed in range(25):
        size_wh = np.random.default_rng(seed).integers(32, 200, 2).tolist()
        first, second = (photo(seed, None, size_wh, backdrops=[backdrop]) for _ in range(2))
        assert first.image.shape == (*size_wh[::-1], 3)
        assert np.array_equal(first.image, second.image)
        assert np.array_equal(first.mask, second.mask)


@pytest.mark.parametrize("necrosis_pct", [[101], [-1], [0] * 13])
def test_an_impossible_photo_is_refused(necrosis_pct):
    with pytest.raises(ValueError, match="up to 12 slices"):
        photo(0, necrosis_pct)


def test_only_a_photo_without_slices_has_a_decoy():
    assert any(photo(seed, []).decoy_xyxy for seed in range(6))
    assert not any(photo(seed, [1]).decoy_xyxy for seed in range(6))

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekit.datasets.perturbations import PERTURBATIONS, STRENGTHS, perturb
from edgekit.datasets.perturbations.subject import Subject
from edgekit.vision.srgb import from_light, to_light

LEAF, SPOT, PAPER = (50, 130, 70), (40, 90, 170), (200, 200, 200)


def ground(rng, weed_share):
    return np.full((64, 64, 3), 100 - 100 * weed_share, np.uint8)


def leaf_photo(scale=1):
    organ = (
        cv2.ellipse(
            np.zeros((120 * scale, 240 * scale), np.uint8),
            ((120 * scale, 60 * scale), (210 * scale, 90 * scale), 0),
            1,
            -1,
        )
        > 0
    )
    image = np.where(organ[..., None], LEAF, PAPER).astype(np.uint8)
    for x in range(50, 200, 30):
        cv2.circle(image, (x * scale, 60 * scale), 8 * scale, SPOT, -1)
    return Subject(image, organ, organ, ground)


def change(subject, name, strength):
    image = cv2.resize(perturb(subject, name, strength).image, subject.image.shape[1::-1])
    return cv2.absdiff(image, subject.image).mean()


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_a_stronger_perturbation_changes_more(name):
    changes = [change(leaf_photo(), name, strength) for strength in (1, 3, 5)]
    assert 0 < changes[0] < changes[1] < changes[2]


@pytest.mark.parametrize(
    "name", ["shadow", "glare", "motion_blur", "defocus", "viewpoint", "occlusion", "rolling_shutter"]
)
def test_a_strength_means_the_same_at_twice_the_size(name):
    assert change(leaf_photo(2), name, 4) == pytest.approx(change(leaf_photo(), name, 4), rel=0.15)


def test_noise_is_as_stated_once_pixels_are_pooled():
    def sigma(subject, pool):
        light = to_light(perturb(subject, "noise", 3).image) / to_light(subject.image)
        return cv2.resize(light, None, fx=1 / pool, fy=1 / pool, interpolation=cv2.INTER_AREA)[:10].std()

    assert sigma(leaf_photo(2), 2) == pytest.approx(sigma(leaf_photo(), 1), rel=0.1)


@pytest.mark.parametrize(
    ("name", "strength", "paper_bgr"),
    [
        ("underexposure", 2, (146, 146, 146)),  # half the light is far more than half the value
        ("underexposure", 3, (100, 100, 100)),
        ("warm_cast", 2, (188, 200, 213)),
        ("cool_cast", 3, (229, 200, 175)),
    ],
)
def test_exposure_and_casts_act_on_linear_light(name, strength, paper_bgr):
    assert perturb(leaf_photo(), name, strength).image[0, 0] == pytest.approx(paper_bgr, abs=1)


def test_every_byte_survives_the_trip_through_linear_light():
    levels = np.arange(256, dtype=np.uint8)[None]
    assert np.array_equal(from_light(to_light(levels)), levels)


@pytest.mark.parametrize("strength", STRENGTHS)
def test_occlusion_hides_the_stated_share(strength):
    subject = leaf_photo()
    hidden = (perturb(subject, "occlusion", strength).image != subject.image).any(axis=2)
    assert 100 * hidden[subject.organ].mean() == pytest.approx(PERTURBATIONS["occlusion"].amount(strength), abs=0.2)


def test_a_new_background_leaves_the_organ_alone():
    subject = leaf_photo()
    image = perturb(subject, "background", 4).image
    assert np.array_equal(image[30:90, 60:180], subject.image[30:90, 60:180])
    assert (image[:10] == 50).all()


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.sampled_from(["viewpoint", "rolling_shutter", "resolution"]), st.sampled_from(STRENGTHS), st.integers(0, 99))
def test_layers_move_with_the_photo_and_the_organ_stays_in_it(name, strength, seed):
    subject = leaf_photo()
    photo = perturb(subject, name, strength, seed)
    organ = photo.move(subject.organ * np.uint8(255)) > 127
    assert np.mean(organ == (photo.image[..., 0] < 125)) > 0.99
    assert organ.sum() == organ[1:-1, 1:-1].sum() > 0


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(PERTURBATIONS)),
    st.sampled_from(STRENGTHS),
    st.integers(1, 40),
    st.integers(1, 40),
    st.booleans(),
)
def test_any_photo_gives_the_same_picture_twice_and_is_not_changed(name, strength, height, width, fills_frame):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    organ = np.full((height, width), fills_frame)
    organ[0, 0] = True
    subject = Subject(image.copy(), organ, organ, ground)
    first, second = (perturb(subject, name, strength, seed=3).image for _ in range(2))
    assert (first.dtype, first.shape[2]) == (np.uint8, 3)
    assert np.array_equal(first, second)
    assert np.array_equal(subject.image, image)


def test_a_large_photo_is_shrunk_by_its_organ():
    assert leaf_photo(4).with_organ_at_most(512).length_px == pytest.approx(512, abs=3)
    assert leaf_photo().with_organ_at_most(512).image.shape == (120, 240, 3)

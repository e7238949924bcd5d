import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekit.backends.onnx_runtime import bundle_network
from edgekit.backends.reference import reference_explanation, reference_features
from edgekit.bundle import Bundle, shipped_names
from edgekit.graphs.first_layer import first_layer
from edgekit.graphs.weights import float_graph
from edgekit.runtime.pipeline import Pipeline
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.roots import render_root_photo
from edgekit.scenes.soil import render_soil
from edgekit.vision.crops import crop, crop_frame, crop_organ, fit_window, to_levels
from edgekit.vision.detections import MAX_ORGANS, decode_detections
from edgekit.vision.lesions import lesion_layout
from edgekit.vision.masks import pack, severity_pct, unpack


@pytest.fixture(scope="module")
def pipeline():
    with Pipeline(Bundle.open("leaf")) as pipeline:
        yield pipeline


def one_leaf(seed, severity, length_px=400, paper=False):
    rng = np.random.default_rng(seed)
    canvas = Canvas(np.full((400, 512, 3), 235, np.uint8) if paper else render_soil(rng, 400, 512))
    canvas.place(render_leaf(rng, length_px, severity, shape="ovate", disease="spots"), (256, 200), length_px, 15)
    return canvas


@pytest.mark.parametrize(("length_px", "paper"), [(120, False), (400, False), (400, True), (620, True), (760, False)])
@pytest.mark.parametrize("seed", range(3))
def test_a_lone_leaf_is_measured_once_however_much_of_the_frame_it_fills(pipeline, seed, length_px, paper):
    canvas = one_leaf(seed, 10, length_px, paper)
    (organ,) = pipeline.examine(canvas.image).organs
    assert organ.area_px == pytest.approx(np.count_nonzero(canvas.instances), rel=0.15)
    assert organ.severity_pct == pytest.approx(100 * canvas.lesion.sum() / canvas.instances.sum(), abs=5)


@pytest.mark.parametrize("seed", range(6))
def test_a_leaf_with_no_outline_in_view_is_measured_once(pipeline, seed):
    (organ,) = pipeline.examine(one_leaf(seed, 10, 1100).image).organs
    assert organ.area_px > 0.8 * 400 * 512


@pytest.mark.parametrize("seed", range(3))
def test_a_rosette_is_not_taken_for_one_leaf(pipeline, seed):
    rng = np.random.default_rng(seed)
    canvas = Canvas(render_soil(rng, 600, 600))
    for angle in np.arange(8) * 45:
        centre = 300 + 130 * np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
        canvas.place(render_leaf(rng, 180, 0, shape="ovate", colour=(50, 120, 70)), tuple(centre), 180, angle)
    assert 7 <= len(pipeline.examine(canvas.image).organs) <= 9


@pytest.mark.parametrize("shade", [0, 128, 255, (40, 140, 60)])
@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (300, 400)])
def test_a_blank_frame_holds_no_organ(pipeline, shade, shape):
    assert pipeline.examine(np.full((*shape, 3), shade, np.uint8)).organs == []


def test_severity_holds_at_four_times_the_size_and_at_half_the_exposure(pipeline):
    for seed in range(4):
        image = one_leaf(seed, 6).image
        larger = cv2.resize(image, None, fx=4, fy=4, interpolation=cv2.INTER_LANCZOS4)
        plain, large, dark = (pipeline.examine(each).organs[0].severity_pct for each in (image, larger, image // 2))
        assert large == pytest.approx(plain, abs=0.5)
        assert dark == pytest.approx(plain, abs=1)


def test_sharing_organs_between_cores_changes_nothing(pipeline):
    image = np.hstack([one_leaf(seed, 5 * seed, 260).image for seed in range(3)])
    alone, shared = (pipeline.examine(image, spread=spread).organs for spread in (False, True))
    assert len(alone) == 3
    assert [(each.box_xyxy, each.severity_pct) for each in alone] == [(e.box_xyxy, e.severity_pct) for e in shared]


@pytest.mark.parametrize("name", shipped_names())
@pytest.mark.parametrize("precision", ["float", "int8"])
def test_the_explanation_matches_the_float64_reference(name, precision):
    bundle = Bundle.open(name)
    layer = first_layer(float_graph(bundle.graph("assessor", "float")))
    spec, network = bundle.manifest.assessor.explanation, bundle_network(bundle, "assessor", precision)
    if bundle.manifest.organ == "leaf":
        photos = [one_leaf(seed, 12, paper=True) for seed in range(4)]
    else:
        photos = [render_root_photo(np.random.default_rng(seed), 384, 512, [12]) for seed in range(4)]
    with Pipeline(bundle, precision) as pipeline:
        organs = [pipeline.examine(photo.image).organs[0] for photo in photos]
    assert max(organ.explanation.max() for organ in organs) > 100
    for organ in organs:
        levels = to_levels(organ.crop)
        class_index = int(network.run(levels[None])[2].argmax())
        features = reference_features(layer, levels)
        if steps := network.feature_steps:
            # INT8 rounds the first layer; from there on it must be exact too.
            rounded = steps.to_values(network.run(levels[None])[-1][0])
            assert np.abs(rounded - features).mean() < steps.scale
            features = rounded
        assert np.abs(organ.explanation - reference_explanation(features, organ.mask, class_index, spec)).max() < 0.6


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 1500), st.integers(1, 1500), st.lists(st.floats(-0.2, 1.2), min_size=4, max_size=4))
def test_any_box_gives_a_square_crop_from_inside_the_frame(width, height, edges):
    (left, right), (top, bottom) = sorted(edges[:2]), sorted(edges[2:])
    image = np.full((height, width, 3), 77, np.uint8)
    pixels, window = crop_organ(image, np.array([left * width, top * height, right * width, bottom * height]), 64)
    assert 0 <= window[0] < window[2] <= width
    assert 0 <= window[1] < window[3] <= height
    assert np.array_equal(pixels, np.full((64, 64, 3), 77))


@pytest.mark.parametrize("side", [400, 777, 1600])
def test_the_crop_does_not_alias(side):
    stripes = np.zeros((side, side, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.abs(crop(stripes, fit_window((0, 0, side, side), (160, 160)), (160, 160)) - 100.0).max() <= 1


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(40, 1400), st.integers(40, 1400), st.sampled_from([128, 256, 640]))
def test_a_frame_is_cropped_as_any_window_is(width, height, side_px):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    pixels, window = crop_frame(image, side_px)
    assert np.array_equal(pixels, crop(image, window, pixels.shape[1::-1]))


def test_mask_measures():
    mask = np.zeros((16, 16), np.uint8)
    assert severity_pct(mask) is None
    mask[:10, :10] = 1
    assert (severity_pct(mask), lesion_layout(mask, (0, 0, *mask.shape)).count) == (0, 0)
    mask[:2, :2] = mask[5:8, 5:7] = mask[9, 0] = 2
    assert (severity_pct(mask), lesion_layout(mask, (0, 0, *mask.shape)).count) == (11, 2)
    assert np.array_equal(unpack(pack(mask)), mask)


def test_reaching_the_cap_on_organs_is_reported():
    centres = np.full((96, 96), -9, np.float32)
    centres[::3, ::3] = 2
    found = decode_detections(centres, np.zeros((96, 96, 4), np.float32), (0, 0, 384, 384), 0.3)
    assert (len(found), found.capped) == (MAX_ORGANS, True)


@pytest.mark.parametrize("turns", range(2))
@pytest.mark.parametrize("seed", range(3))
def test_a_scan_of_one_cereal_leaf_is_one_organ(pipeline, seed, turns):
    rng = np.random.default_rng(seed)
    leaf = render_leaf(rng, 700, 12, shape="grass", disease="spots")
    canvas = Canvas(np.full((min(len(leaf.alpha), 124) + 16, 720, 3), (190, 10, 0), np.uint8))
    canvas.place(leaf, (360, len(canvas.image) / 2), 700, 0, shadow=0)
    (organ,) = pipeline.examine(np.ascontiguousarray(np.rot90(canvas.image, turns))).organs
    assert organ.area_px == pytest.approx(np.count_nonzero(canvas.instances), rel=0.15)
    assert organ.severity_pct == pytest.approx(12, abs=6)
    assert severity_pct(organ.mask) == pytest.approx(organ.severity_pct, abs=1)

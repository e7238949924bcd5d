"""The kernels against the CPU's crop and the float64 reference."""

import platform

import numpy as np
import pytest
from field_files import leaf_picture

from edgekit.backends.onnx_runtime import cpu_backend
from edgekit.backends.reference import reference_explanation, reference_features
from edgekit.bundle import Bundle
from edgekit.graphs.first_layer import first_layer
from edgekit.graphs.weights import float_graph
from edgekit.stopwatch import Stopwatch
from edgekit.vision.crops import crop, fit_window, to_levels
from edgekit.vision.masks import severity_pct


def assess(backend, image, boxes, size_px):
    windows = [fit_window(box, (size_px, size_px)) for box in boxes]
    with backend.hold(image, Stopwatch()) as frame:
        return windows, frame.assess(windows, Stopwatch())


def test_crops_equal_the_cpus_at_every_scale(gpu, toys):
    rng = np.random.default_rng(0)
    noise = rng.integers(0, 256, (1301, 1703, 3), np.uint8)
    sizes = [(1, 1), (7, 300), (64, 64), (102, 103), (128, 128), (1703, 40), (33, 1301), (1703, 1301)]
    sizes += np.exp(rng.uniform(2, 7, (24, 2))).astype(int).tolist()
    corners = [rng.integers(0, (1704 - width, 1302 - height)).tolist() for width, height in sizes]
    boxes = [(x, y, x + width, y + height) for (x, y), (width, height) in zip(corners, sizes, strict=True)]
    windows, assessments = assess(gpu(toys["wide"]), noise, boxes, 64)
    allowed = 0 if platform.machine() in ("x86_64", "AMD64") else 3  # OpenCV's Arm code may round differently
    for window, seen in zip(windows, assessments, strict=True):
        assert np.abs(seen.crop.astype(int) - crop(noise, window, (64, 64))).max() <= allowed, window


@pytest.mark.parametrize("name", ["leaf", "xplnet", "wide"])
def test_explanations_equal_the_float64_reference(gpu, toys, name):
    bundle = toys.get(name) or Bundle.open(name)
    spec, layer = bundle.manifest.assessor, first_layer(float_graph(bundle.graph("assessor", "float")))
    boxes = [(50, 20, 340, 270), (0, 0, 384, 288), (150, 100, 230, 190)]
    _, assessments = assess(gpu(bundle), leaf_picture(), boxes, spec.size_px)
    for seen in assessments:
        features = reference_features(layer, to_levels(seen.crop))
        expected = reference_explanation(features, seen.mask, seen.class_logits.argmax(), spec.explanation)
        assert np.abs(seen.explanation - expected).max() < 0.55
    assert max(len(np.unique(seen.explanation)) for seen in assessments) > 20


@pytest.mark.parametrize(("name", "half"), [("xplnet", False), ("wide", True), ("hardswish", False)])
def test_assessments_match_the_cpus(gpu, toys, name, half):
    bundle, boxes = toys[name], [(50, 20, 340, 270), (0, 0, 384, 288)]
    size_px = bundle.manifest.assessor.size_px
    _, on_gpu = assess(gpu(bundle, half=half), leaf_picture(), boxes, size_px)
    _, on_cpu = assess(cpu_backend(bundle, "float"), leaf_picture(), boxes, size_px)
    for seen, expected in zip(on_gpu, on_cpu, strict=True):
        assert len(np.unique(expected.mask)) > 1
        assert np.mean(seen.mask != expected.mask) < 0.01
        assert (seen.tissue_px, seen.severity_pct) == (np.count_nonzero(seen.mask), severity_pct(seen.mask))
        assert seen.class_logits == pytest.approx(expected.class_logits, abs=0.01)
        assert np.abs(seen.explanation.astype(int) - expected.explanation).mean() < 1


@pytest.mark.parametrize("brightness", [0, 255])
def test_flat_pictures_match_the_cpus(gpu, toys, brightness):
    flat, boxes = np.full((70, 90, 3), brightness, np.uint8), [(0, 0, 90, 70)]
    _, [seen] = assess(gpu(toys["xplnet"]), flat, boxes, 64)
    _, [expected] = assess(cpu_backend(toys["xplnet"], "float"), flat, boxes, 64)
    assert seen.class_logits == pytest.approx(expected.class_logits, abs=0.01)
    assert np.abs(seen.explanation.astype(int) - expected.explanation).max() <= 1


@pytest.mark.parametrize("window", [(-1, 0, 64, 64), (330, 0, 394, 64), (5, 5, 5, 60), (0, 0, 201, 64)])
def test_a_window_that_the_kernel_would_misread_is_refused(gpu, toys, window):
    with gpu(toys["wide"]).hold(leaf_picture(), Stopwatch()) as frame, pytest.raises(ValueError, match="not a window"):
        frame.assess([window], Stopwatch())

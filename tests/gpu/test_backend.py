"""Whole frames through the GPU backend, against the CPU's rows."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from field_files import blank_picture, leaf_picture

from edgekit.backends.cuda.backend import FRAMES_IN_FLIGHT
from edgekit.backends.executor import ASSESSOR_BATCHES
from edgekit.backends.onnx_runtime import cpu_backend
from edgekit.bundle import Bundle
from edgekit.runtime.pipeline import Examiner
from edgekit.vision.decode import read_image

LEAF = Bundle.open("leaf")


def crowded_picture():
    return np.vstack([np.hstack([leaf_picture((row + column) % 3) for column in range(6)]) for row in range(4)])


@cache
def on_cpu():
    return Examiner(LEAF.manifest, cpu_backend(LEAF, "float"))


def assert_same_rows(found, expected):
    """The two differ by the FP16 in which the first layer is handed over."""
    assert (len(found.organs), found.capped) == (len(expected.organs), expected.capped)
    assert set(found.declined) == set(expected.declined)
    for organ in expected.organs:
        seen = min(found.organs, key=lambda each: np.abs(np.subtract(each.box_xyxy, organ.box_xyxy)).sum())
        assert seen.box_xyxy == pytest.approx(organ.box_xyxy, abs=1)
        assert seen.label == organ.label or organ.confidence < 0.51
        assert seen.confidence == pytest.approx(organ.confidence, abs=0.01)
        assert seen.severity_pct == pytest.approx(organ.severity_pct, abs=0.1)
        assert seen.area_px == pytest.approx(organ.area_px, rel=0.01)
        assert abs(seen.lesion_count - organ.lesion_count) <= 1
        assert np.abs(seen.explanation.astype(int) - organ.explanation).mean() < 1


@pytest.mark.parametrize(
    ("picture", "organs"),
    [(blank_picture, range(1)), (leaf_picture, range(1, 4)), (crowded_picture, range(max(ASSESSOR_BATCHES) + 1, 99))],
)
def test_rows_match_the_cpus(gpu, picture, organs):
    expected = on_cpu().examine(picture())
    assert len(expected.organs) in organs
    assert_same_rows(Examiner(LEAF.manifest, gpu(LEAF)).examine(picture(), spread=True), expected)


def test_threads_with_frames_of_changing_size_get_their_own_rows(gpu):
    wide = np.hstack([leaf_picture(1), leaf_picture(2)])
    pictures = [leaf_picture(), wide, wide[:, ::-1], leaf_picture(1).transpose(1, 0, 2), leaf_picture(2)]
    with ThreadPoolExecutor(FRAMES_IN_FLIGHT + 1) as pool:
        findings = list(pool.map(Examiner(LEAF.manifest, gpu(LEAF)).examine, pictures))
    for picture, found in zip(pictures, findings, strict=True):
        assert found.organs
        assert_same_rows(found, on_cpu().examine(np.ascontiguousarray(picture)))


@pytest.mark.parametrize("gpu", [pytest.param("real", marks=pytest.mark.gpu)], indirect=True)
def test_real_photos_match_the_cpus_rows(gpu, data_dir):
    photos = sorted(data_dir.rglob("*.jpg"))
    photos = [photo for photo in photos if photo.relative_to(data_dir).parts[0] != "field"]  # those are odd on purpose
    assert photos
    examiner = Examiner(LEAF.manifest, gpu(LEAF))
    for photo in photos[:: max(1, len(photos) // 40)]:
        assert_same_rows(examiner.examine(read_image(photo)), on_cpu().examine(read_image(photo)))


@pytest.mark.parametrize("gpu", [pytest.param("real", marks=pytest.mark.gpu)], indirect=True)
def test_graphs_are_captured_and_repeat_exactly(gpu, caplog):
    """Only a real GPU runs blocks side by side, so only here could a race between them show."""
    examiner, picture = Examiner(LEAF.manifest, gpu(LEAF, half=True)), crowded_picture()
    first = examiner.examine(picture).organs
    assert first
    assert "without a CUDA graph" not in caplog.text
    for _ in range(200):
        for organ, again in zip(first, examiner.examine(picture).organs, strict=True):
            assert np.array_equal(organ.mask, again.mask)
            assert np.array_equal(organ.explanation, again.explanation)

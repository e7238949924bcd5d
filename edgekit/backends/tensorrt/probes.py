"""An input with known answers, by which an engine is judged before it may score."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from edgekit.backends.executor import Request
from edgekit.backends.onnx_runtime import onnx_network
from edgekit.backends.tensorrt.emulation import emulated_network
from edgekit.backends.tensorrt.graphs import BundleGraphs
from edgekit.bundle import Bundle
from edgekit.graphs.editing import INPUT, with_outputs
from edgekit.graphs.tensorrt import EnginePrecision
from edgekit.records import Array
from edgekit.vision.crops import BLACK_OFFSET, INPUT_ZERO, LEVELS_PER_LOG
from edgekit.vision.masks import decode_mask
from edgekit.vision.xplnet import leaf_on_black

_ARITHMETIC_ERROR = 0.03
"""Allowed for sums in FP16, which the CPU's run of the same graph makes in FP32."""
_ROUNDING_MARGIN = 2.0
"""Two right INT8 runs round different values up, so one may stray further from float than the other."""
_MOST_ERROR = 0.5
_DECISIVE_LOGIT = 6.0
_MIDDLE_BRIGHTNESS = 100


@dataclass(frozen=True)
class Probe:
    input: Array
    expected: dict[str, Array]
    limit: float
    """The most `worst_error` that a right engine shows."""


def make_probe(graphs: BundleGraphs, request: Request, precision: EnginePrecision) -> Probe:
    """From the bundle's reference. At another size, and for xPLNet, the answers are the CPU's float graph's."""
    bundle, model = graphs.bundle, graphs.floats[request.network]
    expected = {INPUT: _leaves_on_black(bundle)} if request.network == "xplnet" else bundle.reference(request.network)
    levels, names = expected.pop(INPUT), [output.name for output in model.graph.output]
    batch, height, width, _ = request.input.shape
    if not request.cut and levels.shape[1:3] != (height, width):
        levels, expected = np.stack([cv2.resize(picture, (width, height)) for picture in levels]), {}
    if not expected:
        expected = dict(zip(names, onnx_network(model.SerializeToString(), "float").run(levels), strict=True))
    emulated = emulated_network(model, request.network, graphs.calibration(request.network, precision)).run(levels)
    rounding = worst_error(expected, dict(zip(names, emulated, strict=False)))

    given = levels
    if request.cut and (cut := graphs.cuts[request.network]):
        first_layer = onnx_network(with_outputs(model, [cut.tensor]).SerializeToString(), "float")
        given = first_layer.run(levels)[0].transpose(0, 2, 3, 1)
    slots = np.arange(batch) % len(levels)
    return Probe(
        np.ascontiguousarray(given[slots], request.input.dtype),
        {name: values[slots] for name, values in expected.items()},
        min(_ARITHMETIC_ERROR + _ROUNDING_MARGIN * rounding, _MOST_ERROR),
    )


def reference_crops(bundle: Bundle) -> Array:
    """The assessor's reference leaves, turned back from levels into pixels."""
    levels = bundle.reference("assessor")[INPUT].astype(np.float32)
    pixels = np.exp((levels - INPUT_ZERO) / LEVELS_PER_LOG) * (_MIDDLE_BRIGHTNESS + BLACK_OFFSET) - BLACK_OFFSET
    return np.asarray(pixels.clip(0, 255), np.uint8)


def _leaves_on_black(bundle: Bundle) -> Array:
    reference, size_px = bundle.reference("assessor"), bundle.manifest.crop_px("xplnet")
    logits = (reference[name].astype(np.float32) for name in ("organ", "lesion"))
    masks = (decode_mask(organ, lesion, 0) for organ, lesion in zip(*logits, strict=True))
    return np.stack([leaf_on_black(*leaf, size_px)[0] for leaf in zip(reference_crops(bundle), masks, strict=True)])


def worst_error(expected: Mapping[str, Array], given: Mapping[str, Array]) -> float:
    """The relative RMS error of the worst output in the worst slot of the batch; infinite for a missing or NaN one."""
    worst = 0.0
    for name, truth in expected.items():
        if name not in given or given[name].shape != truth.shape or not np.isfinite(given[name]).all():
            return float("inf")
        errors, sizes = mean_squares(truth, given[name])
        # A logit near zero is judged against one, not against itself.
        worst = max(worst, float(np.sqrt(errors / np.maximum(sizes, 1)).max()))
    return worst


def mean_squares(truth: Array, answer: Array) -> Array:
    """Of the error and of the truth, for each slot of a batch. Far from zero, logits are cut off by design."""
    truth, answer = (
        each.astype(np.float32).reshape(len(each), -1).clip(-_DECISIVE_LOGIT, _DECISIVE_LOGIT)
        for each in (truth, answer)
    )
    return np.asarray(np.square([truth - answer, truth]).mean(axis=2))

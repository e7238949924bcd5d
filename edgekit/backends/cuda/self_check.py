"""Each stage proves itself on a built-in picture before it sees a real one.

A kernel is given the step before it as the GPU computed it, so that its limit is tight whatever the engine's precision.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from edgekit.backends.cuda.first_maps import FirstMaps
from edgekit.backends.cuda.frames import FrameBuffer
from edgekit.backends.cuda.stages import AssessorStage, FinderStage, Stage
from edgekit.backends.cuda.xplnet import XplnetStage
from edgekit.backends.executor import GpuError
from edgekit.backends.interface import Assessment
from edgekit.backends.onnx_runtime import float_network, onnx_network
from edgekit.backends.tensorrt.probes import reference_crops, worst_error
from edgekit.bundle import Bundle
from edgekit.graphs.weights import float_graph
from edgekit.manifest import Network
from edgekit.records import Array, Box, Image
from edgekit.vision.crops import crop, fit_window, to_levels
from edgekit.vision.masks import decode_mask, severity_pct
from edgekit.vision.xplnet import explanation_map, leaf_on_black

_CROP_LEVELS = 3
"""On x86 the crops are equal. OpenCV's Arm code may round each resize its own way."""
_STEM_SHARE = 0.005
"""Of the largest value. FP16 keeps a tenth of this."""
_EXPLANATION_LEVELS = 2
_FLOAT_ERROR, _INT8_ERROR = 0.1, 0.5
"""Of `worst_error`. An engine has met a limit of its own when it was built; these catch it being run wrongly."""
_OUTLINE_SHARE = 0.01
"""Of xPLNet's pixels. One that is just half leaf may count either way."""


def built_in_picture(bundle: Bundle) -> Image:
    """The bundle's reference leaves, side by side, at a size that makes the crop halve each axis differently."""
    return np.asarray(cv2.resize(np.hstack(list(reference_crops(bundle))), None, fx=3.5, fy=1.75))


class SelfCheck:
    """Its methods raise `GpuError` with the step that disagrees. `frame` must hold `picture`."""

    def __init__(self, bundle: Bundle, maps: FirstMaps, description: dict[str, str]) -> None:
        self.picture = built_in_picture(bundle)
        self._bundle, self._maps, self._description = bundle, maps, description
        self._floats: dict[Network, Callable[[Array], dict[str, Array]]] = {}

    def finder(self, stage: FinderStage, frame: FrameBuffer) -> None:
        window = fit_window((0, 0, frame.width, frame.height), stage.size_wh)
        stage.run(frame, [window])
        self._up_to_logits(stage, [window])

    def assessor(
        self, stage: AssessorStage, frame: FrameBuffer, assess: Callable[[Sequence[Box]], list[Assessment]]
    ) -> None:
        windows = _windows(stage, frame)
        assessments = assess(windows)
        outputs = self._up_to_logits(stage, windows)
        for place, seen in enumerate(assessments):
            organ, lesion, classes = (outputs[name][place] for name in ("organ", "lesion", "classes"))
            mask = decode_mask(organ, lesion, self._bundle.manifest.assessor.lesion_threshold)
            _require(stage, "class", seen.class_logits, classes, 0)
            _require(stage, "mask", seen.mask, mask, 0)
            _require(stage, "area", seen.tissue_px, int(np.count_nonzero(mask)), 0)
            _require(stage, "severity", seen.severity_pct or 0, severity_pct(mask) or 0, 0)
            explanation = self._maps.explain(seen.crop, mask, int(classes.argmax()))
            _require(stage, "explanation", seen.explanation, explanation, _EXPLANATION_LEVELS)

    def xplnet(self, stage: XplnetStage, frame: FrameBuffer) -> None:
        assessed = stage.assessor.run(frame, _windows(stage.assessor, frame))
        results, views, stems = stage.run(stage.batch), stage.read("views"), stage.read(stage.request.input.name)
        network, spec, pool = float_network(self._bundle.graph("xplnet", "float"), "xplnet"), stage.spec, stage.cut.pool
        for place, (view, stem) in enumerate(zip(views, stems, strict=True)):
            pixels, leaf = np.ascontiguousarray(view[..., :3]), view[..., 3] > 0
            expected, outline = leaf_on_black(assessed["crops"][place], assessed["masks"][place], spec.size_px)
            _require(stage, "input", pixels, expected, 1)
            _require(stage, "outline", float(np.mean(leaf != outline)), 0, _OUTLINE_SHARE)
            classes, (maps,) = network.run(pixels[None])
            pooled = maps.reshape(len(stem), pool, len(stem), pool, -1).max(axis=(1, 3))
            _require(stage, "first layer", stem, pooled, _STEM_SHARE * pooled.max())
            error = worst_error({"classes": classes}, {"classes": results["classes"][place, None]})
            _require(stage, "output", error, 0, _FLOAT_ERROR)
            levels = 255 * np.minimum(explanation_map(maps, leaf, spec.threshold, spec.top_k) / spec.full_scale, 1)
            _require(stage, "explanation", results["explanations"][place], levels, _EXPLANATION_LEVELS)

    def _up_to_logits(self, stage: Stage, windows: Sequence[Box]) -> dict[str, Array]:
        crops, network = stage.read("crops"), stage.request.network
        _require(
            stage, "crop", crops, np.stack([crop(self.picture, at, stage.size_wh) for at in windows]), _CROP_LEVELS
        )
        levels, given = np.stack([to_levels(each) for each in crops]), stage.read(stage.request.input.name)
        if stage.request.cut:
            for leaf, stem in zip(levels, given, strict=True):
                expected_stem = self._maps.stem(leaf)
                _require(stage, "first layer", stem, expected_stem, _STEM_SHARE * expected_stem.max())
        else:
            _require(stage, "input", given, levels, 1)
        expected = self._run_in_float(network, levels)
        outputs = {name: stage.read(name).astype(np.float32) for name in expected}
        limit = _INT8_ERROR if self._description.get(network) == "int8" else _FLOAT_ERROR
        _require(stage, "output", worst_error(expected, outputs), 0, limit)
        return outputs

    def _run_in_float(self, network: Network, levels: Array) -> dict[str, Array]:
        if network not in self._floats:
            model = float_graph(self._bundle.graph(network, "float"))
            names, run = (
                [each.name for each in model.graph.output],
                onnx_network(model.SerializeToString(), "float").run,
            )
            self._floats[network] = lambda one: dict(zip(names, run(one), strict=True))
        # One at a time, and each picture once, keeps this quick and small on a board.
        answers = {key: self._floats[network](one[None]) for key, one in {e.tobytes(): e for e in levels}.items()}
        rows = [answers[one.tobytes()] for one in levels]
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def _windows(stage: AssessorStage, frame: FrameBuffer) -> list[Box]:
    """Every place in the batch is used, and an odd number of windows tells the places apart."""
    width, height = frame.width, frame.height
    boxes = (width // 2, 0, width, height), (3, 5, width // 2, height), (width // 5, height // 4, width // 3, height)
    return [fit_window(boxes[place % len(boxes)], stage.size_wh) for place in range(stage.batch)]


def _require(
    stage: Stage | XplnetStage, step: str, given: Array | float, expected: Array | float, limit: float
) -> None:
    error = float(np.abs(np.subtract(given, expected, dtype=np.float64)).max())
    if not error <= limit:
        width, height = stage.size_wh
        raise GpuError(
            f"{stage.device.name} failed its self-check: the {stage.request.network}'s {step} at {stage.batch} x "
            f"{width} x {height} is {error:.3g} off the CPU's, where {limit:.3g} is allowed"
        )

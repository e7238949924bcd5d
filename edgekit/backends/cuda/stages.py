"""One network at one shape, with its kernels and buffers: all that one graph launch does."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing

import numpy as np

from edgekit.backends.cuda.device import Device
from edgekit.backends.cuda.frames import FrameBuffer
from edgekit.backends.cuda.memory import Arena
from edgekit.backends.cuda.replay import Replay
from edgekit.backends.cuda.source import CROP_TILE, JOB, TALLY, THREADS, TILE
from edgekit.backends.executor import Executor, Executors, GpuError, Request, TensorSpec
from edgekit.graphs.cut import STEM, STEM_DTYPE, Cut
from edgekit.graphs.editing import INPUT
from edgekit.manifest import AssessorSpec
from edgekit.records import Array, Box
from edgekit.vision.masks import CELL

_BYTES = np.dtype(np.uint8)
_OUTPUT_TYPES = np.dtype(np.float16), np.dtype(np.float32)


class Stage:
    """Use it only within a session of its device. What it allocates is freed when `resources` closes."""

    def __init__(
        self,
        device: Device,
        executors: Executors,
        resources: ExitStack,
        request: Request,
        size_wh: tuple[int, int],
        output_shapes: Mapping[str, tuple[int, ...]],
        downloaded: Sequence[str],
        buffers: Sequence[TensorSpec] = (),
    ) -> None:
        self.device, self.request, self.size_wh = device, request, size_wh
        self.batch = request.input.shape[0]
        self._executor = load_executor(executors, resources, request, output_shapes)
        outputs = self._executor.outputs
        crops = TensorSpec("crops", (self.batch, size_wh[1], size_wh[0], 3), _BYTES)
        self.tensors = {tensor.name: tensor for tensor in (crops, request.input, *outputs.values(), *buffers)}
        orders = [
            TensorSpec("jobs", (self.batch,), JOB),
            TensorSpec("first_tickets", (1,), np.dtype(np.uint32)),
            TensorSpec("second_tickets", (1,), np.dtype(np.uint32)),
            TensorSpec("tallies", (self.batch,), TALLY),
        ]
        results = [self.tensors[name] for name in downloaded]
        others = [tensor for tensor in self.tensors.values() if tensor.name not in downloaded]
        self._exchange = resources.enter_context(closing(Arena(device, orders + results, mirrored=True)))
        self._scratch = resources.enter_context(closing(Arena(device, others, mirrored=False)))
        self.addresses = self._exchange.addresses | self._scratch.addresses
        self._bindings = {name: self.addresses[name] for name in (request.input.name, *outputs)}
        self._last_result = downloaded[-1]
        self.replay = resources.enter_context(closing(Replay(device, self._enqueue)))

    def place(self, frame: FrameBuffer, windows: Sequence[Box]) -> None:
        """Say what the next launches crop."""
        jobs = self._exchange.host["jobs"]
        jobs["origin"] = 0
        jobs[: len(windows)] = [frame.job(window, self.size_wh) for window in windows]
        self._exchange.host["tallies"].fill(0)

    def run(self, frame: FrameBuffer, windows: Sequence[Box]) -> dict[str, Array]:
        """The tallies and the downloaded tensors, which the caller owns."""
        self.place(frame, windows)
        self.replay()
        self.device.stream.synchronize()
        return {name: values[: len(windows)].copy() for name, values in self._exchange.host.items()}

    def read(self, name: str) -> Array:
        """Any tensor of the last run, for checks."""
        return (self._scratch if name in self._scratch.tensors else self._exchange).read(name)

    def enqueue_input(self) -> None:
        self._exchange.upload("jobs", "tallies")
        self._crop([*self._at("jobs", "first_tickets", "tallies", "crops"), self.batch])

    def enqueue_network(self) -> None:
        self._executor.enqueue(self._bindings, self.device.stream.handle)

    def enqueue_results(self) -> None:
        """Whatever the GPU makes of the network's outputs."""

    def _enqueue(self) -> None:
        self.enqueue_input()
        self.enqueue_network()
        self.enqueue_results()
        self._exchange.download("tallies", self._last_result)

    def _crop(self, arguments: list[int]) -> None:
        pixels = self.size_wh[0] * self.size_wh[1]
        blocks = self.batch * (pixels // THREADS + pixels // CROP_TILE**2)
        self.device.launch("crop_to_levels", blocks, [*arguments, self.addresses[INPUT], *self.size_wh])

    def _at(self, *names: str) -> list[int]:
        return [self.addresses[name] for name in names]


class FinderStage(Stage):
    def __init__(self, device: Device, executors: Executors, resources: ExitStack, size_wh: tuple[int, int]) -> None:
        width, height = size_wh
        request = Request("finder", False, TensorSpec(INPUT, (1, height, width, 3), _BYTES))
        shapes = {name: (1, height // CELL, width // CELL, depth) for name, depth in (("centres", 1), ("edges", 4))}
        super().__init__(device, executors, resources, request, size_wh, shapes, list(shapes))


class AssessorStage(Stage):
    """With a `cut`, the kernels compute the first layer and the explanation. Without, the network runs whole."""

    def __init__(
        self,
        device: Device,
        executors: Executors,
        resources: ExitStack,
        spec: AssessorSpec,
        cut: Cut | None,
        batch: int,
    ) -> None:
        size, self.cut = spec.size_px, cut
        cells = size // (cut.layer.stride if cut else 1)
        self._tiles = (cells // TILE) ** 2
        packed = batch, size // CELL, size // CELL, CELL * CELL
        shapes = {"organ": packed, "lesion": packed, "classes": (batch, len(spec.explanation.gains))}
        buffers, downloaded = [TensorSpec("masks", (batch, size, size), _BYTES)], ["crops", "masks", "classes"]
        request = Request("assessor", False, TensorSpec(INPUT, (batch, size, size, 3), _BYTES))
        if cut:
            request = Request("assessor", True, TensorSpec(STEM, cut.shape(batch, size), STEM_DTYPE))
            buffers.append(TensorSpec("explanations", (batch, cells, cells), _BYTES))
            buffers.append(TensorSpec("sums", (batch, self._tiles, len(cut.layer.kernel)), np.dtype(np.float32)))
            downloaded.append("explanations")
            self._weights = resources.enter_context(closing(Arena.holding(device, _weights(spec, cut)))).addresses
        super().__init__(device, executors, resources, request, (size, size), shapes, downloaded, buffers)

    def enqueue_results(self) -> None:
        arguments = [*self._at("jobs", "tallies", "masks"), *self._logits("organ"), *self._logits("lesion")]
        if not self.cut:
            return self.device.launch("measure", self.batch * self._tiles, arguments)
        arguments += [*self._logits("classes"), *self._at("second_tickets"), self.batch, *self._at("crops")]
        arguments += [self._weights[name] for name in ("layer", "thresholds", "gains")]
        arguments += self._at("sums", "explanations")
        self.device.launch("measure_and_explain", self.batch * 2 * self._tiles, arguments)

    def _crop(self, arguments: list[int]) -> None:
        if not self.cut:
            return super()._crop(arguments)
        blocks = self.batch * ((self.size_wh[0] // CROP_TILE) ** 2 + self._tiles)
        self.device.launch("crop_to_stem", blocks, [*arguments, self.addresses[STEM], self._weights["layer"]])

    def _logits(self, name: str) -> tuple[int, int]:
        return self.addresses[name], self.tensors[name].dtype.itemsize


def load_executor(
    executors: Executors, resources: ExitStack, request: Request, output_shapes: Mapping[str, tuple[int, ...]]
) -> Executor:
    executor = resources.enter_context(closing(executors.load(request)))
    outputs = executor.outputs
    for name, shape in output_shapes.items():
        # The kernels trust these shapes, and would read past the end of any other.
        if name not in outputs or outputs[name].shape != shape or outputs[name].dtype not in _OUTPUT_TYPES:
            raise GpuError(f"the {request.network}'s {name} should be {shape} floats, not {outputs.get(name)}")
    return executor


def layer_weights(cut: Cut) -> Array:
    """As `first_layer.cu` reads them."""
    kernel = cut.layer.kernel
    return np.vstack([kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)), cut.layer.bias]).astype(np.float32)


def _weights(spec: AssessorSpec, cut: Cut) -> dict[str, Array]:
    kernel = cut.layer.kernel
    if len(spec.explanation.thresholds) != len(kernel):
        raise GpuError(f"the bundle has {len(spec.explanation.thresholds)} thresholds for {len(kernel)} maps")
    return {
        "layer": layer_weights(cut),
        "thresholds": np.array(spec.explanation.thresholds, np.float32),
        "gains": np.array(spec.explanation.gains, np.float32),
    }

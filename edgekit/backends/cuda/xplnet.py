"""The paper's xPLNet, on the crops and masks that the assessor has just left on the device."""

from contextlib import ExitStack, closing

import numpy as np

from edgekit.backends.cuda.memory import Arena
from edgekit.backends.cuda.replay import Replay
from edgekit.backends.cuda.source import TILE
from edgekit.backends.cuda.stages import AssessorStage, layer_weights, load_executor
from edgekit.backends.executor import Executors, Request, TensorSpec
from edgekit.graphs.cut import STEM, STEM_DTYPE, Cut
from edgekit.manifest import XplnetSpec
from edgekit.records import Array


class XplnetStage:
    """Run it in the same session as its `assessor`, and straight after. It is freed when `resources` closes."""

    def __init__(
        self,
        assessor: AssessorStage,
        executors: Executors,
        resources: ExitStack,
        spec: XplnetSpec,
        cut: Cut,
        classes: int,
    ) -> None:
        device, batch, size = assessor.device, assessor.batch, spec.size_px
        self.device, self.batch, self.size_wh = device, batch, (size, size)
        self.assessor, self.spec, self.cut = assessor, spec, cut
        self.request = Request("xplnet", True, TensorSpec(STEM, cut.shape(batch, size), STEM_DTYPE))
        self._executor = load_executor(executors, resources, self.request, {"classes": (batch, classes)})
        self._blocks = batch * (size // TILE) ** 2
        explanations = TensorSpec("explanations", (batch, size, size), np.dtype(np.uint8))
        buffers = [
            self.request.input,
            TensorSpec("views", (batch, size, size, 4), np.dtype(np.uint8)),
            TensorSpec("totals", (self._blocks, 2, len(cut.layer.kernel)), np.dtype(np.float32)),
        ]
        results = [self._executor.outputs["classes"], explanations]
        self._results = resources.enter_context(closing(Arena(device, results, mirrored=True)))
        self._scratch = resources.enter_context(closing(Arena(device, buffers, mirrored=False)))
        weights = resources.enter_context(closing(Arena.holding(device, {"layer": layer_weights(cut)})))
        self._addresses = assessor.addresses | self._results.addresses | self._scratch.addresses | weights.addresses
        self._replay = resources.enter_context(closing(Replay(device, self._enqueue)))

    def run(self, leaves: int) -> dict[str, Array]:
        """The `classes`, and the `explanations` at xPLNet's size, which the caller owns."""
        self._replay()
        self.device.stream.synchronize()
        return {name: values[:leaves].copy() for name, values in self._results.host.items()}

    def read(self, name: str) -> Array:
        """The last run's `views` or first layer, for checks."""
        return self._scratch.read(name)

    def enqueue_input(self) -> None:
        self._launch("leaf_to_stem", "crops", "masks", STEM)

    def enqueue_network(self) -> None:
        self._executor.enqueue({name: self._addresses[name] for name in (STEM, "classes")}, self.device.stream.handle)

    def enqueue_results(self) -> None:
        self._launch("explain_leaf", "explanations")

    def _enqueue(self) -> None:
        self.enqueue_input()
        self.enqueue_network()
        self.enqueue_results()
        self._results.download("classes", "explanations")

    def _launch(self, kernel: str, *tensors: str) -> None:
        names = "jobs", "views", "layer", "totals", *tensors
        self.device.launch(kernel, self._blocks, [self._addresses[name] for name in names])

"""Holding every graph to PyTorch on validation data, and repairing an INT8 graph that falls short."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from onnx import ModelProto

from edgekit.backends.host import HostNetwork
from edgekit.backends.onnx_runtime import onnx_network
from edgekit.backends.papers import Networks
from edgekit.backends.tensorrt.probes import mean_squares
from edgekit.bundle import Calibration
from edgekit.evaluation.accuracy import Accuracy
from edgekit.exporting.scoring import Scorer
from edgekit.graphs.quantize import quantizable_layers, quantize_for_cpu
from edgekit.manifest import EXPLAINED, Network
from edgekit.records import Image

FIGURES = ("accuracy", "severity_ccc", "mean_iou", "box_ap50")
MAX_LOSS = 0.01
"""Of any of FIGURES, against PyTorch."""
MAX_FLOAT_ERROR = 0.03
"""FP16 kernels alone give about a tenth of this."""
_FLOAT_SHARES = (0, 1 / 32, 1 / 8, 1 / 2)


def losses(truth: Accuracy, candidate: Accuracy) -> list[str]:
    """Each figure that fell too far, in words."""
    pairs = [(name, getattr(truth, name), getattr(candidate, name)) for name in FIGURES]
    return [
        f"{name} fell from {before:.3f} to {after or 0:.3f}"
        for name, before, after in pairs
        if before is not None and before - (after or 0) > MAX_LOSS + 1e-9
    ]


def relative_error(truth: HostNetwork, candidate: HostNetwork, inputs: Sequence[Image], outputs: int) -> float:
    """The relative RMS error of the worst of the first `outputs` outputs.

    Unlike an engine's `worst_error` it pools the pictures, so that no single one decides a ranking of layers.
    """
    squares = [
        list(map(mean_squares, truth.run(levels[None])[:outputs], candidate.run(levels[None]))) for levels in inputs
    ]
    errors, sizes = np.array(squares, np.float64)[..., 0].mean(axis=0).T
    return float(np.sqrt(errors / (sizes + 0.01)).max())


@dataclass(frozen=True)
class Quantizer:
    """One network's INT8 graphs, with more or fewer layers left in float."""

    network: Network
    model: ModelProto
    calibration: Calibration
    probes: Sequence[Image]

    def graph(self, float_layers: Sequence[str] = ()) -> bytes:
        calibration = Calibration(self.calibration.ranges, tuple(float_layers))
        return quantize_for_cpu(self.model, calibration, features=self.network in EXPLAINED).SerializeToString()

    def by_sensitivity(self) -> list[str]:
        """Layers by the error that each causes when it alone is INT8, worst first."""
        layers = [layer.output[0] for layer in quantizable_layers(self.model)]
        truth, outputs = onnx_network(self.model.SerializeToString(), "float"), len(self.model.graph.output)

        def error(layer: str) -> float:
            alone = onnx_network(self.graph([other for other in layers if other != layer]), "int8")
            return relative_error(truth, alone, self.probes, outputs)

        return sorted(layers, key=error, reverse=True)

    def repair(self, passes: Callable[[HostNetwork], bool]) -> tuple[str, ...] | None:
        """The fewest sensitive layers to leave in float for the graph to pass; None if half of them is not enough."""
        ranked: list[str] = []
        for share in _FLOAT_SHARES:
            if share and not ranked:
                ranked = self.by_sensitivity()
            float_layers = tuple(ranked[: int(np.ceil(share * len(ranked)))])
            if passes(onnx_network(self.graph(float_layers), "int8")):
                return float_layers
        return None


class Repairer(Protocol):
    def repair(self, passes: Callable[[HostNetwork], bool]) -> tuple[str, ...] | None: ...


def choose_int8(
    repairers: Mapping[Network, Repairer],
    chosen: Networks,
    floats: Networks,
    score: Scorer,
    truth: Accuracy,
    notes: list[str],
) -> tuple[dict[Network, tuple[str, ...] | None], Networks, Accuracy | None]:
    """Each network's float layers (None: no INT8 graph), those that will scout, and their accuracy if any is INT8."""
    accuracy = score(chosen)
    if not (lost := losses(truth, accuracy)):
        return dict.fromkeys(repairers, ()), chosen, accuracy
    notes.append(f"With every layer in INT8, {'; '.join(lost)}.")

    chosen, passed = dict(floats), []
    float_layers: dict[Network, tuple[str, ...] | None] = {}
    # The assessor before the finder: it takes most of a frame's time.
    for network in sorted(repairers):

        def passes(candidate: HostNetwork, network: Network = network) -> bool:
            accuracy = score(chosen | {network: candidate})
            if good := not losses(truth, accuracy):
                chosen[network] = candidate
                passed.append(accuracy)
            return good

        layers = float_layers[network] = repairers[network].repair(passes)
        if layers is None:
            notes.append(f"The {network} could not be repaired, so it runs in float.")
        elif layers:
            notes.append(f"The {network} was repaired by leaving {len(layers)} layers in float.")
    return float_layers, chosen, passed[-1] if passed else None

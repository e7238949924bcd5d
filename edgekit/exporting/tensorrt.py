"""TensorRT's INT8 graphs, to be verified and repaired as the CPU's are."""

from collections.abc import Callable, Sequence
from math import ceil

from edgekit.backends.host import HostNetwork
from edgekit.backends.papers import Networks
from edgekit.backends.tensorrt.emulation import emulated_network
from edgekit.bundle import Calibration
from edgekit.evaluation.accuracy import Accuracy
from edgekit.exporting.report import Variant
from edgekit.exporting.scoring import Scorer
from edgekit.exporting.verification import Quantizer, choose_int8, losses
from edgekit.graphs.tensorrt import DERIVATION, Verdict
from edgekit.manifest import Network

_FP16_SHARES = (1 / 8, 1 / 2)


class TensorRtRepairer:
    def __init__(self, cpu: Quantizer) -> None:
        self._cpu = cpu

    def fp16(self) -> HostNetwork:
        return emulated_network(self._cpu.model, self._cpu.network)

    def int8(self, float_layers: Sequence[str] = ()) -> HostNetwork:
        calibration = Calibration(self._cpu.calibration.ranges, tuple(float_layers))
        return emulated_network(self._cpu.model, self._cpu.network, calibration)

    def repair(self, passes: Callable[[HostNetwork], bool]) -> tuple[str, ...] | None:
        """The fewest sensitive layers to leave in FP16 for the graph to pass; None if half of them is not enough."""
        if passes(self.int8()):
            return ()
        # The same ranges hurt the same layers, and the CPU's integer kernels rank them several times sooner.
        ranked = self._cpu.by_sensitivity()
        choices = (tuple(ranked[: ceil(share * len(ranked))]) for share in _FP16_SHARES)
        return next((layers for layers in choices if passes(self.int8(layers))), None)


def verify_fp16(networks: Networks, score: Scorer, truth: Accuracy, notes: list[str]) -> Variant:
    accuracy = score(networks)
    notes += [f"TensorRT: In FP16, {loss}." for loss in losses(truth, accuracy)]
    return Variant("tensorrt-fp16", accuracy)


def verify_tensorrt(
    target: str, quantizers: dict[Network, Quantizer], score: Scorer, truth: Accuracy, notes: list[str]
) -> tuple[Verdict, list[Variant]]:
    repairers = {network: TensorRtRepairer(each) for network, each in quantizers.items()}
    fp16 = {network: each.fp16() for network, each in repairers.items()}
    int8 = {network: each.int8() for network, each in repairers.items()}
    variants = [verify_fp16(fp16, score, truth, notes)]
    found: list[str] = []
    float_layers, _, as_int8 = choose_int8(repairers, int8, fp16, score, truth, found)
    if as_int8:
        variants.append(Variant("tensorrt-int8", as_int8))
    notes += [f"TensorRT: {note}" for note in found]
    return Verdict(target, DERIVATION, float_layers), variants

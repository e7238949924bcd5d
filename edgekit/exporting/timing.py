"""How long each precision of a bundle takes, on one core."""

from time import perf_counter

import numpy as np
import torch

from edgekit.backends.host import HostNetwork
from edgekit.backends.papers import Networks
from edgekit.evaluation.accuracy import Accuracy
from edgekit.exporting.report import Variant
from edgekit.manifest import Manifest
from edgekit.vision.crops import frame_size

_RUNS, _FEWEST_RUNS, _ENOUGH_S = 15, 3, 1.0


def timed_variant(
    precision: str, accuracy: Accuracy, size_bytes: int, networks: Networks, manifest: Manifest
) -> Variant:
    frame_wh = frame_size(1920, 1080, manifest.finder.size_px)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        times = {
            name: _median_ms(network, frame_wh if name == "finder" else (manifest.crop_px(name),) * 2)
            for name, network in networks.items()
        }
    finally:
        torch.set_num_threads(threads)
    finder_ms = times.pop("finder", None)
    return Variant(precision, accuracy, round(size_bytes / 1e6, 2), finder_ms, round(sum(times.values()), 2))


def _median_ms(network: HostNetwork, size_wh: tuple[int, int]) -> float:
    levels = np.zeros((1, *size_wh[::-1], 3), np.uint8)
    times: list[float] = []
    while len(times) < (_RUNS if sum(times) < _ENOUGH_S else _FEWEST_RUNS):
        start = perf_counter()
        network.run(levels)
        times.append(perf_counter() - start)
    return round(1000 * float(np.median(times)), 2)

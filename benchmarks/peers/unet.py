"""The UNet of Tusubira et al. 2020 in PyTorch, at its 256 px. Its speed does not depend on its weights."""

from collections.abc import Iterator

import cv2
import torch
from serving import CORES, serve

from edgekit.training.paper_networks import Unet

WIDTH, SIZE_PX = 64, 256
torch.set_num_threads(CORES)
torch.set_flush_denormal(True)  # untrained activations may dwindle to denormals, which are slow
network = Unet(WIDTH).eval().to(memory_format=torch.channels_last)


def rows(photos: list[str], precision: str) -> Iterator[dict[str, object]]:
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
        for path in photos:
            pixels = torch.from_numpy(cv2.resize(cv2.imread(path), (SIZE_PX, SIZE_PX)))
            _, healthy, lesion = network(pixels[None])[0].argmax(-1).ravel().bincount(minlength=3).tolist()
            yield {"source": path, "severity_pct": 100 * lesion / max(healthy + lesion, 1)}


serve(rows)

"""The two papers' networks, layer for layer. Each takes raw uint8 pixels, N x H x W x 3."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_POOLS = 4


class Xplnet(nn.Module):
    """Ghosal et al. 2018: five 3 x 3 convolutions, four batch norms and pools, and layers of 500 and 100 units."""

    outputs = ("classes",)

    def __init__(self, width: int, size_px: int, class_count: int) -> None:
        super().__init__()
        self.first = nn.Sequential(*_convolution(3, width, norm=True))
        pooled = [(nn.MaxPool2d(2), *_convolution(width, width, norm=index < _POOLS - 1)) for index in range(_POOLS)]
        self.deeper = nn.Sequential(*(layer for stage in pooled for layer in stage))
        self.flat_size = width * (size_px >> _POOLS) ** 2
        self.dense = nn.Sequential(
            *(nn.Dropout(0.5), nn.Linear(self.flat_size, 500), nn.ReLU()),
            *(nn.Dropout(0.5), nn.Linear(500, 100), nn.ReLU()),
            *(nn.Dropout(0.5), nn.Linear(100, class_count)),
        )
        self.apply(_xavier)

    def first_maps(self, pixels: Tensor) -> Tensor:
        maps: Tensor = self.first(_scaled(pixels))
        return maps

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        return (self.dense(self.deeper(self.first_maps(pixels)).reshape(-1, self.flat_size)),)


class Unet(nn.Module):
    """Tusubira et al. 2020. It gives logits of BACKGROUND, HEALTHY and LESION, N x H x W x 3."""

    outputs = ("regions",)

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width << level for level in range(_POOLS + 1)]
        self.encoder = nn.ModuleList(_block(inputs, outputs, norm=True) for inputs, outputs in pairwise([3, *widths]))
        self.ups = nn.ModuleList(_up_convolution(each) for each in reversed(widths[1:]))
        self.decoder = nn.ModuleList(_block(each, each // 2, norm=False) for each in reversed(widths[1:]))
        self.regions = nn.Conv2d(width, 3, 1)
        self.apply(_xavier)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        first, *deeper = self.encoder
        features, skipped = first(_scaled(pixels)), []
        for block in deeper:
            skipped.append(features)
            features = block(F.max_pool2d(features, 2))
        for up, block in zip(self.ups, self.decoder, strict=True):
            features = block(torch.cat([skipped.pop(), up(features)], 1))
        return (self.regions(features).permute(0, 2, 3, 1),)


def _scaled(pixels: Tensor) -> Tensor:
    return pixels.float().permute(0, 3, 1, 2) / 255


def _convolution(inputs: int, outputs: int, *, norm: bool) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=not norm)
    return [convolution, *([nn.BatchNorm2d(outputs)] if norm else []), nn.ReLU(inplace=True)]


def _block(inputs: int, outputs: int, *, norm: bool) -> nn.Sequential:
    return nn.Sequential(*_convolution(inputs, outputs, norm=norm), *_convolution(outputs, outputs, norm=norm))


def _up_convolution(inputs: int) -> nn.Sequential:
    """A 2 x 2 transposed convolution to half the maps, in the equivalent form that has INT8 kernels."""
    return nn.Sequential(nn.Conv2d(inputs, 4 * (inputs // 2), 1), nn.PixelShuffle(2))


def _xavier(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d | nn.Linear):
        nn.init.xavier_uniform_(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)

"""The finder and the assessor: a timm backbone under light heads made of convolutions that quantize well."""

import logging
from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edgekit.errors import TrainingError
from edgekit.vision.crops import INPUT_SCALE, INPUT_ZERO
from edgekit.vision.masks import CELL

_STRIDES = (4, 8, 16, 32)


def _block(inputs: int, outputs: int, kernel: int, *, relu: bool = True) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *([nn.ReLU(inplace=True)] if relu else []))


def _doubled(features: Tensor) -> Tensor:
    # Transposed convolutions do not build reliably in TensorRT's INT8.
    return F.interpolate(features, scale_factor=2.0, mode="nearest")


class Pyramid(nn.Module):
    """Backbone and top-down path. Takes uint8 levels, N x H x W x 3; gives features at strides 4 and 16."""

    def __init__(self, backbone: str, pretrained: bool | Path, width: int) -> None:
        super().__init__()
        self.backbone = _create_backbone(backbone, pretrained)
        info = self.backbone.get_submodule("").feature_info
        strides, channels = info.reduction(), info.channels()  # type: ignore[union-attr, operator]
        if not set(_STRIDES) <= set(strides):
            raise TrainingError(f"backbone {backbone} has features at strides {strides}, but {_STRIDES} are needed")
        self.taps = [strides.index(stride) for stride in _STRIDES]
        at4, at8, at16, at32 = (channels[tap] for tap in self.taps)
        self.from32 = _block(at32, 2 * width, 1, relu=False)
        self.from16 = _block(at16, 2 * width, 1, relu=False)
        self.mix16 = _block(2 * width, 2 * width, 3)
        self.down16 = _block(2 * width, width, 1, relu=False)
        self.from8 = _block(at8, width, 1, relu=False)
        self.mix8 = _block(width, width, 3)
        self.from4 = _block(at4, width, 1, relu=False)
        self.mix4 = _block(width, width, 3)

    def forward(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.backbone(((levels.float() - INPUT_ZERO) * INPUT_SCALE).permute(0, 3, 1, 2))
        at4, at8, at16, at32 = (features[tap] for tap in self.taps)
        coarse = self.mix16(self.from16(at16) + _doubled(self.from32(at32)))
        middle = self.mix8(self.from8(at8) + _doubled(self.down16(coarse)))
        return self.mix4(self.from4(at4) + _doubled(middle)), coarse


class Finder(nn.Module):
    """Per cell of 4 x 4 pixels: the logit of an organ's centre, and log distances to its box's four edges, in cells."""

    outputs = ("centres", "edges")

    def __init__(self, backbone: str, pretrained: bool | Path, width: int) -> None:
        super().__init__()
        self.pyramid = Pyramid(backbone, pretrained, width)
        self.centres = nn.Conv2d(width, 1, 1)
        self.edges = nn.Conv2d(width, 4, 1)
        nn.init.constant_(self.centres.get_parameter("bias"), -3.0)
        nn.init.constant_(self.edges.get_parameter("bias"), 1.5)

    def forward(self, levels: Tensor) -> tuple[Tensor, Tensor]:
        fine, _ = self.pyramid(levels)
        return self.centres(fine).permute(0, 2, 3, 1), self.edges(fine).permute(0, 2, 3, 1)


class Assessor(nn.Module):
    """Logits of the central organ, of its lesions, and of its class.

    Masks stay packed, 16 pixels to a cell (see `vision.masks.unpack`), because full-size tensors are slow everywhere.
    """

    outputs = ("organ", "lesion", "classes")

    def __init__(self, backbone: str, pretrained: bool | Path, width: int, class_count: int) -> None:
        super().__init__()
        self.pyramid = Pyramid(backbone, pretrained, width)
        self.refine = _block(width, width, 1)
        self.organ = nn.Conv2d(width, CELL * CELL, 1)
        self.lesion = nn.Conv2d(width, CELL * CELL, 1)
        self.symptoms = _block(2 * width, 4 * width, 1)
        self.classes = nn.Conv2d(8 * width, class_count, 1)
        for head in (self.organ, self.lesion):
            # A cell's pixels start out equal, or the mask begins as a checkerboard and is slow to lose it.
            head.weight.data[:] = head.weight.data[:1].clone()
        nn.init.constant_(self.organ.get_parameter("bias"), 0.0)
        nn.init.constant_(self.lesion.get_parameter("bias"), -2.5)

    def forward(self, levels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, coarse = self.pyramid(levels)
        fine = self.refine(fine)
        symptoms = self.symptoms(coarse)
        # The maximum keeps one small spot from drowning in the mean.
        pooled = torch.cat([symptoms.mean((2, 3), keepdim=True), symptoms.amax((2, 3), keepdim=True)], 1)
        classes = self.classes(F.dropout(pooled, 0.2, self.training)).squeeze((2, 3))
        return self.organ(fine).permute(0, 2, 3, 1), self.lesion(fine).permute(0, 2, 3, 1), classes


def _create_backbone(name: str, pretrained: bool | Path) -> nn.Module:
    # timm warns about the classifier weights that a feature extractor leaves out.
    logging.getLogger("timm").setLevel(logging.ERROR)
    overlay = {"file": str(pretrained)} if isinstance(pretrained, Path) else None
    try:
        backbone: nn.Module = timm.create_model(
            name, pretrained=bool(pretrained), features_only=True, pretrained_cfg_overlay=overlay
        )
    except Exception as error:  # timm passes on whatever its download client or file reader raises
        raise TrainingError(
            f"cannot load backbone {name}: {error}. Without a network, give --backbone a folder that holds "
            "the model's config.json and model.safetensors"
        ) from error
    first = next(module for module in backbone.modules() if isinstance(module, nn.Conv2d))
    first.weight.data = first.weight.data.flip(1)  # pretrained on red-green-blue; frames arrive blue first
    return backbone

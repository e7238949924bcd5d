"""A slow network that outlines leaves and lesions on crops that it never saw: frozen DINOv2 under a small head."""

import cv2
import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import default_collate
from tqdm import trange

from edgekit.training.assessor_examples import AssessorExamples
from edgekit.training.losses import mask_loss
from edgekit.vision.crops import BLACK_OFFSET, INPUT_SCALE, INPUT_ZERO, LEVELS_PER_LOG

SIZE_PX = 224
_TOKENS = 16
_LAYERS = (3, 7, 11)
_WIDTH = 96
_BATCH = 16
_BRIGHTNESS = (115 + BLACK_OFFSET) * np.exp((np.arange(256) - INPUT_ZERO) / LEVELS_PER_LOG) - BLACK_OFFSET
_AS_PHOTO = ((_BRIGHTNESS.clip(0, 255) / 255 - 0.45) / 0.225).astype(np.float32)
"""From levels back to a well-exposed photo, normalised as DINOv2 expects."""


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class _Head(nn.Module):
    """Attention tells the central leaf from its neighbours, and a shallow path from the pixels sharpens the edges."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Dropout(0.15), nn.Linear(384 * len(_LAYERS), _WIDTH))
        self.radius = nn.Linear(2, _WIDTH)
        self.attend = nn.Sequential(
            *(nn.TransformerEncoderLayer(_WIDTH, 4, 2 * _WIDTH, 0, batch_first=True, norm_first=True) for _ in range(2))
        )
        self.narrow = _block(_WIDTH, 32)
        self.detail = nn.Sequential(_block(3, 16, 2), _block(16, 32, 2))
        self.mix = nn.Sequential(_block(32, 32), _block(32, 32), nn.Conv2d(32, 32, 1))

    def forward(self, tokens: Tensor, levels: Tensor) -> tuple[Tensor, ...]:
        axis = torch.linspace(-2, 2, _TOKENS).abs()
        mixed = self.attend(self.project(tokens).flatten(1, 2) + self.radius(torch.cartesian_prod(axis, axis)))
        coarse = self.narrow(mixed.unflatten(1, (_TOKENS, _TOKENS)).permute(0, 3, 1, 2))
        fine = self.detail(((levels.float() - INPUT_ZERO) * INPUT_SCALE).permute(0, 3, 1, 2))
        logits = self.mix(fine + F.interpolate(coarse.float(), fine.shape[2:], mode="bilinear"))
        return tuple(logits.float().permute(0, 2, 3, 1).chunk(2, dim=3))


class Teacher:
    def __init__(self) -> None:
        self._dino = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=SIZE_PX)
        self._dino.eval().bfloat16()
        self.head = _Head().eval()

    @torch.no_grad()
    def _tokens(self, levels: Tensor) -> Tensor:
        photos = torch.from_numpy(np.stack([cv2.LUT(each, _AS_PHOTO) for each in levels.numpy()])).flip(3)
        layers = self._dino.forward_intermediates(
            photos.permute(0, 3, 1, 2).bfloat16(), list(_LAYERS), norm=True, output_fmt="NLC", intermediates_only=True
        )
        return torch.cat(layers, 2).unflatten(1, (_TOKENS, _TOKENS))

    def fit(self, examples: AssessorExamples, count: int, steps: int) -> None:
        """DINOv2 sees each example once; the head then goes over its tokens many times."""
        rng, seen = np.random.default_rng(0), []
        for _ in trange(count // _BATCH, desc="tokens", mininterval=20):
            batch = default_collate([examples(rng) for _ in range(_BATCH)])
            batch = {name: value for name, value in batch.items() if value.ndim > 2}
            batch["tokens"] = self._tokens(batch["levels"])
            seen += [{name: value[index] for name, value in batch.items()} for index in range(_BATCH)]
        optimizer = torch.optim.AdamW(self.head.train().parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, total_steps=steps, pct_start=0.1)
        for _ in trange(steps, desc="head", mininterval=20):
            batch = default_collate([seen[index] for index in rng.integers(len(seen), size=_BATCH)])
            with torch.autocast("cpu", torch.bfloat16):
                organ, lesion = self.head(batch["tokens"], batch["levels"])
            mask_loss(organ, lesion, batch, {}).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        self.head.eval()

    @torch.no_grad()
    def __call__(self, levels: np.ndarray) -> list[np.ndarray]:
        """The packed logits of the central organ and its lesions, for one crop."""
        batch = torch.from_numpy(levels[None])
        with torch.autocast("cpu", torch.bfloat16):
            return [each[0].numpy() for each in self.head(self._tokens(batch), batch)]

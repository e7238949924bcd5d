"""How each paper trains its network: examples, loss, optimiser and stopping."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edgekit.bundle import Bundle
from edgekit.records import Array
from edgekit.runtime.pipeline import Pipeline
from edgekit.training.corpus import Corpus
from edgekit.training.loop import Regime, Task, half_precision
from edgekit.training.losses import Batch
from edgekit.training.paper_data import ORIENTATIONS, moved, paper_samples, steps_per_epoch, unet_example, xplnet_input
from edgekit.training.recipe import UnetPreset, XplnetPreset

_HEALTHY_WEIGHT = 2
"""Ghosal's data is balanced, but for twice as many healthy leaves."""


def xplnet_task(module: nn.Module, corpus: Corpus, preset: XplnetPreset, start: Bundle) -> Task:
    with Pipeline(start, backend="cpu") as outliner:
        train, val = (
            [
                (xplnet_input(outliner, corpus.load(sample).image, preset.size_px), corpus.class_of(sample.label))
                for sample in paper_samples(corpus, split)
            ]
            for split in ("train", "val")
        )
    indices = range(len(corpus.recipe.classes))
    by_class = [[pixels for pixels, label in train if label == index] for index in indices]
    healthy = corpus.class_of(corpus.recipe.healthy_class)
    weights = np.array([_HEALTHY_WEIGHT if index == healthy else 1 for index in indices])

    def example(rng: np.random.Generator) -> dict[str, Array]:
        label = rng.choice(len(weights), p=weights / weights.sum())
        pixels = by_class[label][rng.integers(len(by_class[label]))]
        return {"levels": ORIENTATIONS[rng.integers(len(ORIENTATIONS))](pixels).copy(), "label": np.array(label)}

    def loss(outputs: Sequence[Tensor], batch: Batch) -> Tensor:
        return F.cross_entropy(outputs[0].float(), batch["label"].long())

    def accuracy() -> float:
        return float(np.mean([_answer(module, pixels).argmax().item() == label for pixels, label in val]))

    return Task("xplnet", module, example, loss, accuracy, _regime(corpus, preset))


def unet_task(module: nn.Module, corpus: Corpus, preset: UnetPreset) -> Task:
    train, val = (
        [unet_example(corpus.load(sample), preset.size_px) for sample in paper_samples(corpus, split)]
        for split in ("train", "val")
    )

    def example(rng: np.random.Generator) -> dict[str, Array]:
        return moved(rng, train[rng.integers(len(train))])

    return Task("unet", module, example, dice_loss, partial(_val_dice, module, val), _regime(corpus, preset))


def dice_loss(outputs: Sequence[Tensor], batch: Batch) -> Tensor:
    """Equations 1 and 2 of Tusubira et al., for each region over the whole batch, and then averaged."""
    return 1 - _dice(_areas(outputs[0], batch["regions"]))


def _areas(logits: Tensor, regions: Tensor) -> Tensor:
    """For each region: the area that prediction and truth share, and the sum of their areas."""
    found, truth = logits.float().softmax(-1).flatten(0, -2), F.one_hot(regions.long().flatten(), logits.shape[-1])
    return torch.stack([(found * truth).sum(0), (found + truth).sum(0)])


def _dice(areas: Tensor) -> Tensor:
    # The added pixel makes a region that is rightly absent count as found.
    return ((2 * areas[0] + 1) / (areas[1] + 1)).mean()


def _val_dice(module: nn.Module, examples: Sequence[dict[str, Array]]) -> float:
    areas = [_areas(_answer(module, each["levels"]), torch.from_numpy(each["regions"])) for each in examples]
    return float(_dice(torch.stack(areas).sum(0)))


def _answer(module: nn.Module, pixels: Array) -> Tensor:
    device = next(module.parameters()).device
    with torch.no_grad(), half_precision(device):
        logits: Tensor = module(torch.from_numpy(pixels[None]).to(device))[0][0]
    return logits.cpu()


def _regime(corpus: Corpus, preset: XplnetPreset | UnetPreset) -> Regime:
    epoch = steps_per_epoch(corpus, preset)
    patience = preset.patience * epoch if preset.patience else None
    return Regime(preset.steps, preset.batch, preset.learning_rate, epoch, patience=patience, plain_adam=True)

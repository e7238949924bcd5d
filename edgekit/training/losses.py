"""What each network is punished for. Every term counts only where its label exists."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from edgekit.training.assessor_examples import NO_CLASS
from edgekit.vision.masks import pack

Batch = dict[str, Tensor]


def finder_loss(outputs: Sequence[Tensor], batch: Batch) -> Tensor:
    centres, edges = outputs[0].float().squeeze(-1), outputs[1].float()
    heat, organs = batch["heat"], batch["box_weight"].sum().clamp(min=16)
    # Quality focal loss: cross-entropy against the soft peak, faded where the answer is already close.
    focal = F.binary_cross_entropy_with_logits(centres, heat, reduction="none") * (centres.sigmoid() - heat).square()
    near = batch["box_weight"] > 0
    misfit = 1 - _generalised_iou(edges[near].clamp(max=6).exp(), batch["edges"][near])
    return ((focal * batch["heat_weight"]).sum() + 2 * (misfit * batch["box_weight"][near]).sum()) / organs


def _generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    """Of boxes given as distances from one point to their left, top, right and bottom."""

    def area(reach: Tensor) -> Tensor:
        return (reach[:, 0] + reach[:, 2]) * (reach[:, 1] + reach[:, 3])

    shared, hull = area(torch.minimum(first, second)), area(torch.maximum(first, second))
    union = area(first) + area(second) - shared
    return shared / union - (hull - union) / hull


def assessor_loss(outputs: Sequence[Tensor], batch: Batch, teacher: dict[str, Tensor]) -> Tensor:
    organ, lesion, classes = (output.float() for output in outputs)
    labelled = (batch["label"] != NO_CLASS).sum().clamp(min=4)
    wrong_class = F.cross_entropy(classes, batch["label"], reduction="sum", label_smoothing=0.04) / labelled
    # The logits' common level is free, so it is made to say whether the plant is of the model's own crop.
    misplaced = (F.softplus(-batch["familiar"] * classes.logsumexp(1)) * batch["familiar"].abs()).mean()
    # Naming one crop's diseases is harder than telling healthy from stressed, which the masks teach anyway.
    class_weight = 0.7 if batch["familiar"].any() else 0.25
    return mask_loss(organ, lesion, batch, teacher) + class_weight * wrong_class + 0.25 * misplaced


def mask_loss(organ: Tensor, lesion: Tensor, batch: Batch, teacher: dict[str, Tensor]) -> Tensor:
    """`teacher` holds the starting model's logits for the masks that the data never labels, so that they are kept."""
    organ_truth, organ_weight = pack(batch["organ"]) / 255, pack(batch["organ_weight"]) / 255
    lesion_truth, lesion_weight = pack(batch["lesion"]) / 255, pack(batch["lesion_weight"]) / 255
    if "organ" in teacher:
        organ_truth, organ_weight = teacher["organ"].float().sigmoid(), torch.ones_like(organ)
    if "lesion" in teacher:
        lesion_truth, lesion_weight = teacher["lesion"].float().sigmoid(), organ_truth
    # Where nobody drew the outline, "not lesion" is trusted mainly on what the network takes for the organ.
    outlined = batch["organ_weight"].bool().flatten(1).any(1)[:, None, None, None]
    trust = torch.where(outlined, 1.0, torch.maximum(organ.detach().sigmoid(), lesion_truth).clamp(min=0.2) / 2)
    return (
        # A lesion left outside the outline makes a sick leaf read as healthy.
        _cross_entropy(organ, organ_truth, organ_weight * (1 + 2 * lesion_truth))
        + 3 * _cross_entropy(lesion, lesion_truth, lesion_weight * trust)
        + (0 if "lesion" in teacher else _dice_loss(lesion, lesion_truth, lesion_weight * trust))
    )


def _cross_entropy(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    total = F.binary_cross_entropy_with_logits(logits, truth, weight, reduction="sum")
    return total / weight.sum().clamp(min=logits.numel() / 8)


def _dice_loss(logits: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """Per crop, so that a few small spots matter beside a dead leaf in the same batch."""
    found = logits.sigmoid()
    slack = 0.004 * logits[0].numel()
    shared = (found * truth * weight).flatten(1).sum(1)
    both = ((found.square() + truth.square()) * weight).flatten(1).sum(1)
    known = weight.flatten(1).any(1)
    return (1 - (2 * shared + slack) / (both + slack)).sum() / known.sum().clamp(min=4)

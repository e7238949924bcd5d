"""Makes YOLO26n-seg trainable on a CPU, without changing what it learns.

Ultralytics draws each candidate mask over the whole photo and then blanks all but its box. With hundreds of leaves in a
batch, that is most of a step. These two methods draw the box alone. Their first answers are checked against its own.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from ultralytics.utils.loss import v8SegmentationLoss
from ultralytics.utils.ops import crop_mask
from ultralytics.utils.tal import SegTaskAlignedAssigner, TaskAlignedAssigner

_CHECKED_CALLS = 4


def install() -> None:
    for owner, name, ours in (
        (SegTaskAlignedAssigner, "pair_overlaps", _overlaps),
        (v8SegmentationLoss, "calculate_segmentation_loss", _mask_loss),
    ):
        setattr(owner, name, _checked(ours, getattr(owner, name)))


def _checked(ours: Callable[..., Tensor], theirs: Callable[..., Tensor]) -> Callable[..., Tensor]:
    checks = iter(range(_CHECKED_CALLS))

    def call(*arguments: object, **options: object) -> Tensor:
        answer = ours(*arguments, **options)
        if next(checks, None) is not None:
            torch.testing.assert_close(answer, theirs(*arguments, **options), rtol=1e-3, atol=5e-3)
        return answer

    return call


def _by_leaf(photos: Tensor, leaves: Tensor) -> Iterator[tuple[int, int, Tensor]]:
    """Each leaf's photo and number, and the places where the two arrays name it."""
    pairs, which, counts = torch.stack([photos, leaves], 1).unique(dim=0, return_inverse=True, return_counts=True)
    for (photo, leaf), places in zip(pairs.tolist(), which.argsort().split(counts.tolist()), strict=True):
        yield photo, leaf, places


def _window(boxes: Tensor) -> tuple[slice, slice]:
    edges = boxes.ceil().clamp(0, 1e4).long()
    (left, top), (right, bottom) = edges[:, :2].amin(0).tolist(), edges[:, 2:].amax(0).tolist()
    return slice(top, bottom), slice(left, right)


def _overlaps(self, indices, gt_bboxes, pd_bboxes, scores, labels, pd_coef, mask_scale, proto, gt_masks) -> Tensor:
    photos, leaves, anchors = indices
    box_iou = TaskAlignedAssigner.pair_overlaps(self, indices, gt_bboxes, pd_bboxes)
    merit = box_iou.new_zeros(self.bs, self.n_max_boxes, pd_bboxes.shape[1])
    merit[indices] = scores[photos, anchors, 0] ** self.alpha * box_iou**self.beta + self.eps
    is_best = torch.zeros_like(merit).scatter_(2, merit.topk(3 * self.topk).indices, 1)
    (tried,) = is_best[indices].nonzero(as_tuple=True)
    mask_iou = torch.zeros_like(box_iou)
    for photo, leaf, places in _by_leaf(photos[tried], leaves[tried]):
        own, truth = anchors[tried[places]], gt_masks[photo, leaf]
        boxes = pd_bboxes[photo, own] * mask_scale[photo]
        rows, columns = _window(boxes)
        drawn = torch.tensordot(pd_coef[photo, own], proto[photo, :, rows, columns], 1).gt_(0)
        drawn = crop_mask(drawn, boxes - boxes.new_tensor([columns.start, rows.start] * 2)).flatten(1)
        shared = drawn @ truth[rows, columns].flatten().float()
        mask_iou[tried[places]] = shared / (truth.count_nonzero() + drawn.sum(1) - shared).clamp(min=1)
    return (box_iou + mask_iou) / 2


def _mask_loss(self, fg_mask, masks, target_gt_idx, target_bboxes, batch_idx, proto, pred_masks, imgsz) -> Tensor:
    count, _, height, width = proto.shape
    photos, anchors = fg_mask.nonzero(as_tuple=True)
    shares = target_bboxes[photos, anchors] / imgsz[[1, 0, 1, 0]]
    boxes = shares * shares.new_tensor([width, height] * 2)
    areas = (shares[:, 2:] - shares[:, :2]).prod(1) * height * width
    numbers = torch.arange(count * height * width).view(count, height, width)
    leaves = list(_by_leaf(photos, target_gt_idx[photos, anchors]))
    pixels = [numbers[photo][_window(boxes[places])].flatten() for photo, _, places in leaves]
    # One gather and one split, as the gradient of each slice would be as large as the whole.
    features = proto.permute(0, 2, 3, 1).flatten(0, 2)[torch.cat(pixels)].split([len(each) for each in pixels])
    weights, total = pred_masks[photos, anchors], 0
    for (_, leaf, places), inside, own in zip(leaves, pixels, features, strict=True):
        logits = weights[places] @ own.T
        truth = (masks.flatten()[inside] == leaf + 1).float().expand_as(logits)
        total += (binary_cross_entropy_with_logits(logits, truth, reduction="none").sum(1) / areas[places]).sum()
    return total / len(photos)

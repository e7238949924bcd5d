"""What the GPU path is measured against: the same steps in PyTorch, and Ultralytics."""

import numpy as np
import torch
from torch.nn import functional as F

from edgekit.vision.crops import BLACK_OFFSET, INPUT_SCALE, INPUT_ZERO, LEVELS_PER_LOG
from edgekit.vision.explanation import RIM_PX
from edgekit.vision.masks import CELL


class TorchSteps(torch.nn.Module):
    """Crop, first layer, mask and explanation. Its crop is plain bilinear, which is less work than edgekit's."""

    def __init__(self, spec, cut):
        super().__init__()
        self.stride, self.pad, self.pool = cut.layer.stride, cut.layer.pads[0], cut.pool
        self.size, self.threshold, self.top_k = spec.size_px, spec.lesion_threshold, spec.explanation.top_k
        values = {"kernel": cut.layer.kernel, "bias": cut.layer.bias}
        values |= {"thresholds": spec.explanation.thresholds, "gains": spec.explanation.gains}
        for name, value in values.items():
            self.register_buffer(name, torch.tensor(np.array(value), dtype=torch.float16))

    def forward(self, frame, windows, organ, lesion, classes):
        pixels = self._crop(frame, windows)
        edge = self.size // 4
        middle = pixels[:, edge:-edge, edge:-edge].mean((1, 2, 3), keepdim=True)
        levels = (LEVELS_PER_LOG * ((pixels + BLACK_OFFSET) / (middle + BLACK_OFFSET)).log()).round()
        given = (levels.clamp(-INPUT_ZERO, 255 - INPUT_ZERO) * INPUT_SCALE).half().permute(0, 3, 1, 2)
        maps = F.relu(F.conv2d(given, self.kernel, self.bias, self.stride, self.pad))
        stem = F.max_pool2d(maps, 2) if self.pool == 2 else maps

        tissue = F.pixel_shuffle(organ.permute(0, 3, 1, 2), CELL) > 0
        diseased = tissue & (F.pixel_shuffle(lesion.permute(0, 3, 1, 2), CELL) > self.threshold)
        severity = diseased.sum((1, 2, 3)) / tissue.sum((1, 2, 3))
        inside = 1 - F.max_pool2d((~tissue).half(), 2 * RIM_PX + 1, self.stride, RIM_PX)
        excess = F.relu(maps - self.thresholds[:, None, None]) * self.gains[classes.argmax(1)][..., None, None] * inside
        importance, top = excess.sum((2, 3), dtype=torch.float32).topk(self.top_k + 1)
        weights = importance[:, :-1] - importance[:, -1:]
        weights = weights / weights.sum(1, keepdim=True).clamp(min=1e-9)
        chosen = excess.take_along_dim(top[:, :-1, None, None], 1)
        explanation = (255 * (chosen * weights[..., None, None]).sum(1).clamp(max=1)).round().byte()
        return explanation, stem, pixels.byte(), tissue.byte() + diseased.byte(), severity

    def _crop(self, frame, windows):
        share = (torch.arange(self.size, device=frame.device) + 0.5) / self.size
        starts, ends = windows[:, :2, None], windows[:, 2:, None]
        centres = (starts + share * (ends - starts) - 0.5).clamp(starts, ends - 1)
        first, second, part = centres.floor().long(), centres.ceil().long(), centres.frac()

        def row(y):
            left, right = (frame[y[:, 1, :, None], x[:, 0, None, :]].float() for x in (first, second))
            return left.lerp(right, part[:, 0, None, :, None])

        return row(first).lerp(row(second), part[:, 1, :, None, None]).round()


class TorchXplnetSteps(torch.nn.Module):
    """Leaf on black, first layer and the paper's explanation. It averages whole pixels, where edgekit splits them."""

    def __init__(self, spec, cut):
        super().__init__()
        self.size, self.threshold, self.top_k, self.white = spec.size_px, spec.threshold, spec.top_k, spec.full_scale
        self.pad, self.pool = cut.layer.pads[0], cut.pool
        for name, value in {"kernel": cut.layer.kernel, "bias": cut.layer.bias}.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float16))

    def forward(self, crops, masks):
        tissue = (masks[:, None] > 0).half()
        pixels = F.adaptive_avg_pool2d(crops.permute(0, 3, 1, 2) * tissue, self.size).round()
        leaf = F.adaptive_avg_pool2d(tissue, self.size) >= 0.5
        maps = F.relu(F.conv2d(pixels / 255, self.kernel, self.bias, 1, self.pad))
        stem = F.max_pool2d(maps, 2) if self.pool == 2 else maps

        active = (maps > self.threshold) & leaf
        means = (maps * active).sum((2, 3), dtype=torch.float32) / active.sum((2, 3)).clamp(min=1)
        importance, top = means.topk(self.top_k)
        weights = importance / importance.sum(1, keepdim=True).clamp(min=1e-9)
        level = (maps.take_along_dim(top[..., None, None], 1) * weights[..., None, None]).sum(1)
        return (255 * (level / self.white).clamp(max=1)).round().byte(), stem


def as_graph(function, *arguments):
    """A launcher of one CUDA graph."""
    for _ in range(3):
        function(*arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function(*arguments)
    return graph.replay


def ultralytics_masks(weights, leaves, device):
    """From a frame in host memory to the mask areas of its `leaves` best detections, whatever their scores."""
    from ultralytics import YOLO

    model = YOLO(weights)

    def predict(image):
        [result] = model.predict(image, device=device, quantize=16, conf=0.0, max_det=leaves, verbose=False)
        return result.boxes.xyxy.cpu(), result.masks.data.sum((1, 2)).cpu() if result.masks else None

    return predict

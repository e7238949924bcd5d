"""A narrower network for the CPU: prune the channels that cost most for what they do, then learn from the full one."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import torch
from onnx import ModelProto
from torch import Tensor
from torch.nn import functional as F

from edgekit.bundle import Ranges
from edgekit.exporting.calibration import measure_ranges
from edgekit.exporting.trainable import Tensors, TrainableGraph
from edgekit.graphs.first_layer import first_layer
from edgekit.graphs.pruning import Pruner, Weights, hidden_tensors, is_grouped, with_weights
from edgekit.records import Array, Image
from edgekit.training.loop import half_precision, pace

SAVED_SHARE = 0.4
"""Of the convolutions' cost."""
_KEPT_SHARES = (1, 3 / 4, 1 / 2, 1 / 3, 1 / 6)
_LANES = 16
"""Integer kernels make this many channels at once, so fewer would save nothing."""
# Against a plain convolution's multiply-add, as measured on ONNX Runtime:
_DEPTHWISE_COST, _OUTPUT_COST = 10, 20
_SURVEYED, _PROBED, _REMEMBERED = 512, 40, 4096
_PIXELS_PER_EXAMPLE = 64
_LEARNING_RATE = 0.002
"""Of each kernel's own size, since no batch norm evens them out."""


def slim(
    model: ModelProto,
    ranges: Ranges,
    calibration: Sequence[Image],
    example: Callable[[np.random.Generator], Image],
    batch: int,
    steps: Iterable[float],
) -> tuple[ModelProto, Ranges]:
    """The narrower graph, and the INT8 ranges that it learned to live with. `steps` are shares of the schedule."""
    graph, rng = TrainableGraph(model), np.random.default_rng(0)
    examples = deque((example(rng) for _ in range(_SURVEYED)), _REMEMBERED)
    with torch.no_grad():
        pruned = _pruned(graph, torch.from_numpy(np.stack(examples)), rng)
    maps = first_layer(model).output  # the explanation's thresholds lie on its steps
    student = _Student(graph, pruned, measure_ranges(with_weights(model, pruned), calibration) | {maps: ranges[maps]})
    teacher = _as_tensors(graph.weights)
    for done in steps:
        # Making an example takes as long as learning from it, so each is used a few times, turned.
        examples += (example(rng) for _ in range(max(batch // 4, 1)))
        levels = torch.from_numpy(np.stack([examples[at] for at in rng.integers(len(examples), size=batch)]))
        levels = levels.rot90(int(rng.integers(4)), (1, 2)).contiguous()
        with torch.no_grad(), half_precision(levels.device):
            answers = graph.tensors(levels, teacher)
        student.learn(levels, answers, done)
    weights = {name: value.detach().contiguous().numpy() for name, value in student.weights().items()}
    return with_weights(model, weights), student.ranges()


def _pruned(graph: TrainableGraph, levels: Tensor, rng: np.random.Generator) -> Weights:
    """Each tensor is tried at several widths on its own, and the cuts that do least harm for their saving are made."""
    hidden, full = hidden_tensors(graph.model), _as_tensors(graph.weights)
    samples: dict[str, list[Array]] = {each.name: [] for each in hidden}
    for some in torch.split(levels, 16):
        tensors = graph.tensors(some, full)
        for name, drawn in samples.items():
            pixels = tensors[name].permute(0, 2, 3, 1).flatten(0, 2).numpy()
            drawn.append(pixels[rng.permutation(len(pixels))[: _PIXELS_PER_EXAMPLE * len(some)]])
    probes = levels[:_PROBED]
    answers = graph.tensors(probes, full)

    def cost(weights: Weights) -> float:
        return sum(
            answers[layer.output[0]][0, 0].numel()
            * (kernel.size * (_DEPTHWISE_COST if is_grouped(layer) else 1) + _OUTPUT_COST * len(kernel))
            for layer in graph.layers
            for kernel in [weights[layer.input[1]]]
        )

    def harm_and_saving(weights: Weights) -> tuple[float, float]:
        harm = _disagreement(graph.tensors(probes, _as_tensors(weights)), answers)
        return float(harm), 1 - cost(weights) / cost(graph.weights)

    pruners = [Pruner(each, graph.weights, np.vstack(samples[each.name])) for each in hidden]
    menus = [
        {count: harm_and_saving(each.keeping(count, graph.weights)) for count in _widths(each)} for each in pruners
    ]
    for price in np.geomspace(1e-4, 100, 400):
        counts = [min((harm - price * saving, count) for count, (harm, saving) in menu.items())[1] for menu in menus]
        if sum(menu[count][1] for menu, count in zip(menus, counts, strict=True)) >= SAVED_SHARE:
            break
    weights = graph.weights
    for pruner, count in zip(pruners, counts, strict=True):
        weights = pruner.keeping(count, weights)
    return weights


def _widths(pruner: Pruner) -> set[int]:
    return {min(max(round(pruner.channels * share / _LANES), 1) * _LANES, pruner.channels) for share in _KEPT_SHARES}


class _Student:
    """Learns with INT8's clipping in place. Sums, which its rounding hurts most, get that too, and learn a range."""

    def __init__(self, graph: TrainableGraph, start: Weights, ranges: Ranges) -> None:
        self._graph, self._start, self._ranges = graph, _as_tensors(start), ranges
        self._units: Tensors = {}
        for _, kernel, bias in (layer.input for layer in graph.layers[1:]):
            self._units[kernel] = self._start[kernel].square().mean((1, 2, 3), keepdim=True).sqrt()
            self._units[bias] = torch.ones(())
        self._changes = {name: torch.zeros_like(self._start[name], requires_grad=True) for name in self._units}
        rectified = {node.output[0] for node in graph.nodes if node.op_type == "Relu"}
        sums = [name for node in graph.nodes if node.op_type == "Add" for name in (*node.input, *node.output)]
        resized = {node.output[0] for node in graph.nodes if node.op_type == "Resize"}
        self._log_stretches = {
            name: torch.zeros((), requires_grad=True) for name in sums if name in ranges.keys() - rectified - resized
        }
        self._limits: dict[str, Callable[[Tensor], Tensor]] = {
            **{name: partial(F.hardtanh, min_val=0.0, max_val=ranges[name][1]) for name in rectified & ranges.keys()},
            **{name: partial(self._rounded, name) for name in self._log_stretches},
        }
        groups = [{"params": list(each.values())} for each in (self._changes, self._log_stretches)]
        self._optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)

    def weights(self) -> Tensors:
        return self._start | {name: self._start[name] + self._units[name] * by for name, by in self._changes.items()}

    def ranges(self) -> Ranges:
        stretches = {name: each.exp().item() for name, each in self._log_stretches.items()}
        return {
            name: (low * stretches.get(name, 1), high * stretches.get(name, 1))
            for name, (low, high) in self._ranges.items()
        }

    def learn(self, levels: Tensor, answers: Tensors, done: float) -> None:
        for group, haste in zip(self._optimizer.param_groups, (1, 3), strict=True):
            group["lr"] = haste * _LEARNING_RATE * pace(done)
        with half_precision(levels.device):
            tensors = self._graph.tensors(levels, self.weights(), self._limits)
        _disagreement(tensors, answers).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self._changes.values(), 0.1, foreach=True)
        self._optimizer.step()
        self._optimizer.zero_grad()

    def _rounded(self, name: str, values: Tensor) -> Tensor:
        low, high = self._ranges[name]
        step = max(high - low, 1e-6) / 255
        stretched = step * self._log_stretches[name].exp()
        steps = (values.float() / stretched).clamp(low / step, high / step)
        return ((steps + (steps.round() - steps).detach()) * stretched).to(values.dtype)


def _disagreement(student: Tensors, teacher: Tensors) -> Tensor:
    """Counted where it can change a row: lesions on the organ, and a box's edges at its centre."""
    if "centres" in teacher:
        sure = teacher["centres"].float().sigmoid()
        either = torch.maximum(sure, student["centres"].detach().float().sigmoid())
        centres, edges = ((student[name].float() - teacher[name].float()).square() for name in ("centres", "edges"))
        return (either * centres).mean() + 32 * (sure.square() * edges).mean()
    organ, lesion = (teacher[name].float().sigmoid() for name in ("organ", "lesion"))
    return (
        F.binary_cross_entropy_with_logits(student["organ"].float(), organ)
        + 3 * F.binary_cross_entropy_with_logits(student["lesion"].float(), lesion, organ + 0.05)
        + 0.02 * F.mse_loss(student["classes"].float(), teacher["classes"].float())
    )


def _as_tensors(weights: Weights) -> Tensors:
    return {name: torch.tensor(value) for name, value in weights.items()}

"""Refusing a backbone that would train, but not export."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from edgekit.errors import TrainingError
from edgekit.training.networks import Pyramid

_PROBE_SHAPES = ((1, 64, 96, 3), (2, 96, 64, 3))


def check_backbone(name: str) -> None:
    if fault := _fault(Pyramid(name, pretrained=False, width=8).eval()):
        raise TrainingError(
            f"backbone {name} cannot be exported: {fault}. "
            "Choose a plain convolutional one, such as resnet18, efficientnet_b0 or mobilenetv3_small_100"
        )


def _fault(pyramid: Pyramid) -> str | None:
    for layer in pyramid.modules():
        if isinstance(layer, nn.Conv2d) and type(layer).forward is not nn.Conv2d.forward:
            return f"its {type(layer).__name__} layers are not plain convolutions"
    try:
        first, second = (_whole_number_arguments(pyramid, shape) for shape in _PROBE_SHAPES)
    except (RuntimeError, AssertionError) as error:
        return f"it does not take pictures of every size ({error})"
    # Export traces one size, so any number that follows the size would be frozen into the graph.
    return None if first == second else "its layers change with the size of the picture or the batch"


class _Recorder(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.numbers: list[int] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        self.numbers += _whole_numbers([args, list((kwargs or {}).values())])
        return func(*args, **(kwargs or {}))


def _whole_number_arguments(pyramid: Pyramid, shape: tuple[int, ...]) -> list[int]:
    levels, recorder = torch.zeros(shape, dtype=torch.uint8), _Recorder()
    with torch.no_grad(), recorder:
        pyramid(levels)
    return recorder.numbers


def _whole_numbers(values: Iterable[object]) -> Iterator[int]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _whole_numbers(value)
        elif isinstance(value, int):
            yield value

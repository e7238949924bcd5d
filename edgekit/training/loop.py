"""The training loop that both networks share."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, default_collate
from tqdm import tqdm

from edgekit.errors import TrainingError
from edgekit.manifest import NETWORKS, Network
from edgekit.records import Array
from edgekit.training.losses import Batch
from edgekit.training.runs import Progress, Run
from edgekit.vision.cores import usable_cores

T = TypeVar("T")

CHECKPOINT_EVERY = 250
VALIDATIONS = 10
_WARMUP_SHARE = 0.05
_OPTIMIZER = "optimizer/"


@dataclass(frozen=True)
class Task:
    network: Network
    module: nn.Module
    example: Callable[[np.random.Generator], dict[str, Array]]
    loss: Callable[[Sequence[Tensor], Batch], Tensor]
    validate: Callable[[], float]
    """Higher is better."""


class _Batches(Dataset[Batch]):
    """A batch depends only on the seed and its step, so a resumed run sees what an unbroken one would."""

    def __init__(self, example: Callable[[np.random.Generator], dict[str, Array]], size: int, seed: list[int]) -> None:
        self._example, self._size, self._seed = example, size, seed

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([*self._seed, step])
        batch: Batch = default_collate([self._example(rng) for _ in range(self._size)])
        return batch


def fit(run: Run, task: Task, device: torch.device, progress: bool) -> float:
    """Train from wherever the run stopped, and return the best validation score."""
    recipe = run.plan.recipe
    schedule = recipe.finder if task.network == "finder" else recipe.assessor
    module = task.module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    decayed = [parameter for parameter in module.parameters() if parameter.ndim > 1]
    others = [parameter for parameter in module.parameters() if parameter.ndim <= 1]
    groups = [{"params": decayed, "weight_decay": 0.03}, {"params": others, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=device.type != "mps")
    state = _resume(run, task, optimizer)
    half_precision = _has_bfloat16(device)
    if half_precision and device.type == "cpu":
        _keep_depthwise_in_float(module)

    batches = _Batches(task.example, schedule.batch, [recipe.seed, 3 + NETWORKS.index(task.network)])
    workers = 0 if device.type == "cpu" else min(usable_cores() - 1, 12)
    loader = DataLoader(batches, batch_size=None, sampler=range(state.step, schedule.steps), num_workers=workers)
    validate_every = max(math.ceil(schedule.steps / VALIDATIONS), min(schedule.steps, 50))
    best_score, recent_loss = state.best_score, math.nan
    with progress_bar(loader, task.network, "step", progress, total=schedule.steps, initial=state.step) as bar:
        for step, batch in enumerate(bar, state.step + 1):
            torch.manual_seed((recipe.seed << 32) + step)
            for group in optimizer.param_groups:
                group["lr"] = schedule.learning_rate * _pace(step / (schedule.steps + 1))
            batch = {name: tensor.to(device) for name, tensor in batch.items()}
            with torch.autocast(device.type, torch.bfloat16, enabled=half_precision):
                outputs = module.train()(batch["levels"])
            loss = task.loss(outputs, batch)
            if not math.isfinite(value := loss.item()):
                raise TrainingError(f"{run.folder}: the {task.network} diverged at step {step}; lower learning_rate")
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(module.parameters(), 5.0, foreach=device.type != "mps")
            optimizer.step()
            optimizer.zero_grad()

            recent_loss = value if math.isnan(recent_loss) else 0.98 * recent_loss + 0.02 * value
            bar.set_postfix(loss=f"{recent_loss:.3f}", best=f"{max(best_score, 0):.3f}", refresh=False)
            validating = step % validate_every == 0 or step == schedule.steps
            if validating:
                module.eval()
                if (score := task.validate()) >= best_score or schedule.keep == "last":
                    best_score = score
                    run.save(task.network, "best", module.state_dict(), Progress(step, best_score))
            if validating or step % CHECKPOINT_EVERY == 0:
                run.save(task.network, "last", _snapshot(module, optimizer), Progress(step, best_score))
    return best_score


def progress_bar(items: Iterable[T], caption: str, unit: str, shown: bool, total: int, initial: int = 0) -> "tqdm[T]":
    interval_s = 0.5 if sys.stderr.isatty() else 30  # a log keeps every redraw
    return tqdm(
        items, caption, total, unit=unit, initial=initial, disable=not shown, mininterval=interval_s, maxinterval=60
    )


def _pace(done: float) -> float:
    return min(done / _WARMUP_SHARE, 1) * (1 + math.cos(math.pi * done)) / 2


def _snapshot(module: nn.Module, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    moments = {
        f"{_OPTIMIZER}{name}/{key}": tensor
        for name, parameter in module.named_parameters()
        for key, tensor in optimizer.state.get(parameter, {}).items()
    }
    return module.state_dict() | moments


def _resume(run: Run, task: Task, optimizer: torch.optim.Optimizer) -> Progress:
    if not run.checkpoint(task.network, "last").exists():
        return Progress(step=0, best_score=-1)
    tensors, state = run.load(task.network, "last")
    task.module.load_state_dict({name: each for name, each in tensors.items() if not name.startswith(_OPTIMIZER)})
    for key, tensor in tensors.items():
        if key.startswith(_OPTIMIZER):
            _, name, moment = key.split("/")
            parameter = task.module.get_parameter(name)
            # The fused optimizer walks raw memory, so moments must be laid out as their parameter is.
            restored = torch.empty_like(parameter).copy_(tensor) if tensor.ndim else tensor.to(parameter.device)
            optimizer.state[parameter][moment] = restored
    return state


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _keep_depthwise_in_float(module: nn.Module) -> None:
    """On a CPU, the bfloat16 gradient of depthwise convolutions takes longer than all the rest of a step."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:

            def forward(features: Tensor, layer: nn.Conv2d = layer) -> Tensor:
                with torch.autocast("cpu", enabled=False):
                    return nn.Conv2d.forward(layer, features.float()).to(features.dtype)

            layer.forward = forward  # type: ignore[method-assign, assignment]

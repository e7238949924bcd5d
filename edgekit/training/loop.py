"""The training loop that every network shares."""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import TypeVar, get_args

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, default_collate
from tqdm import tqdm

from edgekit.errors import TrainingError
from edgekit.manifest import Network
from edgekit.records import Array
from edgekit.training.losses import Batch
from edgekit.training.runs import Progress, Run
from edgekit.vision.cores import usable_cores

T = TypeVar("T")

CHECKPOINT_EVERY = 250
_WARMUP_SHARE = 0.05
_OPTIMIZER = "optimizer/"


@dataclass(frozen=True)
class Regime:
    steps: int
    batch: int
    learning_rate: float
    validate_every: int
    keep_last: bool = False
    patience: int | None = None
    """The steps without a better validation score after which training stops."""
    plain_adam: bool = False
    """Adam at a constant rate, as in the papers. Otherwise AdamW on a cosine, with clipped gradients."""


@dataclass(frozen=True)
class Task:
    network: Network
    module: nn.Module
    example: Callable[[np.random.Generator], dict[str, Array]]
    loss: Callable[[Sequence[Tensor], Batch], Tensor]
    validate: Callable[[], float]
    """Higher is better."""
    regime: Regime


class _Batches(Dataset[Batch]):
    """A batch depends only on the seed and its step, so a resumed run sees what an unbroken one would."""

    def __init__(self, example: Callable[[np.random.Generator], dict[str, Array]], size: int, seed: list[int]) -> None:
        self._example, self._size, self._seed = example, size, seed

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([*self._seed, step])
        batch: Batch = default_collate([self._example(rng) for _ in range(self._size)])
        return batch


def fit(run: Run, task: Task, device: torch.device, progress: bool, budget_s: float = math.inf) -> float:
    """Train from wherever the run stopped, and return the best validation score.

    The schedule is hurried through if it would take more than `budget_s`, counting earlier sittings.
    """
    regime, seed = task.regime, run.plan.recipe.seed
    module = task.module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = _optimizer(module, regime, device)
    state = _resume(run, task, optimizer)
    if state.stopped_early or state.seconds >= budget_s:
        return state.best_score
    if _has_bfloat16(device) and device.type == "cpu":
        _keep_depthwise_in_float(module)

    batches = _Batches(task.example, regime.batch, [seed, 3 + get_args(Network).index(task.network)])
    workers = 0 if device.type == "cpu" else min(usable_cores() - 1, 12)
    loader = DataLoader(batches, batch_size=None, sampler=range(state.step, regime.steps), num_workers=workers)
    recent_loss, began = math.nan, monotonic() - state.seconds
    with progress_bar(loader, task.network, "step", progress, total=regime.steps, initial=state.step) as bar:
        for step, batch in enumerate(bar, state.step + 1):
            torch.manual_seed((seed << 32) + step)
            done = max(step / (regime.steps + 1), state.seconds / budget_s)
            value = _step(task, optimizer, {name: tensor.to(device) for name, tensor in batch.items()}, done)
            if not math.isfinite(value):
                raise TrainingError(f"{run.folder}: the {task.network} diverged at step {step}; lower learning_rate")
            recent_loss = value if math.isnan(recent_loss) else 0.98 * recent_loss + 0.02 * value
            bar.set_postfix(loss=f"{recent_loss:.3f}", best=f"{max(state.best_score, 0):.3f}", refresh=False)

            state = replace(state, step=step, seconds=monotonic() - began)
            validating = step % regime.validate_every == 0 or step == regime.steps or state.seconds >= budget_s
            if validating:
                state = _validated(run, task, state)
            if validating or step % CHECKPOINT_EVERY == 0:
                run.save(task.network, "last", _snapshot(module, optimizer), state)
            if state.stopped_early or state.seconds >= budget_s:
                break
    return state.best_score


def half_precision(device: torch.device) -> torch.autocast:
    """bfloat16, where the device computes it natively."""
    return torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device))


def progress_bar(items: Iterable[T], caption: str, unit: str, shown: bool, total: int, initial: int = 0) -> "tqdm[T]":
    interval_s = 0.5 if sys.stderr.isatty() else 30  # a log keeps every redraw
    return tqdm(
        items, caption, total, unit=unit, initial=initial, disable=not shown, mininterval=interval_s, maxinterval=60
    )


def _optimizer(module: nn.Module, regime: Regime, device: torch.device) -> torch.optim.Optimizer:
    fused = device.type != "mps"
    if regime.plain_adam:
        return torch.optim.Adam(module.parameters(), fused=fused)
    decayed = [parameter for parameter in module.parameters() if parameter.ndim > 1]
    others = [parameter for parameter in module.parameters() if parameter.ndim <= 1]
    groups = [{"params": decayed, "weight_decay": 0.03}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=fused)


def _step(task: Task, optimizer: torch.optim.Optimizer, batch: Batch, done: float) -> float:
    """Learn from one batch, with the share `done` of the schedule behind, and return its loss."""
    device, regime = batch["levels"].device, task.regime
    for group in optimizer.param_groups:
        group["lr"] = regime.learning_rate * (1 if regime.plain_adam else _pace(done))
    with half_precision(device):
        outputs = task.module.train()(batch["levels"])
    loss = task.loss(outputs, batch)
    loss.backward()  # type: ignore[no-untyped-call]
    if not regime.plain_adam:
        nn.utils.clip_grad_norm_(task.module.parameters(), 5.0, foreach=device.type != "mps")
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


def _validated(run: Run, task: Task, state: Progress) -> Progress:
    task.module.eval()
    score, patience = task.validate(), task.regime.patience
    if score > state.best_score:
        state = replace(state, best_step=state.step)
    if score >= state.best_score or task.regime.keep_last:
        state = replace(state, best_score=score)
        run.save(task.network, "best", task.module.state_dict(), state)
    return replace(state, stopped_early=patience is not None and state.step - state.best_step >= patience)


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

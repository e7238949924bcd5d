"""A run folder: its plan, and each network's best and latest checkpoint. JSON and safetensors only, never pickle."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import safetensors
import safetensors.torch
from torch import Tensor

from edgekit.errors import TrainingError
from edgekit.files import write_atomically
from edgekit.manifest import Network
from edgekit.training.networks import Assessor, Finder
from edgekit.training.paper_networks import Unet, Xplnet
from edgekit.training.recipe import Recipe, UnetPreset, XplnetPreset

FORMAT_VERSION = 2
"""The newest. Only the run.json of a paper's preset needs it."""
Net = Finder | Assessor | Xplnet | Unet
Moment = Literal["best", "last"]


class Plan(msgspec.Struct, frozen=True):
    recipe: Recipe
    """With every default filled in, and absolute paths."""
    credits: tuple[str, ...]
    format_version: int = 1


class Progress(msgspec.Struct, frozen=True):
    step: int
    best_score: float
    best_step: int = 0
    """When the score last rose."""
    seconds: float = 0
    """Spent on training so far."""
    stopped_early: bool = False
    """It ran out of patience, and so is finished."""
    format_version: int = 1


class _Version(msgspec.Struct):
    format_version: int


@dataclass(frozen=True)
class Run:
    folder: Path
    plan: Plan

    @classmethod
    def open(cls, folder: Path) -> "Run":
        path = folder / "run.json"
        if not path.is_file():
            raise TrainingError(f"{folder}: not a training run (it has no run.json)")
        try:
            _refuse_newer(path, path.read_bytes())
            return cls(folder, msgspec.json.decode(path.read_bytes(), type=Plan))
        except msgspec.DecodeError as error:
            raise TrainingError(f"{path}: damaged ({error})") from error

    @classmethod
    def begin(cls, folder: Path, plan: Plan) -> "Run":
        """Start a run, or take up the one in this folder if it has the same plan."""
        if not any(folder.glob("*.safetensors")):
            write_atomically(folder / "run.json", msgspec.json.format(msgspec.json.encode(plan)))
        run = cls.open(folder)
        ours, theirs = msgspec.to_builtins(plan.recipe), msgspec.to_builtins(run.plan.recipe)
        if differences := [key for key in ours if ours[key] != theirs[key]]:
            raise TrainingError(
                f"{folder}: holds a run with different settings ({', '.join(differences)}); "
                "repeat its command to resume it, or choose another folder"
            )
        return run

    def checkpoint(self, network: Network, moment: Moment) -> Path:
        return self.folder / f"{network}.{moment}.safetensors"

    def save(self, network: Network, moment: Moment, tensors: dict[str, Tensor], progress: Progress) -> None:
        plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        content = safetensors.torch.save(plain, {"edgekit": msgspec.json.encode(progress).decode()})
        write_atomically(self.checkpoint(network, moment), content)

    def load(self, network: Network, moment: Moment) -> tuple[dict[str, Tensor], Progress]:
        path, progress = self.checkpoint(network, moment), self.progress(network, moment)
        with _blaming(path):
            return safetensors.torch.load(path.read_bytes()), progress

    def progress(self, network: Network, moment: Moment = "last") -> Progress:
        path = self.checkpoint(network, moment)
        if not path.is_file():
            raise TrainingError(f"{path}: missing; repeat the train command to finish the run")
        with _blaming(path):
            with safetensors.safe_open(path, "pt") as file:
                header = (file.metadata() or {}).get("edgekit", "{}").encode()
            _refuse_newer(path, header)
            return msgspec.json.decode(header, type=Progress)

    def unfinished(self) -> list[str]:
        """A sentence for each network whose training was interrupted, or ran out of time."""
        recipe = self.plan.recipe
        begun = {each: self.progress(each) for each in recipe.networks if self.checkpoint(each, "last").exists()}
        return [
            f"The {network}'s training stopped at step {done.step} of {recipe.steps(network)}; its best so far is used."
            for network, done in begun.items()
            if done.step < recipe.steps(network) and not done.stopped_early
        ]

    def best(self, network: Network) -> Net:
        module = build_network(self.plan.recipe, network, pretrained=False)
        try:
            module.load_state_dict(self.load(network, "best")[0])
        except RuntimeError as error:
            raise TrainingError(f"{self.checkpoint(network, 'best')}: does not fit the run's {network}") from error
        return module.eval()


def build_network(recipe: Recipe, network: Network, pretrained: bool | Path) -> Net:
    if isinstance(recipe.preset, XplnetPreset):
        return Xplnet(recipe.preset.width, recipe.preset.size_px, len(recipe.classes))
    if isinstance(recipe.preset, UnetPreset):
        return Unet(recipe.preset.width)
    if network == "finder":
        return Finder(recipe.backbone, pretrained, recipe.width)
    return Assessor(recipe.backbone, pretrained, recipe.width, len(recipe.classes))


@contextmanager
def _blaming(checkpoint: Path) -> Iterator[None]:
    try:
        yield
    except (safetensors.SafetensorError, msgspec.DecodeError) as error:
        raise TrainingError(f"{checkpoint}: damaged checkpoint ({error})") from error


def _refuse_newer(path: Path, header: bytes) -> None:
    version = msgspec.json.decode(header, type=_Version).format_version
    if version > FORMAT_VERSION:
        raise TrainingError(f"{path}: checkpoint format {version} is newer than {FORMAT_VERSION}; upgrade edgekit")

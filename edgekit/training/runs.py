"""A run folder: its plan, and each network's best and latest checkpoint. JSON and safetensors only, never pickle."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import safetensors
import safetensors.torch
from torch import Tensor

from edgekit.errors import TrainingError
from edgekit.files import write_atomically
from edgekit.manifest import NETWORKS, Network
from edgekit.training.networks import Assessor, Finder
from edgekit.training.recipe import Recipe

FORMAT_VERSION = 1
Moment = Literal["best", "last"]


class Plan(msgspec.Struct, frozen=True):
    recipe: Recipe
    """With every default filled in, and absolute paths."""
    credits: tuple[str, ...]
    format_version: int = FORMAT_VERSION


class Progress(msgspec.Struct, frozen=True):
    step: int
    best_score: float
    format_version: int = FORMAT_VERSION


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
        path = self.checkpoint(network, moment)
        if not path.is_file():
            raise TrainingError(f"{path}: missing; repeat the train command to finish the run")
        try:
            with safetensors.safe_open(path, "pt") as file:
                header = (file.metadata() or {}).get("edgekit", "{}").encode()
            _refuse_newer(path, header)
            return safetensors.torch.load(path.read_bytes()), msgspec.json.decode(header, type=Progress)
        except (safetensors.SafetensorError, msgspec.DecodeError) as error:
            raise TrainingError(f"{path}: damaged checkpoint ({error})") from error

    def unfinished(self) -> list[str]:
        """A sentence for each network whose training was stopped early."""
        planned = {network: getattr(self.plan.recipe, network).steps for network in NETWORKS}
        done = {
            network: self.load(network, "last")[1].step
            for network in NETWORKS
            if self.checkpoint(network, "last").exists()
        }
        return [
            f"The {network}'s training stopped at step {step} of {planned[network]}; its best so far is used."
            for network, step in done.items()
            if step < planned[network]
        ]

    def best(self, network: Network) -> Finder | Assessor:
        module = build_network(self.plan.recipe, network, pretrained=False)
        try:
            module.load_state_dict(self.load(network, "best")[0])
        except RuntimeError as error:
            raise TrainingError(f"{self.checkpoint(network, 'best')}: does not fit the run's {network}") from error
        return module.eval()


def build_network(recipe: Recipe, network: Network, pretrained: bool | Path) -> Finder | Assessor:
    if network == "finder":
        return Finder(recipe.backbone, pretrained, recipe.width)
    return Assessor(recipe.backbone, pretrained, recipe.width, len(recipe.classes))


def _refuse_newer(path: Path, header: bytes) -> None:
    version = msgspec.json.decode(header, type=_Version).format_version
    if version > FORMAT_VERSION:
        raise TrainingError(f"{path}: checkpoint format {version} is newer than {FORMAT_VERSION}; upgrade edgekit")

"""A recipe's data, read and ready to be drawn from."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgekit.datasets.classes import class_index, spelling_key
from edgekit.datasets.duplicates import find_copies
from edgekit.datasets.folders import read_dataset
from edgekit.datasets.roles import Roles, parse_roles
from edgekit.datasets.samples import Labelled, Sample, Split
from edgekit.errors import DatasetError
from edgekit.training.recipe import Recipe, Source

MAX_SIDE_PX = 1024
CACHE_BYTES = 2 << 30
STRESSED_ABOVE = 0.002
"""The share of lesion from which an unlabelled leaf counts as stressed."""


@dataclass(frozen=True)
class Pack:
    source: Source
    samples: list[Sample]

    @property
    def name(self) -> str:
        return Path(self.source.path).name

    def split(self, split: Split) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == split]


class Corpus:
    """Holds the train and val splits only, so that nothing downstream can touch a test photo."""

    def __init__(self, recipe: Recipe) -> None:
        self.packs = [_read_pack(source, parse_roles(recipe.roles)) for source in recipe.data]
        self.recipe = recipe
        self._loaded: dict[Path, Labelled] = {}
        self._loaded_bytes = 0

    def samples(self, split: Split) -> list[Sample]:
        """Of the model's own crops."""
        return [sample for pack in self.packs if not pack.source.foreign for sample in pack.split(split)]

    def warn_of_shared_photos(self) -> None:
        """Each folder's own split is sound by now, but public data sets often borrow photos from each other."""
        samples = [sample for pack in self.packs for sample in pack.samples] if len(self.packs) > 1 else []
        pairs = [(samples[one], samples[other]) for one, other in find_copies([each.path for each in samples])]
        if leaks := [(one.path, other.path) for one, other in pairs if one.split != other.split]:
            logging.getLogger(__name__).warning(
                f"{len(leaks)} photos are in one folder's train split and another's val split, which flatters "
                f"validation; for one, {leaks[0][0]} and {leaks[0][1]}"
            )

    def load(self, sample: Sample) -> Labelled:
        labelled = self._loaded.get(sample.path) or sample.load(MAX_SIDE_PX)
        if sample.path not in self._loaded and self._loaded_bytes < CACHE_BYTES:
            self._loaded[sample.path] = labelled
            self._loaded_bytes += 2 * labelled.image.nbytes
        return labelled

    def class_of(self, label: str | None, lesion_share: float | None = None) -> int | None:
        """A model that only tells healthy from stressed goes by the lesions in view, where they are known."""
        recipe = self.recipe
        if recipe.other_class and lesion_share is not None and (label is None or len(recipe.classes) == 2):
            if lesion_share < STRESSED_ABOVE and label and spelling_key(label) != spelling_key(recipe.healthy_class):
                return class_index(label, recipe.classes, recipe.other_class)  # a virus or mites may leave no lesion
            if 0 < lesion_share < STRESSED_ABOVE:
                return None
            label = recipe.other_class if lesion_share else recipe.healthy_class
        return class_index(label, recipe.classes, recipe.other_class)

    def is_healthy(self, sample: Sample) -> bool:
        return sample.label is not None and spelling_key(sample.label) == spelling_key(self.recipe.healthy_class)


class Lottery:
    """Draws training samples: first a pack by its weight, then a sample in it."""

    def __init__(
        self, packs: Sequence[Pack], weight: Callable[[Source], float | None], usable: Callable[[Sample], bool]
    ) -> None:
        entries = [(pack.source, [sample for sample in pack.split("train") if usable(sample)]) for pack in packs]
        self.entries = [(source, samples) for source, samples in entries if samples and weight(source) != 0]
        weights = np.array([weight(source) or math.sqrt(len(samples)) for source, samples in self.entries])
        self._chances = weights / weights.sum()

    def __bool__(self) -> bool:
        return bool(self.entries)

    def draw(self, rng: np.random.Generator) -> tuple[Source, Sample]:
        source, samples = self.entries[rng.choice(len(self.entries), p=self._chances)]
        return source, samples[rng.integers(len(samples))]


def _read_pack(source: Source, roles: Roles) -> Pack:
    dataset = read_dataset(Path(source.path), Path(source.cutouts) if source.cutouts else None, roles)
    # A model is not judged by how it does on plants that it is meant not to know.
    samples = [each for each in dataset.samples if each.split in (("train",) if source.foreign else ("train", "val"))]
    if source.model_labelled:
        samples = [replace(sample, split="train") for sample in samples]
    if source.label:
        samples = [replace(sample, label=source.label) for sample in samples]
    # A small folder beside others may hold test photos alone.
    if not any(sample.label or sample.mask or sample.has_boxes for sample in samples or dataset.samples):
        raise DatasetError(f"{source.path}: has no labels to train on: no class folders, masks or boxes")
    return Pack(source, samples)

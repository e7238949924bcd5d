"""Which photos of a folder a model is scored on, and working through them on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, TypeVar

from tqdm import tqdm

from edgekit.bundle import Bundle
from edgekit.datasets.folders import read_dataset
from edgekit.datasets.samples import Sample, Split
from edgekit.errors import DatasetError, InputError
from edgekit.vision.cores import usable_cores

Photo = TypeVar("Photo")
Score = TypeVar("Score")


def choose_samples(
    bundle: Bundle, data: str | Path, split: Split | Literal["all"] | None
) -> tuple[Sequence[Sample], list[str]]:
    """The photos, and notes for the user. By default the test split, or else all, less those the model has seen."""
    dataset = read_dataset(Path(data))
    chosen = split or ("test" if dataset.own_split and dataset.split("test") else "all")
    samples = dataset.samples if chosen == "all" else dataset.split(chosen)
    if not samples:
        raise DatasetError(f"{data}: has no photos in the {chosen} split; choose another with --split")
    seen = bundle.seen_photos()
    fresh = [sample for sample in samples if sample.fingerprint() not in seen]
    if not (fresh or split):
        raise DatasetError(f"{data}: the model was trained or tuned on every photo; --split all scores them anyway")
    notes = []
    if count := len(samples) - len(fresh):
        fate = "so these figures flatter it" if split else "which were left out"
        notes.append(f"The model was trained or tuned on {count} of the {len(samples)} photos, {fate}.")
    return samples if split else fresh, notes


def score_each(
    score: Callable[[Photo], Score], photos: Sequence[Photo], progress: str | None
) -> tuple[list[Score], list[str]]:
    """The scores in order, and why the other photos could not be read. `progress` captions a progress bar."""

    def attempt(photo: Photo) -> Score | InputError:
        try:
            return score(photo)
        except InputError as error:
            return error

    pool = ThreadPoolExecutor(usable_cores())
    try:
        attempts = pool.map(attempt, photos)
        results = list(tqdm(attempts, progress, len(photos), leave=False, unit="photo", disable=not progress))
    finally:
        pool.shutdown(cancel_futures=True)
    scores = [each for each in results if not isinstance(each, InputError)]
    return scores, [str(each) for each in results if isinstance(each, InputError)]

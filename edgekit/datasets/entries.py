"""Completing the split that a folder gives, so that no photo or group lies on both sides of it."""

from dataclasses import dataclass, replace
from pathlib import Path

from edgekit.datasets.duplicates import find_copies
from edgekit.datasets.samples import Sample, Split
from edgekit.datasets.splits import joined_groups, split_groups
from edgekit.errors import DatasetError

_MAX_LEAKS_LISTED = 20


@dataclass(frozen=True)
class Entry:
    sample: Sample
    split: Split | None
    """As the folder gives it."""
    group: str


def assign_splits(root: Path, entries: list[Entry]) -> list[Sample]:
    given = {entry.split for entry in entries}
    if None in given and len(given) > 1:
        name = next(entry.sample.name for entry in entries if entry.split is None)
        raise DatasetError(f"{root}: {name} has no split, but other photos have one")
    copies = list(find_copies([entry.sample.path for entry in entries]))
    if leaks := [(entries[one], entries[other]) for one, other in copies if entries[one].split != entries[other].split]:
        pairs = [f"  {a.sample.name} ({a.split}) and {b.sample.name} ({b.split})" for a, b in leaks[:_MAX_LEAKS_LISTED]]
        more = [f"  and {len(leaks) - len(pairs)} more"] * (len(leaks) > len(pairs))
        cause = f"{root}: the same photo is in two splits, which would flatter the model. Remove one of each pair:"
        raise DatasetError("\n".join([cause, *pairs, *more]))
    groups = joined_groups([entry.group for entry in entries], copies)
    held_out: list[Split] = ["val", "test"] if None in given else [] if "val" in given else ["val"]
    pool = [index for index, entry in enumerate(entries) if entry.split in (None, "train")]
    made = split_groups([groups[index] for index in pool], [entries[index].sample.label for index in pool], held_out)
    return [
        replace(entry.sample, split=entry.split if entry.split in ("val", "test") else made[group])
        for entry, group in zip(entries, groups, strict=True)
    ]

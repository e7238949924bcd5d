"""Which photos train, which tune, and which are kept for the test."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from edgekit.datasets.samples import Split

SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
HELD_OUT_SHARE = 0.15
_SPLIT_IN_NAME = re.compile(r"(?:instances_|obj_)?([a-z]+)(?:20\d\d|_data)?")


def split_named(name: str) -> Split | None:
    """Of a folder or file that a labelling tool named, such as `Train`, `instances_val2017` or `obj_train_data`."""
    match = _SPLIT_IN_NAME.fullmatch(name.lower())
    return SPLIT_NAMES.get(match[1]) if match else None


def joined_groups(groups: Sequence[str], links: Iterable[tuple[int, int]]) -> list[str]:
    """Each photo's group, once the groups of linked photos are one, under the first of their names."""
    leaders = {group: group for group in groups}

    def leader(group: str) -> str:
        while leaders[group] != group:
            leaders[group] = leaders[leaders[group]]
            group = leaders[group]
        return group

    for first, second in links:
        kept, joined = sorted((leader(groups[first]), leader(groups[second])))
        leaders[joined] = kept
    return [leader(group) for group in groups]


def split_groups(groups: Sequence[str], labels: Sequence[str | None], held_out: Sequence[Split]) -> dict[str, Split]:
    """Give each held-out split 15% of every class's groups. The result depends on the names alone, not their order."""
    by_label: dict[str | None, list[str]] = defaultdict(list)
    for group, label in dict(sorted(zip(groups, labels, strict=True), key=str)).items():
        by_label[label].append(group)
    splits: dict[str, Split] = {}
    for members in by_label.values():
        members.sort(key=lambda group: hashlib.sha256(group.encode(errors="surrogateescape")).digest())
        for split in held_out:
            count = min(max(1, round(HELD_OUT_SHARE * len(members))), sum(each not in splits for each in members) - 1)
            splits |= dict.fromkeys([each for each in members if each not in splits][:count], split)
    return {group: splits.get(group, "train") for group in groups}

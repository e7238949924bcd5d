"""Which photos train, which tune, and which are kept for the test."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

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

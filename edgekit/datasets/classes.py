"""Matching a data set's labels to a model's classes."""

import re
from collections.abc import Sequence


def spelling_key(label: str) -> str:
    """`Leaf miner` and `leaf_miner` are one class, or one column."""
    return re.sub(r"[\s_-]+", "_", label.strip().casefold())


def class_index(label: str | None, classes: Sequence[str], other_class: str | None) -> int | None:
    """None for no label, and for one that the model has no class for."""
    if label is None:
        return None
    keys = [spelling_key(name) for name in classes]
    if spelling_key(label) in keys:
        return keys.index(spelling_key(label))
    return classes.index(other_class) if other_class else None

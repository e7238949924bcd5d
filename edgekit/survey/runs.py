"""A run: one model with one set of settings."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Run:
    run_id: str
    model: str
    model_sha256: str
    settings: dict[str, Any]
    organ: str
    classes: list[str]
    healthy_class: str | None
    scale: str
    grades: list[dict[str, Any]] | None = None
    """The scale's limits, with which a plot's mean can be graded without the bundle."""


JSON_KEYS = ("settings", "classes", "grades")


def run_id_of(model_sha256: str, settings: dict[str, Any]) -> str:
    """The same on every machine and day, so that surveys can be joined without doubles."""
    return "run-" + hashlib.sha256(json.dumps([model_sha256, settings], sort_keys=True).encode()).hexdigest()[:12]

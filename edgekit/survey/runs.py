"""A run: one model with one set of settings."""

import hashlib
import json
from dataclasses import dataclass, replace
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
    caveat: str | None = None
    """What the model's card says that everyone who uses its results must know."""

    def with_tracking(self, tracking: bool) -> "Run":
        """The same model and settings, with video that gives each organ once or else once a frame."""
        settings = {key: value for key, value in self.settings.items() if key != "tracking"}
        settings |= {"tracking": True} if tracking else {}
        return replace(self, run_id=run_id_of(self.model_sha256, settings), settings=settings)


JSON_KEYS = ("settings", "classes", "grades")


def run_id_of(model_sha256: str, settings: dict[str, Any]) -> str:
    """The same on every machine and day, so that surveys can be joined without doubles."""
    return "run-" + hashlib.sha256(json.dumps([model_sha256, settings], sort_keys=True).encode()).hexdigest()[:12]

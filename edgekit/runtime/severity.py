"""Choosing what a model's severity means: lesion area, or the index of Ghosal et al. 2018."""

import dataclasses
from typing import get_args

import msgspec

from edgekit.bundle import Bundle
from edgekit.errors import BundleError, EdgekitError
from edgekit.records import SeverityMethod
from edgekit.scoring.scales import as_scale


def with_severity(bundle: Bundle, method: SeverityMethod | None) -> Bundle:
    """The same model for a `Pipeline`, measuring by `method` and scoring on the scale that goes with it.

    None keeps the model's own method.
    """
    if method is None or method == bundle.manifest.severity_method:
        return bundle
    if method not in get_args(SeverityMethod):
        raise EdgekitError(f"the severity must be lesion_area or explanation, not {method!r}")
    if bundle.manifest.preset == "unet":
        raise BundleError(f"{bundle.path}: a UNet gives no class, so it has no explanation to take an index from")
    scale = as_scale("ghosal" if method == "explanation" else "horsfall-barratt")
    manifest = msgspec.structs.replace(bundle.manifest, severity_method=method, scale=scale)
    return dataclasses.replace(bundle, manifest=manifest)

"""Turning a folder's annotations into its samples' labels."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from edgekit.datasets.annotations import Annotation
from edgekit.datasets.classes import spelling_key
from edgekit.datasets.roles import HEALTHY_CLASS, LESION, ORGAN, Roles, assign_roles
from edgekit.datasets.samples import Sample
from edgekit.errors import DatasetError

_MEASURED_AT_PX = 2048


def with_annotations(
    root: Path, samples: Sequence[Sample], annotations: Mapping[Path, Annotation], given: Roles
) -> list[Sample]:
    found = {mark.name: each.source for each in reversed(list(annotations.values())) for mark in each.marks}
    roles = assign_roles(root, found, given)
    if not any(role.part in (ORGAN, LESION) or role.label for role in roles.values()):
        raise DatasetError(f"{root}: its label files mark no organ, lesion or class")
    labelled = [
        _labelled(sample, annotations[sample.path], roles) if sample.path in annotations else (sample, False)
        for sample in samples
    ]
    if mixed := [sample.name for sample, ambiguous in labelled if ambiguous]:
        logging.getLogger(__name__).warning(
            f"{root}: {len(mixed)} photos, such as {mixed[0]}, have no class, as their organs or lesions differ in it"
        )
    return [sample for sample, _ in labelled]


def _labelled(sample: Sample, annotation: Annotation, roles: Roles) -> tuple[Sample, bool]:
    """And whether its marks name a class that does not hold for the whole photo."""
    size = annotation.check(roles)
    parts = {role.part for role in roles.values()}
    organs, lesions = annotation.marked(roles, ORGAN), annotation.marked(roles, LESION)
    outlined = bool(organs) and all(mark.has_area for mark in organs)
    # Where other photos have organs marked, one with no marks at all shows none.
    no_plants = ORGAN in parts and not (organs or lesions)
    # And where others have lesions marked, one without has none.
    lesions_known = LESION in parts and not no_plants
    sample = replace(
        sample,
        mask=annotation.source if lesions_known else None,
        lesions_only=lesions_known and not outlined,
        instances=annotation.source if outlined else None,
        boxes=annotation.organ_boxes(roles, size) if no_plants or (organs and not outlined) else sample.boxes,
        paint=partial(annotation.paint, roles) if lesions_known or outlined else None,
    )
    names = _class_names(annotation, roles)
    ambiguous = len(names) > 1 or (len(organs) > 1 and not outlined and bool(lesions) and _named_by_lesions(roles))
    if outlined and lesions_known:
        scale = min(1, _MEASURED_AT_PX / max(size))
        instances, lesion = annotation.paint(roles, (max(1, round(size[0] * scale)), max(1, round(size[1] * scale))))
        areas = np.bincount(instances.ravel())[1:]
        diseased = np.bincount(instances[lesion], minlength=len(areas) + 1)[1:]
        # A disease is not the class of the clean leaves beside the one that has it.
        ambiguous |= _named_by_lesions(roles) and bool(0 < np.count_nonzero(diseased) < np.count_nonzero(areas))
        if sample.severity_pct is None and np.count_nonzero(areas) > 1:
            # Evaluation measures the largest organ, so the truth must be that organ's too.
            sample = replace(sample, severity_pct=float(100 * diseased[areas.argmax()] / areas.max()))
    if sample.label or not names:
        return sample, False
    return replace(sample, label=None if ambiguous else names[0]), bool(ambiguous)


def _named_by_lesions(roles: Roles) -> bool:
    return any(role.part == LESION and role.label for role in roles.values())


def _class_names(annotation: Annotation, roles: Roles) -> list[str | None]:
    """The classes that a photo's marks give. None stands for organs without one, beside organs with one."""
    used = [roles[mark.name] for mark in annotation.marks]
    names: list[str | None] = [*{spelling_key(role.label): role.label for role in used if role.label}.values()]
    if len({role.label is None for role in used if role.part == ORGAN}) > 1:
        return [*names, None]
    parts = {role.part for role in used}
    return (
        [HEALTHY_CLASS] if not names and _named_by_lesions(roles) and ORGAN in parts and LESION not in parts else names
    )

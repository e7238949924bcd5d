"""Rating scales: those that ship with edgekit, and users' own."""

from itertools import pairwise

from edgekit.manifest import Grade, Scale

_HORSFALL_BARRATT_LIMITS = (0, 3, 6, 12, 25, 50, 75, 88, 94, 97)

SCALES = {
    scale.name: scale
    for scale in (
        Scale(
            "horsfall-barratt",
            (
                *(Grade(score, limit) for score, limit in enumerate(_HORSFALL_BARRATT_LIMITS)),
                Grade(10, 100, inclusive=False),
                Grade(11, 100),
            ),
        ),
        # Ghosal et al. 2018: resistant, moderately resistant, susceptible, highly susceptible.
        Scale("ghosal", (Grade(1, 25), Grade(2, 50), Grade(3, 75), Grade(4, 100))),
        # Tusubira et al. 2020, table 1: up to 2% counts as a clean root.
        Scale("tusubira", (Grade(1, 2), Grade(2, 5), Grade(3, 10), Grade(4, 25), Grade(5, 100))),
        # The cassava trait ontology's root necrosis, CO_334:0000201: none, under 5%, 5 to 10%, to 50%, and more.
        Scale(
            "cassava-ontology", (Grade(1, 0), Grade(2, 5, inclusive=False), Grade(3, 10), Grade(4, 50), Grade(5, 100))
        ),
    )
}


class OwnGrade(Grade, frozen=True, forbid_unknown_fields=True):
    """A grade as a user types it, where a misspelt key must not pass for its default."""


class OwnScale(Scale, frozen=True, forbid_unknown_fields=True):
    """A scale in which every percentage has exactly one grade, and every grade some percentage."""

    grades: tuple[OwnGrade, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.name in SCALES:
            raise ValueError(f"{self.name} is the name of a shipped scale; give yours another")
        if len({each.score for each in self.grades}) < len(self.grades):
            raise ValueError("two grades have the same score")
        for lower, upper in pairwise((Grade(0, 0, inclusive=False), *self.grades)):
            if not (lower.up_to_pct, lower.inclusive) < (upper.up_to_pct, upper.inclusive):
                raise ValueError(
                    f"no percentage would score {upper.score}; list the grades by rising up_to_pct, from 0"
                )


def as_scale(scale: str | Scale) -> Scale:
    """A shipped scale's name, or a scale."""
    if isinstance(scale, str) and scale not in SCALES:
        raise ValueError(f"scale is {scale!r}; choose from {', '.join(SCALES)}, or give your own as a [scale] table")
    return SCALES[scale] if isinstance(scale, str) else scale


def grade(scale: Scale, severity_pct: float) -> int:
    return next(
        each.score
        for each in scale.grades
        if severity_pct < each.up_to_pct or (each.inclusive and severity_pct == each.up_to_pct)
    )

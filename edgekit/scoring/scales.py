"""The rating scales that ship with edgekit."""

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
    )
}


def grade(scale: Scale, severity_pct: float) -> int:
    return next(
        each.score
        for each in scale.grades
        if severity_pct < each.up_to_pct or (each.inclusive and severity_pct == each.up_to_pct)
    )

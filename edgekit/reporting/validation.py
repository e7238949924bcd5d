"""How well a survey agrees with people's own ratings."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from edgekit.errors import DatasetError, SurveyError
from edgekit.manifest import Scale
from edgekit.reporting.organs import Series, read_organs
from edgekit.reporting.page import render_page
from edgekit.reporting.rated_subjects import Lookup, Subject, organ_lookup, photo_lookup, plot_lookup
from edgekit.reporting.ratings import RatedLevel, Rating, Unit, read_ratings
from edgekit.reporting.table import plot_table
from edgekit.reporting.table_notes import HOW_TO_GET_PLOTS
from edgekit.scoring.aggregation import RULES, Rule
from edgekit.scoring.agreement import mean_of_known
from edgekit.scoring.concordance import GradeAgreement, PercentAgreement, grade_agreement, percent_agreement
from edgekit.scoring.scales import grade
from edgekit.survey import Survey

ALL_RATERS = "mean of the raters"


class Pair(NamedTuple):
    """Grades are given by their place on the scale, from 0, which a mean of several may fall between."""

    subject: str
    model_pct: float
    model_grade: float
    rated_pct: float | None
    rated_grade: float | None


@dataclass(frozen=True)
class Comparison:
    level: RatedLevel
    rater: str
    percent: PercentAgreement | None
    grades: GradeAgreement
    pairs: list[Pair]


@dataclass(frozen=True)
class Unmatched:
    where: str
    subject: str
    reason: str


@dataclass(frozen=True)
class Validation:
    series: Series
    scale: Scale
    comparisons: list[Comparison]
    """For what was rated and then for plots: each rater, after the mean of them if there are several."""
    unmatched: list[Unmatched]
    notes: list[str]


def validate_survey(
    survey: Survey,
    ratings: str | PathLike[str],
    *,
    columns: Sequence[str] = (),
    unit: Unit | None = None,
    scale: Scale | None = None,
    model: str | None = None,
    rule: Rule | None = None,
    dates: Collection[date] = (),
    corrections: bool = False,
) -> Validation:
    """Compares the model's own values, unless `corrections` asks for the reviewed ones. See docs/results.md."""
    table = plot_table(survey, rule=rule, model=model, dates=dates, corrections=corrections)
    if len(found := table.series) != 1:
        held = "; ".join(each.name for each in found) or "nothing"
        raise SurveyError(f"{survey.path}: validation takes one model and method. Choose with --model, from: {held}")
    (series,) = found
    if (scale := scale or series.scale) is None:
        raise SurveyError(f"{survey.path}: does not hold its rating scale; give --scale")
    plot_ids = [row.plot_id for row in table.rows if row.plot_id]
    level, read, given = read_ratings(Path(ratings), [each.score for each in scale.grades], columns, unit, plot_ids)
    notes = [f"{series.name}: severity ({series.unit}) {'as reviewed' if corrections else 'before any review'}."]
    notes.append(f"The ratings are {', '.join(f'{name} ({kind})' for name, kind in read.items())}.")
    if level == "organ":
        lookup = organ_lookup(read_organs(survey, extra=["organ_id"], model=model, corrections=corrections))
    else:
        if level == "photo" and table.by != "photo":
            table = plot_table(survey, by="photo", rule=rule, model=model, dates=dates, corrections=corrections)
        lookup = photo_lookup(table) if level == "photo" else plot_lookup(table)
        notes += [f"The model's value for a {level} is {RULES[row.rule]}." for row in table.rows[:1]]
    by_rater, unmatched, repeated = _matched(given, lookup, scale)
    if not by_rater:
        example = f"; for one, {unmatched[0].subject}: {unmatched[0].reason}" if unmatched else ""
        if level == "plot":
            example += f". Its plots have IDs such as {plot_ids[0]}" if plot_ids else f". {HOW_TO_GET_PLOTS}"
        raise DatasetError(f"{ratings}: no rating matches a value in the survey{example}")
    if repeated:
        notes.append(f"{repeated} of the {level}s have several ratings by one rater, whose mean is taken.")
    if len(by_rater) > 1:
        merged = defaultdict(list)
        for pairs in by_rater.values():
            for subject, pair in pairs.items():
                merged[subject].append(pair)
        by_rater = {ALL_RATERS: {subject: _mean(subject.name, each) for subject, each in merged.items()}} | by_rater
    comparisons = [_compare(level, rater, list(pairs.values()), scale) for rater, pairs in by_rater.items()]
    if level != "plot":
        per_plot = {rater: list(_per_plot(pairs)) for rater, pairs in by_rater.items()}
        comparisons += [_compare("plot", rater, pairs, scale) for rater, pairs in per_plot.items() if pairs]
        if any(per_plot.values()):
            notes.append(f"A plot's value is the mean of its rated {level}s, for the model and the rater alike.")
    notes.append(f"Grades are on the {scale.name} scale.")
    return Validation(series, scale, comparisons, unmatched, notes)


def validation_page(validation: Validation) -> bytes:
    """One HTML file that works offline, with the figures, a scatter plot and a Bland-Altman plot."""
    data = {"unit": validation.series.unit, **vars(validation)}
    return render_page("validation", "Agreement with raters", data, parts=["vendor/chart.min.js"])


def _matched(
    ratings: Sequence[Rating], lookup: Lookup, scale: Scale
) -> tuple[dict[str, dict[Subject, Pair]], list[Unmatched], int]:
    """Each rater's pairs, the rows without one, and how many subjects a rater rated several times."""
    scores = [each.score for each in scale.grades]
    found: dict[str, dict[Subject, list[Pair]]] = {}
    unmatched, rated_rows = {}, {rating.where for rating in ratings if rating.value is not None}
    times_rated: Counter[tuple[Subject, str, Unit]] = Counter()
    for rating in ratings:
        subject = lookup(rating) if rating.where in rated_rows else "has no rating"
        if isinstance(subject, str):
            unmatched[rating.where] = Unmatched(rating.where, rating.subject, subject)
        elif rating.value is not None:
            rated = (rating.value, None) if rating.unit == "percent" else (None, scores.index(int(rating.value)))
            pair = Pair(subject.name, subject.severity_pct, _place(scale, subject.severity_pct), *rated)
            found.setdefault(rating.rater, {}).setdefault(subject, []).append(pair)
            times_rated[subject, rating.rater, rating.unit] += 1
    means = {rater: {key: _mean(key.name, pairs) for key, pairs in each.items()} for rater, each in found.items()}
    return means, list(unmatched.values()), len({key[0] for key, times in times_rated.items() if times > 1})


def _place(scale: Scale, severity_pct: float) -> int:
    return [each.score for each in scale.grades].index(grade(scale, round(severity_pct, 10)))


def _mean(subject: str, pairs: Sequence[Pair]) -> Pair:
    """Where only some have a percentage, or a grade, the model's side of it is the mean of the same ones."""
    return Pair(
        subject,
        fmean(pair.model_pct for pair in [each for each in pairs if each.rated_pct is not None] or pairs),
        fmean(pair.model_grade for pair in [each for each in pairs if each.rated_grade is not None] or pairs),
        mean_of_known([pair.rated_pct for pair in pairs]),
        mean_of_known([pair.rated_grade for pair in pairs]),
    )


def _per_plot(pairs: dict[Subject, Pair]) -> Iterator[Pair]:
    plots = defaultdict(list)
    for subject, pair in pairs.items():
        if subject.plot_id is not None:
            plots[subject.plot_id, subject.day].append(pair)
    return (_mean(plot_id, members) for (plot_id, _), members in plots.items())


def _compare(level: RatedLevel, rater: str, pairs: list[Pair], scale: Scale) -> Comparison:
    percents = np.array([(pair.model_pct, pair.rated_pct) for pair in pairs if pair.rated_pct is not None])
    grades = np.array([(pair.model_grade, pair.rated_grade) for pair in pairs if pair.rated_grade is not None])
    if not len(grades):
        grades = np.array([[_place(scale, value) for value in pair] for pair in percents.tolist()])
    percent = percent_agreement(*percents.T) if len(percents) else None
    return Comparison(level, rater, percent, grade_agreement(*np.floor(grades + 0.5).astype(int).T), pairs)

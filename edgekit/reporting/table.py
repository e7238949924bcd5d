"""One defensible number per plot and date."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import date, tzinfo
from typing import Any

import numpy as np

from edgekit.errors import SurveyError
from edgekit.geo.plot_names import id_matcher
from edgekit.records import Array
from edgekit.reporting.field_dates import UNDATED
from edgekit.reporting.organs import Organs, Series, read_organs
from edgekit.reporting.table_figures import Figures, count_rows, main_stresses, measure, unknown_reasons
from edgekit.reporting.table_notes import HOW_TO_GET_PLOTS, table_notes, unassigned_notes
from edgekit.reporting.table_rows import Level, PlotTable, TableRow, sort_and_add_curves, why_no_value
from edgekit.scoring.aggregation import RULES, Rule, means, shares
from edgekit.scoring.grouping import Groups, group_by
from edgekit.scoring.scales import grade
from edgekit.survey import Survey
from edgekit.survey.plots import LayoutEntry

__all__ = ["PlotTable", "Series", "TableRow", "plot_table"]

_KEYS: dict[Level, tuple[str, ...]] = {
    "plot": ("plot_id",),
    "genotype": ("plot_id",),
    "plant": ("plot_id", "plant_id"),
    "root": ("plot_id", "plant_id", "root_id"),
    "photo": ("source", "plot_id"),
}


def plot_table(
    survey: Survey,
    *,
    by: Level = "plot",
    rule: Rule | None = None,
    model: str | None = None,
    dates: Collection[date] = (),
    pool_dates: bool = False,
    time_zone: tzinfo | None = None,
    diseased_above_pct: float | None = None,
    max_unknown: float = 0.5,
    corrections: bool = True,
) -> PlotTable:
    """Summarises the survey's measured rows, as people corrected them. docs/results.md explains each choice.

    `rule` defaults to "worst-slice" for roots and "mean" for leaves, and `diseased_above_pct` to 2 and 1. `model` keeps
    one model, severity method or run, and `dates` only those days. A unit gets no value if more than `max_unknown` of
    its organs are unknown or unfamiliar.
    """
    if by not in _KEYS or rule not in (None, *RULES):
        raise ValueError(f"by is one of {', '.join(_KEYS)}, and rule one of {', '.join(RULES)}")
    notes = []
    if by == "plot" and not survey.query("SELECT 1 FROM observations WHERE plot_id NOTNULL LIMIT 1"):
        by = "photo"
        notes.append(f"No row has a plot, so this table is by photo or video. {HOW_TO_GET_PLOTS}")
    extra = ["source"] if by == "photo" else []
    organs = read_organs(
        survey, extra=extra, areas=rule == "area-weighted", zone=time_zone, model=model, corrections=corrections
    )
    _settle_dates(survey, organs, _KEYS[by], dates, pool_dates)
    in_plot = organs["plot_id"] > 0
    unassigned = organs.tally("plot_source", ~in_plot)
    failed = organs.tally("plot_source", ~in_plot & organs.having("status", "failed"))
    used = frozenset(source or "given" for source in organs.tally("plot_source", in_plot))
    notes += unassigned_notes({why: count for why, count in unassigned.items() if why or by != "photo"}, failed)
    layout = _layout(survey, organs)
    if by == "genotype":
        codes: dict[str | None, int] = {None: 0}
        of_plot = (layout[plot].genotype if plot in layout else None for plot in organs.texts["plot_id"])
        organs.columns["genotype"] = np.array([codes.setdefault(each, len(codes)) for each in of_plot])[
            organs["plot_id"]
        ]
        organs.texts["genotype"] = list(codes)
    if by != "photo":
        notes += _keep_named(survey, organs, by)

    def settings(series: Series) -> dict[str, Any]:
        # Tusubira et al. 2020 score a root by its worst slice, and call up to 2% clean.
        usual_rule, usual_limit = ("worst-slice", 2.0) if "root" in series.organ else ("mean", 1.0)
        limit = usual_limit if diseased_above_pct is None else diseased_above_pct
        return {"series": series, "rule": rule or usual_rule, "diseased_above_pct": limit}

    of_series = [settings(series) for series in organs.series]
    rows = list(_rows(organs, by, of_series, max_unknown)) if organs.series else []
    if by == "plot":
        planned = {*layout, *survey.mapped_plot_ids()}
        for each in of_series:
            unseen = planned - {row.plot_id for row in rows if row.series is each["series"]}
            rows += [TableRow(plot_id=plot, reason="not seen", unknown_reasons={}, **each) for plot in unseen]
    for row in rows:
        if row.plot_id in layout:
            _, row.genotype, row.replicate = layout[row.plot_id]
    sort_and_add_curves(rows, organs.series)
    return PlotTable(by, rows, organs.series, unassigned, used, table_notes(organs, rows, by) + notes)


def _keep(organs: Organs, kept: Array) -> None:
    if not kept.all():
        for name in organs.columns:
            organs.columns[name] = organs[name][kept]


def _keep_named(survey: Survey, organs: Organs, by: Level) -> list[str]:
    named = organs["genotype" if by == "genotype" else f"{by}_id"] > 0
    if (in_plot := organs["plot_id"] > 0).any():
        named &= in_plot  # every plot has its own plant 1
    if by != "plot" and not named.any():
        option = "--layout SHEET" if by == "genotype" else f"--pattern, naming {{{by}}}"
        raise SurveyError(f"{survey.path}: no row has a {by}; add them with `edgekit plots SURVEY` and {option}")
    left_out = np.count_nonzero(~named & in_plot)
    _keep(organs, named)
    return [f"{left_out} rows are left out, because they have no {by}."] if left_out else []


def _settle_dates(survey: Survey, organs: Organs, keys: tuple[str, ...], dates: Collection[date], pool: bool) -> None:
    """A file that failed has no time. It is counted on its unit's date, if the unit has only one."""
    day = organs["day"]
    if (lost := (day == UNDATED) & ~organs.having("status", "measured")).any():
        units = group_by(organs["series"], *(organs[key] for key in keys))
        visits = group_by(units.of_row, day).first_row
        visits = visits[day[visits] != UNDATED]
        only = np.zeros(len(units.first_row), day.dtype)
        only[units.of_row[visits]] = day[visits]
        only[np.bincount(units.of_row[visits], minlength=len(only)) > 1] = UNDATED
        day[lost] = only[units.of_row[lost]]
    if dates:
        held = [date.fromordinal(each) for each in np.unique(day[day != UNDATED]).tolist()]
        if missing := set(dates) - set(held):
            raise SurveyError(
                f"{survey.path}: nothing on {min(missing)}; its dates are {', '.join(map(str, held)) or 'unknown'}"
            )
        _keep(organs, np.isin(day, [each.toordinal() for each in dates]))
    organs.columns["date"] = np.full_like(organs["day"], UNDATED) if pool else organs["day"]


def _layout(survey: Survey, organs: Organs) -> dict[str, LayoutEntry]:
    """By the survey's own spelling of each plot."""
    entries = {entry.plot_id: entry for entry in survey.layout()}
    in_survey = id_matcher([*filter(None, organs.texts["plot_id"]), *survey.mapped_plot_ids()] if entries else [])
    spellings = {name: in_survey(name) or name for name in entries}
    claims = Counter(spellings.values())
    return {spellings[name] if claims[spellings[name]] == 1 else name: entry for name, entry in entries.items()}


def _rows(organs: Organs, by: Level, settings: list[dict[str, Any]], max_unknown: float) -> Iterator[TableRow]:
    keys = _KEYS[by]
    groups = group_by(organs["series"], *(organs[key] for key in keys), organs["date"])
    count = len(groups.first_row)
    counts = count_rows(organs, groups.of_row, count)
    doubted = shares(counts["unknown"] + counts["unfamiliar"], counts["unknown"] + counts["measured"]) > max_unknown
    usable = organs.having("status", "measured") & ~doubted[groups.of_row] & ~np.isnan(organs["severity"])
    figures = Figures(np.full(count, np.nan), np.full((count, 2), np.nan), np.zeros(count, int), np.full(count, np.nan))
    for number, each in enumerate(settings):
        rows = usable & (organs["series"] == number)
        measure(organs, groups.of_row, rows, each["rule"], each["diseased_above_pct"], figures)
    fields: dict[str, list[Any]] = {}
    if by == "genotype":
        keys, (groups, figures, fields["plots"]) = ("genotype",), _of_genotypes(organs, groups, figures)
        counts = count_rows(organs, groups.of_row, count := len(groups.first_row))
    first = groups.first_row
    fields |= {
        **{key: [organs.texts[key][code] for code in organs[key][first].tolist()] for key in keys},
        **{kind: values.tolist() for kind, values in counts.items()},
        "date": [None if day == UNDATED else date.fromordinal(day) for day in organs["date"][first].tolist()],
        "severity_pct": _known(figures.severity),
        "severity_low": _known(figures.interval[:, 0]),
        "severity_high": _known(figures.interval[:, 1]),
        "incidence_pct": _known(figures.incidence),
        "clusters": figures.clusters.tolist(),
        "main_stress": main_stresses(organs, groups.of_row, count, usable),
        "unknown_reasons": unknown_reasons(organs, groups.of_row, count),
    }
    for number, *values in zip(organs["series"][first].tolist(), *fields.values(), strict=True):
        row = TableRow(**dict(zip(fields, values, strict=True)), **settings[number])
        if row.severity_pct is None:
            row.reason = "none of its plots has a value" if by == "genotype" else why_no_value(row)
        elif row.series.scale:
            row.grade = grade(row.series.scale, row.severity_pct)
        yield row


def _of_genotypes(
    organs: Organs, plots: Groups, of_plots: Figures
) -> tuple[Groups, Figures, list[frozenset[str | None]]]:
    """Each plot with a value counts once, however many organs it has."""
    merged = group_by(*(organs[key][plots.first_row] for key in ("series", "genotype", "date")))
    valued = np.flatnonzero(~np.isnan(of_plots.severity))
    severity, incidence = (
        means(len(merged.first_row), merged.of_row[valued], valued, values[valued])
        for values in (of_plots.severity, of_plots.incidence)
    )
    members: list[set[str | None]] = [set() for _ in merged.first_row]
    for owner, code in zip(merged.of_row[valued], organs["plot_id"][plots.first_row[valued]], strict=True):
        members[owner].add(organs.texts["plot_id"][code])
    groups = Groups(merged.of_row[plots.of_row], plots.first_row[merged.first_row])
    return groups, Figures(*severity, incidence.value), list(map(frozenset, members))


def _known(values: Array) -> list[float | None]:
    """Rounding keeps a mean of exactly 5 from passing a grade's limit of 5."""
    return [None if math.isnan(value) else value for value in values.round(10).tolist()]

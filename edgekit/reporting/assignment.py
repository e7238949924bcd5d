"""Assigning a survey's rows to plots after the run."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from os import PathLike

from edgekit.errors import InputError
from edgekit.geo.plot_finder import PlotFinder
from edgekit.geo.plot_names import id_matcher
from edgekit.geo.plots import PlotMap
from edgekit.reporting.layout import LayoutSheet
from edgekit.reporting.table_notes import unassigned_notes
from edgekit.survey import Survey
from edgekit.survey.database import Database
from edgekit.survey.plot_assignment import Assignment
from edgekit.survey.plots import store_layout, store_plots

_ANY_ON_MAP = "SELECT 1 FROM observations WHERE plot_source IN ('polygon', 'uncertain') LIMIT 1"
_ANY_OFF_MAP = "SELECT 1 FROM observations WHERE plot_source = 'outside' LIMIT 1"


@dataclass(frozen=True)
class PlotSummary:
    plots: int
    """Those that hold a row."""
    assigned: dict[str, int]
    """Rows, by where their plot came from."""
    unassigned: dict[str | None, int]
    """Rows, by why they have no plot."""
    notes: list[str]


def assign_plots(
    survey: str | PathLike[str],
    plot_map: PlotMap | None = None,
    *,
    pattern: str | None = None,
    qr: bool = False,
    layout: LayoutSheet | None = None,
    accuracy_m: float | None = None,
    clear: bool = False,
    on_progress: Callable[[int], object] = lambda rows: None,
) -> PlotSummary:
    """Changes all or nothing. A map replaces the survey's own, and a layout adds to it.

    Field Book's photos are always recognised. `accuracy_m` is taken for positions that state none. `clear` first
    forgets the map, the layout and all that was assigned, except what Field Book's tags said.
    """
    with Survey(survey) as stored:
        held = [] if clear else stored.layout()
        current_map = plot_map or (None if clear else stored.plots())
    known = {entry.plot_id for entry in held} | (layout.names() if layout else set())
    finder = PlotFinder(current_map, pattern=pattern, qr=qr, known=known, accuracy_m=accuracy_m or 0)
    database = Database(stored.path, writing=True)
    with closing(database.sql) as sql, database.explained():
        replace_positions = bool(plot_map) or accuracy_m is not None
        assignment = Assignment(sql, finder, qr=qr, clear=clear, replace_positions=replace_positions)
        assignment.prepare(on_progress)
        if pattern and not assignment.fitted:
            example = sql.execute("SELECT source FROM observations LIMIT 1").fetchone()
            raise InputError(
                f"the pattern {pattern} fits no file in the survey" + (f", such as {example[0]}" if example else "")
            )
        with database.transaction():
            was_mapped = plot_map and not clear and sql.execute(_ANY_ON_MAP).fetchone()
            assignment.apply()
            if was_mapped and not sql.execute(_ANY_ON_MAP).fetchone() and sql.execute(_ANY_OFF_MAP).fetchone():
                raise InputError(
                    f"{survey}: no row lies on the new map, so nothing was changed. Check the file and its --crs, "
                    "or give --clear to use it anyway"
                )
            if clear:
                sql.execute("DELETE FROM layout")
            if clear or plot_map:
                sql.execute("DELETE FROM plots")
                store_plots(sql, plot_map or PlotMap([]))
            if layout:
                named = sql.execute(
                    "SELECT plot_id FROM observations WHERE plot_id NOTNULL UNION SELECT plot_id FROM plots"
                )
                store_layout(sql, layout.entries([row[0] for row in named], held))
    notes = []
    if plot_map and not plot_map.id_fields:
        notes.append("No attribute tells the polygons apart, so they are numbered. Choose one with --id-field.")
    if layout and not layout.genotype_column:
        notes.append("The layout has no column of genotypes. Name one with --genotype-column.")
    if qr and assignment.unread:
        notes.append(
            f"{len(assignment.unread)} photos could not be read for a QR code, such as {min(assignment.unread)}."
        )
    with Survey(survey) as stored:
        return _summary(stored, notes, assumed_accuracy=accuracy_m is not None)


def _summary(survey: Survey, notes: list[str], *, assumed_accuracy: bool) -> PlotSummary:
    """How many rows have a plot, and why the others have none."""
    assigned: dict[str, int] = {}
    unassigned: dict[str | None, int] = {}
    failed: dict[str | None, int] = {}
    plots, unstated, of_camera = set(), 0, 0
    for plot_id, source, count, failures, no_accuracy, camera in survey.query(
        "SELECT plot_id, plot_source, count(*), sum(status = 'failed'), sum(accuracy_m ISNULL), "
        f"sum(ifnull(position_kind, 'vehicle') = 'vehicle') FROM {survey.original_rows()} GROUP BY 1, 2"
    ):
        if plot_id is None:
            unassigned[source], failed[source] = count, failures
            continue
        plots.add(plot_id)
        assigned[source or "given"] = assigned.get(source or "given", 0) + count
        if source == "polygon":
            unstated, of_camera = unstated + no_accuracy, of_camera + camera
    notes = [*notes, *unassigned_notes(unassigned, failed)]
    if of_camera:
        notes.append(f"{of_camera} rows are in the plot where the camera was, which may not be the organ's.")
    if unstated and not assumed_accuracy:
        notes.append(f"{unstated} positions state no accuracy, and were taken as exact. Give one with --accuracy.")
    if layout := survey.layout():
        match = id_matcher(plots)
        if missing := sorted(plots - {match(entry.plot_id) for entry in layout}):
            notes.append(f"{len(missing)} plots are not in the layout, such as {', '.join(missing[:3])}.")
    return PlotSummary(len(plots), assigned, unassigned, notes)

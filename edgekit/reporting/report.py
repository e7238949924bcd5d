"""A survey as one HTML file, which needs no network."""

from datetime import datetime, timezone, tzinfo
from os import PathLike
from pathlib import Path

import msgspec

from edgekit import __version__
from edgekit.errors import SurveyError
from edgekit.reporting.organs import read_organs
from edgekit.reporting.outputs import save_page
from edgekit.reporting.page import render_page
from edgekit.reporting.report_entries import list_entries
from edgekit.reporting.report_gallery import choose_gallery
from edgekit.reporting.report_map import plot_outlines, track_lines
from edgekit.reporting.report_views import describe_series
from edgekit.reporting.table import plot_table
from edgekit.scoring.aggregation import Rule
from edgekit.survey import Survey
from edgekit.survey.values import storable

DATA_BYTES = 22_000_000
"""Pictures get what the figures leave of this."""
_LEAST_PICTURE_BYTES = 1_000_000
_LIBRARIES = ("vendor/leaflet.css", "vendor/leaflet.min.js", "vendor/chart.min.js")
_SECTIONS = ("report_map.js", "report_table.js", "report_charts.js", "report_unit.js", "report_notes.js")


def write_report(
    survey: str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    title: str | None = None,
    note: str | None = None,
    rule: Rule | None = None,
    model: str | None = None,
    pool_dates: bool = False,
    time_zone: tzinfo | None = None,
    diseased_above_pct: float | None = None,
    max_unknown: float = 0.5,
) -> Path:
    """Writes the report, by default beside the survey, and returns its path.

    A file that edgekit did not write is replaced only with `overwrite`. `note` is shown under the title. The options
    after it are those of `plot_table`, which gives every plot's figures.
    """
    with Survey(survey) as opened:
        path = opened.path.with_suffix(".html") if output is None else Path(output)
        if path.suffix.lower() not in (".html", ".htm"):
            raise SurveyError(f"{path}: the report needs a file of its own that ends in .html")
        # Rows first: beside a running scout, the table then covers all of them.
        organs = read_organs(opened, extra=["source"], zone=time_zone, model=model)
        table = plot_table(
            opened,
            rule=rule,
            model=model,
            pool_dates=pool_dates,
            time_zone=time_zone,
            diseased_above_pct=diseased_above_pct,
            max_unknown=max_unknown,
        )
        entries = list_entries(organs, table, pool_dates)
        outlines = plot_outlines(opened)
        data: dict[str, object] = {
            "title": storable(title or opened.path.stem),
            "note": note and storable(note),
            "survey": storable(opened.path.name),
            "written": datetime.now(timezone.utc).astimezone().date(),
            "version": __version__,
            "by": table.by,
            "pooled": pool_dates,
            "repeats": organs.repeats,
            "entries": entries.listed,
            "series": describe_series(opened, organs, table, entries, {name for name, _ in outlines}),
            "outlines": outlines,
            "tracks": track_lines(opened),
        }
        room = max(DATA_BYTES - len(msgspec.json.encode(data)), _LEAST_PICTURE_BYTES)
        data["gallery"] = choose_gallery(opened, organs, entries, room)
    page = render_page("report", f"{data['title']} · edgekit", data, parts=_LIBRARIES + _SECTIONS)
    save_page(path, page, opened.path, overwrite=overwrite)
    return path

"""The columns that a table needs. What the organs of one frame share is read once for them all."""

from collections.abc import Collection
from datetime import tzinfo

import msgspec
import numpy as np

from edgekit.records import Array
from edgekit.reporting.field_dates import TIME_COLUMNS, field_days
from edgekit.scoring.grouping import group_by
from edgekit.survey import Survey
from edgekit.survey.columns import PAGE_ROWS, ColumnReader, Packed, in_pages, unpack_numbers

VIDEO_STRETCH_S = 2
_SEVERITY_STEPS = 1e12  # SQLite spells whole numbers much faster than fractions
_ORGAN_NUMBERS = {
    "frame": "ifnull(input_id * 100000000 + frame, -1000 - fid)",
    "severity": f"CAST(severity_pct * {_SEVERITY_STEPS} + 0.5 AS INT)",
}
_AREAS = {"area_px": "CAST(area_px AS INT)", "area_cm2": "CAST(area_cm2 * 1e4 AS INT)"}
_ORGAN_TEXTS = ("plot_id", "plot_source", "plant_id", "root_id", "status", "reason", "label", "severity_method")
_FRAME_NUMBERS = {
    "input": "ifnull(input_id, 0)",
    "stretch": f"CAST(coalesce(frame_time_s / {VIDEO_STRETCH_S}, frame / {30 * VIDEO_STRETCH_S}, 0) AS INT)",
    **TIME_COLUMNS,
}
_FRAME_TEXTS = {"run_id": "run_id", "name": "CASE WHEN input_id ISNULL OR time_utc ISNULL THEN source END"}

Columns = dict[str, Array]


def read_columns(
    survey: Survey, extra: Collection[str], areas: bool, zone: tzinfo | None, corrections: bool
) -> tuple[Columns, dict[str, list[str | None]], Array]:
    """The columns, what their codes stand for, and the rows that were corrected."""
    organs = ColumnReader(_ORGAN_NUMBERS | (_AREAS if areas else {}), {key: key for key in (*_ORGAN_TEXTS, *extra)})
    frames = ColumnReader(_FRAME_NUMBERS, _FRAME_TEXTS)
    original = survey.original_rows()
    clock = "camera_clock" if "camera_clock" in survey.columns("inputs") else "NULL AS camera_clock"
    listed = (
        f"(SELECT value FROM json_each(?)) CROSS JOIN {original} ON fid = value "
        f"LEFT JOIN (SELECT input_id AS photo, {clock} FROM inputs) ON photo = input_id"
    )

    def read_page(connection: Survey, start: int) -> tuple[Packed, Packed, Array, Array]:
        within = f"{original} WHERE fid >= {start} AND fid < {start + PAGE_ROWS}"
        page = organs.fetch(connection, within)
        fids = np.arange(start, start + PAGE_ROWS)
        if page.length < PAGE_ROWS:
            fids = unpack_numbers(connection.query(f"SELECT group_concat(fid) FROM {within}")[0][0]).astype(int)
        firsts = np.flatnonzero(np.diff(unpack_numbers(page.columns.pop("frame")), prepend=np.inf))
        shared = frames.fetch(connection, listed, [msgspec.json.encode(fids[firsts].tolist()).decode()])
        return page, shared, fids, np.diff(firsts, append=page.length)

    organ_pages, frame_pages = [], []
    for page, shared, fids, sizes in in_pages(survey, read_page):
        organ_pages.append(organs.unpack(page) | {"fid": fids})
        frame_pages.append(frames.unpack(shared) | {"size": sizes})
    rows, of_frame = _joined(organ_pages), _joined(frame_pages)
    changed = _correct(survey, organs, rows) if corrections else np.zeros(0, int)
    rows["severity"] /= _SEVERITY_STEPS
    texts = organs.texts() | frames.texts()
    inputs = of_frame["input"].astype(np.int32)
    for name, values in {
        "input": inputs,
        "run_id": of_frame["run_id"],
        "day": field_days(of_frame, texts.pop("name"), zone),
        "shot": group_by(inputs, of_frame["name"], of_frame["stretch"].astype(int)).of_row.astype(np.int32),
    }.items():
        rows[name] = np.repeat(values, of_frame["size"])
    return rows, texts, changed


def _joined(pages: list[Columns]) -> Columns:
    return {name: np.concatenate([page.pop(name) for page in pages]) for name in list(pages[0])}


def _correct(survey: Survey, organs: ColumnReader, rows: Columns) -> Array:
    corrected = survey.reviewed_rows(only_corrected=True)
    with survey.unchanging():
        changes = organs.unpack(organs.fetch(survey, f"(SELECT * FROM {corrected} ORDER BY fid LIMIT -1)"))
        fids = np.array([row[0] for row in survey.query(f"SELECT fid FROM {corrected} ORDER BY fid")], int)
    places = np.searchsorted(rows["fid"], fids)
    read = places < len(rows["fid"])  # a scout and a reviewer may have been at work meanwhile
    for name in ("status", "reason", "label", "severity"):
        rows[name][places[read]] = changes[name][read]
    return np.asarray(places[read])

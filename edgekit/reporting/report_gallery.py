"""Which organs the report pictures, and how large."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from edgekit.records import Array
from edgekit.reporting.organs import Organs
from edgekit.reporting.portraits import portrait
from edgekit.reporting.report_entries import Entries, read_numbers, shortened
from edgekit.survey import Survey
from edgekit.survey.pictures import EncodedPictures

MAX_PER_ENTRY = 100
_SIZES = ((None, 12), (128, 3), (96, 1), (80, 1), (64, 0))
"""A side in pixels, and how many organs of each entry must fit for it to be used. None is the stored size."""
_SAMPLE, _MARGIN = 32, 1.08
_FETCHED_AT_ONCE = 250


def choose_gallery(survey: Survey, organs: Organs, entries: Entries, room_bytes: int) -> dict[int, list[msgspec.Raw]]:
    """By entry: all its measured organs if they fit, or else some at even steps through its severities."""
    pictured = read_numbers(survey, "pictures")["fid"]
    rows = np.flatnonzero(organs.having("status", "measured") & np.isin(organs["fid"], pictured))
    if not len(rows):
        return {}
    rows = rows[np.lexsort((organs["severity"][rows], entries.of_organ[rows]))]
    fids = organs["fid"][rows].astype(int)
    owners, starts, sizes = np.unique(entries.of_organ[rows], return_index=True, return_counts=True)
    sample = fids[_ranks(len(fids), _SAMPLE)].tolist()
    for side_px, least in _SIZES:
        typical = np.mean([len(card) for _, card in _cards(survey, sample, side_px, entries.folder)])
        room = room_bytes / (_MARGIN * typical)
        if np.minimum(sizes, least).sum() <= room:
            break
    each = max((n for n in range(1, MAX_PER_ENTRY + 1) if np.minimum(sizes, n).sum() <= room), default=1)
    owner_of = {
        int(fid): int(owners[index])
        for index in _by_priority(entries.days[owners])
        for fid in fids[starts[index] + _ranks(sizes[index], each)]
    }
    gallery: dict[int, list[msgspec.Raw]] = {}
    for fid, card in _cards(survey, list(owner_of), side_px, entries.folder):
        if (room_bytes := room_bytes - len(card) - len(f'"{owner_of[fid]}":[],')) < 0:
            break
        gallery.setdefault(owner_of[fid], []).append(msgspec.Raw(card))
    return gallery


def _ranks(size: int, wanted: int) -> Array:
    """From three on, they include both ends."""
    count = min(size, wanted)
    shares = np.linspace(0, 1, count) if count >= 3 else (np.arange(count) + 0.5) / count
    return np.asarray(np.minimum(shares * size, size - 1).astype(int))


def _by_priority(days: Array) -> Array:
    """The latest date first, and shuffled within it, so that no one corner of the field goes without."""
    return np.lexsort((np.random.default_rng(0).random(len(days)), -days))


def _cards(survey: Survey, fids: list[int], side_px: int | None, folder: str) -> Iterator[tuple[int, bytes]]:
    for start in range(0, len(fids), _FETCHED_AT_ONCE):
        part = fids[start : start + _FETCHED_AT_ONCE]
        rows = survey.query(
            f"SELECT r.*, {', '.join(EncodedPictures._fields)} FROM {survey.reviewed_rows()} r "
            f"JOIN pictures USING (fid) WHERE r.fid IN ({', '.join('?' * len(part))})",
            part,
        )
        by_fid = {row["fid"]: dict(row) for row in rows}
        yield from ((fid, msgspec.json.encode(_card(by_fid[fid], side_px, folder))) for fid in part if fid in by_fid)


def _card(row: dict[str, Any], side_px: int | None, folder: str) -> dict[str, Any]:
    card = {key: row[key] for key in ("label", "reason", "verdict", "plant_id", "root_id", "frame") if row[key]}
    if row["severity_pct"] != row["model_severity_pct"]:
        card["model_severity_pct"] = shortened(row["model_severity_pct"])
    return card | {
        "severity_pct": shortened(row["severity_pct"]),
        "source": row["source"].removeprefix(folder),
        "portrait": portrait(EncodedPictures.from_row(row), side_px),
    }

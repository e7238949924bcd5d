"""A survey's rows as arrays: corrected, dated, sorted into series, and each counted once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import tzinfo

import msgspec
import numpy as np

from edgekit.errors import SurveyError
from edgekit.manifest import Grade, Scale
from edgekit.records import Array
from edgekit.reporting.field_dates import field_days, minutes_sql
from edgekit.scoring.grouping import commonest, group_by
from edgekit.scoring.scales import SCALES
from edgekit.survey import Survey
from edgekit.survey.columns import ColumnReader
from edgekit.survey.runs import Run

VIDEO_STRETCH_S = 2
_SEVERITY_STEPS = 1e12  # SQLite spells whole numbers much faster than fractions
_NUMBERS = {
    "fid": "fid",
    "input": "ifnull(input_id, 0)",
    "stretch": f"CAST(coalesce(frame_time_s / {VIDEO_STRETCH_S}, frame / {30 * VIDEO_STRETCH_S}, 0) AS INT)",
    "minute": minutes_sql("time_utc"),
    "lon": "CAST(lon AS INT)",
    "severity": f"CAST(severity_pct * {_SEVERITY_STEPS} + 0.5 AS INT)",
}
_AREAS = {"area_px": "area_px", "area_cm2": "CAST(area_cm2 * 1e4 AS INT)"}
_TEXTS = ("run_id", "plot_id", "plot_source", "plant_id", "root_id", "status", "reason", "label", "severity_method")


@dataclass(frozen=True)
class Series:
    """Results that may be averaged together: those of one model, by one severity method."""

    model: str
    model_sha256: str
    severity_method: str | None
    """None if nothing was measured."""
    organ: str
    healthy_class: str | None
    scale: Scale | None
    run_ids: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.model} {self.model_sha256[:12]} {self.severity_method or ''}".rstrip()

    @property
    def unit(self) -> str:
        return "index, not an area" if self.severity_method == "explanation" else "% of area"


@dataclass(frozen=True)
class Organs:
    """`organs["plot_id"]` has a code for each row, and `organs.texts["plot_id"]` spells the codes; 0 is null.

    Besides the texts there are `fid`, `severity`, `day`, `series`, `input`, and `shot`: a photo or a stretch of video.
    """

    columns: dict[str, Array]
    texts: dict[str, list[str | None]]
    series: list[Series]
    repeats: int
    """Rows that were left out because another run of the series holds the same file."""
    corrected: int

    def __getitem__(self, column: str) -> Array:
        return self.columns[column]

    def having(self, column: str, text: str) -> Array:
        return np.asarray(np.array([each == text for each in self.texts[column]])[self[column]])


def read_organs(
    survey: Survey,
    *,
    extra: Collection[str] = (),
    areas: bool = False,
    zone: tzinfo | None = None,
    model: str | None = None,
    corrections: bool = True,
) -> Organs:
    """`extra` names further text keys. `model` is a name, the start of a hash, a severity method or a run."""
    texts = {key: key for key in (*_TEXTS, *extra)}
    texts["name"] = "CASE WHEN input_id ISNULL OR time_utc ISNULL THEN source END"
    reader = ColumnReader(survey, _NUMBERS | (_AREAS if areas else {}), texts)
    rows = reader.read_in_pages(survey.original_rows(), "observations", "fid")
    changes = reader.read(
        survey.reviewed_rows(only_corrected=True) + ("" if corrections else " JOIN (SELECT 1 WHERE 0)")
    )
    seen = np.isin(changes["fid"], rows["fid"]) if len(changes["fid"]) else np.zeros(0, bool)
    changed = np.searchsorted(rows["fid"], changes["fid"][seen])
    for name, column in rows.items():
        column[changed] = changes[name][seen]
    spelled = {name: reader.texts(name) for name in texts}
    rows["input"] = rows["input"].astype(np.int32)
    rows["severity"] /= _SEVERITY_STEPS
    rows["day"] = field_days(survey, rows, spelled["name"], zone)
    rows["shot"] = group_by(rows["input"], rows.pop("name"), rows.pop("stretch").astype(np.int32)).of_row
    del rows["minute"], rows["lon"]
    runs = survey.runs()
    series, rows["series"] = _series(runs, rows, spelled)
    kept = np.ones(len(rows["fid"]), bool)
    if model is not None:
        kept = _of_model(survey, model, series, rows, spelled["run_id"])
    repeated = np.zeros_like(kept)
    for number, each in enumerate(series):
        if len(each.run_ids) > 1 and model not in each.run_ids:
            inputs, failures = _repeats(survey, each.run_ids, set(rows["input"][changed].tolist()))
            repeated |= (
                kept & (rows["series"] == number) & (np.isin(rows["input"], inputs) | np.isin(rows["fid"], failures))
            )
    kept &= ~repeated
    if not kept.all():
        for name in rows:
            rows[name] = rows[name][kept]
    present = np.flatnonzero(np.bincount(rows["series"]))
    rows["series"] = np.searchsorted(present, rows["series"]).astype(np.int32)
    return Organs(rows, spelled, [series[each] for each in present], int(repeated.sum()), int(kept[changed].sum()))


def _series(
    runs: Sequence[Run], rows: dict[str, Array], texts: dict[str, list[str | None]]
) -> tuple[list[Series], Array]:
    """The series, oldest first, and each row's. A row that was not measured goes with the rest of its run."""
    pairs = group_by(rows["run_id"], rows["severity_method"])
    run_codes, method_codes = rows["run_id"][pairs.first_row], rows.pop("severity_method")[pairs.first_row]
    usual = commonest(run_codes[method_codes > 0], method_codes[method_codes > 0], len(texts["run_id"])).clip(0)
    methods = [texts["severity_method"][code] for code in np.where(method_codes > 0, method_codes, usual[run_codes])]
    pair_runs = [texts["run_id"][code] for code in run_codes]
    members: dict[tuple[str, str | None], dict[str, Run]] = {}
    numbers = np.zeros(len(methods), np.int32)
    for run in runs:
        for pair in (pair for pair, run_id in enumerate(pair_runs) if run_id == run.run_id):
            members.setdefault(key := (run.model_sha256, methods[pair]), {})[run.run_id] = run
            numbers[pair] = list(members).index(key)
    if stray := set(pair_runs) - {run.run_id for run in runs}:
        raise SurveyError(f"the survey has rows of {stray.pop()}, which its table of runs lacks")
    series = []
    for (sha256, method), its_runs in members.items():
        *_, run = its_runs.values()
        scale = (
            Scale(run.scale, msgspec.convert(run.grades, tuple[Grade, ...])) if run.grades else SCALES.get(run.scale)
        )
        series.append(Series(run.model, sha256, method, run.organ, run.healthy_class, scale, tuple(its_runs)))
    return series, numbers[pairs.of_row]


def _of_model(
    survey: Survey, model: str, series: list[Series], rows: dict[str, Array], run_ids: list[str | None]
) -> Array:
    if model in run_ids:
        return np.asarray(rows["run_id"] == run_ids.index(model))

    def fits(word: str, each: Series) -> bool:
        return word in (each.model, each.severity_method) or (len(word) >= 4 and each.model_sha256.startswith(word))

    chosen = [model == each.model or all(fits(word, each) for word in model.split()) for each in series]
    if not any(chosen):
        held = "; ".join(each.name for each in series) or "none"
        raise SurveyError(f"{survey.path}: has no results of {model}; it has {held}")
    return np.asarray(np.array(chosen)[rows["series"]])


def _repeats(survey: Survey, run_ids: Sequence[str], reviewed: set[int]) -> tuple[list[int], list[int]]:
    """The inputs, and the failed rows, that another of these runs stands in for.

    Of a file's runs, the one that counts is the fullest, then one that people reviewed, then the latest.
    """
    among, age = f"run_id IN ({', '.join('?' * len(run_ids))})", {run_id: n for n, run_id in enumerate(run_ids)}
    inputs = survey.query(f"SELECT * FROM inputs WHERE sha256 NOTNULL AND {among}", run_ids)
    inputs.sort(key=lambda row: (row["complete"], row["frames_done"], row["input_id"] in reviewed, age[row["run_id"]]))
    counted = {row["sha256"]: row for row in inputs}
    scored_in = {row["path"]: row["run_id"] for row in counted.values()}
    paths = "LEFT JOIN failures USING (run_id, organ_id)" if survey.columns("failures") else "JOIN (SELECT NULL path)"
    failed = survey.query(
        f"SELECT fid, run_id, organ_id, path FROM observations {paths} WHERE status = 'failed' AND {among}", run_ids
    )
    standing = {row["organ_id"]: row["fid"] for row in failed if scored_in.get(row["path"]) in (None, row["run_id"])}
    return (
        [row["input_id"] for row in inputs if counted[row["sha256"]] is not row],
        [row["fid"] for row in failed if standing.get(row["organ_id"]) != row["fid"]],
    )

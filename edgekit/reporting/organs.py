"""A survey's rows as arrays: corrected, dated, sorted into series, and each counted once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import tzinfo

import msgspec
import numpy as np

from edgekit.errors import SurveyError
from edgekit.manifest import Grade, Scale
from edgekit.records import Array
from edgekit.reporting.organ_columns import read_columns
from edgekit.scoring.grouping import commonest, group_by
from edgekit.scoring.scales import SCALES
from edgekit.survey import Survey
from edgekit.survey.runs import Run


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
    caveat: str | None = None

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
        return np.asarray(self[column] == (self.texts[column].index(text) if text in self.texts[column] else -1))

    def tally(self, column: str, rows: Array) -> dict[str | None, int]:
        """How many of these rows have each text, the commonest first."""
        counts = np.bincount(self[column][rows])
        codes = sorted(np.flatnonzero(counts).tolist(), key=lambda code: -counts[code])
        return {self.texts[column][code]: int(counts[code]) for code in codes}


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
    rows, spelled, changed = read_columns(survey, extra, areas, zone, corrections)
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
        series, rows["series"] = [series[each] for each in present], np.searchsorted(present, rows["series"])
    return Organs(rows, spelled, series, int(repeated.sum()), int(kept[changed].sum()))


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
    numbers = np.zeros(len(methods), np.int16)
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
        ids = tuple(its_runs)
        series.append(Series(run.model, sha256, method, run.organ, run.healthy_class, scale, ids, run.caveat))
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

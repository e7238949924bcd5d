"""What people decided about measured organs. The model's own rows never change."""

import sqlite3
from dataclasses import dataclass, fields
from datetime import datetime, timezone
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from edgekit.errors import SurveyError
from edgekit.records import utc_text
from edgekit.survey.database import Database

Verdict = Literal["accepted", "rejected"]
MAX_NAME_LENGTH = 100


@dataclass(frozen=True, slots=True)
class Correction:
    id: int
    verdict: Verdict
    label: str | None
    severity_pct: float | None
    """Here and in `label`, None keeps the model's."""
    reviewer: str
    created_utc: str


_COLUMNS = ", ".join(key.name for key in fields(Correction))


def standing_correction(sql: sqlite3.Connection, run_id: str, organ_id: str) -> Correction | None:
    """An organ's latest correction that is not undone."""
    row = sql.execute(
        f"SELECT {_COLUMNS} FROM corrections WHERE run_id = ? AND organ_id = ? AND undone_utc ISNULL ORDER BY id DESC",
        (run_id, organ_id),
    ).fetchall()
    return Correction(*row[0]) if row else None


class Corrections:
    """`with Corrections("survey.gpkg") as corrections: ...`. Safe to use while a scout is writing to the file."""

    def __init__(self, survey: str | PathLike[str]) -> None:
        Database(Path(survey), writing=False).sql.close()  # a writer would make a survey out of a misspelt name
        self._database = Database(Path(survey), writing=True)
        self._sql = self._database.sql

    def __enter__(self) -> "Corrections":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sql.close()

    def standing(self, run_id: str, organ_id: str) -> Correction | None:
        with self._database.explained():
            return standing_correction(self._sql, run_id, organ_id)

    def add(
        self,
        run_id: str,
        organ_id: str,
        verdict: Verdict,
        reviewer: str,
        *,
        label: str | None = None,
        severity_pct: float | None = None,
        replaces: int | None = None,
    ) -> Correction:
        """Records a whole decision: nothing carries over from an earlier one.

        `replaces` is the id of the organ's standing correction, so that nobody overrules one that they have not seen.
        """
        if verdict not in get_args(Verdict):
            raise SurveyError(f"a verdict is accepted or rejected, not {verdict!r}")
        if verdict == "rejected" and (label is not None or severity_pct is not None):
            raise SurveyError("a rejected organ takes no class or severity")
        if severity_pct is not None and not 0 <= severity_pct <= 100:
            raise SurveyError(f"a severity lies between 0 and 100, and {severity_pct:g} does not")
        label = None if label is None else _name(label, "class")
        if label and not label[0].isalnum():  # a spreadsheet would take `=x` in the training data for a formula
            raise SurveyError(f"a class starts with a letter or a digit, and {label!r} does not")
        decision = verdict, label, None if severity_pct is None else float(severity_pct), _name(reviewer, "reviewer")
        with self._database.transaction():
            measured = "SELECT 1 FROM observations WHERE run_id = ? AND organ_id = ? AND status = 'measured'"
            if not self._sql.execute(measured, (run_id, organ_id)).fetchall():
                raise SurveyError(f"{self._database.path}: {run_id} has no measured organ {organ_id}")
            if (standing := self.standing(run_id, organ_id)) and standing.id != replaces:
                raise SurveyError(f"{standing.reviewer} has {standing.verdict} this organ meanwhile")
            now = _now()
            added = self._sql.execute(
                "INSERT INTO corrections (run_id, organ_id, verdict, label, severity_pct, reviewer, created_utc) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (run_id, organ_id, *decision, now),
            )
        return Correction(added.lastrowid or 0, *decision, now)

    def undo(self, correction_id: int, reviewer: str) -> None:
        """The correction stays on record, and the one before it, if any, stands again."""
        with self._database.transaction():
            undone = self._sql.execute(
                "UPDATE corrections SET undone_by = ?, undone_utc = ? WHERE id = ? AND undone_utc ISNULL",
                (_name(reviewer, "reviewer"), _now(), correction_id),
            )
            if not undone.rowcount:
                raise SurveyError(f"{self._database.path}: correction {correction_id} is undone already, or unknown")


def _name(text: str, what: str) -> str:
    name = " ".join(text.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise SurveyError(f"the {what} needs a name of 1 to {MAX_NAME_LENGTH} characters")
    return name


def _now() -> str:
    return str(utc_text(datetime.now(timezone.utc)))

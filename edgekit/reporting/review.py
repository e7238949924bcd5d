"""The page on which people accept, reject and correct organs."""

import getpass
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Annotated, TypeVar

import flask
import msgspec

from edgekit.datasets.classes import spelling_key
from edgekit.errors import SurveyError
from edgekit.reporting.page import render_page
from edgekit.reporting.portraits import portrait
from edgekit.reporting.review_queue import START, ReviewQueue
from edgekit.reporting.server import LOOPBACK, LocalServer
from edgekit.survey.corrections import Corrections, Verdict
from edgekit.survey.database import Database
from edgekit.survey.pictures import EncodedPictures
from edgekit.survey.values import storable

Body = TypeVar("Body")
RowId = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class _Decision(msgspec.Struct, forbid_unknown_fields=True):
    fid: RowId
    reviewer: str
    verdict: Verdict
    label: str | None = None
    severity_pct: float | None = None
    replaces: RowId | None = None


class _Undoing(msgspec.Struct, forbid_unknown_fields=True):
    reviewer: str
    correction: RowId


class _Position(msgspec.Struct):
    reviewed: bool = False
    rank: float = START[0]
    fid: RowId = START[1]


class ReviewServer(LocalServer):
    """`with ReviewServer("survey.gpkg") as server: ...`, then open `server.url`.

    `reviewer` is the name that the page starts with; by default, the login name.
    """

    def __init__(
        self,
        survey: str | PathLike[str],
        *,
        reviewer: str | None = None,
        plot: str | None = None,
        host: str = LOOPBACK,
        port: int = 0,
    ) -> None:
        super().__init__(host, port)
        self._path, self._plot = Path(survey), plot
        Corrections(self._path).close()  # says now if no decision could be saved
        if plot is not None:
            with self._reading() as sql:
                if not ReviewQueue(sql, plot).count_measured():
                    raise SurveyError(f"{self._path}: has no measured organ in a plot called {plot!r}")
        start = {"survey": storable(self._path.name), "plot": plot, "reviewer": storable(reviewer or _login_name())}
        page = render_page("review", f"Review · {start['survey']}", start, served=True)
        self.app.add_url_rule("/", "page", lambda: page)
        for reading in (self._queue, self._counts, self._organ):
            self.app.add_url_rule(f"/{reading.__name__[1:]}", view_func=reading)
        for writing in (self._decide, self._undo):
            self.app.add_url_rule(f"/{writing.__name__[1:]}", view_func=writing, methods=["POST"])

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """A connection for each request, so that a search for the next organs holds up no other."""
        database = Database(self._path, writing=False)
        with closing(database.sql), database.explained():
            yield database.sql

    def _queue(self) -> flask.Response:
        position = _parsed(flask.request.args.to_dict(), _Position)
        with self._reading() as sql:
            queue = ReviewQueue(sql, self._plot)
            return _json((queue.reviewed if position.reviewed else queue.pending)((position.rank, position.fid)))

    def _counts(self) -> flask.Response:
        with self._reading() as sql:
            queue = ReviewQueue(sql, self._plot)
            return _json({"measured": queue.count_measured(), "reviewed": queue.count_reviewed()})

    def _organ(self) -> flask.Response:
        fid = _parsed(flask.request.args.to_dict(), _Position).fid
        with self._reading() as sql:
            organ = ReviewQueue(sql, None).describe(fid) or flask.abort(404, "This organ is no longer in the survey.")
            stored = sql.execute(f"SELECT {', '.join(EncodedPictures._fields)} FROM pictures WHERE fid = ?", (fid,))
            pictures = stored.fetchall()
        return _json(organ | {"portrait": portrait(EncodedPictures(*pictures[0])) if pictures else None})

    def _decide(self) -> flask.Response:
        decision = _parsed(flask.request.get_json(), _Decision)
        with self._reading() as sql:
            organ = ReviewQueue(sql, None).describe(decision.fid) or flask.abort(404, "No such organ.")
        # `Leaf rust`, typed once, must not become a class beside `leaf_rust`.
        known = {spelling_key(name): name for name in organ["classes"]}
        label = decision.label and known.get(spelling_key(decision.label), decision.label)
        with Corrections(self._path) as corrections:
            correction = corrections.add(
                organ["run_id"],
                organ["organ_id"],
                decision.verdict,
                decision.reviewer,
                label=None if label == organ["label"] else label,
                severity_pct=decision.severity_pct,
                replaces=decision.replaces,
            )
        return _json(correction)

    def _undo(self) -> flask.Response:
        undoing = _parsed(flask.request.get_json(), _Undoing)
        with Corrections(self._path) as corrections:
            corrections.undo(undoing.correction, undoing.reviewer)
        return _json(None)


def _parsed(values: object, kind: type[Body]) -> Body:
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        flask.abort(400, str(error))


def _json(value: object) -> flask.Response:
    return flask.Response(msgspec.json.encode(value), mimetype="application/json")


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user may have none; the page then asks
        return ""

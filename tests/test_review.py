"""Corrections, the server that takes them, and reviewed organs as training data."""

import csv
import http.client
import json
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from click.testing import CliRunner
from page_surveys import RUN, organ, write_survey

from edgekit.cli import main
from edgekit.datasets.folders import read_dataset
from edgekit.errors import DatasetError, EdgekitError, SurveyError
from edgekit.reporting.live import LiveView
from edgekit.reporting.review import ReviewServer
from edgekit.reporting.review_export import Exported, export_reviewed
from edgekit.reporting.table import plot_table
from edgekit.survey import Survey
from edgekit.survey.corrections import Corrections

DRAWN_PCT = 100 * 20**2 / (80 * 60)


def ask(server, path, body=None, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", urlsplit(server.url).port, timeout=60)) as connection:
        headers = {"Content-Type": "application/json"} | (headers or {})
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        content = response.read()
    return response.status, json.loads(content) if "json" in response.getheader("Content-Type") else content.decode()


def plot_severity(path):
    with Survey(path) as survey:
        return plot_table(survey).rows[0].severity_pct


def history(path):
    with Survey(path) as survey:
        return [dict(row) for row in survey.query("SELECT * FROM corrections")]


@pytest.fixture
def survey(tmp_path):
    return write_survey(tmp_path / "s.gpkg", [organ(10, plot_id="1"), organ(30, plot_id="1"), organ(plot_id="1")])


def test_corrections_reach_the_table_and_are_undone_one_by_one(survey):
    with Corrections(survey) as corrections:
        first = corrections.add(RUN, "1", "accepted", "Ana", severity_pct=0)
        assert plot_severity(survey) == 5
        second = corrections.add(RUN, "1", "rejected", "Ben", replaces=first.id)
        assert plot_severity(survey) == 10
        corrections.undo(second.id, "Cy")
        assert (corrections.standing(RUN, "1"), plot_severity(survey)) == (first, 5)
        corrections.undo(first.id, "Cy")
        assert (corrections.standing(RUN, "1"), plot_severity(survey)) == (None, 20)
        with pytest.raises(SurveyError, match="undone already"):
            corrections.undo(first.id, "Ana")
    assert [(row["reviewer"], row["undone_by"]) for row in history(survey)] == [("Ana", "Cy"), ("Ben", "Cy")]
    assert all(row["created_utc"] <= row["undone_utc"] for row in history(survey))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"severity_pct": 101}, "between 0 and 100"),
        ({"severity_pct": float("nan")}, "between 0 and 100"),
        ({"reviewer": " "}, "reviewer needs a name"),
        ({"label": "=1+1"}, "starts with a letter"),
        ({"verdict": "maybe"}, "accepted or rejected"),
        ({"verdict": "rejected", "label": "rust"}, "takes no class"),
        ({"organ_id": "2"}, "no measured organ"),
        ({"organ_id": "1"}, "Ben has rejected this organ"),
    ],
)
def test_a_bad_correction_is_refused(survey, change, cause):
    with Corrections(survey) as corrections:
        corrections.add(RUN, "1", "rejected", "Ben")
        with pytest.raises(SurveyError, match=cause):
            corrections.add(**{"run_id": RUN, "organ_id": "0", "verdict": "accepted", "reviewer": "Ana"} | change)
    assert len(history(survey)) == 1


def test_a_misspelt_survey_or_plot_is_refused(survey):
    for arguments, cause in ([f"{survey}x"], "no such survey"), ([str(survey), "--plot", "01"], "plot called '01'"):
        result = CliRunner().invoke(main, ["review", "--no-browser", *arguments])
        assert (result.exit_code, cause in result.stderr) == (1, True)
    assert list(survey.parent.iterdir()) == [survey]


def test_the_queue_has_every_organ_once_and_the_doubtful_first(tmp_path):
    confidences = np.random.default_rng(0).choice([0.6, 0.7, 0.8, 1.0], 450).tolist()
    rows = [organ(8, confidence=each) for each in confidences]
    rows += [organ(40, label="healthy"), organ(8, label=None, confidence=None, reason="unfamiliar"), organ()]
    path = write_survey(tmp_path / "s.gpkg", rows, with_pictures=False)
    with closing(sqlite3.connect(path)) as sql, sql:  # as in a large survey, which is searched in parts
        sql.execute("UPDATE observations SET fid = fid * 1000")
    with ReviewServer(path) as server:
        places = ask(server, "/queue")[1]
        ask(server, "/decide", {"fid": places[0][1], "verdict": "rejected", "reviewer": "Ana"})
        while found := ask(server, "/queue?rank={}&fid={}".format(*places[-1]))[1]:
            places += found
        expected = [451, 450, *np.argsort(confidences, kind="stable").tolist()]
        assert [fid // 1000 - 1 for _, fid in places] == expected
        assert ask(server, "/queue")[1][0] == places[1]
        assert [fid for _, fid in ask(server, "/queue?reviewed=true")[1]] == [452_000]
        assert ask(server, "/counts")[1] == {"measured": 452, "reviewed": 1}


def test_a_decision_waits_for_a_scouts_commit(survey):
    with ReviewServer(survey) as server, closing(sqlite3.connect(survey, check_same_thread=False)) as scout:
        scout.execute(
            "INSERT INTO observations (run_id, organ_id, views, source, status, severity_pct, capped) "
            "VALUES (?, 'new', 1, 'camera', 'measured', 5, 0)",
            (RUN,),
        )
        (commit := threading.Timer(0.1, scout.commit)).start()
        assert ask(server, "/decide", {"fid": 1, "verdict": "accepted", "reviewer": "Ana"})[0] == 200
        commit.join()
        assert [fid for _, fid in ask(server, "/queue")[1]] == [2, 4]


def test_a_released_survey_can_be_reviewed(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "old.gpkg")) as sql:
        sql.executescript(Path(__file__).with_name("survey_v1.sql").read_text())
    with pytest.raises(SurveyError, match="no accepted organ"):
        export_reviewed(path, tmp_path / "out")
    with ReviewServer(path) as server:
        fid = ask(server, "/queue")[1][0][1]
        assert ask(server, "/decide", {"fid": fid, "verdict": "accepted", "reviewer": "Ana"})[0] == 200
        assert ask(server, f"/organ?fid={fid}")[1]["correction"]["reviewer"] == "Ana"


def test_other_sites_and_bad_requests_change_nothing(survey):
    decision = {"fid": 1, "verdict": "rejected", "reviewer": "Ana"}
    with ReviewServer(survey) as server, LiveView(port=0) as view:
        for headers in (
            {"Host": "other.example"},
            {"Host": "127.0.0.1.other.example"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            asked = (server, "/decide", decision), (server, "/organ?fid=1", None), (view, "/state", None)
            assert [ask(*each, headers)[0] for each in asked] == [403] * 3
        assert ask(server, "/decide?fid=1&verdict=rejected&reviewer=Ana")[0] == 405
        assert ask(server, "/decide", decision, {"Content-Type": "text/plain"})[0] == 415
        assert ask(server, "/decide", decision | {"fid": 2**70})[0] == 400
        assert ask(server, "/decide", decision | {"fid": 99})[0] == 404
        assert history(survey) == []
        assert ask(server, "/decide", decision, {"Origin": server.url.rstrip("/")})[0] == 200
        with pytest.raises(EdgekitError, match="cannot serve on"), LiveView(port=urlsplit(server.url).port):
            pass


def test_a_token_is_demanded_beyond_loopback(survey, monkeypatch):
    monkeypatch.delenv("EDGEKIT_TOKEN", raising=False)
    for made in ReviewServer(survey, host="0.0.0.0"), LiveView("0.0.0.0", 0):
        with made as server:
            paths = "/", "/?token=wr%C3%B6ng", f"/?{urlsplit(server.url).query}"
            assert [ask(server, path)[0] for path in paths] == [403, 403, 200]
    monkeypatch.setenv("EDGEKIT_TOKEN", "short")
    with pytest.raises(EdgekitError, match="at least 16"):
        LiveView("0.0.0.0")


def test_the_export_teaches_only_what_people_stood_by(tmp_path):
    rows = [organ(DRAWN_PCT, source=f"{index // 3}.jpg") for index in range(30)]
    rows[4]["severity_method"] = "explanation"
    path = write_survey(tmp_path / "s.gpkg", rows)
    changes = {0: {"label": "leaf_miner"}, 1: {"label": "healthy", "severity_pct": 0}, 3: {"severity_pct": 40}}
    with Corrections(path) as corrections:
        for index in range(29):
            verdict = "rejected" if index == 2 else "accepted"
            last = corrections.add(RUN, str(index), verdict, "Ana", **changes.get(index, {}))
        corrections.undo(last.id, "Ana")
    out = tmp_path / "out"
    assert export_reviewed(path, out) == Exported(ready=25, to_redraw=2, rejected=1, without_pictures=0)

    ready, redraw = (
        {int(each.path.stem.removeprefix("organ-")) - 1: each for each in read_dataset(folder).samples}
        for folder in (out, out / "redraw")
    )
    assert (set(ready), set(redraw)) == (set(range(28)) - {2, 3, 4}, {3, 4})
    assert [ready[index].label for index in (0, 1, 5)] == ["leaf_miner", "healthy", "rust"]
    for sample, expected in (ready[0], DRAWN_PCT), (ready[1], 0), (redraw[3], DRAWN_PCT):
        labelled = sample.load()
        assert labelled.image.shape == (192, 288, 3)
        assert 100 * labelled.lesion.sum() / (labelled.instances > 0).sum() == pytest.approx(expected, abs=0.3)
    splits = {}
    for sheet in out / "labels.csv", out / "redraw" / "labels.csv":
        for row in csv.DictReader(sheet.read_text().splitlines()):
            splits.setdefault((int(row["file"][6:-4]) - 1) // 3, set()).add((row["group"], row["split"]))
    assert all(len(each) == 1 for each in splits.values())
    assert {each.split for each in ready.values()} == {"train", "val", "test"}
    assert "model-labelled" in (out / "README.md").read_text()
    with pytest.raises(DatasetError, match="not an empty folder"):
        export_reviewed(path, out)
    assert sorted(tmp_path.iterdir()) == [out, path]


def test_masks_to_redraw_never_pass_for_ready_ones(survey, tmp_path):
    with Corrections(survey) as corrections:
        corrections.add(RUN, "0", "accepted", "Ana", severity_pct=40)
    assert export_reviewed(survey, tmp_path / "out").ready == 0
    with pytest.raises(DatasetError, match="no photos"):
        read_dataset(tmp_path / "out")

import itertools
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from field_files import START, leaf_picture, write_photo, write_track
from shapely import MultiPolygon, box
from tools import require_tool

import edgekit
from edgekit.cli import main
from edgekit.errors import SurveyError
from edgekit.geo.plots import Plot, PlotMap
from edgekit.survey import Survey
from edgekit.survey.corrections import Corrections
from edgekit.survey.database import Database
from edgekit.survey.merge import FILE_TABLES, MERGED_TABLES, merge_surveys
from edgekit.survey.plots import store_plots

RUN = "run-1"
# What each number stands for, so that surveys can be compared whatever their numbering.
MEANINGS = {
    "input_id": "SELECT ifnull(sha256, source) FROM inputs WHERE input_id = ?",
    "track_id": "SELECT ifnull(sha256, source) FROM tracks WHERE track_id = ?",
    "fid": "SELECT organ_id FROM observations WHERE fid = ?",
}


class Draft:
    """A small survey, written row by row."""

    def __init__(self, path, created="2026-03-18T10:00:00.000Z"):
        self.path = path
        Database(path, writing=True).sql.close()
        texts = dict.fromkeys(("model", "model_sha256", "organ", "scale", "edgekit_version"), "x")
        self.add("runs", run_id=RUN, settings="{}", classes="[]", created_utc=created, **texts)

    def __fspath__(self):
        return str(self.path)

    def add(self, table, **columns):
        marks = ", ".join("?" * len(columns))
        with closing(sqlite3.connect(self.path)) as sql, sql:
            sql.execute("PRAGMA synchronous = OFF")
            return sql.execute(
                f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", [*columns.values()]
            ).lastrowid

    def scouted(self, name, organs, *, complete=True, folder="/a", track_id=None, pictures=True, live=False, **keys):
        file = {"run_id": RUN, "source": name}
        progress = {"frames_done": len(organs), "complete": complete, "track_id": track_id}
        input_id = self.add(
            "inputs", kind="video", path=f"{folder}/{name}", sha256=None if live else name, **file, **progress
        )
        for organ in organs:
            row = {"views": 1, "frame": 0, "status": "measured", "severity_pct": 0.0, "capped": 0, **keys}
            fid = self.add("observations", organ_id=f"{name}-{organ}", input_id=input_id, **file, **row)
            if pictures:
                crop = f"{name}-{organ} at {row['severity_pct']}"
                self.add("pictures", fid=fid, window_xyxy="[]", crop=crop, mask=b"", explanation=b"")
        if not complete:
            self.add("checkpoints", input_id=input_id, state=f"after {len(organs)}")
        return self

    def failed(self, path):
        keys = {"run_id": RUN, "organ_id": f"{path}-failed"}
        self.add("observations", views=0, source=path, status="failed", capped=0, **keys)
        self.add("failures", path=path, name=path, **keys)
        return self

    def track(self, name, fixes, sha256=None):
        track_id = self.add("tracks", source=name, kind="nmea", sha256=sha256)
        for fix in fixes:
            self.add("track", track_id=track_id, segment=0, lat=fix, lon=32.5)
        return track_id

    def corrected(self, organ_id, label, hour, **keys):
        decision = {"verdict": "accepted", "label": label, "reviewer": "a", "created_utc": f"2026-03-19T{hour}:00:00Z"}
        self.add("corrections", run_id=RUN, organ_id=organ_id, **decision, **keys)
        return self

    def mapped(self, **wests):
        plots = [Plot(name, MultiPolygon([box(west, 0, west + 1e-4, 1e-4)])) for name, west in wests.items()]
        with closing(Database(self.path, writing=True).sql) as sql:
            store_plots(sql, PlotMap(plots, ("plot_id",)))
        return self


@pytest.fixture
def new(tmp_path):
    numbers = itertools.count()
    return lambda **keys: Draft(tmp_path / f"{next(numbers)}.gpkg", **keys)


def query(path, text):
    with closing(sqlite3.connect(path)) as sql, sql:
        return sql.execute(text).fetchall()


def contents(path):
    with closing(sqlite3.connect(path)) as sql:
        sql.row_factory = sqlite3.Row
        assert not sql.execute("PRAGMA foreign_key_check").fetchall()

        def meaning(table, row):
            known = {key: row[key] for key in row.keys() if row[key] is not None and key != "id"}  # noqa: SIM118
            if table != "pictures":
                known.pop("fid", None)
            known |= {key: sql.execute(MEANINGS[key], (known[key],)).fetchone()[0] for key in known.keys() & MEANINGS}
            return str(sorted(known.items()))

        return {
            table: sorted(meaning(table, row) for row in sql.execute(f"SELECT * FROM {table}"))
            for table in MERGED_TABLES
        }


def merged(*drafts):
    """Checks that each way round gives the same survey, which merging again leaves as it is."""
    outputs = []
    for first, *others in (drafts, drafts[::-1]):
        outputs.append(shutil.copy(first.path, first.path.with_suffix(".merged")))
        for other in others:
            result = merge_surveys([other], outputs[-1])
    expected = contents(outputs[0])
    assert contents(outputs[1]) == expected
    assert merge_surveys(drafts, outputs[1]).added == 0
    assert contents(outputs[1]) == expected
    return outputs[1], result.disputes


def test_every_table_is_merged_or_belongs_to_the_file_and_every_reference_is_remapped(new):
    survey = new().path
    tables = {name for (name,) in query(survey, "SELECT name FROM sqlite_master WHERE type = 'table'")}
    assert {name for name in tables if not name.startswith(("gpkg_", "sqlite_"))} == {*MERGED_TABLES, *FILE_TABLES}
    references = (
        "SELECT t.name, k.'from' FROM sqlite_master t, pragma_foreign_key_list(t.name) k WHERE k.'to' != 'run_id'"
    )
    assert {pair for pair in query(survey, references) if pair[0] in MERGED_TABLES} == {
        *((table, "input_id") for table in ("observations", "copies", "checkpoints")),
        *(("inputs", "track_id"), ("track", "track_id"), ("pictures", "fid")),
    }


def test_two_vehicles_come_through_whole(new):
    drafts = []
    for name in ("one", "two"):
        draft = new().mapped(**{name: len(drafts)}).failed(f"/{name}.jpg").corrected(f"{name}-1", "rust", 10)
        draft.scouted(name, [1, 2], complete=False, track_id=draft.track(name, [1, 2], name))
        draft.add("copies", input_id=1, path=f"/backup/{name}")
        draft.add("gaps", gap_id=name, run_id=RUN, source="csi://0", cause="stalled")
        draft.add("layout", plot_id=name, genotype="0101")
        drafts.append(draft)
    one, two = (contents(draft.path) for draft in drafts)
    assert all(one.values()), "give each table a row here"
    output, disputes = merged(*drafts)
    assert contents(output) == {table: sorted({*one[table], *two[table]}) for table in MERGED_TABLES}
    assert not disputes


def test_a_complete_scoring_replaces_a_partial_one_and_keeps_its_position_and_plot(new):
    partial = new().scouted("v", [1, 9], complete=False, folder="/rover", lat=0.0, lon=32.5, plot_id="0101")
    output, _ = merged(partial, new().scouted("v", [1, 2, 3], folder="/office", pictures=False))
    assert query(output, "SELECT organ_id, lat, plot_id FROM observations ORDER BY 1") == [
        *(("v-1", 0.0, "0101"), ("v-2", None, None), ("v-3", None, None))
    ]
    assert query(output, "SELECT complete, i.path, c.path FROM inputs i, copies c") == [(1, "/office/v", "/rover/v")]
    assert query(output, "SELECT crop FROM pictures") == [("v-1 at 0.0",)]
    assert not query(output, "SELECT * FROM checkpoints")


def test_two_scorings_of_one_file_are_never_mixed(new):
    first = new().scouted("v", [1], severity_pct=5.0, label="rust", lat=1.0, lon=1.0, accuracy_m=0.02, plot_id="1")
    second = new().scouted("v", [1], severity_pct=6.0, lat=2.0, lon=2.0, accuracy_m=3.0, plot_id="2")
    output, disputes = merged(first, second)
    assert query(
        output, "SELECT severity_pct, label, lat, plot_id, crop FROM observations JOIN pictures USING (fid)"
    ) == [(6.0, None, 1.0, "1", "v-1 at 6.0")]
    assert disputes == {"measurement": 1, "position": 1, "plot": 1}


def test_a_failure_goes_only_if_the_file_was_scouted_elsewhere(new):
    failing = new().failed("/a/mended").failed("/a/mend").failed("/locked").failed("/a/spoilt").scouted("spoilt", [1])
    output, _ = merged(failing, new().scouted("mended", [1]).scouted("spoilt", [1]).scouted("b", [1], folder="/locked"))
    left = [("/a/mend",), ("/a/spoilt",)]
    assert query(output, "SELECT path FROM failures ORDER BY 1") == left
    assert query(output, "SELECT source FROM observations WHERE status = 'failed' ORDER BY 1") == left


def test_a_live_run_copied_early_and_late_is_one_run_and_another_vehicles_is_not(new):
    drafts = [new(), new(), new()]
    for draft, organs, duration_s in zip(drafts, ([1], [1, 2], [7]), (None, 4.0, None), strict=True):
        draft.scouted("csi://0", organs, complete=False, live=True, track_id=draft.track("gpsd", organs))
        draft.add("gaps", gap_id=organs[0], run_id=RUN, source="csi://0", cause="frozen", duration_s=duration_s)
    output, _ = merged(*drafts)
    assert query(output, "SELECT count(*) FROM observations GROUP BY input_id ORDER BY 1") == [(1,), (2,)]
    assert query(output, "SELECT lat FROM track ORDER BY 1") == [(1,), (2,), (7,)]
    assert query(output, "SELECT duration_s FROM gaps ORDER BY gap_id") == [(4.0,), (None,)]


def test_corrections_from_both_copies_are_kept_and_the_latest_stands(new):
    first = new().scouted("v", [1, 2]).corrected("v-1", "late", 12).corrected("v-2", "slip", 10)
    second = new().scouted("v", [1, 2]).corrected("v-1", "early", 11)
    second.corrected("v-2", "slip", 10, undone_by="b", undone_utc="2026-03-20T10:00:00Z")
    output, disputes = merged(first, second)
    for survey in (output, first.path.with_suffix(".merged")):
        with Corrections(survey) as corrections:
            assert (corrections.standing(RUN, "v-1").label, corrections.standing(RUN, "v-2")) == ("late", None)
    assert (len(contents(output)["corrections"]), disputes) == (3, {"correction": 1})


def test_plots_that_differ_are_refused_and_nothing_changes(new, tmp_path):
    output, _ = merged(new().mapped(p1=32.5), new().mapped(p1=32.5 + 1e-9, p2=33))
    assert query(output, "SELECT plot_id FROM plots ORDER BY 1") == [("p1",), ("p2",)]
    query(output, "INSERT INTO layout (plot_id, genotype) VALUES ('p1', 'NASE 14')")
    fine, moved, replanted = new().scouted("v", [1]), new().mapped(p1=32.6), new()
    replanted.add("layout", plot_id="p1", genotype="TME 204")
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for other, words in ((moved, "p1 has another outline"), (replanted, "p1 has another genotype")):
        for target in (output, tmp_path / "new.gpkg"):
            with pytest.raises(SurveyError, match=words):
                merge_surveys([output, fine, other], target)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


@pytest.mark.parametrize("seed", range(3))
def test_any_order_gives_the_same_survey(new, seed):
    rng = random.Random(seed)
    drafts = [new(created=f"2026-03-1{day}T10:00:00.000Z") for day in rng.sample(range(9), 3)]
    for draft in drafts:
        for name in rng.sample("abcd", 3):
            done = rng.randrange(4)
            extras = {key: rng.choice([None, 1]) for key in ("lat", "plot_id", "plant_id", "lesion_count")}
            if done:
                draft.scouted(name, range(done), complete=done == 3, folder=rng.choice(["/a", "/b"]), **extras)
            else:
                draft.failed(f"/a/{name}")
    merged(*drafts)


def test_a_released_survey_and_what_a_gis_added(new, tmp_path):
    old = tmp_path / "old.gpkg"
    with closing(sqlite3.connect(old)) as sql:
        sql.executescript(Path(__file__).with_name("survey_v1.sql").read_text())
        sql.executescript("""ALTER TABLE observations ADD "my ""note"" {0}" TEXT DEFAULT 'x'; CREATE TABLE roads (a)""")
    before, output = old.read_bytes(), tmp_path / "out/season.gpkg"
    result = CliRunner().invoke(
        main, ["merge", str(old), str(new().scouted("v", [1]).path), str(old), "-o", str(output)]
    )
    assert result.exit_code == 0
    assert "left out 'roads'" in result.stderr
    assert "2 runs" in result.stderr
    assert old.read_bytes() == before
    assert query(output, 'SELECT count(*), count("my ""note"" {0}") FROM observations') == [(4, 3)]
    with Survey(old) as source, Survey(output) as joined:
        rows = list(source.observations())
        assert list(joined.observations(rows[0].run_id)) == rows
        assert (joined.pictures(rows[0]).mask == source.pictures(rows[0]).mask).all()
    assert merge_surveys([old, output], old).added == 1
    assert contents(old) == contents(output)


def test_what_is_not_a_survey_is_neither_read_nor_overwritten(new, tmp_path):
    notes, survey = tmp_path / "notes.gpkg", new().path
    notes.write_text("my notes")
    for source, output in ((notes, survey), (survey, notes), (tmp_path / "absent.gpkg", survey)):
        result = CliRunner().invoke(main, ["merge", str(source), "-o", str(output)])
        assert result.exit_code == 1
        assert "notes.gpkg: not an edgekit survey" in result.stderr or "absent.gpkg: no such survey" in result.stderr
    assert notes.read_text() == "my notes"


def test_merged_scouts_equal_one_scout_and_gdal_agrees(tmp_path):
    require_tool(bool(shutil.which("ogrinfo")), "GDAL")
    clock = {"clock": f"{START:%Y:%m:%d %H:%M:%S}", "zone": "Z"}
    photos = [write_photo(tmp_path / f"{seed}.jpg", leaf_picture(seed), **clock) for seed in range(3)]
    track = write_track(tmp_path / "track.nmea")
    first, second, whole = (tmp_path / f"{name}.gpkg" for name in ("first", "second", "whole"))
    with edgekit.Scout() as scout:
        scout.stream(photos[:2], first).finish()
        scout.stream([photos[1], photos[0], photos[2]], second, gps=track).finish()
        scout.stream(photos, whole, gps=track).finish()
        subprocess.run(
            ["ogrinfo", "-q", first, "-sql", "SELECT CreateSpatialIndex('observations', 'geom')"], check=True
        )
        merge_surveys([second], first)
        assert list(scout.stream(photos, first, gps=track)) == []
    assert contents(first) | {"runs": []} == contents(whole) | {"runs": []}
    assert query(first, "SELECT count(*) FROM rtree_observations_geom") == query(
        whole, "SELECT count(geom) FROM observations"
    )

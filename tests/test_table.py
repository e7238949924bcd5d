import json
import sqlite3
import statistics
from contextlib import closing
from datetime import date, timedelta, timezone
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from surveys import NOON, correct, csv_rows, failed, organ, run, write_survey

from edgekit.reporting.table import plot_table
from edgekit.survey import Survey

DAY = timedelta(days=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "survey.gpkg"


def rows_of(path, **choices):
    with Survey(path) as survey:
        return plot_table(survey, **choices).rows


@pytest.mark.parametrize("rule", ["mean", "median", "area-weighted", "worst-slice"])
def test_each_rule_matches_a_plain_computation_over_several_pages(path, rule, monkeypatch):
    for module in ("survey.columns", "reporting.organ_columns"):
        monkeypatch.setattr(f"edgekit.{module}.PAGE_ROWS", 64)
    rng = np.random.default_rng(1)
    plots = ['a"null,', "null", "é", *(f"{n:04}" for n in range(140))]
    rows = [
        organ(f"{n // 3}.jpg", float(rng.choice([0, 100 * rng.random()])), plots[int(rng.integers(3 + n // 7))])
        | {"area_px": int(rng.integers(1, 999)), "root_id": str(rng.integers(3))}
        for n in range(900)
    ]
    with closing(sqlite3.connect(write_survey(path, rows))) as sql, sql:
        sql.execute("DELETE FROM observations WHERE fid BETWEEN 101 AND 300")
    del rows[100:300]
    found = rows_of(path, rule=rule)
    assert {row.plot_id for row in found} == {row["plot_id"] for row in rows}
    for row in found:
        own = [each for each in rows if each["plot_id"] == row.plot_id]
        values = [each["severity_pct"] for each in own]
        roots = {each["root_id"]: each["severity_pct"] for each in sorted(own, key=lambda each: each["severity_pct"])}
        expected = {
            "mean": np.mean(values),
            "median": statistics.median(values),
            "area-weighted": np.average(values, weights=[each["area_px"] for each in own]),
            "worst-slice": np.mean([*roots.values()]),
        }[rule]
        assert (row.severity_pct, row.measured, row.rule) == (pytest.approx(expected), len(own), rule)
        assert (
            row.severity_low is None if len(roots) == 1 else row.severity_low <= row.severity_pct <= row.severity_high
        )


def test_zero_unknown_unfamiliar_and_failed_differ(path):
    strange = {"label": None, "reason": "unfamiliar"}
    rows = [organ("a", 0, "clean"), organ("b", None, "clean", reason="no_organ"), failed("c", "clean")]
    rows += [organ("d", 9, "blurred"), *[organ("d", None, "blurred", reason="blurred")] * 2, failed("e", "lost")]
    rows += [organ("f", 9, "weeds"), *[organ("f", 50, "weeds", **strange)] * 2, organ("g", 70)]
    result = run("table", write_survey(path, rows))
    blurred, clean, lost, weeds = csv_rows(result)
    keys = ("severity_pct", "grade", "incidence_pct", "measured", "unknown", "failed", "severity_low", "date")
    assert [clean[key] for key in keys] == ["0.0", "0", "0.0", "1", "1", "1", "", "2026-03-18"]
    assert [(row["severity_pct"], row["reason"]) for row in (blurred, lost, weeds)] == [
        ("", "mostly unknown: 2 blurred of 3"),
        ("", "nothing measured: 1 failed"),
        ("", "mostly unfamiliar: 2 unfamiliar of 3"),
    ]
    assert "Unassigned: 1 of the rows" in result.stderr


def test_roots_take_their_worst_slice(path):
    rows = [
        organ(f"{n}.jpg", value, "1", root_id=root) for n, (root, value) in enumerate([("1", 1), ("1", 9), ("2", 1)])
    ]
    write_survey(path, rows, organ="root")
    (row,) = rows_of(path)
    assert (row.rule, row.severity_pct, row.grade, row.incidence_pct, row.clusters) == ("worst-slice", 5, 2, 50, 2)
    assert [row.severity_pct for row in rows_of(path, by="root")] == [9, 1]


def test_intervals_resample_photos_and_stretches_of_video(path):
    rows = [
        organ(f"{plot}{n}.jpg", 5 * n, plot)
        for plot, leaves in (("few", 1), ("many", 20))
        for n in [*range(6)] * leaves
    ]
    rows += [organ("v.mp4", n, "video", frame=n, frame_time_s=n / 10) for n in range(50)]
    few, many, video = rows_of(write_survey(path, rows))
    assert few.severity_low < 12.5 < few.severity_high
    assert (many.severity_low, many.severity_high) == pytest.approx((few.severity_low, few.severity_high))
    assert video.clusters == 3


@pytest.mark.parametrize(("photos", "plots"), [(3, 400), (8, 400), (250, 200)])
def test_intervals_cover_the_true_mean(photos, plots):
    from edgekit.scoring.aggregation import means, medians

    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(photos * plots), 4)
    values = 40 + rng.normal(0, 5, photos * plots)[cluster] + rng.normal(0, 2, len(cluster))
    for summarise in (means, medians):
        low, high = summarise(plots, cluster // photos, cluster, values).interval.T
        assert 0.9 <= np.mean((low < 40) & (high > 40)) <= 0.99


def test_corrections_flow_into_the_table(path):
    write_survey(path, [organ("a", 10, "1"), organ("b", 20, "1"), organ("c", 90, "1"), organ("d", 30, "1")])
    correct(path, "o0", "rejected")
    correct(path, "o0", severity_pct=0, label="miner")
    correct(path, "o1", label="miner")
    correct(path, "o2", "rejected")
    correct(path, "o3", "rejected", undone_utc="2026", undone_by="test")
    (row,) = rows_of(path)
    assert (row.severity_pct, row.measured, row.rejected, row.main_stress) == (pytest.approx(50 / 3), 3, 1, "miner")
    assert rows_of(path, corrections=False)[0].severity_pct == 37.5


def test_models_and_methods_stay_apart_and_a_file_counts_once(path):
    write_survey(path, [organ("a", 10, "1"), organ("b", 20, "1"), failed("x", "1")])
    write_survey(path, [organ("a", 12, "1"), organ("c", 40, "1"), failed("x", "1")], "run-2")
    write_survey(path, [organ("a", 80, "1", severity_method="explanation"), organ("a", None, "1")], "run-3")
    write_survey(path, [organ("a", 1, "1")], "run-4", "coffee")
    found = [
        (row["model"], row["severity_unit"], row["severity_pct"], row["failed"]) for row in csv_rows(run("table", path))
    ]
    assert found == [
        ("leaf", "% of area", "24.0", "1"),
        ("leaf", "index, not an area", "80.0", "0"),
        ("coffee", "% of area", "1.0", "0"),
    ]
    assert "--model" in run("table", path, "--format", "breedbase", code=1).stderr
    assert "not an area" in run("table", path, "--format", "breedbase", "-m", "explanation").stdout
    assert rows_of(path, model="run-1")[0].severity_pct == 15


@pytest.mark.parametrize(
    ("place", "clock", "zone", "day"),
    [
        ({"lat": -34.5, "lon": 138.8}, None, None, 19),
        ({"lat": 38.5, "lon": -121.7}, None, None, 18),
        ({}, "2026-03-19T09:55:00+10:00", None, 19),
        ({"lat": -13.8, "lon": -172}, "2026-03-19T12:55:00+13:00", None, 19),
        ({}, None, timezone(timedelta(hours=9)), 19),
        ({}, None, None, 18),
    ],
)
def test_a_flight_over_utc_midnight_has_one_local_date(path, place, clock, zone, day):
    rows = [organ(n, 5, "1", time_utc=NOON + timedelta(minutes=n), **place) for n in (715, 725)]
    assert [row.date for row in rows_of(write_survey(path, rows, clock=clock), time_zone=zone)] == [date(2026, 3, day)]


def test_rows_without_a_time(path):
    rows = [organ("7_Root1_1_2021-11-13-04-34-31.jpg", 5, "1", time_utc=None), organ("b.jpg", 9, "1", time_utc=None)]
    write_survey(path, rows)
    assert [(row.date, row.severity_pct) for row in rows_of(path)] == [(date(2021, 11, 13), 5), (None, 9)]
    assert [row.severity_pct for row in rows_of(path, pool_dates=True)] == [7]


def test_several_dates_give_a_progress_curve_and_a_stamped_upload(path):
    visits = [("1", 0, 0), ("1", 7, 10), ("1", 21, 30), ("2", 0, 5), ("2", 7, 5), ("2", 21, None)]
    write_survey(path, [organ(f"{plot}-{day}", value, plot, time_utc=NOON + day * DAY) for plot, day, value in visits])
    assert [(row.audpc, row.audpc_days) for row in rows_of(path)] == [(315, 21)] * 3 + [(None, None)] * 3
    assert '2,"5,2026-03-18 12:00:00+0000|5,2026-03-25' in run("table", path, "--format", "breedbase").stdout
    upload = run("table", path, "--format", "breedbase", "--date", "2026-04-08", "--trait", "CO_1:2")
    assert upload.stdout.split() == ["observationunit_name,CO_1:2", "1,30", "2,."]
    assert "its dates are 2026-03-18" in run("table", path, "--date", "2020-01-01", code=1).stderr


def test_brapi_gives_values_as_text_and_skips_plots_without(path):
    write_survey(path, [organ("a", 0, "49195", plot_source="qr"), organ("b", None, "7", plot_source="qr")])
    (observation,) = json.loads(run("table", path, "--format", "brapi", "--trait", "80894").stdout)
    keys = ("observationUnitDbId", "observationVariableDbId", "value", "observationTimeStamp")
    assert [observation[key] for key in keys] == ["49195", "80894", "0", "2026-03-18T12:00:00Z"]


def test_an_upload_says_when_field_book_numbers_go_as_names(path):
    rows = [organ("a", 5, "1063900", plot_source="fieldbook_name"), organ("b", 5, "P7", plot_source="pattern")]
    upload = ("table", write_survey(path, rows, organ="root"), "--format", "breedbase")
    assert "go as names, 1063900 too" in run(*upload).stderr
    assert "go as names" not in run(*upload, "--unit-ids", "name").stderr


def test_a_table_names_a_photo_without_a_plot_and_the_file_it_wrote(path):
    write_survey(path, [organ("a.jpg", 5, "1"), failed("broken.jpg"), organ("IMG_7.jpg", 5)])
    said = run("table", path, "-o", path.with_name("plots.xlsx")).stderr
    assert "such as IMG_7.jpg. Assign them with `edgekit plots" in said
    assert said.endswith("plots.xlsx\n")
    assert "ends in .xlsx" in run("table", path, "-o", path.with_name("plots.xls"), code=2).stderr


def test_names_stay_text(path, tmp_path):
    names = ["0101", "<script>", "=1+1"]
    write_survey(path, [organ(name, 5, name, lat=1, lon=2) for name in names])
    assert [row["plot_id"] for row in csv_rows(run("table", path))] == ["0101", "<script>", "'=1+1"]
    assert "\n'=1+1,5" in run("table", path, "--format", "breedbase").stdout
    for form in ("xlsx", "breedbase"):
        run("table", path, "--format", form, "-o", tmp_path / "out.xlsx")
        cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
        assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in names]
    features = json.loads(run("table", path, "--format", "geojson").stdout)["features"]
    assert [(each["properties"]["plot_id"], each["geometry"]["coordinates"]) for each in features] == [
        (name, [2, 1]) for name in names
    ]


def test_a_table_replaces_no_survey_photo_or_map(tmp_path):
    path = write_survey(tmp_path / "survey.csv", [organ("a", 5, "A")])
    (photo := tmp_path / "a.jpg").write_bytes(b"photo")
    (plot_map := tmp_path / "plots.geojson").write_text('{"type": "FeatureCollection", "features": []}')
    before = [each.read_bytes() for each in (path, photo, plot_map)]
    assert "destroy" in run("table", path, "-o", path, "--overwrite", code=1).stderr
    assert "destroy" in run("table", path, "-o", plot_map, "--overwrite", code=1).stderr
    assert "ends in .csv" in run("table", path, "-o", photo, code=2).stderr
    run("table", path, "--format", "csv", "-o", tmp_path / "table.xlsx", code=2)
    assert [each.read_bytes() for each in (path, photo, plot_map)] == before
    for _ in range(2):
        run("table", path, "-o", tmp_path / "table.geojson")


@pytest.mark.parametrize(
    ("name", "form", "content"),
    [
        ("layout.csv", "csv", "plot_id,genotype,replicate\r\nA,TME 204,1\r\n"),
        ("scores.csv", "breedbase", "observationunit_name,CBSDpct|CO_334:0002078\r\nA,12\r\n"),
        ("scores.json", "brapi", '[{"observationUnitDbId": "A", "value": "12"}]'),
        ("damaged.xlsx", "xlsx", "PK"),
        ("notes", "csv", "plot A was lodged"),
    ],
)
def test_a_table_replaces_someones_own_file_only_on_request(path, name, form, content):
    write_survey(path, [organ("a", 5, "A")], organ="root")
    (own := path.with_name(name)).write_bytes(content.encode())
    assert "--overwrite" in run("table", path, "--format", form, "-o", own, code=1).stderr
    assert own.read_bytes() == content.encode()
    run("table", path, "--format", form, "-o", own, "--overwrite")
    assert own.read_bytes() != content.encode()
    run("table", path, "--format", form, "-o", own)


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx", "table.json", "table.geojson"])
def test_a_table_replaces_an_earlier_one(path, name):
    write_survey(path, [organ("a", 5, "A")])
    run("table", path, "-o", output := path.with_name(name))
    before = output.read_bytes()
    write_survey(path, [organ("b", 9, "B")], run_id="run-2")
    run("table", path, "-o", output)
    assert output.read_bytes() != before


def test_a_table_that_someone_added_to_is_kept(path):
    write_survey(path, [organ("a", 5, "A")])
    outputs = text, wider, longer = [path.with_name(name) for name in ("a.csv", "b.xlsx", "c.xlsx")]
    for output in outputs:
        run("table", path, "-o", output)
    text.write_bytes(text.read_bytes().replace(b"\r\n", b",my_score\r\n"))
    book = openpyxl.load_workbook(wider)
    book.active.cell(1, book.active.max_column + 1, "my_score")
    book.save(wider)
    book = openpyxl.load_workbook(longer)
    book.create_sheet("My scores")
    book.save(longer)
    for output in outputs:
        assert "--overwrite" in run("table", path, "-o", output, code=1).stderr


def test_a_genotype_has_a_progress_curve_only_over_the_same_plots(path):
    visits = [("A1", 0, 10), ("A2", 0, 20), ("A1", 2, 30), ("A2", 2, 40), ("B1", 0, 10), ("B2", 2, 40)]
    write_survey(path, [organ(f"{plot}{day}", pct, plot, time_utc=NOON + day * DAY) for plot, day, pct in visits])
    (layout := path.with_name("layout.csv")).write_text("plot,genotype\nA1,A\nA2,A\nB1,B\nB2,B\n")
    run("plots", path, "--layout", layout)
    result = run("table", path, "--by", "genotype")
    assert [row["audpc"] for row in csv_rows(result)] == ["50.0", "50.0", "", ""]
    assert "--pool-dates" in result.stderr


def test_plants_that_have_lost_their_plots_are_not_averaged_together(path):
    rows = [organ(n, pct, plot, plant_id="1") for n, (plot, pct) in enumerate([("A", 5), (None, 0), (None, 90)])]
    assert [(row.plot_id, row.severity_pct) for row in rows_of(write_survey(path, rows), by="plant")] == [("A", 5)]


def test_a_released_survey_without_plots_gives_a_table_by_photo(path):
    with closing(sqlite3.connect(path)) as sql:
        sql.executescript(Path(__file__).with_name("survey_v1.sql").read_text())
    before = path.read_bytes()
    result = run("table", path)
    assert [(row["source"], row["severity_pct"]) for row in csv_rows(result)] == [
        ("photos/a.jpg", "25.0"),
        ("photos/b.jpg", ""),
    ]
    assert "edgekit plots" in result.stderr
    assert len(json.loads(run("table", path, "--format", "geojson").stdout)["features"]) == 2
    assert path.read_bytes() == before
    run("plots", path, "--pattern", "{plot}/*")
    assert [(row["plot_id"], row["failed"]) for row in csv_rows(run("table", path))] == [("photos", "1")]


def test_an_empty_survey_gives_a_header(path):
    assert run("table", write_survey(path, [])).stdout.count("\n") == 1


@pytest.mark.parametrize(
    ("leaves", "main_stress"),
    [
        ([("healthy", 0)] * 9 + [("stressed", 0)], "healthy"),
        ([("healthy", 0), ("blight", 0)], "healthy"),
        ([("healthy", 0)] * 9 + [("rust", 0.3)], "rust"),
        ([("healthy", 0), ("miner", 0), ("miner", 0), ("rust", 30)], "rust"),
        ([("healthy", 0), ("miner", 0), ("miner", 0), ("rust", 0), ("rust", 30)], "rust"),
        ([("healthy", 0), ("rust", 2)] + [("yellowing", 0)] * 3, "yellowing"),
    ],
)
def test_a_stress_without_lesions_is_the_main_one_only_on_most_leaves(path, leaves, main_stress):
    write_survey(path, [organ(n, pct, "1", label=label) for n, (label, pct) in enumerate(leaves)])
    assert [row["main_stress"] for row in csv_rows(run("table", path))] == [main_stress]

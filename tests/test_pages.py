"""The report, the review page and the live view, in one headless Chromium."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from page_surveys import RUN, organ, write_survey
from playwright.sync_api import expect, sync_playwright
from tools import require_tool

from edgekit.cli import main
from edgekit.records import Declined, Observation
from edgekit.reporting import report
from edgekit.reporting.live import LiveState, LiveView
from edgekit.reporting.report import write_report
from edgekit.reporting.review import ReviewServer
from edgekit.survey import Survey
from edgekit.survey.corrections import Corrections

NAMES = ["=1+1", "<script>", "</script><img>", "0101"]
LATER = "2026-04-01T09:00:00.000Z"
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def tab():
    require_tool(bool(shutil.which("chromium")), "chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.faults, page.requests_made = [], []
        page.on("pageerror", lambda error: page.faults.append(error.stack))
        page.on("console", lambda line: "Content Security" in line.text and page.faults.append(line.text))
        page.on("request", lambda request: page.requests_made.append(request.url))
        yield page


@pytest.fixture
def page(tab):
    tab.set_viewport_size({"width": 1200, "height": 800})
    tab.faults.clear()
    yield tab
    tab.goto("about:blank")
    assert tab.faults == []


def open_report(page, survey, **options):
    path = write_report(survey, **options)
    page.requests_made.clear()
    page.goto(path.as_uri())
    return path


def column(page, heading):
    index = page.locator("#head th").all_text_contents().index(heading)
    return page.locator(f"#rows td:nth-child({index + 1})").all_text_contents()


def text(page, selector):
    return " ".join(page.inner_text(selector).split())


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    page.reload()
    page.wait_for_selector(".card:visible")
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_report_of_plots(page, tmp_path):
    rows = [
        organ(each, plot_id=name)
        for name, level in zip(NAMES, (0, 10, 30), strict=False)
        for each in (level, 2 * level)
    ]
    rows += [organ(plot_id=NAMES[1], reason="blurred"), organ(99, plot_id=NAMES[2])]
    rows += [organ(5, plot_source="outside", lat=0.4999, lon=32.6, label=None, reason="unfamiliar")]
    rows += [
        {
            "status": "failed",
            "source": "/home/ana/trial/x.jpg",
            "reason": "/home/ana/trial/x.jpg: empty",
            "time_utc": None,
        }
    ]
    survey = write_survey(tmp_path / "s.gpkg", rows, plots=NAMES)
    with Corrections(survey) as corrections:
        corrections.add(RUN, "7", "rejected", "Ana")
        corrections.add(RUN, "5", "accepted", "Ana", severity_pct=50)
    path = open_report(page, survey, title="<b>Trial</b>")

    assert text(page, "h1") == "<b>Trial</b>"
    assert column(page, "Plot") == [NAMES[2], NAMES[1], NAMES[0], "0101"]
    assert column(page, "Severity") == ["40.0%", "15.0%", "0.0%", "Not seen"]
    assert page.locator("#gallery figure").count() == 2
    assert "50.0% rust · corrected from 60.0%" in text(page, "#gallery")
    page.click("#head >> text=Severity")
    assert column(page, "Plot") == NAMES
    assert sorted(page.locator(".leaflet-tooltip.name").all_text_contents()) == sorted(NAMES)
    page.locator("#map").scroll_into_view_if_needed()
    name = page.locator(".leaflet-tooltip.name", has_text="=1+1").bounding_box()
    page.mouse.click(name["x"], name["y"])
    assert text(page, "#unit-title") == "Plot =1+1"
    for words in "1 Blurred", "1 Failed", "x.jpg: empty", "1 Rejected", "1 Unfamiliar", "outside every plot":
        assert words in text(page, "#omissions")
    page.click("text=Show leaves in no plot")
    assert "5.0% unfamiliar" in text(page, "#gallery")
    assert page.evaluate("Chart.getChart('organs').data.datasets[0].data.reduce((a, b) => a + b)") == 7
    assert "track" in text(page, "#legend")
    assert page.locator("main img, main script").count() == 0
    assert [url for url in page.requests_made if not url.startswith("data:")] == [path.as_uri()]
    assert "/home/ana" not in path.read_text(encoding="utf-8")
    assert fits_a_phone(page)


def test_report_keeps_dates_and_models_apart(page, tmp_path):
    rows = [organ(10, plot_id="1"), organ(4, plot_id="2"), organ(30, plot_id="1", time_utc=LATER)]
    rows += [organ(70, plot_id="1", model="xplnet", severity_method="explanation")]
    open_report(page, write_survey(tmp_path / "s.gpkg", rows))
    assert column(page, "Index") == ["70.0"]
    assert "index 70.0" in text(page, "#gallery")
    assert "It is not an area" in text(page, "#method")
    assert "70.0%" not in text(page, "main")
    page.select_option("#series", "leaf")
    assert column(page, "Severity") == ["10.0%", "4.0%"]
    page.select_option("#date", index=1)
    assert column(page, "Severity") == ["30.0%", "Not seen on this date"]
    assert "AUDPC 280.0 in 14 days" in text(page, "#unit-facts")
    assert page.is_visible("#progress")
    assert not page.is_visible("#map")


def test_report_of_root_photos_without_plots_or_pictures(page, tmp_path):
    rows = [organ(each, source="a/root.jpg") for each in (2, 12)]
    rows += [organ(index / 100, time_utc=LATER, source=f"a/b/{index}.jpg") for index in range(20)]
    open_report(page, write_survey(tmp_path / "s.gpkg", rows, kind="root", with_pictures=False))
    assert "All dates" in text(page, "#subtitle")
    assert (column(page, "File")[0], column(page, "Severity")[0]) == ("root.jpg", "12.0%")
    assert "Root slices measured 22" in text(page, "#summary")
    assert "without pictures" in text(page, "#gallery-note")
    page.click("#forth")
    assert column(page, "Severity")[-2:] == ["<0.1%", "0.0%"]
    page.fill("#search", "B/13")
    assert column(page, "File") == ["b/13.jpg"]


def test_report_of_empty_failed_and_released_surveys(page, tmp_path):
    open_report(page, write_survey(tmp_path / "empty.gpkg", []))
    assert "no rows yet" in text(page, "main")
    open_report(page, write_survey(tmp_path / "failed.gpkg", [{"status": "failed", "reason": "cut short"}]))
    assert "0.jpg: cut short" in text(page, "#omissions")
    with closing(sqlite3.connect(old := tmp_path / "old.gpkg")) as sql:
        sql.executescript(Path(__file__).with_name("survey_v1.sql").read_text())
        (measured,) = sql.execute("SELECT count(*) FROM observations WHERE status = 'measured'").fetchone()
    before = old.read_bytes()
    open_report(page, old)
    assert f"Leaves measured {measured}" in text(page, "#summary")
    assert old.read_bytes() == before


def test_a_full_report_pictures_an_even_selection_of_every_plot(tmp_path, monkeypatch):
    rows = [organ(float(level), plot_id=str(plot)) for plot in range(40) for level in range(21)]
    monkeypatch.setattr(report, "DATA_BYTES", 1_000_000)
    html = write_report(write_survey(tmp_path / "s.gpkg", rows)).read_text(encoding="utf-8")
    data = re.search(r'type="application/json">(.*?)</script>', html)[1]
    assert len(data) < 1_020_000
    (shown,) = {tuple(card["severity_pct"] for card in cards) for cards in json.loads(data)["gallery"].values()}
    assert len(json.loads(data)["gallery"]) == 40
    assert 3 <= len(shown) < 21
    assert shown == pytest.approx(np.linspace(0, 20, len(shown)), abs=1)


def test_the_report_command_spares_the_survey(tmp_path):
    survey = write_survey(tmp_path / "s.gpkg", [organ(1)])
    before = survey.read_bytes()
    assert CliRunner().invoke(main, ["report", str(survey), "-o", str(survey)]).exit_code == 1
    assert CliRunner().invoke(main, ["report", str(survey), "--rule", "median"]).stdout == f"{tmp_path / 's.html'}\n"
    assert "the median of the organs" in (tmp_path / "s.html").read_text(encoding="utf-8")
    assert survey.read_bytes() == before


def test_review_by_keyboard_and_by_touch(page, tmp_path):
    rows = [organ(10 + index, confidence=0.5 + index / 10, plot_id=NAMES[2]) for index in range(4)]
    survey = write_survey(tmp_path / "s.gpkg", rows)

    def press(*keys):
        for key in keys:
            page.wait_for_selector("body[aria-busy=false]")
            page.keyboard.press(key)
        page.wait_for_selector("body[aria-busy=false]")

    def standing():
        with Survey(survey) as opened:
            query = "SELECT organ_id, verdict, label, severity_pct, reviewer FROM corrections WHERE undone_utc ISNULL"
            return list(map(tuple, opened.query(query)))

    with ReviewServer(survey, reviewer="Ana") as server:
        page.goto(server.url)
        press("Enter", "r", "1", "s", *"200", "Enter")
        assert "from 0 to 100" in text(page, "#trouble")
        press("Backspace", ",", "5", "Enter", "c", *"Leaf miner", "Enter")
        assert standing() == [
            ("0", "accepted", None, None, "Ana"),
            ("1", "rejected", None, None, "Ana"),
            ("2", "accepted", "healthy", 20.5, "Ana"),
            ("3", "accepted", "leaf_miner", None, "Ana"),
        ]
        expect(page.locator("#progress")).to_have_text("4 of 4 reviewed")
        press("z", "z")
        assert len(standing()) == 2
        assert f"Severity 12.0% Class rust (70%) Plot {NAMES[2]}" in text(page, "#facts")

        with Corrections(survey) as corrections:
            corrections.add(RUN, "2", "rejected", "Ben")
        press("Enter")
        assert "Ben has rejected" in text(page, "#trouble")
        assert "Rejected by Ben" in text(page, "#verdict")

        assert fits_a_phone(page)
        press()
        page.click("#reject")
        press()
        assert standing()[-1][:2] == ("3", "rejected")
        page.select_option("#list", "1")
        press("ArrowRight", "z")
        assert [each[0] for each in standing()] == ["0", "1", "3"]


def test_live_view_works_only_for_a_watcher(page, monkeypatch):
    encoded, encode = [], cv2.imencode
    monkeypatch.setattr(cv2, "imencode", lambda *given: encoded.append(1) or encode(*given))
    row = Observation(run_id="", organ_id="", source="", status="measured", severity_pct=np.float32(7), label="rust")
    boxes = np.array([[20, 20, 200, 150], [300, 20, 330, 50], [400, 200, 500, 300]], np.float32)
    with LiveView("0.0.0.0", 0) as view:
        for red in range(200):
            frame = np.full((360, 640, 3), (0, 0, red), np.uint8)
            view.show("<b>front</b>", frame, boxes, [row, Declined((300, 20, 330, 50), "too_small"), None])
        view.update(LiveState(frames_per_s=14.84, gps="RTK fixed", has_position=True, counts={"measured": 1200}))
        assert not encoded
        page.goto(re.sub("//[^:]*", "//127.0.0.1", view.url))
        expect(page.locator("#state")).to_contain_text("Measured1,200")
        assert "14.8 GPS RTK fixed" in text(page, "#state")
        assert text(page, "figcaption").startswith("<b>front</b> · 640")
        pixel = "([x, y]) => [...document.querySelector('canvas').getContext('2d').getImageData(x, y, 1, 1).data]"
        assert page.evaluate(pixel, [600, 340])[:3] == pytest.approx([199, 0, 0], abs=3)
        assert page.evaluate(pixel, [100, 150])[1] > 50  # the box's white edge
        view.show("rear", frame)
        expect(page.locator("canvas")).to_have_count(2)
        assert fits_a_phone(page)
        assert len(encoded) == 2
    expect(page.locator("#trouble")).to_contain_text("does not answer")

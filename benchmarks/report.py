"""The report and the review page on a large synthetic survey: size, and how quickly each answers in Chromium.

Usage: python benchmarks/report.py [ORGANS [PLOTS [PICTURED_SHARE]]]

A share of the organs has pictures, taken from the demo, because those of a million would fill 10 GB.
"""

import itertools
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import shapely
from playwright.sync_api import Page, sync_playwright
from reporting import save_result
from tables import write_survey

from edgekit.evaluation.demo import run_demo
from edgekit.geo.plots import Plot, PlotMap
from edgekit.reporting.review import ReviewServer
from edgekit.survey import Survey
from edgekit.survey.database import Database
from edgekit.survey.plots import store_plots

STEP_DEG = 3e-5
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def add_field(path: Path, plots: int, share: float) -> None:
    """Outlines, a track of 20 fixes a plot, and pictures."""
    with Survey(run_demo(path.with_name("demo")).survey) as demo:
        pictures = demo.query("SELECT window_xyxy, crop, mask, explanation FROM pictures")
    centres = [(32.6 + plot % 100 * STEP_DEG, 0.5 + plot // 100 * STEP_DEG) for plot in range(plots)]
    squares = [shapely.Point(centre).buffer(0.45 * STEP_DEG, cap_style="square") for centre in centres]
    database = Database(path, writing=True)
    with closing(database.sql) as sql, database.transaction():
        store_plots(sql, PlotMap([Plot(f"{n:05}", shapely.MultiPolygon([each])) for n, each in enumerate(squares)]))
        sql.execute("INSERT INTO tracks (track_id, source, kind) VALUES (1, 'track.nmea', 'nmea')")
        sql.executemany(
            "INSERT INTO track (track_id, segment, lon, lat) VALUES (1, ?, ?, ?)",
            (
                (plot // 100, lon + STEP_DEG * fix / 20, lat + STEP_DEG * (0.5 + (plot + fix) % 7 / 200))
                for plot, (lon, lat) in enumerate(centres)
                for fix in range(20)
            ),
        )
        fids = sql.execute(
            "SELECT fid FROM observations WHERE status = 'measured' AND fid % ? = 0", (round(1 / share),)
        )
        rows = [(fid, *picture) for (fid,), picture in zip(fids.fetchall(), itertools.cycle(pictures))]
        sql.executemany("INSERT INTO pictures VALUES (?, ?, ?, ?, ?)", rows)


def seconds(page: Page, action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    page.evaluate(PAINTED)
    return time.perf_counter() - start


def try_report(page: Page, report: Path) -> dict[str, float]:
    actions = {
        "open_s": lambda: page.goto(report.as_uri()),
        "sort_s": lambda: page.locator("#head button").first.dispatch_event("click"),
        "search_s": lambda: page.fill("#search", "001"),
        "choose_plot_s": lambda: page.locator("#rows tr").last.dispatch_event("click"),
        "zoom_s": lambda: page.evaluate("void map.zoomIn(1, {animate: false})"),
    }
    times = {name: seconds(page, action) for name, action in actions.items()}
    counts = (
        "{plots_with_pictures: Object.keys(DATA.gallery).length, pictures: Object.values(DATA.gallery).flat().length}"
    )
    return times | page.evaluate(f"({counts})")


def try_review(page: Page, survey: Path) -> dict[str, float]:
    def until_idle(action: Callable[[], object]) -> float:
        return seconds(page, lambda: (action(), page.wait_for_selector("body[aria-busy=false]")))

    with ReviewServer(survey, reviewer="benchmark") as server:
        first = until_idle(lambda: page.goto(server.url))
        decisions = sorted(until_idle(lambda: page.keyboard.press("Enter")) for _ in range(21))
    return {"first_organ_s": first, "median_decision_s": decisions[10]}


def main(organs: int = 1_000_000, plots: int = 5000, share: float = 0.05) -> None:
    with tempfile.TemporaryDirectory() as folder:
        survey, report = Path(folder, "survey.gpkg"), Path(folder, "survey.html")
        write_survey(survey, organs, plots, 10)
        add_field(survey, plots, share)
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("edgekit"), "report", survey], check=True, capture_output=True)
        wall_s, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        written = {"size_mb": report.stat().st_size / 1e6, "write_s": wall_s, "peak_mb": after.ru_maxrss / 1000}
        written["write_cpu_s"] = sum(after[:2]) - sum(before[:2])
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            result = {"report": written | try_report(page, report), "review": try_review(page, survey)}
    save_result("report", {"organs": organs, "plots": plots, "pictured_share": share, **result})


if __name__ == "__main__":
    main(*(kind(value) for kind, value in zip((int, int, float), sys.argv[1:], strict=False)))

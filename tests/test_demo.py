"""The demo, from the command to its survey, and the scoring of rows against a rendered pass."""

import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

from edgekit.cli import main
from edgekit.evaluation.pass_score import score_pass
from edgekit.records import Observation
from edgekit.scenes.field import render_field
from edgekit.scenes.rover import RoverPass
from edgekit.survey import Survey


@pytest.fixture(scope="module")
def drive():
    return RoverPass(render_field(), fps=1)


@pytest.fixture(scope="module")
def perfect_rows(drive):
    views = sorted(
        ((frame, view) for frame in range(len(drive)) for view in drive.truth(frame)),
        key=lambda pair: (pair[1].visible_share, -pair[0]),
    )
    best = {view.leaf.leaf_id: (frame, view) for frame, view in views}
    return [
        Observation(
            run_id="run",
            organ_id=str(leaf_id),
            source="pass.mp4",
            frame=frame,
            plot_id=view.leaf.plot_id,
            status="measured",
            severity_pct=view.severity_pct,
            box_xyxy=view.box_xyxy,
        )
        for leaf_id, (frame, view) in best.items()
        if view.visible_share >= 0.5
    ]


def test_perfect_rows_score_perfectly_in_any_order(drive, perfect_rows):
    score = score_pass(drive, reversed(perfect_rows))
    assert (score.matched_rows, score.stray_rows) == (len(perfect_rows), 0)
    assert (score.found_share, score.concordance, score.mean_absolute_error_pct) == pytest.approx((1, 1, 0))


def test_a_bias_shows_in_every_figure(drive, perfect_rows):
    score = score_pass(drive, [replace(row, severity_pct=row.severity_pct + 5) for row in perfect_rows])
    assert score.mean_absolute_error_pct == pytest.approx(5)
    assert score.concordance < 0.98
    assert [plot.measured_pct - plot.true_pct for plot in score.plots] == pytest.approx([5] * 4)


def test_repeats_and_boxes_on_soil_are_counted_and_skipped_leaves_are_missed(drive, perfect_rows):
    first = [row for row in perfect_rows if row.frame == 0]
    again = next(view for view in drive.truth(1) if str(view.leaf.leaf_id) in {row.organ_id for row in first})
    extra = [replace(first[0], frame=1, box_xyxy=again.box_xyxy), replace(first[0], box_xyxy=(0, 0, 60, 60))]
    score = score_pass(drive, first + extra)
    assert (score.matched_rows, score.double_rows, score.stray_rows) == (len(first), 1, 1)
    assert score.found_share == pytest.approx(len(first) / len(perfect_rows), abs=0.04)
    assert [plot.leaves for plot in score.plots] == [len(first), 0, 0, 0]


def test_nothing_measured_is_unknown_rather_than_zero(drive, perfect_rows):
    score = score_pass(drive, [replace(row, status="unknown", severity_pct=None) for row in perfect_rows])
    assert (score.found_share, score.concordance, score.mean_absolute_error_pct) == (0, None, None)
    assert [plot.measured_pct for plot in score.plots] == [None] * 4


def test_a_file_as_the_folder_is_wrong_usage(tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert CliRunner().invoke(main, ["demo", "-o", str(tmp_path / "notes")]).exit_code == 2
    assert (tmp_path / "notes").read_text() == "mine"


def stored_rows(folder):
    (path,) = folder.glob("*.gpkg")
    with Survey(path) as survey:
        return list(survey.observations())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    (folder / "annotated").mkdir()
    (folder / "annotated" / "mine.txt").write_text("mine")
    return folder


@pytest.fixture(scope="module")
def printed(folder):
    result = CliRunner().invoke(main, ["demo", "-o", str(folder)])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_demo_prints_four_plots_and_says_that_they_are_synthetic(printed):
    assert re.findall(r"^(10\d) ", printed, re.MULTILINE) == ["101", "102", "103", "104"]
    assert "synthetic" in printed
    assert "same renderer" in printed


def test_the_shipped_model_agrees_with_the_truth(printed):
    assert float(re.search(r"Leaves found +([\d.]+)%", printed)[1]) > 80
    assert float(re.search(r"\(CCC\) +(\S+)", printed)[1]) > 0.8
    plots = re.findall(r"^10\d +\d+ +([\d.]+)% +([\d.]+)%$", printed, re.MULTILINE)
    assert len(plots) == 4
    for true, measured in plots:
        assert float(measured) == pytest.approx(float(true), rel=0.3, abs=0.5)


@pytest.mark.usefixtures("printed")
def test_the_survey_holds_geotagged_leaves(folder, drive):
    rows = [row for row in stored_rows(folder) if row.status == "measured"]
    assert 50 <= len(rows) <= 1.1 * len(drive.field.leaves)
    assert {row.position_kind for row in rows} == {"organ"}
    assert all(row.area_cm2 == pytest.approx(row.area_px / 400, abs=0.01) for row in rows)
    assert {row.plot_id for row in rows} - {None} == {"101", "102", "103", "104"}
    assert score_pass(RoverPass(drive.field, fps=3), rows).median_position_error_m < 0.05
    assert len(list(folder.glob("annotated/*.jpg"))) >= len({row.frame for row in rows})


def test_the_demo_ends_with_its_report_which_says_that_it_is_synthetic(folder, printed):
    (report,) = folder.glob("*.html")
    assert printed.splitlines()[-1].endswith(f" {report}")
    assert "The scene is synthetic" in report.read_text(encoding="utf-8")


def test_a_second_run_changes_nothing(folder, printed):
    files, rows = sorted(folder.rglob("*")), stored_rows(folder)
    again = CliRunner().invoke(main, ["demo", "-o", str(folder)])
    assert (again.exit_code, again.stdout) == (0, printed)
    assert (sorted(folder.rglob("*")), stored_rows(folder)) == (files, rows)
    assert (folder / "annotated" / "mine.txt").read_text() == "mine"

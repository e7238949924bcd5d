import json

import numpy as np
import openpyxl
import pytest
from surveys import NOON, correct, organ, run, write_survey

from edgekit.scoring.concordance import grade_agreement, percent_agreement

MODEL = [0, 4, 11, 30, 52.5, 80]
RATED = [0.5, 2, 12.5, 25, 60, 70]


@pytest.fixture
def survey(tmp_path):
    rows = [organ(f"day/IMG_{n}.jpg", value, f"010{n // 2}") for n, value in enumerate(MODEL)]
    return write_survey(
        tmp_path / "s.gpkg", [*rows, organ("day/small.jpg"), organ("a/twin.jpg", 1), organ("b/twin.jpg", 2)]
    )


def validated(survey, content, *options, code=0):
    (sheet := survey.with_name("ratings.csv")).write_text(content)
    result = run("validate", survey, sheet, "--json", *options, code=code)
    return result.stderr if code else json.loads(result.stdout)


def clean_sheet():
    return "photo,severity_pct\n" + "".join(f"IMG_{n}.jpg,{value}\n" for n, value in enumerate(RATED))


def test_bland_and_altmans_peak_flow_example():
    """Lancet 1986: the first readings of 17 people on two meters differ by -2.1 l/min, with a deviation of 38.8."""
    large = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    found = percent_agreement(np.array(large), np.array(mini))
    assert found.mean_difference == pytest.approx(-2.1, abs=0.05)
    assert found.limits_of_agreement == pytest.approx((-2.1 - 1.96 * 38.8, -2.1 + 1.96 * 38.8), abs=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_the_statistics_match_scikit_learn_and_scipy(seed):
    metrics, stats = pytest.importorskip("sklearn.metrics"), pytest.importorskip("scipy.stats")
    rng = np.random.default_rng(seed)
    rated = rng.choice([0, 1, 2, 5, 6], 40)
    model = rated + rng.integers(0, 2, 40)
    found = grade_agreement(model, rated)
    for kappa, weights in ((found.kappa_quadratic, "quadratic"), (found.kappa_linear, "linear")):
        assert kappa == pytest.approx(metrics.cohen_kappa_score(model, rated, labels=range(8), weights=weights))
    lin = percent_agreement(model, rated)
    assert lin.precision == pytest.approx(stats.pearsonr(model, rated)[0])
    # On whole numbers, Lin's coefficient is the quadratic kappa.
    assert (lin.ccc, lin.precision * lin.bias_factor) == pytest.approx((found.kappa_quadratic,) * 2)
    assert lin.location_shift > 0


def test_what_the_data_cannot_define_is_none():
    same = np.zeros(3, int)
    assert (percent_agreement(same, same).ccc, percent_agreement(same, same).precision) == (None, None)
    assert grade_agreement(same, same).kappa_quadratic is None


def test_photos_are_compared_singly_and_per_plot_and_the_rest_is_listed(survey):
    correct(survey, "o0", severity_pct=99)
    result = validated(survey, clean_sheet() + "small.jpg,1\ntwin.jpg,1\n</script>,1\nIMG_1.jpg,NA\n")
    photos, plots = result["comparisons"]
    assert photos["percent"]["ccc"] == pytest.approx(percent_agreement(np.array(MODEL), np.array(RATED)).ccc)
    assert [(pair[0], pair[1], pair[3]) for pair in plots["pairs"]] == [
        ("0100", 2, 1.25),
        ("0101", 20.5, 18.75),
        ("0102", 66.25, 65),
    ]
    assert [row["reason"][:16] for row in result["unmatched"]] == [
        "nothing measured",
        "several photos h",
        "not in the surve",
        "has no rating",
    ]
    assert '"subject":"\\u003c/script>"' in survey.with_name("s-validation.html").read_text(encoding="utf-8")
    assert "per plot, rater" in run("validate", survey, survey.with_name("ratings.csv")).stdout


def test_sheets_as_people_save_them_give_the_same_result(survey):
    expected = validated(survey, clean_sheet())["comparisons"]
    lines = "".join(f"C:\\x\\Day\\img_{n};{str(value).replace('.', ',')}\r\n;\r\n" for n, value in enumerate(RATED))
    assert validated(survey, f"Photo\n\nPHOTO;Severity (%)\n{lines}")["comparisons"] == expected
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Ratings")
    for row in (
        ["Trial 7"],
        [],
        ["Photo", "Severity"],
        *([f"IMG_{n}.jpg", value / 100] for n, value in enumerate(RATED)),
    ):
        sheet.append(row)
    for cell in sheet["B"]:
        cell.number_format = "0.0%"
    book.save(path := survey.with_name("ratings.xlsx"))
    assert json.loads(run("validate", survey, path, "--json").stdout)["comparisons"] == expected


def test_raters_in_rows_or_in_columns(survey):
    long = "organ_id,rater,grade\n" + "".join(
        f"o{n},{who},{n + more}\n" for who, more in (("a", 0), ("b", 2)) for n in range(6)
    )
    wide = "organ_id,grade_a,grade_b\n" + "".join(f"o{n},{n},{n + 2}\n" for n in range(6))
    found = validated(survey, long)["comparisons"]
    assert found == validated(survey, wide)["comparisons"]
    assert [(each["level"], each["rater"]) for each in found[:4]] == [
        *[("organ", rater) for rater in ("mean of the raters", "a", "b")],
        ("plot", "mean of the raters"),
    ]
    assert (found[0]["percent"], [pair[4] for pair in found[0]["pairs"]]) == (None, [1, 2, 3, 4, 5, 6])
    assert found[2]["grades"]["same_pct"] == pytest.approx(50)


def test_a_plot_with_several_visits_needs_a_date(tmp_path):
    rows = [organ("a", 5, "0101"), organ("b", 50, "0101", time_utc=NOON.replace(day=25))]
    result = validated(
        write_survey(tmp_path / "s.gpkg", rows), "plot,date,pct\n101,2026-03-25,45\n101,,4\n101,03/04/2026,4\n"
    )
    assert [pair[1] for pair in result["comparisons"][0]["pairs"]] == [50]
    assert [row["reason"][:12] for row in result["unmatched"]] == ["the survey s", "the date 03/"]


@pytest.mark.parametrize(
    "days",
    [
        ("08/03/2026", "18/03/2026"),
        ("3/8/2026", "3/18/2026"),
        ("8.3.2026", "2026-03-18T09:00"),
        ("8 Mar 2026", "18-Mar-26"),
    ],
)
def test_dates_and_raters_as_people_write_them(tmp_path, days):
    survey = write_survey(tmp_path / "s.gpkg", [organ("a", 5, "A", time_utc=NOON.replace(day=8)), organ("b", 50, "A")])
    (found,) = validated(survey, "plot,date,rater,pct\nA,{},Ann,4\nA,{},ANN,45\n".format(*days))["comparisons"]
    assert [(pair[1], pair[3]) for pair in found["pairs"]] == [(5, 4), (50, 45)]


def test_ratings_from_another_visit_are_left_out_and_repeats_are_declared(survey):
    result = validated(survey, "plot,timestamp,pct\n101,2026-03-19 09:00,20\n101,2026-03-19,30\n101,18.05.2026,90\n")
    assert [pair[3] for pair in result["comparisons"][0]["pairs"]] == [25]
    assert result["unmatched"][0]["reason"] == "rated on 18.05.2026, and the survey saw it on 2026-03-18"
    assert "1 of the plots have several ratings by one rater, whose mean is taken." in result["notes"]


def test_the_plot_column_that_fits_is_used_and_the_rated_columns_are_named(survey):
    result = validated(survey, "plot_name,plot,necrosis_pct,score\nT_1,101,20,4\nT_2,102,60,6\n")
    assert [(pair[0], *pair[3:]) for pair in result["comparisons"][0]["pairs"]] == [("0101", 20, 4), ("0102", 60, 6)]
    assert "The ratings are necrosis_pct (percent), score (grade)." in result["notes"]
    chosen = validated(survey, "plot,dry_matter_pct,cbsd_score\n101,35,4\n", "--column", "cbsd_score")
    assert chosen["comparisons"][0]["percent"] is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("photo,rating\nIMG_1,3\n", "--unit"),
        ("photo,pct\nIMG_1,130\n", "line 2: pct is 130"),
        ("photo,grade\nIMG_1,2.5\n", "the scale's grades"),
        ("photo,notes\nIMG_1,x\n", "--column"),
        ("photo,pct\nother,3\n", "no rating matches"),
        ("plot,pct\nT_1,3\n", "IDs such as 0100"),
        ("plot,dry_matter_pct,cbsd_score\n101,35,4\n", "different traits"),
        ("plot,dry_matter_pct,necrosis_pct\n101,35,4\n", "different traits"),
        ("plot,trait,value\n101,dry matter,35\n101,necrosis,4.5\n", "mixes the traits"),
        ("a,b\n1,2\n", "no header line"),
    ],
)
def test_a_sheet_that_cannot_be_used_says_why(survey, content, cause):
    assert cause in validated(survey, content, code=1)


def test_a_plot_is_compared_on_the_photos_that_have_that_kind_of_rating(survey):
    _, plots = validated(survey, "photo,severity_pct,grade\nIMG_4.jpg,52.5,\nIMG_5.jpg,,7\n")["comparisons"]
    assert plots["pairs"] == [["0102", 52.5, 7, 52.5, 7]]

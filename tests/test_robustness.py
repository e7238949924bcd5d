import json
import shutil
import sys

import cv2
import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from edgekit.bundle import Bundle, graph_file, write_bundle
from edgekit.cli import main
from edgekit.evaluation.accuracy import evaluate
from edgekit.evaluation.robustness import measure_robustness
from edgekit.evaluation.robustness_thresholds import Thresholds, breaches
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf

QUICK = "--precision", "int8", "--only", "underexposure"
BLANK = np.full((240, 320, 3), 230, np.uint8)


def run(*arguments):
    return CliRunner().invoke(main, ["bench", "robustness", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("leaves"), np.random.default_rng(1)
    for name in ("images", "masks"):
        (folder / name).mkdir()
    for index, severity in enumerate((0, 8, 25)):
        canvas = Canvas(BLANK)
        canvas.place(render_leaf(rng, 260, severity, shape="ovate"), (160, 120), 260, 0)
        cv2.imwrite(str(folder / "images" / f"{index}.png"), canvas.image)
        cv2.imwrite(str(folder / "masks" / f"{index}.png"), (canvas.instances + canvas.lesion).astype(np.uint8))
    (folder / "labels.csv").write_text("file,class\n0.png,Healthy\n1.png,rust\n2.png,rust\n")
    return folder


@pytest.fixture(scope="module")
def result(labelled):
    return measure_robustness("leaf", labelled, perturbations=["underexposure", "viewpoint"])


def with_figures(result, name, strength, **figures):
    """A copy in which INT8 has these figures at one strength."""
    copy = msgspec.convert(msgspec.to_builtins(result), type(result))
    strengths = copy.precisions["int8"].perturbations[name].strengths
    strengths[strength - 1] = msgspec.structs.replace(strengths[strength - 1], **figures)
    return copy


def test_clean_figures_are_those_of_evaluate_in_each_precision(labelled, result):
    assert list(result.precisions) == ["int8", "float"]
    for precision, each in result.precisions.items():
        expected = evaluate("leaf", labelled, precision=precision)
        assert each.settings["assessor"] == precision
        assert (each.clean.accuracy, each.clean.severity_ccc) == (expected.accuracy, expected.severity_ccc)
        assert each.clean.intervals["severity_ccc"] == expected.intervals["severity_ccc"]
        assert (each.clean.severity_drift, each.clean.declined_share) == (0, 0)


def test_an_explanation_is_compared_where_the_organ_has_moved_to(result):
    turned = result.precisions["int8"].perturbations["viewpoint"].strengths[2]
    assert turned.explanation_stability > 0.6
    assert 0 < turned.severity_drift < 5


def test_declining_everything_is_not_robust(tmp_path):
    (tmp_path / "rust").mkdir()
    cv2.imwrite(str(tmp_path / "rust" / "missed.png"), BLANK)
    outcome = run("leaf", tmp_path, *QUICK, "--only", "background", "--check", "--json")
    figures = json.loads(outcome.stdout)["precisions"]["int8"]["perturbations"]["underexposure"]["strengths"][0]
    assert (figures["accuracy"], figures["declined_share"]) == (0, 1)
    assert figures["severity_drift"] is figures["severity_ccc"] is figures["explanation_stability"] is None
    assert outcome.exit_code == 1
    assert "int8, underexposure at strength 1: the share declined is 1, over 0.1" in outcome.stderr


def test_photos_without_labels_give_drift_alone_and_a_broken_one_fails(labelled, tmp_path):
    (tmp_path / "images").mkdir()
    shutil.copy(labelled / "images" / "2.png", tmp_path / "images")
    (tmp_path / "images" / "broken.png").write_bytes(b"not a photo")
    (tmp_path / "labels.csv").write_text("file\n2.png\nbroken.png\n")
    outcome = run("leaf", tmp_path, *QUICK, "--json")
    figures = json.loads(outcome.stdout)["precisions"]["int8"]["perturbations"]["underexposure"]["strengths"][1]
    assert figures["accuracy"] is figures["severity_ccc"] is None
    assert figures["severity_drift"] < 3
    assert outcome.exit_code == 1
    assert "broken.png" in outcome.stderr


def test_synthetic_leaves_say_so_and_follow_the_seed():
    first, again, other = (run("leaf", *QUICK, "--photos", 2, "--seed", seed, "--json") for seed in (0, 0, 1))
    assert first.stdout == again.stdout
    assert json.loads(first.stdout)["precisions"] != json.loads(other.stdout)["precisions"]
    assert json.loads(first.stdout)["synthetic"]
    assert "synthetic" in first.stderr


def test_a_bundle_with_one_int8_network_runs_as_it_would_scout(tmp_path):
    bundle = Bundle.open("leaf")
    files = {name: bundle.read(name) for name in bundle.manifest.sha256 if name != graph_file("finder", "int8")}
    write_bundle(tmp_path / "mixed.edgekit", bundle.manifest, files)
    precisions = measure_robustness(tmp_path / "mixed.edgekit", photos=1, perturbations=["haze"]).precisions
    assert {name: each.settings["assessor"] for name, each in precisions.items()} == {"mixed": "int8", "float": "float"}


def test_it_writes_curves_and_examples(labelled, tmp_path):
    pytest.importorskip("matplotlib")
    outcome = run("leaf", labelled, *QUICK, "--photos", 2, "-o", tmp_path)
    assert outcome.exit_code == 0
    assert "0.22 times the light" in outcome.stdout
    assert json.loads((tmp_path / "robustness.json").read_text())["photos"] == 2
    assert cv2.imread(str(tmp_path / "curves.png")).std() > 0
    columns = np.array_split(cv2.imread(str(tmp_path / "examples" / "underexposure.jpg")), 6, axis=1)
    assert (np.diff([column.mean() for column in columns]) < 0).all()


def test_curves_without_their_extra_give_the_install_command(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "edgekit.evaluation.robustness_curves", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    outcome = run("leaf", "-o", tmp_path)
    assert (outcome.exit_code, "edgekit-scout[plots]" in outcome.stderr) == (1, True)


@pytest.mark.parametrize(
    ("strength", "figures", "limits", "fault"),
    [
        (3, {"accuracy": 0.97}, {}, "the drop in accuracy is 3, over 2"),
        (3, {"accuracy": 0.98}, {}, None),
        (3, {"severity_ccc": 0.94}, {}, "severity CCC is 0.94, under 0.95"),
        (3, {"severity_ccc": 0.94}, {"min_severity_ccc": None}, None),
        (3, {"declined_share": 0.2}, {"perturbations": {"viewpoint": {"up_to_strength": 2}}}, None),
        (4, {"declined_share": 0.2}, {}, None),
        (4, {"declined_share": 0.2}, {"up_to_strength": 4}, "the share declined is 0.2, over 0.1"),
        (1, {"severity_drift": 9}, {"max_severity_drift": 8}, "severity drift is 9, over 8"),
        (1, {"explanation_stability": 0}, {"min_explanation_stability": 0.5}, "explanation stability is 0, under 0.5"),
    ],
)
def test_thresholds(result, strength, figures, limits, fault):
    changed = with_figures(result, "viewpoint", strength, **{"accuracy": 1, "severity_ccc": 1, **figures})
    where = f"int8, viewpoint at strength {strength}: "
    found = [line for line in breaches(changed, Thresholds(**limits)) if line.startswith(where)]
    assert found == ([where + fault] if fault else [])


@pytest.mark.parametrize(("limit", "exit_code"), [(100, 0), (0, 1)])
def test_a_file_of_thresholds_sets_the_exit_code(tmp_path, limit, exit_code):
    (tmp_path / "limits.json").write_text(json.dumps({"max_severity_drift": limit, "max_accuracy_drop": None}))
    outcome = run("leaf", *QUICK, "--photos", 1, "--thresholds", tmp_path / "limits.json", "--json")
    assert (outcome.exit_code, bool(json.loads(outcome.stdout)["breaches"])) == (exit_code, bool(exit_code))


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ('{"min_ccc": 0.9}', "min_ccc"),
        ('{"max_declined_share": 10}', "max_declined_share"),
        ('{"perturbations": {"fog": {}}}', "fog"),
        ('{"perturbations": {"haze": {"min_ccc": 0.9}}}', "min_ccc"),
        ("up_to_strength = 3", "JSON"),
    ],
)
def test_a_bad_file_of_thresholds_is_named(tmp_path, text, culprit):
    (tmp_path / "limits.json").write_text(text)
    outcome = run("leaf", "--thresholds", tmp_path / "limits.json")
    assert outcome.exit_code == 1
    assert "limits.json" in outcome.stderr
    assert culprit in outcome.stderr


@pytest.mark.parametrize("options", [("--only", "fog"), ("--split", "val"), ("--photos", 0)])
def test_wrong_usage(options):
    assert run("leaf", *options).exit_code == 2

"""Follows each page of the docs in order, on tiny synthetic files.

A page's commands share one folder. Its Python blocks share another, since they often do the same work again.
"""

import ast
import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import click
import doc_pages
import numpy as np
import pytest
from click.testing import CliRunner
from doc_checks import check_command, check_other_program, check_python, subcommand
from doc_files import StandIns, leaf, review_all
from doc_pages import PAGES, REPOSITORY, blocks, commands
from msgspec.structs import replace
from tools import require_tool

from edgekit.cli import main
from edgekit.evaluation import robustness
from edgekit.geo.fix import Fix, Position
from edgekit.geo.geotag import Geotag
from edgekit.survey import Survey

# An example that matches one of these is parsed, and never run.
NEEDS = {
    "broker": r"mqtts?://",
    "device": r"/dev/|\bCOM\d|\w://|\bgst:|^edgekit scout \d+( |$)",
    "GPU": r"^edgekit build|--backend tensorrt|--target |--device |CudaBackend",
    "Ctrl-C": r"\bwatch:|^edgekit review (?!.*--export)",
    "test_demo.py": r"^edgekit demo",  # which runs it once, as it is slow
}
# Every such example, in its page's order. Run a new one by hand before you list it.
ONLY_PARSED = {
    "docs/cuda.md": ["GPU"],
    "docs/fleets.md": ["broker", "broker"],
    "docs/jetson.md": ["GPU", "GPU", "GPU"],
    "docs/live.md": ["device", "device", "Ctrl-C", "device", "device"],
    "docs/new-crop.md": ["Ctrl-C"],
    "docs/positions.md": ["device", "device"],
    "docs/python-api.md": ["device"],
    "docs/review.md": ["Ctrl-C"],
}
SAME_AS = {"docs/roots.md": {"photos": "roots"}}
PLACEHOLDERS = {"MODEL": "leaf"}
MADE_IN_PYTHON = {"runs/mine", "mine.edgekit"}


def need(example):
    return next((what for what, pattern in NEEDS.items() if re.search(pattern, example)), None)


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    return StandIns(tmp_path_factory.mktemp("stand-ins"))


@pytest.fixture(scope="session")
def first_export():
    return {}


@pytest.fixture
def provide(page, stand_ins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in doc_pages.saved_files(page):
        Path(name).write_text(text, encoding="utf-8")
    return lambda name: stand_ins.provide(name, tmp_path, SAME_AS.get(page, {}))


@pytest.fixture
def shorten(monkeypatch, first_export):
    """Cuts down the slow work that an example names, alike for its command and its function."""
    done = set()

    def cut_down(example):
        for pattern, cut in (
            (r"^edgekit (train|export)|edgekit\.(training|exporting)", _shorten_training),
            (r"robustness", _shorten_robustness),
        ):
            if re.search(pattern, example) and cut not in done:
                done.add(cut)
                cut(monkeypatch, first_export)

    return cut_down


def _shorten_training(monkeypatch, first_export):
    """Every run trains for one small step. One is exported, and its bundle stands in for the others'."""
    require_tool(bool(find_spec("torch")), "PyTorch")
    from edgekit.exporting import export as exporting
    from edgekit.training import train as training
    from edgekit.training.runs import Run

    train, export = training.train, exporting.export

    def train_briefly(data, run, recipe, **options):
        small, recipe = {"batch": 2, "learning_rate": 1e-6}, recipe.with_steps(1)
        if recipe.preset:
            recipe = replace(recipe, preset=replace(recipe.preset, width=8, **small))
        else:
            finder = replace(recipe.finder, size_px=128, **small)
            recipe = replace(recipe, finder=finder, assessor=replace(recipe.assessor, **small))
        return train(data, run, recipe, **options | {"device": "cpu"})

    def export_once(run, output, **options):
        if not first_export:
            first_export.update(report=export(run, output, **options), bundle=Path(output).resolve())
        else:
            assert not Run.open(Path(run)).unfinished()
            assert options.get("overwrite") or not Path(output).exists()
            shutil.copy(first_export["bundle"], output)
        return first_export["report"]

    monkeypatch.setattr(training, "train", train_briefly)
    monkeypatch.setattr(exporting, "export", export_once)


def _shorten_robustness(monkeypatch, _):
    measure = robustness.measure_robustness

    def measure_briefly(*arguments, perturbations=(), **options):
        return measure(*arguments, perturbations=perturbations or ["shadow"], **options | {"photos": 2})

    monkeypatch.setattr(robustness, "measure_robustness", measure_briefly)


def _run(words):
    result = CliRunner().invoke(main, words + ["--frames", "2"] * ("latency" in words), catch_exceptions=False)
    is_verdict = "--check" in words and "Thresholds breached" in result.stderr  # two photos prove nothing either way
    assert result.exit_code == int(is_verdict), result.output


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")])
def test_commands(page, provide, shorten):
    for program, *words in commands(page):
        example = shlex.join([program, *words])
        print("$", example)
        for before, word in zip(["", *words], words, strict=False):
            if before not in ("-o", "--output") and program != "python":
                provide(word)
        if program != "edgekit":
            check_other_program(program, *words)
            continue
        words = [
            name
            for word in words
            for name in (map(str, Path().glob(word)) if "*." in word and "{" not in word else [word])
        ]
        words = [PLACEHOLDERS.get(word, word) for word in words]
        if need(example):
            check_command(words)
            if words[0] == "review":
                review_all(words[1])
        else:
            shorten(example)
            _run(words)


def _what_the_reader_has(code, provide):
    """The variables that the text around a block speaks of."""
    import edgekit

    given = {"edgekit": edgekit, "input": print, "bgr_image": leaf(1)[0], "frame": leaf(1)[0]}
    given |= {"pose": Fix(Position(0.5, 32.5), None, heading_deg=0), "geotag": Geotag(lat=0.5, lon=32.5)}
    given |= {"centres_xy": np.array([[960.0, 540.0]]), "areas_px": np.array([5000.0])}
    if "row.organ_id" in code:
        provide("survey.gpkg")
        with Survey("survey.gpkg") as survey:
            given["row"] = next(row for row in survey.observations() if row.status == "measured")
    return given


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python(page, provide, shorten):
    names = {}
    for block in blocks(page, "python"):
        names = _what_the_reader_has(block.code, provide) | names
        if need(block.code):
            check_python(block.code, {"edgekit": names["edgekit"]})
            continue
        tree = ast.parse("\n" * (block.line - 1) + block.code)
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value not in MADE_IN_PYTHON:
                provide(node.value)
        shorten(block.code)
        exec(compile(tree, REPOSITORY / page, "exec"), names)


def test_every_example_that_is_not_run_is_listed():
    found = {}
    for page in PAGES:
        examples = [shlex.join(words) for words in commands(page) if words[0] == "edgekit"]
        examples += [block.code for block in blocks(page, "python")]
        if needs := list(filter(None, map(need, examples))):
            found[page] = needs
        for block in blocks(page):
            is_example = re.search(
                r"^(\$ )?(edgekit|pip|python|make|import|from \S+ import) ", block.code, re.MULTILINE
            )
            assert block.language in ("sh", "python") or not is_example, f"{page}:{block.line}: mark it sh or python"
    assert found == ONLY_PARSED


@pytest.mark.parametrize("page", PAGES)
def test_links_scripts_and_commands_in_the_text_exist(page):
    for link in doc_pages.links(page):
        name, _, anchor = link.partition("#")
        target = (REPOSITORY / page).parent / name if name else REPOSITORY / page
        assert target.exists(), link
        assert not anchor or anchor in doc_pages.anchors(target), link
    for path in re.findall(r"(?<![\w/.-])(?:benchmarks|export|tests|edgekit)/[\w/.*-]*\.\w+", doc_pages.read(page)):
        assert any(REPOSITORY.glob(path)), path
    for text in re.findall(r"`edgekit\s([^`]+)`", doc_pages.prose(page)):
        command, _ = subcommand(text.split())
        options = {
            name for each in command.get_params(click.Context(command)) for name in each.opts + each.secondary_opts
        }
        assert set(re.findall(r"--[\w-]+", text)) <= options, text


@pytest.mark.parametrize(
    ("check", "example", "complaint"),
    [
        (check_command, ["scout", "csi://0", "--veiw"], "No such option"),
        (check_command, ["scout", "csi://0?speed=1"], "the options are"),
        (check_command, ["build", "leaf", "--frame", "wide"], "not a width"),
        (lambda code: check_python(code, {}), "import edgekit\nedgekit.Scout(modle=1)", "modle"),
        (lambda code: check_python(code, {}), "import edgekit\nwith edgekit.Scout() as s: s.flow()", "flow"),
    ],
)
def test_parsing_finds_a_wrong_example(check, example, complaint):
    with pytest.raises(Exception, match=complaint):
        check(example)

"""The rows that start a new process each time, and the size of an install."""

import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import msgspec
from comparison.environments import OURS, PEER_ENVIRONMENT, ULTRALYTICS, WORK, Environment
from comparison.figures import Figure
from comparison.racing import Peer, request
from comparison.speed_rows import Plan, ultralytics
from comparison.yolo import PACKAGES
from measuring import EDGEKIT, measure
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from reporting import ROOT
from workloads import field_frames, field_video

_GPU_WORDS = ("nvidia", "cuda", "triton")


def _in_turns(rounds: int, key: str, *runners: Callable[[], dict[str, float]]) -> dict[str, list[float]]:
    ours, theirs = zip(*([run()[key] for run in runners] for _ in range(rounds)), strict=True)
    return {"ours": list(ours), "theirs": list(theirs)}


def _scout(source: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        return measure(EDGEKIT, "scout", source, "--backend", "cpu", "--jsonl", "-o", Path(folder, "survey.gpkg"))


def _launch(peer: Peer, models: dict[str, Path]) -> dict[str, float]:
    job = request(peer.inputs, peer.settings | models, WORK / "rows.jsonl")
    return measure(*peer.environment.command(peer.script), stdin=job, env=PEER_ENVIRONMENT)


def launch(plan: Plan) -> list[Figure]:
    """Each of the two figures meets whichever of the peer's formats is best at it, plain PyTorch included."""
    photo, video = field_frames(1)[0], field_video(plan.frames)
    on_photo, on_video = ultralytics(plan, photo, track=False), ultralytics(plan, video, track=True)
    formats = {
        name: {task: paths[name] for task, paths in on_photo.choices.items()} for name in on_photo.choices["seg"]
    }
    formats["PyTorch"] = {task: plan.yolo.weights(task) for task in on_photo.choices}
    _scout(photo), _launch(on_photo, next(iter(formats.values())))  # so that their files are in memory
    trials = {name: _launch(on_photo, models) for name, models in formats.items()}
    quickest, leanest = (min(trials, key=lambda name, key=key: trials[name][key]) for key in ("first_s", "peak_mb"))
    figure = partial(Figure, against="Ultralytics", versions=ULTRALYTICS.versions(PACKAGES), details={"trials": trials})
    return [
        figure(
            work="Launch to the first result, on a 1080p photo",
            unit="s",
            at_least=5,
            note=f"{on_photo.note} Quickest: {quickest}.",
            **_in_turns(plan.rounds, "first_s", partial(_scout, photo), partial(_launch, on_photo, formats[quickest])),
        ),
        figure(
            work="Peak memory, on 1080p video",
            unit="MB",
            at_most=1 / 3,
            note=f"{on_video.note} Leanest: {leanest}, one process, with the PyTorch that pip installs.",
            **_in_turns(
                min(plan.rounds, 2), "peak_mb", partial(_scout, video), partial(_launch, on_video, formats[leanest])
            ),
        ),
    ]


def help_text(plan: Plan) -> list[Figure]:
    runners = partial(measure, EDGEKIT, "--help"), partial(measure, sys.executable, "-c", "import click")
    _in_turns(1, "wall_s", *runners)
    seconds = _in_turns(3 * plan.rounds, "wall_s", *runners)
    times = {who: [1000 * each for each in values] for who, values in seconds.items()}
    versions = OURS.versions(["click"])
    return [Figure(work="`edgekit --help`", against="`import click`", unit="ms", at_most=2, versions=versions, **times)]


def install_size(_: Plan) -> list[Figure]:
    ULTRALYTICS.command("ultralytics_scout")
    project = msgspec.toml.decode((ROOT / "pyproject.toml").read_bytes())["project"]
    ours = _megabytes([*(ROOT / "edgekit").rglob("*"), *_files(OURS, project["dependencies"])])
    whole = _files(ULTRALYTICS, ["ultralytics"])
    site = ULTRALYTICS.installed()["ultralytics"].locate_file("")
    for_cpu = [path for path in whole if not any(word in str(path).removeprefix(str(site)) for word in _GPU_WORDS)]
    figure = partial(Figure, work="Install size", unit="MB", ours=[ours], at_most=1 / 5)
    note, versions = "Without OpenVINO or ONNX Runtime.", ULTRALYTICS.versions(["ultralytics", "torch"])
    return [
        figure(against=against, theirs=[_megabytes(files)], note=note, versions=versions)
        for against, files in (("`pip install ultralytics`", whole), ("The same, less all files for a GPU", for_cpu))
    ]


def _files(environment: Environment, requirements: Iterable[str]) -> set[Path]:
    """Of the requirements, and of all that they require in turn."""
    installed, seen = environment.installed(), set()
    waiting = [(Requirement(text), "") for text in requirements]
    while waiting:
        requirement, wanted_extra = waiting.pop()
        if not requirement.marker or requirement.marker.evaluate({"extra": wanted_extra}):
            name = canonicalize_name(requirement.name)
            for extra in {"", *requirement.extras} - {extra for other, extra in seen if other == name}:
                seen.add((name, extra))
                waiting += [(Requirement(text), extra) for text in installed[name].requires or ()]
    return {Path(file.locate()) for name in {name for name, _ in seen} for file in installed[name].files}


def _megabytes(paths: Iterable[Path]) -> float:
    return sum(path.stat().st_size for path in paths if path.suffix != ".pyc" and path.is_file()) / 1e6

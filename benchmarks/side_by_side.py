"""edgekit against Ultralytics YOLO26n-seg + YOLO26n-cls, in turns, on the same 1080p video and cores. Linux only.

Usage: python benchmarks/side_by_side.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import cv2
from reporting import ROOT, save_result

from edgekit import Scout
from edgekit.scenes.field import render_field
from edgekit.scenes.recording import write_video
from edgekit.scenes.rover import RoverPass
from edgekit.sources.video import Video

FRAMES, TRIAL_FRAMES, ROUNDS = 300, 25, 5
WORK = ROOT / "build" / "side-by-side"
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
PEER = [str(PEER_PYTHON), str(Path(__file__).with_name("ultralytics_peer.py"))]
# The peer must neither phone home nor install anything while it is measured.
PEER_ENV = os.environ | {
    "YOLO_CONFIG_DIR": str(WORK),
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "CI": "true",
    "NNCF_CI": "1",
}


def install_peer() -> None:
    if not PEER_PYTHON.exists():
        subprocess.run([sys.executable, "-m", "venv", PEER_PYTHON.parents[1]], check=True)
        packages = ["ultralytics", "openvino", "nncf", "onnx", "onnxruntime", "onnxslim"]
        subprocess.run([PEER_PYTHON, "-m", "pip", "install", *packages], check=True)


def write_inputs(scout: Scout) -> float:
    """The video, the boxes that edgekit measures in it, and pictures for the peer's INT8 calibration."""
    for folder in ("data/images/val", "crops/train/a", "crops/train/b", "crops/val/a", "crops/val/b", "Ultralytics"):
        (WORK / folder).mkdir(parents=True, exist_ok=True)
    (WORK / "Ultralytics" / "Arial.ttf").touch()  # or it downloads a font for plots that are never drawn
    (WORK / "data" / "leaves.yaml").write_text(f"path: {WORK / 'data'}\ntrain: images/val\nval: images/val\nnc: 1\n")
    write_video(RoverPass(render_field(seed=7), frame_count=FRAMES), WORK / "pass.mp4")
    boxes = []
    for frame in Video(WORK / "pass.mp4").frames():
        rows = scout.assess(frame.image, bgr=True)
        boxes.append([row.box_xyxy for row in rows if row.organ])
        if frame.index % 10 == 0:
            cv2.imwrite(str(WORK / "data" / "images" / "val" / f"{frame.index}.jpg"), frame.image)
            for index, row in enumerate(each for each in rows[:8] if each.organ):
                folder = WORK / "crops" / ("train", "val")[index % 2] / "ab"[index // 4]
                cv2.imwrite(str(folder / f"{frame.index}-{index}.jpg"), row.organ.crop)
    (WORK / "boxes.json").write_text(json.dumps(boxes))
    return statistics.mean(map(len, boxes))


@contextmanager
def peer(segmenter: str, classifier: str, core_sets: list[set[int]]) -> Iterator[Callable[[int], dict[str, float]]]:
    """One warmed-up process on each set of cores. Calling it runs that many frames in each."""
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                subprocess.Popen(
                    [*PEER, "serve", str(WORK), segmenter, classifier],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    bufsize=1,
                    env=PEER_ENV,
                    preexec_fn=partial(os.sched_setaffinity, 0, cores),
                )
            )
            for cores in core_sets
        ]

        def run(frames: int) -> dict[str, float]:
            start = time.perf_counter()
            for process in processes:
                print(frames, file=process.stdin)
            answers = [next(line for line in process.stdout if line.startswith("done ")) for process in processes]
            stages = {task: 1000 * seconds / frames for task, seconds in json.loads(answers[0][5:]).items()}
            return {"fps": len(processes) * frames / (time.perf_counter() - start), **stages}

        run(TRIAL_FRAMES)
        yield run


def edgekit_fps(scout: Scout, pictures: bool) -> float:
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        start = time.perf_counter()
        summary = scout.stream(WORK / "pass.mp4", Path(folder, "survey.gpkg"), pictures=pictures).finish()
        return summary.video_frames / (time.perf_counter() - start)


def main() -> None:
    install_peer()
    cores = os.sched_getaffinity(0)
    scout = Scout("leaf")
    leaves = write_inputs(scout)
    if not (WORK / "exports.json").exists():
        subprocess.run([*PEER, "prepare", str(WORK)], env=PEER_ENV, check=True, stdout=sys.stderr)
    exports = json.loads((WORK / "exports.json").read_text())

    trials = {}
    for name in exports["seg"]:
        with peer(exports["seg"][name], exports["cls"][name], [cores]) as run:
            trials[name] = run(TRIAL_FRAMES)
    best = {task: min(trials, key=lambda name, task=task: trials[name][task]) for task in ("seg", "cls")}
    paths = exports["seg"][best["seg"]], exports["cls"][best["cls"]]

    with peer(*paths, [cores]) as together, peer(*paths, [{core} for core in cores]) as apart:
        rounds = [
            {
                "edgekit": edgekit_fps(scout, pictures=True),
                "peer, one process": together(FRAMES)["fps"],
                "edgekit, no pictures": edgekit_fps(scout, pictures=False),
                "peer, one per core": apart(FRAMES)["fps"],
            }
            for _ in range(ROUNDS)
        ]
    ratios = {
        f"{ours} / {theirs}": sorted(each[ours] / each[theirs] for each in rounds)
        for ours in ("edgekit", "edgekit, no pictures")
        for theirs in ("peer, one process", "peer, one per core")
    }
    result = {
        "frames": FRAMES,
        "leaves_per_frame": leaves,
        "peer": {"weights": "untrained", "versions": exports["versions"], "fastest": best, "trials_ms": trials},
        "frames_per_second": {name: sorted(each[name] for each in rounds) for name in rounds[0]},
        "ratios": ratios,
    }
    save_result("side_by_side", result)


if __name__ == "__main__":
    main()

"""The rows that time video and folders of photos."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from comparison import bayes
from comparison.environments import OURS, PLANTCV, ULTRALYTICS, WORK
from comparison.figures import Figure
from comparison.racing import Peer, race
from comparison.yolo import PACKAGES, Yolo
from real_photos import DATA
from workloads import camera_photos, copies, field_video, root_photos

from edgekit import Scout
from edgekit.records import Box
from edgekit.sources.video import Video

FRAME_HW, PHOTO_HW, CROP_HW = (384, 640), (320, 640), (160, 160)
SAME_WORK = "It is made to do the same amount of work: it masks as many leaves as edgekit, and classifies their boxes."


@dataclass(frozen=True)
class Plan:
    yolo: Yolo
    rounds: int = 5
    frames: int = 240
    photos: int = 8
    """Different ones. edgekit and the quicker peers go over them several times."""
    passes: int = 12


@cache
def measured_boxes(source: Path) -> list[list[Box]]:
    with Scout("leaf", backend="cpu") as scout:
        images = (frame.image for frame in Video(source).frames()) if source.suffix == ".mp4" else [source]
        return [[row.box_xyxy for row in scout.assess(image, bgr=True) if row.organ] for image in images]


def ultralytics(plan: Plan, source: Path, *, track: bool) -> Peer:
    return Peer(
        name=f"Ultralytics YOLO26n-seg + YOLO26n-cls{', with ByteTrack' * track}",
        environment=ULTRALYTICS,
        script="ultralytics_scout",
        packages=PACKAGES,
        inputs=measured_boxes(source),
        trial_inputs=10,
        divisible=False,
        settings={"source": source, "track": track},
        choices={"seg": plan.yolo.exports("seg", FRAME_HW), "cls": plan.yolo.exports("cls", CROP_HW)},
        note=f"{plan.yolo.note} {SAME_WORK}{' It classifies each leaf once.' * track}",
    )


def frames(plan: Plan) -> list[Figure]:
    source = field_video(plan.frames)
    peer = replace(ultralytics(plan, source, track=False), at_least=3)
    work = "Synthetic 1080p frames, each on its own"
    run = partial(race, unit="frame", model="leaf", source=source, peers=[peer], rounds=plan.rounds, every_frame=True)
    return run(work) + run(f"{work}, storing no pictures, like the peer", pictures=False)


def video(plan: Plan) -> list[Figure]:
    source = field_video(plan.frames)
    peer = replace(ultralytics(plan, source, track=True), at_least=5)
    return race("Synthetic 1080p video, each leaf once", "frame", "leaf", source, [peer], plan.rounds)


def _race_on_photos(plan: Plan, work: str, model: str, photos: Sequence[Path], peers: list[Peer]) -> list[Figure]:
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        folder = copies(photos, len(photos) * plan.passes, Path(scratch, "photos"))
        figures = race(work, "photo", model, folder, peers, plan.rounds)
    for figure in figures:
        figure.details["megabytes_per_photo"] = sum(path.stat().st_size for path in photos) / len(photos) / 1e6
    return figures


def leaf_photos(plan: Plan) -> list[Figure]:
    photos = sorted((DATA / "originals" / "coffee").iterdir())[: plan.photos]
    bare = Peer(
        name="cv2.imread, YOLO26n-seg and YOLO26n-cls on bare ONNX Runtime",
        environment=ULTRALYTICS,
        script="bare_onnx",
        packages=["onnxruntime", "opencv-python"],
        inputs=photos * plan.passes,
        trial_inputs=2 * plan.photos,
        choices={task: plan.yolo.exports(task, size, "ONNX") for task, size in (("seg", PHOTO_HW), ("cls", CROP_HW))},
        note=plan.yolo.note,
        at_least=3,
    )
    plantcv = Peer(
        name="PlantCV naive Bayes",
        environment=PLANTCV,
        script="plantcv_bayes",
        packages=["plantcv"],
        inputs=photos,
        trial_inputs=2,
        settings={"densities": bayes.densities()},
        at_least=10,
    )
    shrinking = replace(
        plantcv,
        name=f"PlantCV naive Bayes, after shrinking to {bayes.TRAINING_WIDTH} px",
        inputs=photos * 2,
        trial_inputs=plan.photos,
        settings=plantcv.settings | {"width": bayes.TRAINING_WIDTH},
    )
    return _race_on_photos(plan, "Real 2048x1024 photos of one leaf", "coffee", photos, [bare, plantcv, shrinking])


def roots(plan: Plan) -> list[Figure]:
    photos = root_photos(min(plan.photos, 4))
    peers = [
        Peer(
            name=f"The paper's UNet in PyTorch, {precision}",
            environment=ULTRALYTICS,
            script="unet",
            packages=["torch"],
            inputs=photos,
            trial_inputs=2,
            settings={"precision": precision},
            note="Untrained, at 256 px.",
            at_least=30,
        )
        for precision in ("float32", "bfloat16")
    ]
    longer = replace(plan, passes=2 * plan.passes)
    return _race_on_photos(longer, "Synthetic 1920x2520 root photos", "cassava-root", photos, peers)


def large_photos(plan: Plan) -> list[Figure]:
    figures = []
    for subject, caption in (("leaf", "one leaf"), ("plants", "whole plants")):
        photos = camera_photos(subject, min(plan.photos, 4))
        limit = Peer(
            name="Decoding them in full, and nothing else",
            environment=OURS,
            script="decoder",
            packages=["simplejpeg", "opencv-python-headless"],
            inputs=photos * plan.passes,
            trial_inputs=plan.photos,
            choices={"library": {name: name for name in ("simplejpeg", "opencv")}},
            at_most=1,
        )
        figures += _race_on_photos(plan, f"Synthetic 12 megapixel JPEGs of {caption}", "leaf", photos, [limit])
    return figures

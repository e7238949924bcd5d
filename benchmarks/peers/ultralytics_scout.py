"""YOLO26n-seg and YOLO26n-cls on video, through Ultralytics, which is AGPL and so has an environment of its own.

Each input is the boxes that edgekit measures in one frame. The peer masks as many leaves, and tracks and classifies
those boxes, so that it does the same amount of work whatever its weights find.
"""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
from serving import CORES, serve
from ultralytics import YOLO
from ultralytics.engine.results import Boxes

FRAME_HW = (384, 640)
CROP_PX = 160  # as edgekit's crops; Ultralytics' default of 224 would be twice the work


@cache
def model(path: str, task: str) -> YOLO:
    if path.endswith(".onnx"):
        _keep_onnx_runtime_to_our_cores()
    return YOLO(path, task=task)


@cache
def _keep_onnx_runtime_to_our_cores() -> None:
    """Ultralytics has no setting for this, and ONNX Runtime would start a thread for each core of the machine."""
    import onnxruntime

    class Options(onnxruntime.SessionOptions):
        def __init__(self) -> None:
            super().__init__()
            self.intra_op_num_threads = CORES

    onnxruntime.SessionOptions = Options


def new_tracker() -> object:
    """ByteTrack is the quickest of Ultralytics' trackers."""
    from ultralytics.trackers import BYTETracker
    from ultralytics.utils import YAML, IterableSimpleNamespace
    from ultralytics.utils.checks import check_yaml

    return BYTETracker(IterableSimpleNamespace(**YAML.load(check_yaml("bytetrack.yaml"))))


def rows(frames: list[list[list[int]]], source: str, seg: str, cls: str, track: bool) -> Iterator[dict[str, object]]:
    """With `track`, a leaf is classified and logged only when it is first seen."""
    video, tracker, seen = cv2.VideoCapture(source), track and new_tracker(), set()
    for boxes in frames:
        frame = video.read()[1]
        model(seg, "segment").predict(frame, imgsz=FRAME_HW, conf=0, max_det=len(boxes), nms=False, verbose=False)
        if tracker:
            sure = np.array([[*box, 0.9, 0] for box in boxes], np.float32).reshape(-1, 6)
            tracks = {int(each[4]): boxes[int(each[-1])] for each in tracker.update(Boxes(sure, frame.shape[:2]))}
            boxes = [box for number, box in tracks.items() if number not in seen]
            seen.update(tracks)
        crops = [frame[top:bottom, left:right] for left, top, right, bottom in boxes]
        results = model(cls, "classify").predict(crops, imgsz=CROP_PX, verbose=False) if crops else []
        for box, result in zip(boxes, results, strict=True):
            yield {"box": box, "label": result.probs.top1}


serve(rows)

"""The Ultralytics side of side_by_side.py. It runs in an environment of its own, because Ultralytics is AGPL."""

import json
import os
import sys
import time
from importlib.metadata import version
from pathlib import Path

import cv2
import torch
import ultralytics
import yaml
from ultralytics import YOLO

EXPORTS = {
    "onnx-float": {"format": "onnx"},
    "onnx-int8": {"format": "onnx", "quantize": 8},
    "openvino-float": {"format": "openvino"},
    "openvino-int8": {"format": "openvino", "quantize": 8},
}
FRAME_HW = (384, 640)
CROP_PX = 160  # as edgekit's crops; Ultralytics' default of 224 would be twice the work


def prepare(work: Path) -> None:
    """Export both networks in every way, and list the exports in exports.json."""
    frames = sorted((work / "data" / "images" / "val").glob("*.jpg"))
    sample = torch.stack([torch.from_numpy(cv2.resize(cv2.imread(str(each)), FRAME_HW[::-1])) for each in frames[:4]])
    exports: dict[str, dict[str, str]] = {"seg": {}, "cls": {}}
    for task, settings in (
        ("seg", {"imgsz": FRAME_HW, "data": str(work / "data" / "leaves.yaml"), "nms": False}),
        ("cls", {"imgsz": CROP_PX, "data": str(work / "crops"), "dynamic": True, "batch": 16}),
    ):
        (work / f"yolo26n-{task}.yaml").write_text(_with_few_classes(task))
        model = YOLO(work / f"yolo26n-{task}.yaml")
        # Untrained batch norms let activations dwindle to denormals, which would slow the peer unfairly.
        with torch.no_grad():
            for _ in range(40):
                model.model.train()(sample.permute(0, 3, 1, 2) / 255)
        for name, options in EXPORTS.items():
            weights = work / name / f"yolo26n-{task}.pt"
            weights.parent.mkdir(exist_ok=True)
            model.save(weights)
            exports[task][name] = str(YOLO(weights).export(**settings, **options))
    versions = {name: version(name) for name in ("ultralytics", "openvino", "onnxruntime")}
    (work / "exports.json").write_text(json.dumps({**exports, "versions": versions}))


def _with_few_classes(task: str) -> str:
    """A leaf model has one class of object and two of leaf, which makes its heads cheaper than COCO's."""
    config = yaml.safe_load((Path(ultralytics.__file__).parent / f"cfg/models/26/yolo26-{task}.yaml").read_text())
    return yaml.safe_dump(config | {"nc": 1 if task == "seg" else 2}, sort_keys=False)


def serve(work: Path, segmenter_path: str, classifier_path: str) -> None:
    """For each frame count on stdin, process that many frames and print the seconds that each network took."""
    cores = len(os.sched_getaffinity(0))
    torch.set_num_threads(1)
    cv2.setNumThreads(cores)
    segmenter, classifier = YOLO(segmenter_path, task="segment"), YOLO(classifier_path, task="classify")
    boxes_by_frame = json.loads((work / "boxes.json").read_text())
    for line in sys.stdin:
        seconds = {"seg": 0.0, "cls": 0.0}
        video = cv2.VideoCapture(str(work / "pass.mp4"))
        with (work / f"rows-{os.getpid()}.jsonl").open("w") as rows:
            for boxes in boxes_by_frame[: int(line)]:
                frame = video.read()[1]
                start = time.perf_counter()
                # Untrained weights find nothing, so the peer is made to mask and classify as many leaves as edgekit.
                segmenter.predict(frame, imgsz=FRAME_HW, conf=0, max_det=len(boxes), nms=False, verbose=False)
                middle = time.perf_counter()
                crops = [frame[top:bottom, left:right] for left, top, right, bottom in boxes]
                results = classifier.predict(crops, imgsz=CROP_PX, verbose=False)
                seconds["seg"] += middle - start
                seconds["cls"] += time.perf_counter() - middle
                for box, result in zip(boxes, results, strict=True):
                    rows.write(json.dumps({"box": box, "label": result.probs.top1}) + "\n")
        print("done", json.dumps(seconds), flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    prepare(folder) if sys.argv[1] == "prepare" else serve(folder, *sys.argv[3:])

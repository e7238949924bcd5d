"""The Ultralytics models: their data, weights and exports, each made once."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from comparison.environments import ULTRALYTICS, WORK
from real_photos import DATA
from workloads import drive, field_frames, kept

from edgekit.datasets.folders import read_dataset
from edgekit.datasets.samples import Sample
from edgekit.records import Mask

PACKS = {"seg": "canopy/strawberry-canopy", "cls": "classes/coffee-leaves"}
PACKAGES = ("ultralytics", "openvino", "onnxruntime", "torch")
_EXPORTS = {
    "OpenVINO INT8": {"format": "openvino", "quantize": 8},
    "OpenVINO float": {"format": "openvino"},
    "ONNX Runtime INT8": {"format": "onnx", "quantize": 8},
    "ONNX Runtime float": {"format": "onnx"},
}
_DATA_YAML = "train: images/{}\nval: images/val\nnames: [leaf]\n"
_CALIBRATION_FRAMES = 20
_models = partial(ULTRALYTICS.run, "ultralytics_models")


@dataclass(frozen=True)
class Yolo:
    epochs: int = 0
    """0 for untrained weights."""
    photos: int | None = None
    """A limit for each split, to try the training out."""

    @classmethod
    def best_trained(cls) -> "Yolo":
        return cls(max((int(path.parent.name[5:]) for path in WORK.glob("yolo-*[0-9]/cls.pt")), default=0))

    @property
    def note(self) -> str:
        if not self.epochs:
            return "The peer's weights are UNTRAINED, so this compares speed alone."
        return f"The peer was trained from scratch for {self.epochs} epochs."

    @property
    def _folder(self) -> Path:
        return WORK / f"yolo-{self.epochs}{'-trial' if self.photos else ''}"

    def weights(self, task: str) -> Path:
        def make(path: Path) -> None:
            if self.epochs:
                _models("train", task, self._training_data(task, path.with_name("data")), self.epochs, path)
            else:
                _models("untrained", task, field_frames(_CALIBRATION_FRAMES)[0].parent, path)

        return kept(self._folder / f"{task}.pt", make)

    def exports(self, task: str, size_hw: tuple[int, int], runtime: str = "") -> dict[str, Path]:
        """By name: those for one runtime, or for both."""
        weights, calibration = self.weights(task), kept(WORK / "calibration", _write_calibration)
        settings = {
            "seg": {"data": str(calibration / "data.yaml"), "nms": False},
            "cls": {"data": str(calibration / "crops"), "dynamic": True, "batch": 16},
        }[task] | {"imgsz": size_hw}
        paths = {}
        for name, options in _EXPORTS.items():
            if name.startswith(runtime):
                ending = ".onnx" if options["format"] == "onnx" else "_openvino_model"
                path = self._folder / f"{task}-{size_hw[0]}-{name.split()[-1].lower()}{ending}"
                paths[name] = kept(path, partial(_models, "export", weights, json.dumps(settings | options)))
        return paths

    def predict(self, task: str, samples: Sequence[Sample], min_score: float, folder: Path) -> list:
        """For each photo, its boxes with their scores, or its label."""
        photos = [each.path if task == "seg" else _write_square(each, folder) for each in samples]
        _models("predict", task, self.weights(task), json.dumps(photos, default=str), min_score, folder / "answers")
        return json.loads((folder / "answers").read_text())

    def _training_data(self, task: str, folder: Path) -> Path:
        dataset = read_dataset(DATA / PACKS[task])
        for split in ("train", "val"):
            samples = dataset.split(split)
            for sample in samples[:: max(len(samples) // (self.photos or len(samples)), 1)]:
                if task == "cls":
                    _write_square(sample, folder / split / sample.label)
                else:
                    _write_outlines(sample, folder, split)
        if task == "cls":
            return folder
        (folder / "data.yaml").write_text(_DATA_YAML.format("train"))
        return folder / "data.yaml"


def _write_square(sample: Sample, folder: Path) -> Path:
    """Stretched, as for edgekit. Ultralytics would cut the ends off a long leaf."""
    folder.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path := folder / f"{sample.fingerprint()}.png"), cv2.resize(sample.load().image, (256, 256)))
    return path


def _write_outlines(sample: Sample, folder: Path, split: str) -> None:
    image, label = folder / "images" / split / sample.path.name, folder / "labels" / split / f"{sample.path.stem}.txt"
    for path in (image, label):
        path.parent.mkdir(parents=True, exist_ok=True)
    image.write_bytes(sample.path.read_bytes())
    instances = sample.load().instances
    outlines = (_outline(instances == number) for number in range(1, instances.max() + 1))
    label.write_text("".join(f"0 {' '.join(map(str, each.ravel()))}\n" for each in outlines if len(each) > 2))


def _outline(leaf: Mask) -> np.ndarray:
    """In shares of the photo. The parts of a half-hidden leaf are joined by lines that enclose nothing."""
    parts = cv2.findContours(leaf.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    points = np.vstack([piece for part in parts for piece in (part, part[:1], parts[0][:1])])
    return ((points[:, 0] + 0.5) / leaf.shape[::-1]).round(5)


def _write_calibration(folder: Path) -> None:
    """Frames of the timed video, and leaves from them under two made-up classes, for the INT8 ranges."""
    (folder / "images" / "val").mkdir(parents=True)
    (folder / "data.yaml").write_text(_DATA_YAML.format("val"))
    for index, path in enumerate(field_frames(_CALIBRATION_FRAMES)):
        (folder / "images" / "val" / path.name).write_bytes(path.read_bytes())
        frame = cv2.imread(str(path))
        for number, leaf in enumerate(drive(1).truth(10 * index)[:8]):
            left, top, right, bottom = map(int, leaf.box_xyxy)
            crops = folder / "crops" / ("train", "val")[number % 2] / "ab"[number // 4]
            crops.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(crops / f"{index}-{number}.jpg"), frame[top:bottom, left:right])

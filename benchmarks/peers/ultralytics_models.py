"""Making, training, exporting and testing the YOLO26n models. The arguments name a function here, and give its own."""

import json
import shutil
import sys
from pathlib import Path

import boxed_masks
import cv2
import torch
import ultralytics
import yaml
from ultralytics import YOLO

TRAINING_PX = {"seg": 640, "cls": 160}


def untrained(task: str, frames: str, output: str) -> None:
    """A leaf model has one class of object and two of leaf, which makes its heads cheaper than COCO's."""
    config = yaml.safe_load((Path(ultralytics.__file__).parent / f"cfg/models/26/yolo26-{task}.yaml").read_text())
    layout = Path(output).with_name(f"yolo26n-{task}.yaml")
    layout.write_text(yaml.safe_dump(config | {"nc": 1 if task == "seg" else 2}, sort_keys=False))
    model = YOLO(layout)
    pictures = [cv2.resize(cv2.imread(str(each)), (320, 192)) for each in sorted(Path(frames).iterdir())[:4]]
    sample = torch.stack([*map(torch.from_numpy, pictures)]).permute(0, 3, 1, 2) / 255
    # Untrained batch norms let activations dwindle to denormals, which would slow the peer unfairly.
    with torch.no_grad():
        for _ in range(40):
            model.model.train()(sample)
    model.save(output)


def train(task: str, data: str, epochs: str, output: str) -> None:
    """From scratch, with Ultralytics' own recipe. It keeps the epoch that does best on `val`."""
    model = YOLO(f"yolo26n-{task}.yaml")
    settings = {"imgsz": TRAINING_PX[task], "epochs": int(epochs), "pretrained": False, "amp": False, "plots": False}
    if task == "seg":  # with under 100 photos, the usual 64 to an update would leave it few updates
        settings |= {"batch": 4, "nbs": 4}
        boxed_masks.install()
    model.train(data=data, project=str(Path(output).parent), **settings)
    shutil.move(model.trainer.best, output)


def export(weights: str, options: str, output: str) -> None:
    copy = shutil.copy(weights, Path(output).with_name("model.pt"))  # an export lands beside its weights
    shutil.move(YOLO(copy).export(**json.loads(options)), output)


def predict(task: str, weights: str, photos: str, min_score: str, output: str) -> None:
    model, answers = YOLO(weights), []
    for path in json.loads(photos):
        (result,) = model.predict(path, imgsz=TRAINING_PX[task], conf=float(min_score), verbose=False)
        answers.append(result.boxes.data[:, :5].tolist() if task == "seg" else result.names[result.probs.top1])
    Path(output).write_text(json.dumps(answers))


{job.__name__: job for job in (untrained, train, export, predict)}[sys.argv[1]](*sys.argv[2:])

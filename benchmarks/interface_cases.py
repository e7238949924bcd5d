"""What interfaces.py runs. Each case makes an input of a given size in an empty folder, and gives the command."""

import json
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import merge
import numpy as np
import shapely
import tables
import workloads
from measuring import EDGEKIT, measure

from edgekit.scenes.recording import write_nmea

ORGANS_PER_PLOT = 200
_STEP_DEG = 3e-5
_ONE_SMALL_STEP = "".join(f"[{each}]\nsteps = 1\nbatch = 2\nlearning_rate = 1e-5\n" for each in ("finder", "assessor"))
_SCOUT = "import sys, cv2, edgekit\nscout, (_, source, target) = edgekit.Scout(), sys.argv\n"
_ASSESS = _SCOUT + "image = cv2.imread(source)\nfor _ in range(int(target)): scout.assess(image, bgr=True)"
_BATCH = _SCOUT + "assert scout.stream(source, target).finish().measured"
_STREAM = _SCOUT + "assert sum(1 for row in scout.stream(source, target, every_frame=True))"
_REVIEW = """import sys
from edgekit.reporting.review import ReviewServer
with ReviewServer(sys.argv[1]) as server:
    assert all(server.app.test_client().get(page).status_code == 200 for page in ("/", "/counts", "/queue"))"""


@dataclass(frozen=True)
class Case:
    command: Callable[[int, Path], Sequence[object]]
    small: int = 0
    """0 for a command that has no input to grow."""
    unit: str = ""
    least: int | None = 1
    """A size that shows the cost of starting. None where that would take too long."""


Input = Callable[[int, Path], object]


def edgekit(*words: str | Input) -> Callable[[int, Path], list[object]]:
    return lambda size, folder: [EDGEKIT, *(each if isinstance(each, str) else each(size, folder) for each in words)]


def python(script: str, *words: Input) -> Callable[[int, Path], list[object]]:
    return lambda size, folder: [sys.executable, "-c", script, *(each(size, folder) for each in words)]


def scout(source: Input, *options: str) -> Callable[[int, Path], list[object]]:
    return edgekit("scout", source, "-o", new("out.gpkg"), *options)


def new(name: str) -> Input:
    return lambda _, folder: folder / name


def number(size: int, _: Path) -> int:
    return size


def photos(width: int) -> Input:
    return lambda count, folder: workloads.copies(workloads.leaf_photos(10, width), count, folder / "photos")


def video(frames: int, _: Path) -> Path:
    return workloads.field_video(frames)


def labelled(count: int, _: Path) -> Path:
    """As many photos with masks and classes in each split."""

    def make(root: Path) -> None:
        lines = ["file,split,class"]
        for name in ("images", "masks"):
            (root / name).mkdir(parents=True)
        for index, split in enumerate(["train"] * count + ["val"] * count + ["test"] * count):
            canvas = workloads.one_leaf(index, 256)
            cv2.imwrite(str(root / "images" / f"{index}.jpg"), canvas.image)
            cv2.imwrite(str(root / "masks" / f"{index}.png"), (canvas.instances + canvas.lesion).astype(np.uint8))
            lines.append(f"{index}.jpg,{split},{'stressed' if index % 2 else 'healthy'}")
        (root / "labels.csv").write_text("\n".join(lines))

    return workloads.kept(workloads.FOLDER / f"labelled-{count}", make)


def trained(count: int, folder: Path) -> Path:
    (recipe := folder / "recipe.toml").write_text(_ONE_SMALL_STEP)
    measure(EDGEKIT, "train", labelled(count, folder), "--from", "leaf", "--recipe", recipe, "-o", folder / "run")
    return folder / "run"


def survey(organs: int, folder: Path) -> Path:
    tables.write_survey(folder / "survey.gpkg", organs, organs // ORGANS_PER_PLOT, per_photo=10)
    return folder / "survey.gpkg"


def plot_map(organs: int, folder: Path) -> Path:
    def feature(plot: int) -> dict[str, object]:
        centre = shapely.Point(32.6 + plot % 100 * _STEP_DEG, 0.5 + plot // 100 * _STEP_DEG)
        outline = centre.buffer(0.45 * _STEP_DEG, cap_style="square").__geo_interface__
        return {"type": "Feature", "geometry": outline, "properties": {"plot_id": f"P{plot}"}}

    features = list(map(feature, range(organs // ORGANS_PER_PLOT)))
    (path := folder / "plots.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def ratings(organs: int, folder: Path) -> Path:
    lines = (f"{plot:05},{2 + plot % 60 / 3}\n" for plot in range(organs // ORGANS_PER_PLOT))
    (path := folder / "ratings.csv").write_text("plot,severity_pct\n" + "".join(lines))
    return path


def vehicle(name: str) -> Input:
    def write(rows: int, folder: Path) -> Path:
        merge.write_survey(path := folder / f"{name}.gpkg", rows // 2)
        return path

    return write


def track(fixes: int, _: Path) -> Path:
    return workloads.kept(workloads.FOLDER / f"{fixes}.nmea", lambda path: write_nmea(workloads.drive(3 * fixes), path))


def boards(count: int, _: Path) -> Path:
    """9 x 7 squares, tilted in turn towards each side of the picture."""
    squares = np.kron(np.indices((7, 9)).sum(axis=0) % 2 * 190 + 30, np.ones((40, 40))).astype(np.uint8)
    lens = np.array([[500, 0, 320], [0, 500, 240], [0, 0, 1]])
    centred = np.array([[1 / 40, 0, -4.5], [0, 1 / 40, -3.5], [0, 0, 1]])

    def picture(index: int) -> np.ndarray:
        across, down = math.cos(math.tau * index / count), math.sin(math.tau * index / count)
        turn = cv2.Rodrigues(np.array([0.5 * down, -0.5 * across, 0.1]))[0]
        pose = np.column_stack([turn[:, :2], (4.6 * across, 3.6 * down, 18)])
        grey = cv2.warpPerspective(squares, lens @ pose @ centred, (640, 480), borderValue=220)
        return cv2.merge([cv2.GaussianBlur(grey, (0, 0), 0.8)] * 3)

    return workloads.photos(f"boards-{count}", lambda: map(picture, range(count)))[0].parent


def on_survey(command: Callable[[int, Path], Sequence[object]]) -> Case:
    return Case(command, 20_000, "organs", least=2 * ORGANS_PER_PLOT)


CASES = {
    "help": Case(edgekit("--help")),
    "models": Case(edgekit("models")),
    "doctor": Case(edgekit("doctor")),
    "demo": Case(edgekit("demo", "-o", new("demo"))),
    "build: graphs only": Case(edgekit("build", "leaf", "--save-onnx", new("graphs"))),
    "scout: photos": Case(scout(photos(640)), 50, "photos"),
    "scout: one large photo": Case(scout(lambda mp, _: workloads.camera_photos("plants", 1, mp)[0]), 4, "megapixels"),
    "scout: one crowded photo": Case(scout(lambda leaves, _: workloads.crowded_photo(leaves)), 30, "leaves"),
    "scout: video": Case(scout(video), 24, "frames"),
    "scout: video, every frame": Case(scout(video, "--every-frame"), 12, "frames"),
    "scout: empty frames": Case(scout(lambda frames, _: workloads.empty_video(frames)), 12, "frames"),
    "scout: 4K video": Case(scout(lambda frames, _: workloads.field_video(frames, workloads.UHD_WH)), 12, "frames"),
    "api: one image": Case(python(_ASSESS, lambda *_: workloads.leaf_photos(10, 640)[1], number), 40, "calls"),
    "api: a batch": Case(python(_BATCH, photos(640), new("out.gpkg")), 50, "photos"),
    "api: a stream": Case(python(_STREAM, video, new("out.gpkg")), 12, "frames"),
    "inspect": Case(edgekit("inspect", track), 10_000, "fixes"),
    "plots": on_survey(edgekit("plots", survey, "--plots", plot_map, "--clear")),
    "table": on_survey(edgekit("table", survey)),
    "table: Excel, by photo": on_survey(edgekit("table", survey, "--by", "photo", "-o", new("table.xlsx"))),
    "report": on_survey(edgekit("report", survey)),
    "review: first page": on_survey(python(_REVIEW, survey)),
    "validate": on_survey(edgekit("validate", survey, ratings)),
    "merge": on_survey(edgekit("merge", vehicle("rover"), vehicle("drone"), "-o", new("out.gpkg"))),
    "label": Case(edgekit("label", photos(640)), 20, "photos"),
    "calibrate": Case(edgekit("calibrate", boards, "--vehicle", "drone", "-o", new("lens.toml")), 8, "photos", None),
    "evaluate": Case(edgekit("evaluate", "leaf", labelled), 10, "photos"),
    "bench latency": Case(edgekit("bench", "latency", "leaf", video, "--frames", number), 6, "frames"),
    "bench robustness": Case(
        edgekit("bench", "robustness", "leaf", labelled, "--precision", "int8", "--photos", number), 2, "photos", None
    ),
    "train": Case(
        edgekit("train", lambda _, folder: labelled(10, folder), "--from", "leaf", "--steps", number, "-o", new("run")),
        2,
        "steps",
        None,
    ),
    "export": Case(edgekit("export", trained, "-o", new("model.edgekit")), 4, "photos a split", None),
}
ON_REQUEST = {"scout: 50,000 photos": Case(scout(photos(256)), 5000, "photos")}

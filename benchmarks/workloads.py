"""Synthetic photos and video for the speed benchmarks. Each is made once, and kept under build/."""

import functools
import math
import tempfile
from collections.abc import Callable, Iterable, Sequence
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from reporting import ROOT

from edgekit.records import Image
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.field import render_field
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.roots import render_root_photo
from edgekit.scenes.rover import FRAME_WH, RoverPass
from edgekit.scenes.soil import render_soil

FOLDER = ROOT / "build" / "workloads"
UHD_WH = 3840, 2160
_SENSOR_NOISE = 4
"""In levels. Without it, an enlarged picture makes a JPEG far smaller, and quicker to decode, than a camera's."""


def kept(path: Path, make: Callable[[Path], object]) -> Path:
    """Makes a file or folder unless it exists. One that was interrupted is made again."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            make(draft := Path(scratch, path.name))
            draft.rename(path)
    return path


def photos(name: str, pictures: Callable[[], Iterable[Image]]) -> list[Path]:
    def make(folder: Path) -> None:
        folder.mkdir()
        for index, image in enumerate(pictures()):
            cv2.imwrite(str(folder / f"{index:03}.jpg"), image, (cv2.IMWRITE_JPEG_QUALITY, 92))

    return sorted(kept(FOLDER / name, make).iterdir())


def copies(originals: Sequence[Path], count: int, folder: Path) -> Path:
    """The originals in turn. A number after each picture's end keeps edgekit from skipping it as a duplicate."""
    folder.mkdir()
    for index, content in enumerate(islice(cycle(map(Path.read_bytes, originals)), count)):
        (folder / f"{index:05}.jpg").write_bytes(content + str(index).encode())
    return folder


@functools.cache
def drive(frames: int) -> RoverPass:
    return RoverPass(_field(), frame_count=frames)


_field = functools.cache(lambda: render_field(seed=7))


def _video(name: str, size_wh: tuple[int, int], frames: Callable[[], Iterable[Image]]) -> Path:
    def make(path: Path) -> None:
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, size_wh)
        for image in frames():
            writer.write(cv2.resize(image, size_wh))
        writer.release()

    return kept(FOLDER / f"{name}.mp4", make)


def field_video(frames: int, size_wh: tuple[int, int] = FRAME_WH) -> Path:
    """A rover's pass, with about 16 leaves in a frame."""
    return _video(f"field-{size_wh[1]}p-{frames}", size_wh, lambda: drive(frames))


def empty_video(frames: int) -> Path:
    def passing_soil() -> Iterable[Image]:
        soil = render_soil(np.random.default_rng(0), *FRAME_WH[::-1])
        return (np.roll(soil, -20 * frame, axis=1) for frame in range(frames))

    return _video(f"soil-{frames}", FRAME_WH, passing_soil)


def field_frames(count: int) -> list[Path]:
    return photos(f"frames-{count}", lambda: (drive(1).image(10 * index) for index in range(count)))


def one_leaf(index: int, width: int) -> Canvas:
    rng, height = np.random.default_rng([1, index]), width * 3 // 4
    canvas = Canvas(render_soil(rng, height, width))
    leaf = render_leaf(rng, width, index % 2 * rng.uniform(3, 30), shape="ovate")
    canvas.place(leaf, (width / 2, height / 2), 0.75 * width, rng.uniform(-30, 30))
    return canvas


def leaf_photos(count: int, width: int) -> list[Path]:
    return photos(f"leaf-{width}-{count}", lambda: (one_leaf(index, width).image for index in range(count)))


def crowded_photo(leaves: int) -> Path:
    """A 4K frame, with room for 300 leaves side by side."""

    def picture() -> Iterable[Image]:
        rng, cell_px, columns = np.random.default_rng(2), 160, UHD_WH[0] // 160
        canvas = Canvas(cv2.resize(render_soil(rng, *FRAME_WH[::-1]), UHD_WH))
        for index in range(leaves):
            centre = (index % columns + 0.5) * cell_px, (index // columns + 0.5) * cell_px
            leaf = render_leaf(rng, cell_px, rng.uniform(0, 20), shape="ovate")
            canvas.place(leaf, centre, 0.9 * cell_px, rng.uniform(0, 360))
        yield canvas.image

    return photos(f"crowded-{leaves}", picture)[0]


def _from_camera(image: Image, size_wh: tuple[int, int]) -> Image:
    noise = np.random.default_rng(3).standard_normal(size_wh[::-1], np.float32) * _SENSOR_NOISE
    return cv2.add(cv2.resize(image, size_wh), cv2.merge([noise.astype(np.int8)] * 3), dtype=cv2.CV_8U)


def camera_photos(subject: str, count: int, megapixels: float = 12) -> list[Path]:
    """Of one `leaf`, or of the `plants` of the field."""
    height = round(math.sqrt(0.75e6 * megapixels))

    def pictures() -> Iterable[Image]:
        for index in range(count):
            scene = one_leaf(index, 1200).image if subject == "leaf" else drive(1).image(40 * index)[:, :1440]
            yield _from_camera(scene, (height * 4 // 3, height))

    return photos(f"{subject}-{megapixels}mp-{count}", pictures)


def root_photos(count: int) -> list[Path]:
    """One slice each, at the 1920 x 2520 of Tusubira et al. 2020."""

    def pictures() -> Iterable[Image]:
        for index in range(count):
            photo = render_root_photo(np.random.default_rng([4, index]), 960, 1260, [5.0 * index])
            yield _from_camera(photo.image, (1920, 2520))

    return photos(f"roots-{count}", pictures)

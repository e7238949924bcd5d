"""Tiny synthetic stand-ins for the files that the docs name."""

import json
import runpy
import shutil
from functools import cache

import cv2
import numpy as np
import openpyxl
from doc_pages import REPOSITORY
from field_files import START, gps_tags, lat_at, write_photo, write_track, write_video

from edgekit import Scout
from edgekit.bundle import Bundle
from edgekit.geo.camera import CameraProfile, Lens, Mount, profile_text
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.roots import render_root_photo
from edgekit.scenes.soil import render_soil
from edgekit.survey import Survey
from edgekit.survey.corrections import Corrections

PHOTOS = 6
PLOTS = ("0101", "0102")


@cache
def leaf(seed, size_px=320):
    """A photo and its mask. Even seeds are healthy."""
    rng = np.random.default_rng(seed)
    canvas, length_px = Canvas(render_soil(rng, size_px * 3 // 4, size_px)), size_px * 2 // 3
    blade = render_leaf(rng, length_px, seed % 2 * (5 + seed % 20), shape="ovate")
    canvas.place(blade, (size_px // 2, size_px * 3 // 8), length_px, rng.uniform(-30, 30))
    return canvas.image, (canvas.instances + canvas.lesion).astype(np.uint8)


@cache
def root(seed):
    photo = render_root_photo(np.random.default_rng(seed), 256, 256, [seed % 2 * 20])
    return photo.image, photo.mask


def review_all(survey, skip=0):
    """What a person does on the review page: accepts each organ, and corrects one severity."""
    with Survey(survey) as opened:
        rows = [row for run in opened.runs() for row in opened.observations(run.run_id) if row.status == "measured"]
    with Corrections(survey) as corrections:
        for row in rows[skip:]:
            if not corrections.standing(row.run_id, row.organ_id):
                severity_pct = 42 if row is rows[-1] else None
                corrections.add(row.run_id, row.organ_id, "accepted", "test", severity_pct=severity_pct)


def _photos(folder, first_seed=0):
    for index in range(PHOTOS):
        when = {"clock": f"{START:%Y:%m:%d %H:%M}:{index:02}", "zone": "+00:00", "gps": gps_tags(lat_at(index), 32.5)}
        write_photo(folder / f"IMG_{index + 1:04}.jpg", leaf(first_seed + index)[0], **when)


def _field_book_roots(folder):
    for index in range(PHOTOS):
        write_photo(folder / f"{PLOTS[index % 2]}_photo_{index + 1}_2026-03-18-10-00-0{index}.jpg", root(index)[0])


def _masked(folder, render):
    rows = ["file,split,class"]
    for index, split in enumerate(["train", "val", "test"] * 2):
        photo, mask = render(index)
        write_photo(folder / "images" / f"{index}.jpg", photo)
        (folder / "masks").mkdir(exist_ok=True)
        cv2.imwrite(str(folder / "masks" / f"{index}.png"), mask)
        rows.append(f"{index}.jpg,{split},{'stressed' if index % 2 else 'healthy'}")
    (folder / "labels.csv").write_text("\n".join(rows))


def _soybean_classes(folder):
    from edgekit.training.recipe import read_recipe

    for number, name in enumerate(read_recipe(REPOSITORY / "export" / "soybean-xplnet.toml").classes):
        for index, split in enumerate(("train", "val")):
            write_photo(folder / split / name / "leaf.jpg", leaf(2 * number + index, 96)[0])


def _rendered_roots(folder):
    """As export/render_roots.py writes them, with soil in place of its real photos."""
    script, rng = runpy.run_path(str(REPOSITORY / "export" / "render_roots.py")), np.random.default_rng(0)
    script["write_slices"](folder / "slices", 8, 0, dict.fromkeys(script["SHARES"], ()))
    for name in ("no-roots", "decoys", "decoy-crops"):
        script["write_root_free"](folder / name, {"train": [render_soil(rng, 192, 192)]})


def _plot_map(path):
    features = []
    for index, plot in enumerate(PLOTS):
        south, north, west, east = lat_at(3 * index - 0.5), lat_at(3 * index + 2.5), 32.4999, 32.5001
        ring = [(west, south), (east, south), (east, north), (west, north), (west, south)]
        outline = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": {"plot_id": plot}, "geometry": outline})
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _layout(path):
    book = openpyxl.Workbook()
    for row in [("plot", "genotype", "rep"), *((plot, f"G{plot}", 1) for plot in PLOTS)]:
        book.active.append(row)
    book.save(path)


def _ratings(path):
    path.write_text("photo,severity_pct\n" + "".join(f"IMG_{n + 1:04}.jpg,{n % 2 * (5 + n)}\n" for n in range(PHOTOS)))


def _survey(path):
    photos = path.with_suffix(".photos")
    _photos(photos)
    with Scout("leaf") as scout:
        scout.stream(photos, path).finish()
    review_all(path, skip=1)


def _boards(folder):
    from test_projection import render_boards

    render_boards(folder, tilt=0.5)


def _subtitles(path):
    path.write_text("1\n00:00:00,000 --> 00:00:01,000\n[latitude: 0.500010] [longitude: 32.500000]\n")


def _profile(path):
    path.write_text(profile_text(CameraProfile(Lens(320, 240, 300, 300, 160, 120), Mount("rover", height_m=1))))


_MAKERS = {
    "plant.jpg": lambda path: write_photo(path, leaf(1)[0]),
    "root.jpg": lambda path: write_photo(path, root(1)[0]),
    "photos": _photos,
    "new-photos": lambda path: _photos(path, PHOTOS),
    "roots": _field_book_roots,
    "my-leaves": lambda path: _masked(path, leaf),
    "my-roots": lambda path: _masked(path, root),
    "iowa": _soybean_classes,
    "runs/root-data": _rendered_roots,
    "boards": _boards,
    "clip.mp4": lambda path: write_video(path, 4, picture=leaf(1)[0], created=START),
    "track.nmea": write_track,
    "DJI_0042.SRT": _subtitles,
    "rover.toml": _profile,
    "trial.geojson": _plot_map,
    "design.xlsx": _layout,
    "ratings.csv": _ratings,
    "survey.gpkg": _survey,
    "runs/mine": lambda path: path.mkdir(),
    "mine.edgekit": lambda path: shutil.copy(Bundle.open("leaf").path, path),
}
_SAME_AS = dict.fromkeys(["rover1.gpkg", "rover2.gpkg", "drone.gpkg", "today/*.gpkg"], "survey.gpkg")


class StandIns:
    """Makes each file once, when it is first named."""

    def __init__(self, store):
        self._store = store

    def provide(self, name, folder, same_as):
        """Puts `name` in `folder`, unless it is there already or is no file that a reader would bring."""
        name = name.rstrip("/")
        kind, target = (_SAME_AS | same_as).get(name, name), folder / name.replace("*", "1")
        source = (self._store if kind in _MAKERS else REPOSITORY) / kind
        if not (kind in _MAKERS or kind.startswith("export/")) or target.exists():
            return
        if kind in _MAKERS and not source.exists():
            source.parent.mkdir(exist_ok=True)
            _MAKERS[kind](source)
        target.parent.mkdir(exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copy)(source, target)

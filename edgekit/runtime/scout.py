"""The Python entry point: one model, applied to a picture or to a day's photos and video."""

import hashlib
import secrets
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import get_args

import cv2
import msgspec
import numpy as np
import PIL.Image

from edgekit.backends.selection import BackendName
from edgekit.bundle import Bundle
from edgekit.errors import EdgekitError, InputError
from edgekit.geo.geotag import Geotag
from edgekit.geo.track import MAX_GAP_S
from edgekit.manifest import PrecisionChoice
from edgekit.records import Array, Image, Observation
from edgekit.runtime.batch import Batch, Progress
from edgekit.runtime.photos import Photo
from edgekit.runtime.pipeline import Pipeline
from edgekit.runtime.rows import FrameOrigin
from edgekit.sources.clock import Clock
from edgekit.sources.photo_tags import read_photo_tags
from edgekit.survey.runs import Run, run_id_of
from edgekit.survey.values import storable
from edgekit.vision.decode import PhotoFile, check_pixel_count, from_pillow, read_photo_bytes

FilePath = str | PathLike[str]
IN_MEMORY = "<image>"


class Scout:
    """Loads a shipped model by name, or a bundle by path. `close` it, or use `with`, to free the networks early."""

    def __init__(
        self,
        model: FilePath = "leaf",
        *,
        precision: PrecisionChoice = "auto",
        backend: BackendName = "auto",
    ) -> None:
        if precision not in get_args(PrecisionChoice):
            raise EdgekitError(f"the precision must be auto, int8 or float, not {precision!r}")
        self.bundle = Bundle.open(model if isinstance(model, str) else Path(model))
        self.pipeline = Pipeline(self.bundle, precision, backend)
        manifest = self.bundle.manifest
        self.run = Run(
            run_id=run_id_of(self.bundle.sha256, self.pipeline.settings),
            model=storable(self.bundle.name),
            model_sha256=self.bundle.sha256,
            settings=self.pipeline.settings,
            organ=manifest.organ,
            classes=list(manifest.classes),
            healthy_class=manifest.healthy_class,
            scale=manifest.scale.name,
            grades=[msgspec.to_builtins(grade) for grade in manifest.scale.grades],
        ).with_tracking(True)

    def __enter__(self) -> "Scout":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.pipeline.close()

    def assess(self, image: FilePath | Array | PIL.Image.Image, *, bgr: bool = False) -> list[Observation]:
        """The rows of one picture, largest organ first; a single `unknown` row if it shows none. Writes nothing.

        An array is height x width x 3, uint8, in RGB order unless `bgr`. A picture that cannot be used raises
        InputError.
        """
        if isinstance(image, str | PathLike):
            content = read_photo_bytes(Path(image))
            file = PhotoFile(Path(image), content)
            geotag = Clock().photo_capture(read_photo_tags(file)).geotag()
            origin = FrameOrigin(self.run.run_id, storable(Path(image)), hashlib.sha256(content).hexdigest(), geotag)
            photo = Photo.of_file(file)
        else:
            pixels = from_pillow(image, IN_MEMORY) if isinstance(image, PIL.Image.Image) else _from_array(image, bgr)
            photo = Photo.of_pixels(pixels)
            origin = FrameOrigin(self.run.run_id, IN_MEMORY, secrets.token_hex(), Geotag())
        return origin.rows(self.pipeline.examine_photo(photo, spread=True), with_organs=True) or [origin.no_organ()]

    def stream(
        self,
        sources: FilePath | Iterable[FilePath],
        survey: FilePath = "survey.gpkg",
        *,
        gps: FilePath | None = None,
        clock: Clock | None = None,
        max_gap_s: float = MAX_GAP_S,
        annotated: FilePath | None = None,
        pictures: bool = True,
        every_frame: bool = False,
        on_progress: Progress | None = None,
    ) -> Batch:
        """Scout photos, videos and folders into a survey, as the result is iterated or when its `finish` is called.

        A video gives each organ one row, or with `every_frame` one in each frame that shows it.
        A file that cannot be used becomes a `failed` row. `on_progress` is called from another thread.
        """
        return Batch(
            self.pipeline,
            self.run,
            [Path(sources)] if isinstance(sources, str | PathLike) else [Path(source) for source in sources],
            Path(survey),
            gps=None if gps is None else Path(gps),
            clock=clock or Clock(),
            max_gap_s=max_gap_s,
            annotated=None if annotated is None else Path(annotated),
            pictures=pictures,
            every_frame=every_frame,
            on_progress=on_progress,
        )


def _from_array(array: Array, bgr: bool) -> Image:
    if not isinstance(array, np.ndarray):
        raise InputError(f"expected a path, a NumPy array or a PIL image, not {type(array).__name__}")
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or array.size == 0:
        raise InputError(f"expected a height x width x 3 array of uint8, not {array.dtype} of shape {array.shape}")
    check_pixel_count(IN_MEMORY, array.shape[1], array.shape[0])
    array = np.ascontiguousarray(array)
    return array if bgr else cv2.cvtColor(array, cv2.COLOR_RGB2BGR)

"""The Python entry point: one model, applied to a picture or to a day's photos and video."""

import hashlib
import secrets
from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import cv2
import msgspec
import numpy as np
import PIL.Image

from edgekit.backends.selection import BackendName
from edgekit.bundle import Bundle
from edgekit.errors import EdgekitError, InputError
from edgekit.geo.camera import CameraProfile, read_camera
from edgekit.geo.geotag import Capture
from edgekit.geo.plot_finder import PlotFinder
from edgekit.geo.plot_names import PlotKeys
from edgekit.geo.plots import PlotMap, read_plots
from edgekit.geo.track import MAX_GAP_S
from edgekit.manifest import PrecisionChoice
from edgekit.records import Array, Image, Observation, SeverityMethod
from edgekit.runtime.batch import Batch
from edgekit.runtime.live import LiveScouting
from edgekit.runtime.monitor import Monitor
from edgekit.runtime.options import Options, Progress, is_camera
from edgekit.runtime.photos import Photo
from edgekit.runtime.pipeline import Pipeline
from edgekit.runtime.placing import in_plots, positioned
from edgekit.runtime.rows import FrameOrigin
from edgekit.runtime.scouting import Scouting
from edgekit.runtime.severity import with_severity
from edgekit.sources.clock import Clock
from edgekit.sources.live.spec import refuse_live
from edgekit.sources.photo_tags import read_photo_tags
from edgekit.survey.runs import Run, run_id_of
from edgekit.survey.values import storable
from edgekit.vision.decode import PhotoFile, check_pixel_count, from_pillow, read_photo_bytes

if TYPE_CHECKING:
    from edgekit.runtime.mqtt_broker import Broker

FilePath = str | PathLike[str]
IN_MEMORY = "<image>"
_METHODS: dict[str | None, SeverityMethod | None] = {None: None, "area": "lesion_area", "explanation": "explanation"}


class Scout:
    """Loads a shipped model by name, or a bundle by path. `close` it, or use `with`, to free the networks early."""

    def __init__(
        self,
        model: FilePath = "leaf",
        *,
        precision: PrecisionChoice = "auto",
        backend: BackendName = "auto",
        severity: Literal["area", "explanation"] | None = None,
    ) -> None:
        if precision not in get_args(PrecisionChoice):
            raise EdgekitError(f"the precision must be auto, int8 or float, not {precision!r}")
        if severity not in _METHODS:
            raise EdgekitError(f"the severity must be area or explanation, not {severity!r}")
        as_exported = Bundle.open(model if isinstance(model, str) else Path(model))
        self.bundle = with_severity(as_exported, _METHODS[severity])
        self.pipeline = Pipeline(self.bundle, precision, backend)
        manifest, settings = self.bundle.manifest, self.pipeline.settings
        if self.bundle is not as_exported:
            settings["severity_method"] = manifest.severity_method
        self.run = Run(
            run_id=run_id_of(self.bundle.sha256, settings),
            model=storable(self.bundle.name),
            model_sha256=self.bundle.sha256,
            settings=settings,
            organ=manifest.organ,
            classes=list(manifest.classes),
            healthy_class=manifest.healthy_class,
            scale=manifest.scale.name,
            grades=[msgspec.to_builtins(grade) for grade in manifest.scale.grades],
            caveat=manifest.card.caveat or None,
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
        capture, label, plots = Capture(), PlotKeys(), PlotFinder()
        if isinstance(image, str | PathLike):
            content = read_photo_bytes(Path(image))
            file = PhotoFile(Path(image), content)
            capture, label = Clock().photo_capture(read_photo_tags(file)), plots.read_label(Path(image), file)
            origin = FrameOrigin(self.run.run_id, storable(Path(image)), hashlib.sha256(content).hexdigest())
            photo = Photo.of_file(file)
        else:
            pixels = from_pillow(image, IN_MEMORY) if isinstance(image, PIL.Image.Image) else _from_array(image, bgr)
            photo = Photo.of_pixels(pixels)
            origin = FrameOrigin(self.run.run_id, IN_MEMORY, secrets.token_hex())
        rows = origin.rows(self.pipeline.examine_photo(photo, spread=True), with_organs=True) or [origin.no_organ()]
        rows = positioned(rows, capture.geotag(), capture.pose(), capture.camera, photo.size_wh)
        return in_plots(rows, plots, [label] * len(rows))

    def stream(
        self,
        sources: FilePath | Iterable[FilePath],
        survey: FilePath = "survey.gpkg",
        *,
        gps: FilePath | None = None,
        clock: Clock | None = None,
        max_gap_s: float = MAX_GAP_S,
        camera: FilePath | CameraProfile | None = None,
        plots: FilePath | PlotMap | None = None,
        pattern: str | None = None,
        qr: bool = False,
        accuracy_m: float | None = None,
        annotated: FilePath | None = None,
        pictures: bool = True,
        every_frame: bool = False,
        mqtt: "Broker | None" = None,
        view: Monitor | None = None,
        duration_s: float | None = None,
        on_progress: Progress | None = None,
    ) -> Scouting:
        """Scout files and folders, or live cameras, into a survey, as the result is iterated or `finish` is called.

        A video or camera gives each organ one row, or with `every_frame` one in each frame that shows it.
        A file that cannot be used becomes a `failed` row. `on_progress` and `view` are called from other threads.
        """
        names = [fspath(sources)] if isinstance(sources, str | PathLike) else [fspath(source) for source in sources]
        if isinstance(camera, str | PathLike):
            refuse_live(camera, "a camera profile")
        options = Options(
            survey=Path(survey),
            gps=None if gps is None else fspath(gps),
            clock=clock or Clock(),
            max_gap_s=max_gap_s,
            camera=read_camera(Path(camera)) if isinstance(camera, str | PathLike) else camera,
            plots=read_plots(plots) if isinstance(plots, str | PathLike) else plots,
            pattern=pattern,
            qr=qr,
            accuracy_m=accuracy_m,
            annotated=None if annotated is None else Path(annotated),
            pictures=pictures,
            every_frame=every_frame,
            mqtt=mqtt,
            view=view,
            duration_s=duration_s,
            on_progress=on_progress,
        )
        options.check(names)
        return (LiveScouting if any(map(is_camera, names)) else Batch)(self.pipeline, self.run, names, options)


def _from_array(array: Array, bgr: bool) -> Image:
    if not isinstance(array, np.ndarray):
        raise InputError(f"expected a path, a NumPy array or a PIL image, not {type(array).__name__}")
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3 or array.size == 0:
        raise InputError(f"expected a height x width x 3 array of uint8, not {array.dtype} of shape {array.shape}")
    check_pixel_count(IN_MEMORY, array.shape[1], array.shape[0])
    array = np.ascontiguousarray(array)
    return array if bgr else cv2.cvtColor(array, cv2.COLOR_RGB2BGR)

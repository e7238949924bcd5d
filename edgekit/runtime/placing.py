"""Giving rows their time, their place on the ground and their plot."""

from collections.abc import Sequence
from dataclasses import replace

from edgekit.geo.camera import CameraProfile
from edgekit.geo.fix import Fix
from edgekit.geo.geotag import Geotag
from edgekit.geo.plot_finder import PlotFinder
from edgekit.geo.plot_names import PlotKeys
from edgekit.geo.projection import project
from edgekit.records import Observation


def positioned(
    rows: Sequence[Observation],
    geotag: Geotag,
    pose: Fix | None,
    camera: CameraProfile | None,
    size_wh: tuple[int, int],
) -> list[Observation]:
    """The rows of one frame: each at its organ where that can be projected, and otherwise at the vehicle."""
    boxes = {at: row.box_xyxy for at, row in enumerate(rows) if row.box_xyxy}
    centres = [((left + right) / 2, (top + bottom) / 2) for left, top, right, bottom in boxes.values()]
    areas = [rows[at].area_px or float("nan") for at in boxes]
    points = dict(zip(boxes, project(camera, pose, size_wh, centres, areas), strict=True))
    return [
        replace(row, **(point.tag(geotag) if point else geotag)._asdict(), area_cm2=point.area_cm2 if point else None)
        for at, row in enumerate(rows)
        for point in [points.get(at)]
    ]


def in_plots(rows: Sequence[Observation], finder: PlotFinder, labels: Sequence[PlotKeys]) -> list[Observation]:
    keys = finder.place_all(labels, [(row.lat, row.lon, row.accuracy_m) for row in rows])
    return [replace(row, **own._asdict()) if own != keys_of(row) else row for row, own in zip(rows, keys, strict=True)]


def keys_of(row: Observation) -> PlotKeys:
    return PlotKeys(row.plot_id, row.plot_source, row.plant_id, row.root_id, row.slice_id)


def misfit_warning(source: str, camera: CameraProfile, width: int, height: int) -> str:
    return (
        f"the camera profile is for {camera.lens.width_px}x{camera.lens.height_px} pictures, and is not applied to "
        f"those of {width}x{height}, such as {source}. Calibrate the camera in the mode that it records in."
    )

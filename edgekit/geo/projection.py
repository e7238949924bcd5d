"""From an organ's pixels to its place and size on the ground."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from edgekit.errors import InputError
from edgekit.geo.camera import CameraProfile, Lens, Mount
from edgekit.geo.course import MOVING_M_S
from edgekit.geo.fix import Attitude, Fix, metres_per_degree, wrapped
from edgekit.geo.geotag import Geotag
from edgekit.records import Array

_MIN_DEPRESSION_DEG = 10  # nearer the horizon, a small tilt moves the point by more than the camera's height
_MIN_FLYING_HEIGHT_M = 1.0
_STEPS_PX = np.array([[0, 0], [-0.5, 0], [0.5, 0], [0, -0.5], [0, 0.5]])

# Assumed errors, as standard deviations.
_HEIGHT_ERROR_M = {"rover": 0.1, "drone": 0.5}
_COURSE_ERROR_DEG = {"rover": 10.0, "drone": 20.0}
_COMPASS_ERROR_DEG = 3.0
_TILT_ERROR_DEG = 1.5
_UNMEASURED_TILT_DEG = {"rover": 3.0, "drone": 10.0}


class GroundPoint(NamedTuple):
    lat: float
    lon: float
    area_cm2: float | None
    """As if the organ lay flat. None if its area in pixels was not given."""
    accuracy_m: float | None
    """The fix's and the projection's together. None if the fix's is not known."""

    def tag(self, frame: Geotag) -> Geotag:
        """The frame's geotag, moved from the vehicle to the organ."""
        return frame._replace(lat=self.lat, lon=self.lon, position_kind="organ", accuracy_m=self.accuracy_m)


def project(
    camera: CameraProfile | None,
    pose: Fix | None,
    frame_wh: tuple[int, int],
    centres_xy: ArrayLike,
    areas_px: ArrayLike,
) -> list[GroundPoint | None]:
    """One result for each centre, which counts from the frame's top left corner as boxes do. An area may be None.

    The result is None without a camera, a pose, a height or a heading, and for a ray that misses the ground.
    """
    centres = np.asarray(centres_xy, float).reshape(-1, 2)
    nothing: list[GroundPoint | None] = [None] * len(centres)
    if camera is None:
        return nothing
    if not camera.lens.fits(*frame_wh):
        raise InputError(
            f"the camera profile is for {camera.lens.width_px}x{camera.lens.height_px} pictures, and this one, at "
            f"{frame_wh[0]}x{frame_wh[1]}, has another shape; calibrate the camera in the mode that it records in"
        )
    if pose is None or not len(centres):
        return nothing
    mount = camera.mount
    height_m, heading = _height_m(mount, pose), _heading(mount, pose)
    if height_m is None or heading is None:
        return nothing
    heading_deg, heading_error_deg = heading
    body = _rotation(pose.attitude or Attitude(0, 0, heading_deg))
    to_ground, to_world = _frames(mount, pose, body, heading_deg)

    rays = _rays(camera.lens, frame_wh, centres[:, None] + _STEPS_PX) @ to_ground.T
    hits = rays[..., 2] >= np.linalg.norm(rays, axis=-1) * math.sin(math.radians(_MIN_DEPRESSION_DEG))
    points = rays * (height_m / np.where(hits, rays[..., 2], np.nan))[..., None]
    pixel_m2 = np.abs(np.cross(points[:, 2] - points[:, 1], points[:, 4] - points[:, 3])[:, 2])
    areas_cm2 = np.asarray(areas_px, float) * pixel_m2 * 1e4
    offsets = points[:, 0] @ to_world.T + body @ (mount.forward_m, mount.right_m, mount.down_m)

    reach_m = np.hypot(points[:, 0, 0], points[:, 0, 1])
    is_tilt_known = pose.gimbal or pose.attitude or mount.stabilised
    tilt_error = math.radians(_TILT_ERROR_DEG if is_tilt_known else _UNMEASURED_TILT_DEG[mount.vehicle])
    errors_m = np.sqrt(
        (math.nan if pose.accuracy_m is None else pose.accuracy_m) ** 2
        + (tilt_error * (height_m + reach_m**2 / height_m)) ** 2
        + tilt_error**2 * (height_m**2 + reach_m**2)
        + (math.radians(heading_error_deg) * np.hypot(offsets[:, 0], offsets[:, 1])) ** 2
        + (_HEIGHT_ERROR_M[mount.vehicle] * reach_m / height_m) ** 2
    )
    lats_lons = pose.position + offsets[:, :2] / metres_per_degree(pose.position.lat)
    return [
        GroundPoint(lat, wrapped(lon), _rounded(area_cm2), _rounded(error_m)) if abs(lat) <= 90 else None
        for lat, lon, area_cm2, error_m in np.column_stack([lats_lons, areas_cm2, errors_m]).tolist()
    ]


def _height_m(mount: Mount, pose: Fix) -> float | None:
    """Of the lens above the leaves."""
    if mount.height_m is not None:
        return mount.height_m - mount.canopy_height_m
    if pose.height_m is None or pose.height_m - mount.canopy_height_m < _MIN_FLYING_HEIGHT_M:
        return None
    return pose.height_m - mount.canopy_height_m


def _heading(mount: Mount, pose: Fix) -> tuple[float, float] | None:
    """Where the nose points, and the error of that."""
    if measured := pose.attitude or pose.gimbal:
        return measured.yaw_deg, _COMPASS_ERROR_DEG
    if pose.heading_deg is not None:
        return pose.heading_deg, _COMPASS_ERROR_DEG
    hovers = mount.vehicle == "drone" and (pose.speed_m_s or 0) < MOVING_M_S  # and may then face any way
    if pose.course_deg is None or hovers or (pose.turned_about and mount.about_turn is None):
        return None
    is_reversing = pose.turned_about and mount.about_turn == "reverses"
    return pose.course_deg + 180 * is_reversing, _COURSE_ERROR_DEG[mount.vehicle]


def _frames(mount: Mount, pose: Fix, body: Array, heading_deg: float) -> tuple[Array, Array]:
    """Rotations from the camera to axes whose third is square to the ground, and from those to north, east and down."""
    if pose.gimbal:
        return _rotation(pose.gimbal), np.eye(3)
    on_body = _rotation(Attitude(mount.roll_deg, mount.pitch_deg, mount.yaw_deg))
    if mount.stabilised:
        return on_body, _rotation(Attitude(0, 0, heading_deg))
    if mount.vehicle == "rover":  # it tilts because the ground does
        return on_body, body
    return body @ on_body, np.eye(3)


def _rotation(attitude: Attitude) -> Array:
    """From forward, right and down of what has this attitude, to the axes that the attitude is measured against."""
    roll, pitch, yaw = (cv2.Rodrigues(turn)[0] for turn in np.diag(np.radians(attitude)))
    return np.asarray(yaw @ pitch @ roll)


def _rays(lens: Lens, frame_wh: tuple[int, int], pixels: Array) -> Array:
    """Forward, right and down of the camera. NaN where the distortion has no inverse."""
    seen = pixels.reshape(-1, 1, 2) * (lens.width_px / frame_wh[0], lens.height_px / frame_wh[1]) - 0.5
    matrix = np.array([[lens.fx_px, 0, lens.cx_px], [0, lens.fy_px, lens.cy_px], [0, 0, 1]], float)
    distortion = np.array(lens.distortion, float)
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # one function since OpenCV 5
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-6
    flat = undistort(seen, matrix, distortion, R=np.eye(3), P=np.eye(3), criteria=until).reshape(-1, 2)
    rays = np.column_stack([flat, np.ones(len(flat))])
    again, _ = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, distortion)
    rays[np.abs(again.reshape(-1, 2) - seen[:, 0]).max(axis=1) > 0.01] = np.nan
    return np.roll(rays, 1, axis=1).reshape(*pixels.shape[:-1], 3)


def _rounded(value: float) -> float | None:
    return round(value, 3) if math.isfinite(value) else None

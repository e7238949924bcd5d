"""Measuring a lens from photos of a checkerboard."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from edgekit.errors import InputError
from edgekit.files import write_atomically
from edgekit.geo.camera import CameraProfile, Lens, Mount, profile_text
from edgekit.records import Array, Image
from edgekit.sources.discovery import find_inputs
from edgekit.vision.decode import read_image

MIN_BOARDS, MAX_PHOTOS = 8, 200
_SEARCH_PX = 1280
_FEWEST_CORNERS = (4, 4)
_MAX_ERROR_SHARE = 0.001  # of the picture's diagonal
_MAX_FOCAL_DOUBT = 0.01
_MIN_TILT_SPREAD_DEG = 20
_MIN_COVER = 0.6
_MODELS = (cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3, cv2.CALIB_FIX_K3, 0)
_GOOD_ENOUGH = 1.05


@dataclass(frozen=True, slots=True)
class Calibration:
    profile: CameraProfile
    boards: int
    error_px: float
    """Root mean square distance between the corners and where the lens model puts them."""
    skipped: list[str]
    """Each photo that was not used, with the cause."""


def calibrate_camera(photos: Iterable[str | PathLike[str]], mount: Mount, output: str | PathLike[str]) -> Calibration:
    """Writes a profile from photos, or folders of them. The board may have any number and size of squares."""
    output = Path(output)
    if output.exists():
        raise InputError(f"{output}: exists already, and may hold a mounting that you measured; choose another name")
    paths = [file.path for file in find_inputs(map(Path, photos)) if not file.is_video]
    if len(paths) > MAX_PHOTOS:
        raise InputError(f"{len(paths)} photos are over the limit of {MAX_PHOTOS} for a calibration; 20 are plenty")
    boards, skipped = [], []
    size: tuple[int, int] | None = None
    for path in paths:
        try:
            image = read_image(path)
        except InputError as error:
            skipped.append(str(error))
            continue
        corners = _find_board(image)
        if corners is None:
            skipped.append(f"{path}: no checkerboard of at least 5 by 5 squares")
            continue
        height, width = image.shape[:2]
        if size not in (None, (width, height)):
            raise InputError(f"{path}: {width}x{height}, unlike the photos before it; keep to one mode and orientation")
        size = width, height
        boards.append(corners)
    if size is None or len(boards) < MIN_BOARDS:
        cause = f" ({skipped[0]})" if skipped else ""
        raise InputError(f"{len(boards)} of {len(paths)} photos show a checkerboard, and {MIN_BOARDS} must{cause}")
    lens, error_px = _fit(boards, size)
    profile = CameraProfile(lens, mount)
    header = f"# The lens is from {len(boards)} checkerboard photos, with an error of {error_px:.2f} px.\n"
    write_atomically(output, (header + profile_text(profile)).encode())
    return Calibration(profile, len(boards), error_px, skipped)


def _find_board(image: Image) -> Array | None:
    """Rows x columns x 2 inner corners, in the photo's pixels."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    scale = min(_SEARCH_PX / max(grey.shape), 1)
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    found, corners, layout = cv2.findChessboardCornersSBWithMeta(small, _FEWEST_CORNERS, cv2.CALIB_CB_LARGER)
    if not found:
        return None
    grid = (corners.reshape(*layout.shape[:2], 2) + 0.5) / scale - 0.5
    square_px = min(np.linalg.norm(np.diff(grid, axis=axis), axis=2).min() for axis in (0, 1))
    reach = max(int(square_px / 3), 2)
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.01
    refined = cv2.cornerSubPix(grey, grid.reshape(-1, 1, 2).astype(np.float32), (reach, reach), (-1, -1), until)
    return refined.reshape(grid.shape)


def _fit(boards: list[Array], size: tuple[int, int]) -> tuple[Lens, float]:
    seen = [board.reshape(-1, 1, 2) for board in boards]
    flat = [np.array([(x, y, 0) for y, x in np.ndindex(board.shape[:2])], np.float32) for board in boards]
    too_alike = InputError("the photos do not pin down the focal length; tilt the board by 30 degrees, several ways")
    try:
        fits = [cv2.calibrateCameraExtended(flat, seen, size, np.eye(3), np.zeros(5), flags=each) for each in _MODELS]
    except cv2.error:
        raise too_alike from None
    # A term that the boards do not call for fits their noise, and runs wild in the picture's corners.
    simplest = next((fit for fit in fits if fit[0] <= _GOOD_ENOUGH * fits[-1][0]), fits[-1])
    error_px, matrix, distortion, turns, _, doubts, *_ = simplest
    if not error_px <= _MAX_ERROR_SHARE * np.hypot(*size):
        raise InputError(
            f"no single lens fits these photos (the error is {error_px:.1f} px); keep the board flat and the photos "
            "sharp, and fix the zoom and focus. Fisheye lenses are not supported"
        )
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
    is_tilted = np.abs(normals @ normals.T).min() < np.cos(np.radians(_MIN_TILT_SPREAD_DEG))
    if not is_tilted or not doubts.ravel()[0] <= _MAX_FOCAL_DOUBT * matrix[0, 0]:
        raise too_alike
    if (np.ptp(np.concatenate(seen)[:, 0], axis=0) < _MIN_COVER * np.array(size)).any():
        raise InputError("the boards cover too little of the picture; add photos with the board near each corner")
    fx, fy, cx, cy = (round(float(matrix[place]), 2) for place in ((0, 0), (1, 1), (0, 2), (1, 2)))
    k1, k2, p1, p2, k3 = (round(float(value), 6) for value in distortion.ravel())
    return Lens(*size, fx, fy, cx, cy, (k1, k2, p1, p2, k3)), float(error_px)

"""Camera profiles: a lens, and how it is mounted."""

import math
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from edgekit.errors import InputError
from edgekit.files import read_whole

MAX_PROFILE_BYTES = 100_000
_SHAPE_TOLERANCE = 0.01

_Size = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
_Pixels = Annotated[float, msgspec.Meta(ge=1, le=1e6)]
_Coefficient = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
_Angle = Annotated[float, msgspec.Meta(ge=-360, le=360)]
_Offset = Annotated[float, msgspec.Meta(ge=-50, le=50)]
_Height = Annotated[float, msgspec.Meta(ge=0, le=50)]


class Lens(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """OpenCV's pinhole model, in which the top left pixel's centre is 0,0."""

    width_px: _Size
    height_px: _Size
    fx_px: _Pixels
    fy_px: _Pixels
    cx_px: _Pixels
    cy_px: _Pixels
    distortion: tuple[_Coefficient, _Coefficient, _Coefficient, _Coefficient, _Coefficient] = (0, 0, 0, 0, 0)
    """k1, k2, p1, p2, k3."""

    def fits(self, width: int, height: int) -> bool:
        """Whether a frame is this picture at some scale. One of another shape is a crop, of unknown extent."""
        return math.isclose(width * self.height_px, height * self.width_px, rel_tol=_SHAPE_TOLERANCE)


class Mount(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """docs/positions.md explains each key."""

    vehicle: Literal["rover", "drone"]
    height_m: _Height | None = None
    canopy_height_m: _Height = 0.0
    pitch_deg: _Angle = -90.0
    yaw_deg: _Angle = 0.0
    roll_deg: _Angle = 0.0
    forward_m: _Offset = 0.0
    right_m: _Offset = 0.0
    down_m: _Offset = 0.0
    stabilised: bool = False
    about_turn: Literal["pivots", "reverses"] | None = None

    def __post_init__(self) -> None:
        if self.vehicle == "drone" and self.height_m is not None:
            raise ValueError("a drone's height comes from its log, so leave out height_m")
        if self.vehicle == "rover" and (self.height_m or 0) <= self.canopy_height_m:
            raise ValueError("a rover needs height_m, the lens's height above the ground, over canopy_height_m")


class CameraProfile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    lens: Lens
    mount: Mount


def read_camera(path: Path) -> CameraProfile:
    content = read_whole(path, MAX_PROFILE_BYTES, "a camera profile")
    try:
        return msgspec.toml.decode(content.decode("utf-8-sig"), type=CameraProfile)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a valid camera profile (TOML, saved as UTF-8): {error}") from error


def profile_text(profile: CameraProfile) -> str:
    """As TOML. These values are spelled there as in JSON."""
    lines = []
    for table, values in msgspec.to_builtins(profile).items():
        known = {key: msgspec.json.encode(value).decode() for key, value in values.items() if value is not None}
        lines += ["", f"[{table}]", *(f"{key} = {value}" for key, value in known.items())]
    return "\n".join(lines) + "\n"

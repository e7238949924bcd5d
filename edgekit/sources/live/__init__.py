"""Cameras, streams and watched folders. These modules need no more than OpenCV and NumPy."""

from edgekit.sources.live.camera import Camera, Gap, LiveFrame, next_frame, open_camera
from edgekit.sources.live.spec import is_live, watched_path

__all__ = ["Camera", "Gap", "LiveFrame", "is_live", "next_frame", "open_camera", "watched_path"]

"""Which frames of a stream are worth a look, and how each relates to the look before."""

from dataclasses import dataclass

from edgekit.records import Image, Mask
from edgekit.vision.motion import Motion, estimate_motion, sketch

TRAVEL_PER_LOOK = 0.1
"""Of the frame. An organ that crosses it is then looked at several times near the middle."""
LONGEST_PAUSE_S = 0.2
SCENE_MEMORY_S = 2.0
"""How long a scene can be taken up again after a jolt, a flash or a hand before the lens."""
_UNTIMED_FRAME_S = 1 / 30


@dataclass(frozen=True, slots=True)
class Look:
    """A frame on which the finder runs."""

    frame: int
    time_s: float | None
    clock_s: float
    """Unlike `time_s`, it is always known, and never runs backwards."""
    size_wh: tuple[int, int]
    sketch: Mask
    scene: int
    """Shared by looks that the motion links. It is the first one's frame."""


@dataclass(slots=True)
class Pacer:
    """Decides from the pictures alone, so it can run ahead of the finder. Frames may come with gaps."""

    latest: Look | None = None
    anchor: Look | None = None
    """The last look at a scene that was lost a moment ago."""
    pause_s: float = 0.0

    def wants(self, frame: int, time_s: float | None) -> bool:
        return self.latest is None or _elapsed_s(self.latest, frame, time_s) >= self.pause_s - 1e-3

    def look(self, frame: int, time_s: float | None, image: Image) -> tuple[Look, Motion | None]:
        """With the motion since the last look at the same scene, or None if the scene is new."""
        grey, size_wh = sketch(image), (image.shape[1], image.shape[0])
        elapsed_s = _elapsed_s(self.latest, frame, time_s) if self.latest else 0.0
        clock_s = self.latest.clock_s + elapsed_s if self.latest else 0.0
        if self.anchor and clock_s - self.anchor.clock_s > SCENE_MEMORY_S:
            self.anchor = None
        earlier, motion = self._link(grey, size_wh)
        if earlier and motion:
            # At most doubled, since one slow step may be the turning point of a shake; cut if corners are being lost.
            growth = min(2.0, TRAVEL_PER_LOOK / max(motion.travel(size_wh), 1e-3))
            growth = min(growth, 0.5) if len(motion.lost) > len(motion.starts) else growth
            self.pause_s = min(LONGEST_PAUSE_S, elapsed_s * growth)
            self.anchor = None if earlier is self.anchor else self.anchor
        else:
            self.pause_s = 0.0
            if self.latest and self.latest.scene != self.latest.frame:
                self.anchor = self.anchor or self.latest
        self.latest = Look(frame, time_s, clock_s, size_wh, grey, earlier.scene if earlier else frame)
        return self.latest, motion

    def _link(self, grey: Mask, size_wh: tuple[int, int]) -> tuple[Look | None, Motion | None]:
        for earlier in (self.anchor, self.latest):
            if earlier and earlier.size_wh == size_wh and (motion := estimate_motion(earlier.sketch, grey, size_wh)):
                return earlier, motion
        return None, None


def _elapsed_s(since: Look, frame: int, time_s: float | None) -> float:
    if time_s is not None and since.time_s is not None and time_s > since.time_s:
        return time_s - since.time_s
    return (frame - since.frame) * _UNTIMED_FRAME_S

"""One live camera's frames in, its rows out."""

import secrets
import time

from edgekit.records import Declined, Observation, Organ
from edgekit.runtime.following import Followed, Follower
from edgekit.runtime.live_log import LiveLog, Sighting, Spell
from edgekit.runtime.options import Options
from edgekit.runtime.pipeline import Pipeline
from edgekit.runtime.rows import FrameOrigin
from edgekit.sources.live import Camera, LiveFrame
from edgekit.sources.video import Frame
from edgekit.survey.inputs import Input
from edgekit.survey.pictures import EncodedPictures
from edgekit.survey.values import storable

IDLE_S = 1.5
"""Without a frame for this long, the organs in view are finished, since the camera may never come back."""
_STILL_REPEATS = 5
"""A stream may encode a still scene as one picture, which the camera serves only once."""


class Lookout:
    def __init__(self, pipeline: Pipeline, run_id: str, options: Options, book: LiveLog) -> None:
        self._pipeline, self._run_id, self._options, self._book = pipeline, run_id, options, book
        self._follower = Follower(pipeline, live=True)
        self._spell: Spell | None = None
        self._latest: Frame | None = None
        self._last_frame_at: float | None = None

    def push(self, frame: LiveFrame) -> None:
        height, width = frame.image.shape[:2]
        if self._spell is None or self._spell.camera.size_wh != (width, height):
            self.flush()
            # Random, since two vehicles, or two boots without a clock, may agree in everything else.
            camera = Input("camera", storable(frame.source), "", secrets.token_hex(32), width, height)
            self._spell, self._follower = Spell(camera, frame.captured_at), Follower(self._pipeline, live=True)
        spell, view = self._spell, self._options.view
        spell.frames_done, self._last_frame_at = frame.index + 1, frame.captured_at
        time_s = round(frame.captured_at - spell.started_at, 6)
        if self._options.every_frame:
            findings = self._pipeline.examine(frame.image, spread=True)
            results: list[Organ | Declined] = [*findings.organs, *findings.declined]
            for row, result in zip(self._origin(spell, frame.index, time_s).rows(findings), results, strict=True):
                self._add(spell, row, result)
            if view:
                view.show(frame.source, frame.image, [result.box_xyxy for result in results], results)
            return
        is_looked_at = self._follower.pacer.wants(frame.index, time_s)
        self._latest = Frame(frame.index, time_s, frame.image)
        self._finish(self._follower.push(self._latest))
        if view and is_looked_at:
            view.show(frame.source, frame.image, *self._follower.in_view())

    def wait(self, camera: Camera) -> None:
        """Call it often, also while the camera gives nothing."""
        if camera.has_frame:
            return
        if self._latest and camera.repeats >= _STILL_REPEATS:
            self._finish(self._follower.dwell(self._latest))
            self._latest = None
        if self._last_frame_at is not None and time.monotonic() - self._last_frame_at > IDLE_S:
            self.flush()

    def flush(self) -> None:
        self._latest = self._last_frame_at = None
        self._finish(self._follower.flush())

    def _finish(self, finished: list[Followed]) -> None:
        for followed in finished:
            assert self._spell
            view = followed.view
            self._add(
                self._spell, self._origin(self._spell, view.frame, view.time_s).followed_row(followed), view.organ
            )

    def _origin(self, spell: Spell, frame: int, time_s: float | None) -> FrameOrigin:
        return FrameOrigin(self._run_id, spell.camera.source, spell.camera.sha256, frame, time_s)

    def _add(self, spell: Spell, row: Observation, result: Organ | Declined | None) -> None:
        pictures = EncodedPictures.of(result) if self._options.pictures and isinstance(result, Organ) else None
        self._book.add(Sighting(spell, row, pictures))

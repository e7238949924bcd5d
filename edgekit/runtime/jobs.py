"""Photos and videos as jobs for the conveyor: read, score, encode, and then say what to record."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from edgekit.errors import InputError
from edgekit.geo.geotag import Capture
from edgekit.geo.track import Track
from edgekit.records import utc_text
from edgekit.runtime.alignment import video_warning
from edgekit.runtime.budget import Budget
from edgekit.runtime.conveyor import Change, Job
from edgekit.runtime.gallery import Gallery
from edgekit.runtime.pipeline import Pipeline
from edgekit.runtime.recorder import Outcome, Recorder, ScoredFrame, settled
from edgekit.runtime.rows import FrameOrigin
from edgekit.sources.clock import Clock
from edgekit.sources.discovery import InputFile
from edgekit.sources.photo_tags import read_photo_tags
from edgekit.sources.video import Frame, Video
from edgekit.survey.pictures import EncodedPictures
from edgekit.survey.values import storable
from edgekit.survey.writer import Input, StoredInput
from edgekit.vision.decode import PhotoFile, read_photo_bytes

# Six cores may each hold a phone's photo, but not each a drone's.
PHOTO_BYTES_AT_ONCE = 200_000_000
PHOTO_PIXELS_AT_ONCE = 100_000_000

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Jobs:
    pipeline: Pipeline
    run_id: str
    recorder: Recorder
    gallery: Gallery | None
    keeps_pictures: bool
    known: dict[str, StoredInput]
    """What the survey held at the start, by hash. It only saves work: the recorder has the last word."""
    track: Track | None
    clock: Clock
    max_gap_s: float
    on_more_steps: Callable[[int], None]
    _videos_seen: set[str] = field(default_factory=set)
    _bytes: Budget = field(default_factory=lambda: Budget(PHOTO_BYTES_AT_ONCE))
    _pixels: Budget = field(default_factory=lambda: Budget(PHOTO_PIXELS_AT_ONCE))

    def for_file(self, file: InputFile) -> Iterator[Job[Outcome]]:
        if file.fault:
            yield _ready(self._failure(file.path, file.fault))
        elif not file.is_video:
            yield partial(self._photo, file.path)
        else:
            try:
                yield from self._video(file.path)
            except InputError as error:
                yield _ready(self._failure(file.path, error))

    def _photo(self, path: Path) -> Change[Outcome]:
        try:
            with self._bytes.claim(_size_bytes(path) or 0):
                return self._read_and_score(path)
        except InputError as error:
            return self._failure(path, error)

    def _read_and_score(self, path: Path) -> Change[Outcome]:
        content = read_photo_bytes(path)
        file = PhotoFile(path, content)
        tags = read_photo_tags(file)
        photo = Input("photo", *_names(path), hashlib.sha256(content).hexdigest(), *file.upright_size, tags.clock_text)
        capture = self.clock.photo_capture(tags)
        scored = None
        if self._wanted(self.known.get(photo.sha256), 0):
            with self._pixels.claim(photo.width * photo.height):
                scored = self._score(photo, capture, Frame(0, 0.0, file.pixels()))
        return partial(self.recorder.photo, photo, capture, scored)

    def _video(self, path: Path) -> Iterator[Job[Outcome]]:
        file = Video(path)
        video = Input("video", *_names(path), file.sha256(), file.width, file.height)
        stored = self.known.get(video.sha256)
        stated = self.clock.video_capture(file.tags, self.track)
        capture = settled(stated, stored)
        if self.track and capture.start_utc:
            log.info("%s starts at %s (%s).", video.source, utc_text(capture.start_utc), capture.time_source)
        warning = video_warning(video.source, capture, file.duration_s, self.track) if self.track else None
        yield _ready(partial(self.recorder.begin_video, video, stated, warning))

        if video.sha256 in self._videos_seen:
            yield _ready(Outcome)
            return
        self._videos_seen.add(video.sha256)
        wanted = partial(self._wanted, stored)
        self.on_more_steps(sum(map(wanted, range(min(file.frame_count, 10**7)))))
        if not (stored and stored.complete) or any(map(wanted, range(stored.frames_done))):
            for frame in file.frames(wanted):
                yield partial(self._video_frame, video, capture, frame)
        yield _ready(partial(self.recorder.end_video, video, capture))

    def _video_frame(self, video: Input, capture: Capture, frame: Frame) -> Change[Outcome]:
        return partial(self.recorder.video_frame, video, self._score(video, capture, frame))

    def _wanted(self, stored: StoredInput | None, frame: int) -> bool:
        """Whether a frame lacks its rows, or an annotated picture that is now asked for."""
        if stored is None:
            return True
        if frame >= stored.frames_done:
            return not stored.complete
        return self.gallery is not None and not self.gallery.has(stored, frame)

    def _score(self, source: Input, capture: Capture, frame: Frame) -> ScoredFrame:
        findings = self.pipeline.examine(frame.image)
        geotag = capture.geotag(frame.time_s, self.track, self.max_gap_s)
        origin = FrameOrigin(self.run_id, source.source, source.sha256, geotag, frame.index, frame.time_s)
        rows = origin.rows(findings)
        if not rows and source.kind == "photo":
            rows = [origin.no_organ()]
        # Measured rows come first, in the organs' order.
        kept = findings.organs if self.keeps_pictures else []
        pictures = {row.organ_id: EncodedPictures.of(organ) for row, organ in zip(rows, kept, strict=False)}
        return ScoredFrame(frame.index, rows, pictures, Gallery.draw(frame.image, findings) if self.gallery else None)

    def _failure(self, path: Path, cause: object) -> Change[Outcome]:
        return partial(self.recorder.failure, *_names(path), _size_bytes(path), storable(cause))


def _names(path: Path) -> tuple[str, str]:
    return storable(path), storable(os.path.realpath(path))


def _size_bytes(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def _ready(change: Change[Outcome]) -> Job[Outcome]:
    return lambda: change

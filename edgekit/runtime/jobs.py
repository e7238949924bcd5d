"""Photos and videos as jobs for the conveyor: read, score, encode, and then say what to record."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from edgekit.errors import InputError
from edgekit.geo.plot_finder import PlotFinder
from edgekit.geo.plot_names import PlotKeys
from edgekit.geo.track import Track
from edgekit.records import Image, Observation, Organ
from edgekit.runtime.budget import Budget
from edgekit.runtime.conveyor import Change, Job
from edgekit.runtime.gallery import Gallery
from edgekit.runtime.options import Options
from edgekit.runtime.pairing import pair_video
from edgekit.runtime.photos import Photo
from edgekit.runtime.pipeline import Pipeline
from edgekit.runtime.recorder import Recorder, Scored
from edgekit.runtime.relay import Relay, Stretch
from edgekit.runtime.rows import FrameOrigin
from edgekit.runtime.siting import Shot
from edgekit.runtime.summary import Outcome
from edgekit.sources.discovery import InputFile
from edgekit.sources.photo_tags import read_photo_tags
from edgekit.sources.video import Frame, Video
from edgekit.survey.inputs import Input, StoredInput
from edgekit.survey.pictures import EncodedPictures
from edgekit.survey.values import storable
from edgekit.vision.decode import PhotoFile, read_photo_bytes

# Six cores may each hold a phone's photo, but not each a drone's.
PHOTO_BYTES_AT_ONCE = 200_000_000
PHOTO_PIXELS_AT_ONCE = 100_000_000


@dataclass(kw_only=True)
class Jobs:
    pipeline: Pipeline
    recorder: Recorder
    gallery: Gallery | None
    options: Options
    plots: PlotFinder
    known: dict[str, StoredInput]
    """What the survey held at the start, by hash. It only saves work: the recorder has the last word."""
    checkpoints: dict[int, bytes]
    track: Track | None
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
        file = None
        try:
            with self._bytes.claim(_size_bytes(path) or 0):
                content = read_photo_bytes(path)
                return self._score(file := PhotoFile(path, content), path, hashlib.sha256(content).hexdigest())
        except InputError as error:
            return self._failure(path, error, file)

    def _score(self, file: PhotoFile, path: Path, sha256: str) -> Change[Outcome]:
        tags = read_photo_tags(file)
        photo = Input("photo", *_names(path), sha256, *file.upright_size, tags.clock_text)
        is_wanted, scored, pixels = self._wanted(self.known.get(sha256), 0), None, None
        with self._pixels.claim(photo.width * photo.height if is_wanted or self.options.qr else 0):
            if is_wanted:
                pixels = Photo.of_file(file)
                findings = self.pipeline.examine_photo(pixels)
                origin = self._origin(photo, 0, 0.0)
                scored = self._scored(origin.rows(findings) or [origin.no_organ()], findings.organs, 1)
                if self.gallery:
                    scored = replace(scored, annotated_jpeg=Gallery.draw(pixels.full, findings))
            with_code = (pixels.full if pixels else file.pixels()) if self.options.qr else None
            label = self._label(path, file, with_code)
        return partial(self.recorder.photo, Shot(photo, self.options.clock.photo_capture(tags), label), scored)

    def _video(self, path: Path) -> Iterator[Job[Outcome]]:
        file = Video(path)
        video = Input("video", *_names(path), file.sha256(), file.width, file.height)
        stored = self.known.get(video.sha256)
        stated, subtitles, warning = pair_video(file, video.source, stored, self.options.clock, self.track)
        shot = Shot(video, stated, self._label(path), subtitles)
        yield _ready(partial(self.recorder.begin_video, shot, warning))

        if video.sha256 in self._videos_seen:
            yield _ready(Outcome)
            return
        self._videos_seen.add(video.sha256)
        is_done = stored is not None and stored.complete
        frames_done = stored.frames_done if stored else 0
        lacks_pictures = any(self._wanted(stored, index) for index in range(frames_done))
        if not is_done:
            self.on_more_steps(max(file.frame_count - frames_done, 0))
        if not (is_done or self.options.every_frame):
            yield from self._tracked(file, shot, stored, may_seek=not lacks_pictures)
        elif lacks_pictures or not is_done:
            for frame in file.frames(lambda index, _: self._wanted(stored, index)):
                yield partial(self._video_frame, shot, frame)
        yield _ready(partial(self.recorder.end_video, shot))

    def _tracked(
        self, file: Video, video: Shot, stored: StoredInput | None, *, may_seek: bool
    ) -> Iterator[Job[Outcome]]:
        relay = Relay(self.pipeline, file.frame_count, self.checkpoints.get(stored.input_id) if stored else None)

        def record(work: Callable[[], Stretch], is_last: bool = False) -> Change[Outcome]:
            frames_done, finished, checkpoint = work()
            rows = [self._origin(video.file, f.view.frame, f.view.time_s).followed_row(f) for f in finished]
            scored = replace(self._scored(rows, [f.view.organ for f in finished], frames_done), checkpoint=checkpoint)
            return partial(self.recorder.video_frames, video, scored, is_last=is_last)

        def lacks_picture(index: int) -> bool:
            return self.gallery is not None and not (stored and self.gallery.has(stored, index))

        def wanted(index: int, time_s: float | None) -> bool:
            return relay.wants(index, time_s) or lacks_picture(index)

        try:
            for frame in file.frames(wanted, relay.bookmark if may_seek else None):
                if lacks_picture(frame.index):
                    yield partial(self._drawing, video.file, frame)
                if relay.wants(frame.index, frame.time_s):
                    yield partial(record, relay.look(frame))
        except InputError:
            yield partial(record, relay.flush(file.frames_read), True)
            raise
        yield partial(record, relay.flush(file.frames_read), True)

    def _drawing(self, video: Input, frame: Frame) -> Change[Outcome]:
        """Drawn from the frame alone, so that asking for pictures changes no row."""
        jpeg = Gallery.draw(frame.image, self.pipeline.examine(frame.image))
        return partial(self.recorder.drawing, video, frame.index, jpeg)

    def _video_frame(self, video: Shot, frame: Frame) -> Change[Outcome]:
        findings = self.pipeline.examine(frame.image)
        rows = self._origin(video.file, frame.index, frame.time_s).rows(findings)
        scored = self._scored(rows, findings.organs, frame.index + 1)
        if self.gallery:
            scored = replace(scored, annotated_jpeg=Gallery.draw(frame.image, findings))
        return partial(self.recorder.video_frames, video, scored)

    def _wanted(self, stored: StoredInput | None, frame: int) -> bool:
        """Whether a frame lacks its rows, or an annotated picture that is now asked for."""
        if stored is None:
            return True
        if frame >= stored.frames_done:
            return not stored.complete
        return self.gallery is not None and not self.gallery.has(stored, frame)

    def _origin(self, source: Input, frame: int, time_s: float | None) -> FrameOrigin:
        return FrameOrigin(self.recorder.run_id, source.source, source.sha256, frame, time_s)

    def _label(self, path: Path, photo: PhotoFile | None = None, pixels: Image | None = None) -> PlotKeys:
        return self.plots.read_label(Path(storable(path.absolute())), photo, pixels)

    def _scored(self, rows: list[Observation], organs: Sequence[Organ | None], frames_done: int) -> Scored:
        """The organs are those of the first rows, in order."""
        kept = zip(rows, organs if self.options.pictures else [], strict=False)
        return Scored(frames_done, rows, {row.organ_id: EncodedPictures.of(organ) for row, organ in kept if organ})

    def _failure(self, path: Path, cause: object, photo: PhotoFile | None = None) -> Change[Outcome]:
        label = self._label(path, photo)
        return partial(self.recorder.failure, *_names(path), _size_bytes(path), storable(cause), label)


def _names(path: Path) -> tuple[str, str]:
    return storable(path), storable(os.path.realpath(path))


def _size_bytes(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def _ready(change: Change[Outcome]) -> Job[Outcome]:
    return lambda: change

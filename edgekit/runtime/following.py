"""One stream of frames in, each organ out once."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from edgekit.records import Array, Declined, Image, Organ
from edgekit.runtime.doubles import is_part_of
from edgekit.runtime.judging import whole_frame
from edgekit.runtime.pipeline import Examiner
from edgekit.runtime.swaps import mark_replaced, take_swapped
from edgekit.runtime.views import VIEWS_COMBINED, Album, View, placings
from edgekit.sources.video import Frame
from edgekit.vision.boxes import box_areas, box_overlap
from edgekit.vision.detections import Detections
from edgekit.vision.matching import are_whole
from edgekit.vision.motion import Motion
from edgekit.vision.pacing import Look, Pacer
from edgekit.vision.tracking import Track, Tracker, boxes_of

# The finder is less sure of a badly diseased leaf. So a faint box keeps a track alive, and a track that is faint but
# steady counts. Both limits are shares of the score that a box needs in a photo.
FAINT_SHARE, STEADY_SHARE = 0.5, 0.8
STEADY_SIGHTINGS = 3
STEADY_FILL = 0.4
"""Of its crop, at least. Faint boxes also lie where stalks meet, and those hold little tissue."""
GONE_S = 1.0
SETTLE_S = 0.8
LIVE_ASSESSMENTS = 24
"""In one frame, so that the next need not wait long. An organ that has no view yet is assessed even so."""


@dataclass(frozen=True, slots=True)
class Followed:
    """One organ, finished."""

    number: int
    """From 1, and unique within the stream."""
    frames: int
    view: View


@dataclass(slots=True)
class Progress:
    """All that a follower remembers."""

    pacer: Pacer = field(default_factory=Pacer)
    tracker: Tracker = field(default_factory=Tracker)
    albums: dict[int, Album] = field(default_factory=dict)


class Follower:
    """`push` each frame in order, and `flush` at the end. The same frames always give the same organs.

    An organ is finished a second after it was last seen. If `live`, so is one that has come to rest in view.
    To share the work between threads, do what `push` does: only `find` may run out of order.
    """

    def __init__(self, examiner: Examiner, *, live: bool = False, progress: Progress | None = None) -> None:
        self._examiner, self._live = examiner, live
        self._sure_score = examiner.manifest.finder.min_score
        self._is_shown_slices = live and "root" in examiner.manifest.organ
        self._passed_over: Frame | None = None
        self._seen: tuple[Array, list[int]] = np.empty((0, 4)), []
        self._results: dict[int, Organ | Declined | None] = {}
        self.progress = progress or Progress()
        self.pacer, self._tracker, self._albums = self.progress.pacer, self.progress.tracker, self.progress.albums

    def push(self, frame: Frame) -> list[Followed]:
        if self.pacer.wants(frame.index, frame.time_s):
            return self._look_at(frame)
        self._passed_over = frame
        return []

    def dwell(self, frame: Frame) -> list[Followed]:
        """For the latest frame, if it stayed unchanged for a while. What it shows is then no flicker."""
        first = self._look_at(frame) if self._passed_over else []
        return first + self._look_at(frame)

    def _look_at(self, frame: Frame) -> list[Followed]:
        self._passed_over = None
        look, motion = self.pacer.look(frame.index, frame.time_s, frame.image)
        return self.absorb(frame.image, look, motion, self.find(frame.image))

    def find(self, image: Image) -> Detections:
        found = self._examiner.find(image, FAINT_SHARE * self._sure_score)
        is_steady = found.scores >= STEADY_SHARE * self._sure_score
        if self._examiner.is_close_up(image, found[is_steady]):
            return found[~is_steady] + whole_frame((image.shape[1], image.shape[0]))
        return found

    def absorb(self, image: Image, look: Look, motion: Motion | None, found: Detections) -> list[Followed]:
        swapped = take_swapped(self._tracker, self._albums, look, found) if self._is_shown_slices else []
        seen, forgotten = self._tracker.update(look, motion, self._vouched(found), STEADY_SHARE * self._sure_score)
        forgotten += swapped
        found = found[np.array(list(seen), int)]
        self._seen = found.boxes, [track.number for track in seen.values()]
        self._assess(image, look, found, list(seen.values()))
        if self._live:
            mark_replaced(self._tracker, self._albums, look, found)
        finished = self._finish([track for track in self._tracker.tracks if self._is_due(track, look)], forgotten)
        for track in forgotten:
            del self._albums[track.number]
            self._results.pop(track.number, None)
        return finished

    def in_view(self) -> tuple[Array, list[Organ | Declined | None]]:
        """The boxes of the latest look, each with its best result so far."""
        boxes, numbers = self._seen
        views = [self._albums[number].views if number in self._albums else [] for number in numbers]
        return boxes, [
            (best[0].organ or best[0].declined) if best else self._results.get(number)
            for number, best in zip(numbers, views, strict=True)
        ]

    def flush(self) -> list[Followed]:
        """The organs that are still open. Any that stay in view are not given again."""
        last = self._look_at(self._passed_over) if self._passed_over else []
        return last + self._finish(self._tracker.tracks, [])

    def _vouched(self, found: Detections) -> Detections:
        """A close-up has no score, but the assessor has seen an organ in it."""
        return Detections(found.boxes, np.where(found.scores > 0, found.scores, self._sure_score))

    def _assess(self, image: Image, look: Look, found: Detections, seen: list[Track]) -> None:
        albums = [self._albums.setdefault(track.number, Album()) for track in seen]
        is_whole = are_whole(found.boxes, look.size_wh).tolist()
        placing = placings(self._vouched(found), look.size_wh).tolist()
        chosen = [at for at, album in enumerate(albums) if album.wants(is_whole[at], placing[at], look.clock_s)]
        if self._live:
            chosen.sort(key=lambda index: albums[index].tries)
            del chosen[max(LIVE_ASSESSMENTS, sum(not albums[index].tries for index in chosen)) :]
        if not chosen:
            return
        capped = bool(found.capped and found.scores.min() >= STEADY_SHARE * self._sure_score)
        verdicts = self._examiner.measure(image, found[np.array(chosen)], spread=self._live)
        for index, verdict in zip(chosen, verdicts, strict=True):
            if isinstance(verdict, Organ) and self._lies_on_another(verdict, seen[index], seen):
                verdict = None
            view = View(
                frame=look.frame,
                time_s=look.time_s,
                capped=capped,
                is_whole=is_whole[index],
                placing=placing[index],
                organ=verdict if isinstance(verdict, Organ) else None,
                declined=verdict if isinstance(verdict, Declined) else None,
            )
            albums[index].add(view, seen[index].box, look.clock_s)

    def _lies_on_another(self, organ: Organ, track: Track, seen: list[Track]) -> bool:
        """The finder may box the dead half of a leaf too. That shows best now, while both boxes are fresh."""
        own = boxes_of([track])
        around = np.flatnonzero(box_overlap(boxes_of(seen), own) > 0.5 * box_areas(own))
        wholes = [rival for rival in (seen[index] for index in around) if rival.evidence > 1.6 * track.evidence]
        albums = [(self._albums[rival.number], rival.box) for rival in wholes]
        return is_part_of(organ, [album.tissue(box) for album, box in albums if album.outline is not None])

    def _is_due(self, track: Track, look: Look) -> bool:
        """One that was never seen well waits until it is forgotten, since it may yet come back into view."""
        album = self._albums[track.number]
        if track.seen_frame != look.frame:
            # A single sighting waits too, until it is clear whether the scene was lost for good.
            return album.is_well_seen and track.sightings > 1 and look.clock_s - track.seen_s >= GONE_S
        if not self._live or look.clock_s - track.resting_since_s < SETTLE_S:
            return False
        fills_frame = box_areas(boxes_of([track]))[0] >= look.size_wh[0] * look.size_wh[1] / 2
        return sum(bool(view.organ) and (view.is_whole or fills_frame) for view in album.views) == VIEWS_COMBINED

    def _finish(self, due: list[Track], forgotten: list[Track]) -> list[Followed]:
        ready = [track for track in (*forgotten, *due) if self._albums[track.number].views and self._is_organ(track)]
        if not ready:
            return []
        organs = [track for track in (*forgotten, *self._tracker.tracks) if self._is_organ(track)]
        by_scene = defaultdict(list)
        for track in organs:
            if self._albums[track.number].outline is not None:
                by_scene[track.scene].append(track)
        finished = []
        for track in sorted(ready, key=lambda track: track.number):
            album = self._albums[track.number]
            if not self._is_double(track, by_scene[track.scene]):
                finished.append(Followed(track.number, track.frames, view := album.best()))
                if self._live:
                    self._results[track.number] = view.organ or view.declined
            else:
                by_scene[track.scene] = [rival for rival in by_scene[track.scene] if rival is not track]
                album.outline = None
            album.is_reported, album.views = True, []
        return finished

    def _is_organ(self, track: Track) -> bool:
        album = self._albums[track.number]
        mean_score = track.evidence / (track.sightings + track.misses / 4)
        if track.is_flicker or album.votes < 0 or mean_score < STEADY_SHARE * self._sure_score:
            return False
        is_steady = track.sightings >= STEADY_SIGHTINGS and album.fill >= STEADY_FILL
        return is_steady or track.best_score >= self._sure_score

    def _is_double(self, track: Track, rivals: list[Track]) -> bool:
        """Whether it lies on other organs, as a part of one, a lost thread of one, or a box around several does."""
        overlaps = box_overlap(boxes_of(rivals), boxes_of([track]))
        others = [
            self._albums[rival.number].tissue(rival.box)
            for rival in (rivals[index] for index in np.flatnonzero(overlaps))
            if rival is not track and self._outranks(rival, track)
        ]
        return is_part_of(self._albums[track.number].tissue(track.box), others)

    def _outranks(self, rival: Track, track: Track) -> bool:
        if rival.is_replaced != track.is_replaced:  # they were there at different times
            return False
        if self._albums[track.number].outline is None:
            return True
        theirs, own = box_areas(boxes_of([rival, track])).tolist()
        is_larger = (theirs, rival.number) > (own, track.number)
        return self._albums[rival.number].is_reported or rival.evidence > track.evidence * (0.6 if is_larger else 1.6)

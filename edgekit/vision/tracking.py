"""Keeping each organ's identity from one look to the next."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edgekit.records import Array, Mask
from edgekit.vision.boxes import box_areas
from edgekit.vision.detections import Detections
from edgekit.vision.matching import NEARBY, affinities, are_whole, clipped, cut_edges, extended, face, likeness
from edgekit.vision.motion import Motion
from edgekit.vision.pacing import SCENE_MEMORY_S, Look

MEMORY_S = 60.0
"""How long an organ is remembered unseen, while it lies within a frame's length of the view."""
ABSENCE_S = 0.5
"""Unseen for longer, an organ must also look the same: another may have been put in its place."""
_LIKENESS_AFTER_ABSENCE, _LIKENESS_AFTER_JOLT = 0.6, 0.45
_RESTING_SHARE = 0.15
"""Of its size. An organ that stays within this of one place is at rest."""


@dataclass(slots=True, kw_only=True)
class Track:
    """One organ, or what the finder took for one."""

    number: int
    scene: int
    box: tuple[float, ...]
    """In the latest look at its scene, including any part that has left the frame."""
    face: Mask
    unseen_edges: tuple[bool, ...] = (True,) * 4
    """Those of the box that have never been in view."""
    sightings: int = 0
    misses: int = 0
    """Looks that showed its place, in which the finder did not see it."""
    best_score: float = 0.0
    evidence: float = 0.0
    """The sum of its scores."""
    frames: int = 0
    """In which it was seen, with those passed over between one sighting and the next."""
    seen_frame: int = -1
    seen_s: float = 0.0
    least_likeness: float | None = None
    """Set while there is reason to doubt that the next box in its place shows it."""
    is_replaced: bool = False
    rest_xy: tuple[float, ...] = (np.inf, np.inf)
    resting_since_s: float = 0.0

    @property
    def is_flicker(self) -> bool:
        return self.sightings == 1 and self.misses > 0


class Update(NamedTuple):
    seen: dict[int, Track]
    """By the index of its box."""
    forgotten: list[Track]


@dataclass(slots=True)
class Tracker:
    """Its memory depends on how many organs are near the view, and not on how long they stay."""

    tracks: list[Track] = field(default_factory=list)
    count: int = 0
    frame: int = -1
    scene: int = -1

    def update(self, look: Look, motion: Motion | None, found: Detections, least_score: float) -> Update:
        """A box with less than `least_score` can continue a track, but not begin one."""
        self._predict(look, motion)
        known = self._match(look, found)
        for track in self.tracks:
            # A scene that is taken up again shows that the looks in between were a mere upset.
            if look.scene < track.scene <= self.scene:
                track.misses += 1
        kept = [index for index, score in enumerate(found.scores.tolist()) if index in known or score >= least_score]
        seen = [known.get(index) or self._begin(look, motion, found.boxes[index]) for index in kept]
        found = found[np.array(kept, int)]
        is_cut = cut_edges(found.boxes, look.size_wh)
        for track, box, edges, score in zip(seen, found.boxes, is_cut, found.scores.tolist(), strict=True):
            self._sight(track, look, box.astype(float), edges, score)
        boxes = boxes_of(self.tracks)
        for track, in_view in zip(self.tracks, _mostly_in_view(boxes, look.size_wh).tolist(), strict=True):
            # After a while it may simply have been taken away, which does not make it less real.
            is_recent = track.seen_frame == self.frame or 0 < look.clock_s - track.seen_s <= 2 * ABSENCE_S
            track.misses += in_view and track.scene == look.scene and is_recent
        self.frame, self.scene = look.frame, look.scene
        forgotten = [track for track in self.tracks if _is_forgotten(track, look)]
        self.tracks = [track for track in self.tracks if not _is_forgotten(track, look)]
        return Update(dict(zip(kept, seen, strict=True)), forgotten)

    def _predict(self, look: Look, motion: Motion | None) -> None:
        boxes = boxes_of(self.tracks)
        moved, disturbed = (motion.carry(boxes), motion.disturbs(boxes)) if motion else (boxes, np.ones(len(boxes)))
        for track, box, is_disturbed in zip(self.tracks, moved.tolist(), disturbed.tolist(), strict=True):
            if track.scene == look.scene:
                track.box = tuple(box)
            if track.seen_frame != self.frame and look.clock_s - track.seen_s > ABSENCE_S:
                track.least_likeness = _LIKENESS_AFTER_ABSENCE
            elif is_disturbed:
                track.least_likeness = track.least_likeness or _LIKENESS_AFTER_JOLT

    def _match(self, look: Look, found: Detections) -> dict[int, Track]:
        """The best pairs first, and tracks that have proved themselves before those that have not."""
        tracks = [track for track in self.tracks if track.scene in (look.scene, self.scene)]
        unseen_edges = np.array([track.unseen_edges for track in tracks], bool).reshape(-1, 4)
        affinity = affinities(boxes_of(tracks), unseen_edges, found.boxes, look.size_wh)
        trust = np.array([min(track.sightings, 3) + 3 for track in tracks])
        merit = affinity * trust[:, None] * (1 + found.scores)
        is_whole = are_whole(found.boxes, look.size_wh)
        rows, columns = np.nonzero(affinity)
        order = np.argsort(-merit[rows, columns], kind="stable")
        known: dict[int, Track] = {}
        taken = set()
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            if row in taken or column in known:
                continue
            track, box = tracks[row], found.boxes[column]
            if affinity[row, column] <= NEARBY:  # it would have to move of its own accord, and quickly
                if track.seen_frame != self.frame or likeness(track.face, look, box) < 0.8:
                    continue
            elif track.scene != look.scene:
                if likeness(track.face, look, box) < 0.75:
                    continue
            elif is_whole[column] and _looks_different(track, look, box):
                track.is_replaced |= bool(affinity[row, column] > 0.5)
                continue
            known[column] = track
            taken.add(row)
        return known

    def _begin(self, look: Look, motion: Motion | None, box: Array) -> Track:
        self.count += 1
        track = Track(number=self.count, scene=look.scene, box=tuple(box.tolist()), face=face(look, box))
        if motion:
            track.misses = int(_mostly_in_view(motion.came_from(box.reshape(2, 2)).reshape(1, 4), look.size_wh)[0])
        self.tracks.append(track)
        return track

    def _sight(self, track: Track, look: Look, box: Array, is_cut: Array, score: float) -> None:
        track.frames += look.frame - self.frame if track.sightings and track.seen_frame == self.frame else 1
        track.sightings += 1
        track.scene, track.seen_frame, track.seen_s = look.scene, look.frame, look.clock_s
        track.best_score, track.evidence = max(track.best_score, score), track.evidence + score
        if any(track.unseen_edges) or not is_cut.any():
            track.face, track.least_likeness, track.is_replaced = face(look, box), None, False
        track.unseen_edges = tuple((is_cut & track.unseen_edges).tolist())
        whole = extended(box, is_cut, np.array(track.box))
        track.box = tuple(whole.clip(np.negative(look.size_wh * 2), np.multiply(look.size_wh * 2, 2)).tolist())
        centre = (box[:2] + box[2:]) / 2
        if np.abs(centre - track.rest_xy).max() > _RESTING_SHARE * (box[2:] - box[:2]).max():
            track.rest_xy, track.resting_since_s = tuple(centre.tolist()), look.clock_s


def boxes_of(tracks: list[Track]) -> Array:
    return np.array([track.box for track in tracks]).reshape(-1, 4)


def _looks_different(track: Track, look: Look, box: Array) -> bool:
    if track.least_likeness is None or any(track.unseen_edges):
        return False
    return likeness(track.face, look, box) < track.least_likeness


def _mostly_in_view(boxes: Array, size_wh: tuple[int, int]) -> Array:
    return np.asarray(box_areas(clipped(boxes, size_wh)) > 0.8 * box_areas(boxes))


def _is_forgotten(track: Track, look: Look) -> bool:
    if track.scene != look.scene or track.is_replaced or track.sightings == 1:
        return look.clock_s - track.seen_s > SCENE_MEMORY_S
    left, top, right, bottom = track.box
    width, height = look.size_wh
    is_near = right > -width and left < 2 * width and bottom > -height and top < 2 * height
    return not is_near or look.clock_s - track.seen_s > MEMORY_S

"""Organs that are shown to a live camera in turn, each in the place of the last."""

from collections.abc import Mapping

import numpy as np

from edgekit.runtime.views import Album
from edgekit.vision.boxes import box_overlap
from edgekit.vision.detections import Detections
from edgekit.vision.matching import are_whole, likeness
from edgekit.vision.pacing import Look
from edgekit.vision.tracking import Track, Tracker, boxes_of

_SAME_SLICE = 0.65
"""The least likeness from one look to the next of a slice that stays."""
_SAME_ORGAN = 0.45
_RESTING_S = 0.5


def take_swapped(tracker: Tracker, albums: Mapping[int, Album], look: Look, found: Detections) -> list[Track]:
    """Takes from the tracker each slice that this look shows nowhere. Clean ones look too alike to be remembered."""
    gone = {
        track.number: track
        for track in _shown(tracker, albums, look)
        if all(likeness(track.face, look, box) < _SAME_SLICE for box in (np.array(track.box), *found.boxes))
    }
    tracker.tracks = [track for track in tracker.tracks if track.number not in gone]
    return list(gone.values())


def mark_replaced(tracker: Tracker, albums: Mapping[int, Album], look: Look, found: Detections) -> None:
    """After an update. An organ that lies across the place of the one before would otherwise pass for a part of it."""
    for track in _shown(tracker, albums, look):
        if track.seen_frame != look.frame and box_overlap(boxes_of([track]), found.boxes).any():
            track.is_replaced |= likeness(track.face, look, np.array(track.box)) < _SAME_ORGAN


def _shown(tracker: Tracker, albums: Mapping[int, Album], look: Look) -> list[Track]:
    """Those that have their row, and were at rest and whole in view when last seen."""
    return [
        track
        for track in tracker.tracks
        if track.seen_s - track.resting_since_s >= _RESTING_S
        and albums[track.number].is_reported
        and are_whole(boxes_of([track]), look.size_wh)[0]
    ]

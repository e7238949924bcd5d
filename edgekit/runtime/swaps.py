"""Root slices that are shown to a camera in turn. Clean ones look so alike that a tracker takes them for one."""

from collections.abc import Mapping

import numpy as np

from edgekit.runtime.views import Album
from edgekit.vision.detections import Detections
from edgekit.vision.matching import are_whole, likeness
from edgekit.vision.pacing import Look
from edgekit.vision.tracking import Track, Tracker

_SAME_SLICE = 0.65
"""The least likeness from one look to the next of a slice that stays."""
_RESTING_S = 0.5


def take_swapped(tracker: Tracker, albums: Mapping[int, Album], look: Look, found: Detections) -> list[Track]:
    """Takes from the tracker each slice that has its row and was at rest, and which this look shows nowhere."""

    def is_gone(track: Track) -> bool:
        box = np.array([track.box])
        if not albums[track.number].is_reported or track.seen_s - track.resting_since_s < _RESTING_S:
            return False
        if not are_whole(box, look.size_wh)[0]:
            return False
        return all(likeness(track.face, look, place) < _SAME_SLICE for place in (*box, *found.boxes))

    gone = {track.number: track for track in tracker.tracks if is_gone(track)}
    tracker.tracks = [track for track in tracker.tracks if track.number not in gone]
    return list(gone.values())

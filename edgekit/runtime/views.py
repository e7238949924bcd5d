"""The few best views of one organ, and the one result that they give."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from edgekit.records import Array, Declined, Mask, Organ
from edgekit.runtime.doubles import GRID, Tissue
from edgekit.vision.boxes import box_areas
from edgekit.vision.detections import Detections

VIEWS_COMBINED = 3
_WORTH_ANOTHER_TRY = 1.2
"""How much better placed a view must be than the best one kept."""
_RETRY_S_PER_TRY, _LONGEST_RETRY_S = 0.3, 5.0
"""An organ that stays is tried again, ever more seldom, because the focus or the light may have improved."""
_CUT_VOTE = 0.1


@dataclass(frozen=True, slots=True, kw_only=True)
class View:
    """An organ in one frame: either measured or declined."""

    frame: int
    time_s: float | None
    capped: bool
    is_whole: bool
    placing: float
    organ: Organ | None = None
    declined: Declined | None = None

    @property
    def rank(self) -> tuple[bool, bool, float]:
        sharpness = math.sqrt(max(self.organ.sharpness, 0)) if self.organ else 1
        return self.organ is not None, self.is_whole, self.placing * sharpness


def placings(found: Detections, size_wh: tuple[int, int]) -> Array:
    """Higher for a box that is larger, surer, and nearer the middle, where the camera is right above it."""
    off_centre = np.hypot(*(found.boxes[:, :2] + found.boxes[:, 2:] - size_wh).T) / math.hypot(*size_wh)
    return np.asarray(np.sqrt(box_areas(found.boxes)) * found.scores * (1 - 0.6 * off_centre))


@dataclass(slots=True)
class Album:
    """What the assessor has made of one track so far."""

    views: list[View] = field(default_factory=list)
    """Best first. Emptied once the organ has been reported."""
    tries: int = 0
    tried_s: float = 0.0
    votes: float = 0.0
    """Views that showed an organ of its own, less those that did not."""
    is_reported: bool = False
    outline: Mask | None = None
    outline_window: tuple[float, ...] = (0, 0, 1, 1)
    """In units of the track's box, so that the outline moves with it."""

    @property
    def is_well_seen(self) -> bool:
        return bool(self.views) and self.views[0].rank[:2] == (True, True)

    @property
    def fill(self) -> float:
        """The share of the best view's crop that is organ."""
        return 0.0 if self.outline is None else int(np.count_nonzero(self.outline)) / self.outline.size

    def wants(self, is_whole: bool, placing: float, clock_s: float) -> bool:
        if self.is_reported or (self.is_well_seen and not is_whole):
            return False
        if clock_s - self.tried_s >= min(_RETRY_S_PER_TRY * self.tries, _LONGEST_RETRY_S):
            return True
        peers = [view.placing for view in self.views if view.organ and view.is_whole == is_whole]
        if len(peers) < VIEWS_COMBINED:
            return self.votes > -VIEWS_COMBINED
        return placing > _WORTH_ANOTHER_TRY * max(peers)

    def add(self, view: View, track_box: tuple[float, ...], clock_s: float) -> None:
        """A view with neither an organ nor a reason is a vote against."""
        self.tries, self.tried_s = self.tries + 1, clock_s
        weight = 1 if view.is_whole else _CUT_VOTE
        if not (view.organ or view.declined):
            self.votes -= weight
            return
        self.votes += weight if view.organ else 0
        self.views = sorted([*self.views, view], key=lambda each: each.rank, reverse=True)[:VIEWS_COMBINED]
        if view.organ and view is self.views[0]:
            origin, size = _origin_and_size(track_box)
            self.outline = cv2.resize(view.organ.mask, (2 * GRID, 2 * GRID), interpolation=cv2.INTER_NEAREST_EXACT)
            self.outline_window = tuple(((view.organ.window_xyxy - origin) / size).tolist())

    def tissue(self, track_box: tuple[float, ...]) -> Tissue:
        """Where the organ is now. One that was never measured fills its box."""
        origin, size = _origin_and_size(track_box)
        outline = np.ones((1, 1), np.uint8) if self.outline is None else self.outline
        return Tissue(tuple((origin + size * self.outline_window).tolist()), outline)

    def best(self) -> View:
        """Of the best views, the one with the median severity, under the label that most of them give.

        So one bad view decides nothing, and the row's severity is still that of the mask which is kept with it.
        """
        peers = [view for view in self.views if view.rank[:2] == self.views[0].rank[:2]]
        organs = [view.organ for view in peers if view.organ]
        if len(organs) < VIEWS_COMBINED:
            return peers[0]
        median = sorted(organ.severity_pct for organ in organs)[len(organs) // 2]
        view, organ = next(pair for pair in zip(peers, organs, strict=True) if pair[1].severity_pct == median)
        [(label, _)] = Counter(each.label for each in (organ, *(o for o in organs if o is not organ))).most_common(1)
        voter = next(each for each in (organ, *organs) if each.label == label)
        return replace(view, organ=replace(organ, label=label, confidence=voter.confidence, reason=voter.reason))


def _origin_and_size(box: tuple[float, ...]) -> tuple[Array, Array]:
    left, top, right, bottom = box
    return np.array([left, top] * 2), np.maximum([right - left, bottom - top] * 2, 1)

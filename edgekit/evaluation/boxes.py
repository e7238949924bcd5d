"""The finder's box AP50, gathered photo by photo."""

from dataclasses import dataclass, field

import numpy as np

from edgekit.records import Array, Boxes
from edgekit.scoring.agreement import average_precision, match_boxes
from edgekit.scoring.bootstrap import Interval, bootstrap_interval
from edgekit.vision.detections import Detections

AP_MIN_SCORE = 0.05
"""Average precision needs the doubtful boxes too, which scouting leaves out."""


@dataclass
class BoxTally:
    scores: list[float] = field(default_factory=list)
    hits: list[bool] = field(default_factory=list)
    true_count: int = 0
    photos: list[tuple[range, int]] = field(default_factory=list)
    """Each photo's places in `scores` and `hits`, and its count of true boxes."""

    def add(self, found: Detections, truth: Boxes) -> None:
        self.photos.append((range(len(self.scores), len(self.scores) + len(found)), len(truth)))
        self.scores += found.scores.tolist()
        self.hits += match_boxes(found.boxes, truth).tolist()
        self.true_count += len(truth)

    def ap50(self) -> float | None:
        return average_precision(np.array(self.scores), np.array(self.hits, bool), self.true_count)

    def ap50_interval(self) -> Interval | None:
        """Whole photos are resampled, since the boxes of one photo are not independent."""
        scores, hits = np.array(self.scores), np.array(self.hits, bool)
        places = [np.array(each, int) for each, _ in self.photos]
        true_counts = np.array([count for _, count in self.photos])

        def ap50(draw: Array) -> float | None:
            boxes = np.concatenate([places[photo] for photo in draw])
            return average_precision(scores[boxes], hits[boxes], int(true_counts[draw].sum()))

        return bootstrap_interval(len(places), lambda draws: [ap50(draw) for draw in draws])

    def f1(self, min_scores: Array) -> Array:
        """F1 if only the boxes from each of these scores up were kept."""
        kept = np.array(self.scores)[None] >= min_scores[:, None]
        return np.asarray(2 * (kept & np.array(self.hits, bool)).sum(1) / np.maximum(kept.sum(1) + self.true_count, 1))

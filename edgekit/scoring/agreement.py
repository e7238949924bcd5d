"""How well measurements agree with the truth. A statistic that the data cannot define is None, never 0 or 1."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edgekit.records import Array


def concordance(first: ArrayLike, second: ArrayLike) -> float | None:
    """Lin's concordance correlation coefficient, which falls with bias as well as with scatter."""
    x, y = np.asarray(first, np.float64), np.asarray(second, np.float64)
    return None if len(x) < 2 or np.isnan(value := concordances(x, y)) else float(value)


def concordances(x: Array, y: Array) -> Array:
    """`concordance` along the last axis, with NaN for None."""
    x_mean, y_mean = x.mean(axis=-1), y.mean(axis=-1)
    covariance = np.mean((x - x_mean[..., None]) * (y - y_mean[..., None]), axis=-1)
    spread = x.var(axis=-1) + y.var(axis=-1) + (x_mean - y_mean) ** 2
    return np.asarray(2 * covariance / np.where(spread == 0, np.nan, spread))


def known_pairs(pairs: Iterable[tuple[float | None, float | None]]) -> tuple[Array, Array]:
    """The first and the second values of the pairs that have both."""
    first, second = np.array([pair for pair in pairs if None not in pair], float).reshape(-1, 2).T
    return first, second


def confusion_matrix(truth: Array, predicted: Array, count: int) -> Array:
    """Rows are true classes, columns predicted ones."""
    pairs = truth.ravel().astype(np.intp) * count + predicted.ravel()
    return np.bincount(pairs, minlength=count * count).reshape(count, count)


def class_ious(confusion: Array) -> list[float | None]:
    unions = confusion.sum(axis=0) + confusion.sum(axis=1) - confusion.diagonal()
    return [float(hits / union) if union else None for hits, union in zip(confusion.diagonal(), unions, strict=True)]


def dice_from_iou(iou: float | None) -> float | None:
    return None if iou is None else 2 * iou / (1 + iou)


def mean_of_known(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def match_boxes(found: Array, truth: Array, min_iou: float = 0.5) -> Array:
    """For boxes in order of falling score, whether each claims a true box that no better one has claimed."""
    from edgekit.vision.boxes import box_iou  # OpenCV is slow to load, and a table needs none

    overlaps = box_iou(found, truth)
    hits = np.zeros(len(found), bool)
    for index, row in enumerate(overlaps if len(truth) else []):
        if row[best := row.argmax()] >= min_iou:
            hits[index] = True
            overlaps[:, best] = 0
    return hits


def average_precision(scores: Array, hits: Array, true_count: int) -> float | None:
    """Area under the precision-recall curve, sampled at 101 recalls as COCO does."""
    if true_count == 0:
        return None
    found = np.cumsum(hits[np.argsort(-scores, kind="stable")])
    precision = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
    reached = np.searchsorted(found / true_count, np.linspace(0, 1, 101) - 1e-9)
    return float(np.append(precision, 0)[reached].mean())

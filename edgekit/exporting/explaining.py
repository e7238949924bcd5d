"""Calibrating the explanation: what is normal on a healthy leaf, and which maps speak for each class."""

from dataclasses import dataclass

import numpy as np

from edgekit.backends.host import HostNetwork
from edgekit.errors import ExportError
from edgekit.manifest import Explanation
from edgekit.records import HEALTHY, Array, Image
from edgekit.training.assessor_examples import AssessorExamples, teaches_assessor
from edgekit.training.corpus import Corpus
from edgekit.training.validation import spread_over
from edgekit.vision.explanation import interior
from edgekit.vision.masks import decode_mask
from edgekit.vision.steps import Steps

SIGMAS = 3
TOP_K = 3
_LEAVES = 160
_HIDDEN_LEAVES = 96
_HIDDEN_SHARE = 0.1
_FAVOUR_THE_BEST = 4
"""A power. Maps of edges and veins are active on every leaf, and would outweigh a better map that is seldom active."""


@dataclass(frozen=True)
class _Seen:
    levels: Image
    features: Array
    tissue: Array
    odds: Array


def calibrate_explanation(
    assessor: HostNetwork,
    steps: Steps,
    examples: AssessorExamples,
    corpus: Corpus,
) -> Explanation:
    """`assessor` is a float graph with features. Thresholds fall on `steps`, where INT8 is exact."""

    def see(levels: Image) -> _Seen:
        organ, lesion, classes, features = (output[0] for output in assessor.run(levels[None]))
        return _Seen(levels, features, interior(decode_mask(organ, lesion, 0), len(features)), _odds(classes))

    samples = [sample for sample in corpus.samples("train") if teaches_assessor(sample) and sample.boxes != ()]
    samples = samples or [sample for sample in corpus.samples("train") if sample.boxes]
    healthy = [sample for sample in samples if corpus.is_healthy(sample)]
    others = [sample for sample in samples if not corpus.is_healthy(sample)]
    # Data without a healthy class still has healthy tissue.
    normal = (see(examples.plain(sample)["levels"]) for sample in spread_over(healthy or others, _LEAVES))
    pixels = np.vstack([each.features[each.tissue == HEALTHY][::5] for each in normal])
    if len(pixels) < 2:
        raise ExportError("the assessor finds no healthy tissue in its own training photos; train it for longer")
    thresholds = steps.to_values(steps.to_bytes(pixels.mean(axis=0) + SIGMAS * pixels.std(axis=0)))
    # A map that is silent on healthy leaves would otherwise drown the rest with its first murmur.
    sigmas = np.maximum(pixels.std(axis=0), max(np.median(pixels.std(axis=0)) / 4, steps.scale))

    lost, sampled = np.zeros((len(corpus.recipe.classes), len(thresholds))), [np.zeros((1, len(thresholds)))]
    for sample in spread_over(others or healthy, _HIDDEN_LEAVES):
        if (seen := see(examples.plain(sample)["levels"])).tissue.any():
            excess = np.maximum(seen.features - thresholds, 0) * (seen.tissue > 0)[..., None]
            lost[seen.odds.argmax()] += _confidence_lost(assessor, seen, excess)
            sampled.append(excess[seen.tissue > 0][::5])
    excesses = np.vstack(sampled)
    when_stressed, when_healthy = excesses.mean(axis=0), np.maximum(pixels - thresholds, 0).mean(axis=0)
    lift = ((when_stressed - when_healthy) / (when_healthy + 1e-3 * sigmas)).clip(min=0)
    gains = _with_fallback(lost.clip(min=0) ** _FAVOUR_THE_BEST * lift, corpus) / sigmas
    return Explanation(
        thresholds=tuple(thresholds.tolist()),
        gains=tuple(tuple(_to_full_scale(row, excesses).tolist()) for row in gains),
        top_k=TOP_K,
    )


def _confidence_lost(assessor: HostNetwork, seen: _Seen, excess: Array) -> Array:
    """For each map: how much less sure of its class the assessor is, once what that map lights most is hidden."""
    inside = seen.tissue > 0
    lit = excess > np.quantile(excess[inside], 1 - _HIDDEN_SHARE, axis=0)
    stride = len(seen.levels) // len(inside)
    plain = np.median(seen.levels[::stride, ::stride][inside], axis=0).astype(np.uint8)
    lost = np.zeros(lit.shape[2])
    for index in np.flatnonzero(lit.any(axis=(0, 1))):
        hidden = seen.levels.copy()
        hidden[lit[..., index].repeat(stride, 0).repeat(stride, 1)] = plain
        lost[index] = seen.odds.max() - _odds(assessor.run(hidden[None])[2][0])[seen.odds.argmax()]
    return lost


def _odds(logits: Array) -> Array:
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits)))


def _with_fallback(relevance: Array, corpus: Corpus) -> Array:
    """A healthy leaf, or one of a class that no map speaks for, shows what speaks for any stress."""
    own = np.asarray(relevance.any(axis=1))
    if (healthy := corpus.class_of(corpus.recipe.healthy_class)) is not None:
        own[healthy] = False
    shares = relevance[own] / relevance[own].sum(axis=1, keepdims=True)
    return np.where(own[:, None], relevance, shares.mean(axis=0) if own.any() else 1.0)


def _to_full_scale(gains: Array, excesses: Array) -> Array:
    """Scale the gains so that a tenth of what the leading maps light up on stressed leaves reaches full brightness."""
    leading = np.argsort(-gains * excesses.sum(axis=0))[:TOP_K]
    levels = excesses[:, leading] @ gains[leading] / len(leading)
    return np.asarray(gains / (np.quantile(levels[levels > 0], 0.9) if levels.any() else gains.max()))

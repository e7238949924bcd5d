"""Calibrating the explanation: what is normal on a healthy leaf, and which maps speak for each class."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from edgekit.backends.host import HostNetwork
from edgekit.errors import ExportError
from edgekit.graphs.first_layer import FirstLayer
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


@dataclass(frozen=True)
class _Seen:
    levels: Image
    features: Array
    tissue: Array
    class_index: int


def calibrate_explanation(
    module: nn.Module,
    assessor: HostNetwork,
    layer: FirstLayer,
    steps: Steps,
    examples: AssessorExamples,
    corpus: Corpus,
) -> Explanation:
    """`assessor` is `module` as a float graph with features. Thresholds fall on `steps`, where INT8 is exact."""

    def see(levels: Image) -> _Seen:
        organ, lesion, classes, features = (output[0] for output in assessor.run(levels[None]))
        return _Seen(levels, features, interior(decode_mask(organ, lesion, 0), len(features)), int(classes.argmax()))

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

    relevance = np.zeros((len(corpus.recipe.classes), len(thresholds)))
    excesses = []
    for sample in spread_over(others or healthy, _LEAVES):
        seen = see(examples.plain(sample)["levels"])
        excess = np.maximum(seen.features - thresholds, 0) * (seen.tissue > 0)[..., None]
        relevance[seen.class_index] += (_sensitivity(module, layer, seen) * excess).sum(axis=(0, 1))
        excesses.append(excess[excess.any(axis=2)][::5].astype(np.float32))
    gains = _with_fallback(relevance.clip(min=0), corpus) / sigmas
    return Explanation(
        thresholds=tuple(thresholds.tolist()),
        gains=tuple(tuple(_to_full_scale(row, np.vstack(excesses)).tolist()) for row in gains),
        top_k=TOP_K,
    )


def _sensitivity(module: nn.Module, layer: FirstLayer, seen: _Seen) -> Array:
    """How fast the chosen class gains on the others as each activation of the first layer rises."""
    convolution = next(each for each in module.modules() if isinstance(each, nn.Conv2d))
    caught: list[Tensor] = []
    with convolution.register_forward_hook(lambda _layer, _inputs, output: caught.append(output)):
        logits = module(torch.from_numpy(seen.levels[None]))[2][0]
    (gradient,) = torch.autograd.grad(logits[seen.class_index] - logits.mean(), caught[0])
    # The folded batch norm lies between the convolution's output and the activation.
    kernel = convolution.weight.detach().numpy()
    norm_gain = (layer.kernel * kernel).sum(axis=(1, 2, 3)) / np.maximum(np.square(kernel).sum(axis=(1, 2, 3)), 1e-20)
    return np.asarray(gradient[0].permute(1, 2, 0).numpy() * norm_gain / np.maximum(np.square(norm_gain), 1e-20))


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

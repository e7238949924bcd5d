"""What export measures on real photos: INT8 ranges, and the thresholds of the finder and the lesion mask."""

from collections.abc import Collection, Sequence

import numpy as np
from onnx import ModelProto

from edgekit.backends.host import HostNetwork
from edgekit.backends.onnx_runtime import onnx_network
from edgekit.bundle import Ranges
from edgekit.graphs.editing import with_outputs
from edgekit.graphs.first_layer import first_convolution
from edgekit.graphs.quantize import quantized_tensors
from edgekit.records import Array, Image
from edgekit.scoring.agreement import concordance
from edgekit.training.assessor_examples import AssessorExamples
from edgekit.training.corpus import Corpus
from edgekit.training.validation import tally_boxes, val_samples
from edgekit.vision.masks import pack

CLIPPED_SHARE = 1e-4
"""Of a tensor's values, at each end. Covering the outliers too would double or treble the error of all the rest."""
LOGIT_LIMIT = 8.0
"""Logits further out decide nothing more, and would coarsen the steps near the threshold."""
_HEADS = ("centres", "edges", "organ", "lesion")
_VALUES_PER_TENSOR = 400_000
_SCORES = np.arange(0.3, 0.61, 0.02)
_LESION_THRESHOLDS = np.arange(-1.5, 1.51, 0.125)


def measure_ranges(model: ModelProto, inputs: Sequence[Image], unclipped: Collection[str] = ()) -> Ranges:
    """The tensors named in `unclipped` keep their outliers."""
    names = list(dict.fromkeys([first_convolution(model).input[0], *quantized_tensors(model)]))
    probe = onnx_network(with_outputs(model, names).SerializeToString(), "probe")
    heads = {node.input[0] for node in model.graph.node if node.output[0] in _HEADS}
    rng = np.random.default_rng(0)
    drawn: dict[str, list[Array]] = {name: [] for name in names}
    for levels in inputs:
        for name, tensor in zip(names, probe.run(levels[None]), strict=True):
            if name in heads:
                # In an answer, the rare extremes are the very peaks and spots that are sought.
                drawn[name].append(np.array([tensor.min(), tensor.max()]).clip(-LOGIT_LIMIT, LOGIT_LIMIT))
            elif name in unclipped:
                drawn[name].append(np.array([tensor.min(), tensor.max()]))
            else:
                drawn[name].append(tensor.ravel()[rng.integers(tensor.size, size=_VALUES_PER_TENSOR // len(inputs))])
    limits = {
        name: np.quantile(np.hstack(values), (CLIPPED_SHARE, 1 - CLIPPED_SHARE)) for name, values in drawn.items()
    }
    return {name: (float(low), float(high)) for name, (low, high) in limits.items()}


def tune_min_score(finder: HostNetwork, corpus: Corpus) -> float:
    """The score from which a box counts: the lowest whose mean F1 on the val split is within 0.005 of the best.

    Of equals the lowest, because the doubtful leaves are often the worst diseased ones.
    """
    f1 = np.mean([tally.f1(_SCORES) for tally in tally_boxes(finder, corpus)] or [np.zeros(len(_SCORES))], axis=0)
    return round(float(_SCORES[np.argmax(f1 >= f1.max() - 0.005)]), 2)


def tune_lesion_threshold(assessor: HostNetwork, corpus: Corpus, examples: AssessorExamples, default: float) -> float:
    """The lesion logit with the best sum of lesion IoU and severity concordance on the val split."""
    rows = [
        _lesion_counts(assessor, examples.plain(sample))
        for each_pack in corpus.packs
        for sample in val_samples(
            each_pack, lambda sample: sample.has_outline and corpus.load(sample).lesion is not None
        )
    ]
    merit = _merits(rows) if rows else np.zeros(len(_LESION_THRESHOLDS))
    return float(_LESION_THRESHOLDS[np.argmax(merit - 1e-6 * np.abs(_LESION_THRESHOLDS - default))])


def _lesion_counts(assessor: HostNetwork, example: dict[str, Array]) -> Array:
    """Per threshold: pixels found and true, found or true; then the severity found, and the true one."""
    organ, lesion, *_ = (output[0] for output in assessor.run(example["levels"][None]))
    found = (lesion > _LESION_THRESHOLDS[:, None, None, None]) & (organ > 0)
    truth = pack(example["lesion"]) > 127
    counts = [each.sum(axis=(1, 2, 3)) for each in (found & truth, found | truth, found)]
    true_share = example["lesion"].sum() / max(example["organ"].sum(), 1)
    return np.array([*counts[:2], counts[2] / max((organ > 0).sum(), 1), np.full(len(found), true_share)])


def _merits(rows: Sequence[Array]) -> Array:
    shared, either, found, true = np.transpose(rows, (1, 2, 0))
    agreement = [concordance(first, second) or 0 for first, second in zip(found, true, strict=True)]
    return np.asarray(shared.sum(axis=1) / np.maximum(either.sum(axis=1), 1) + agreement)

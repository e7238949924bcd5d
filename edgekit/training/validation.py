"""Scores on the val split, by which the best checkpoint is chosen."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from edgekit.backends.host import HostNetwork, look
from edgekit.datasets.samples import Sample
from edgekit.evaluation.boxes import AP_MIN_SCORE, BoxTally
from edgekit.records import Array, Image
from edgekit.runtime.finding import find_organs
from edgekit.scoring.agreement import mean_of_known
from edgekit.stopwatch import Stopwatch
from edgekit.training.assessor_examples import NO_CLASS, AssessorExamples, teaches_assessor
from edgekit.training.corpus import Corpus, Pack
from edgekit.vision.detections import Detections
from edgekit.vision.masks import unpack

T = TypeVar("T")

MAX_PHOTOS_PER_PACK = 200


def as_host_network(module: nn.Module) -> HostNetwork:
    def run(levels: Array) -> list[Array]:
        with torch.inference_mode():
            outputs = module(torch.from_numpy(levels).to(next(module.parameters()).device))
        return [output.contiguous().cpu().numpy() for output in outputs]

    return HostNetwork(run, "pytorch")


def find(finder: HostNetwork, image: Image, size_px: int) -> Detections:
    height, width = image.shape[:2]
    return find_organs(partial(look, finder, image, watch=Stopwatch()), width, height, size_px, AP_MIN_SCORE)


def spread_over(samples: Sequence[T], count: int) -> list[T]:
    """At most `count`, evenly spaced, since samples come sorted by class."""
    return [samples[index] for index in np.linspace(0, len(samples) - 1, min(count, len(samples))).astype(int)]


def val_samples(pack: Pack, usable: Callable[[Sample], bool]) -> list[Sample]:
    return spread_over([sample for sample in pack.split("val") if usable(sample)], MAX_PHOTOS_PER_PACK)


def tally_boxes(finder: HostNetwork, corpus: Corpus) -> list[BoxTally]:
    """One tally for each pack in which the organs are marked."""
    tallies = []
    for pack in corpus.packs:
        tally = BoxTally()
        if pack.source.finder != 0 and not pack.source.unmarked_organs:
            for labelled in map(corpus.load, val_samples(pack, lambda sample: sample.has_boxes)):
                assert labelled.boxes is not None
                tally.add(find(finder, labelled.image, corpus.recipe.finder.size_px), labelled.boxes)
        if tally.true_count:
            tallies.append(tally)
    return tallies


def finder_score(finder: HostNetwork, corpus: Corpus) -> float:
    """Box AP50, averaged over packs."""
    return mean_of_known([tally.ap50() for tally in tally_boxes(finder, corpus)]) or 0.0


def assessor_score(assessor: HostNetwork, corpus: Corpus, examples: AssessorExamples) -> float:
    """The mean of outline IoU, lesion IoU and accuracy, each averaged over the packs that can tell."""
    per_pack = []
    for pack in corpus.packs:
        hits, chances = np.zeros((2, 3))
        for sample in val_samples(pack, teaches_assessor) if pack.source.assessor != 0 else []:
            example = examples.plain(sample)
            *masks, classes = assessor.run(example["levels"][None])
            for index, name in enumerate(("organ", "lesion") if sample.mask else ("organ",)):
                known = example[f"{name}_weight"] > 127
                found, truth = unpack(masks[index][0] > 0).view(bool)[known], example[name][known] > 127
                hits[index] += (found & truth).sum()
                chances[index] += (found | truth).sum() * (sample.boxes != ())
            hits[2] += classes[0].argmax() == example["label"]
            chances[2] += example["label"] != NO_CLASS
        per_pack.append([hit / chance if chance else None for hit, chance in zip(hits, chances, strict=True)])
    return mean_of_known([mean_of_known(column) for column in zip(*per_pack, strict=True)]) or 0.0

"""Running a bundle's networks, before there is a bundle, on the run's validation photos."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from edgekit.backends.papers import Networks, host_backend
from edgekit.datasets.samples import Sample
from edgekit.evaluation.accuracy import Accuracy, measure_accuracy
from edgekit.manifest import Manifest
from edgekit.runtime.pipeline import Examiner
from edgekit.training.assessor_examples import teaches_assessor
from edgekit.training.corpus import Corpus
from edgekit.training.validation import val_samples

Scorer = Callable[[Networks], Accuracy]


def examining(manifest: Manifest, networks: Networks) -> "closing[Examiner]":
    return closing(Examiner(manifest, host_backend(manifest, networks)))


def val_photos(corpus: Corpus) -> list[Sample]:
    return [
        replace(sample, label=None) if pack.source.label else sample  # a label given to a whole folder is a guess
        for pack in corpus.packs
        # Boxes that leave organs out can judge no finder.
        for sample in val_samples(pack, teaches_assessor if pack.source.unmarked_organs else _is_labelled)
    ]


def _is_labelled(sample: Sample) -> bool:
    return teaches_assessor(sample) or sample.has_boxes


def scorer(manifest: Manifest, corpus: Corpus, say: Callable[[str], None]) -> Scorer:
    samples = val_photos(corpus)

    def score(networks: Networks) -> Accuracy:
        names = ", ".join(f"{networks[name].name} {name}" for name in manifest.networks)
        say(f"Scoring {len(samples)} validation photos: {names}")
        with examining(manifest, networks) as examiner:
            return measure_accuracy(examiner, samples)

    return score

"""Step 7 of Ghosal's Algorithm 1, the stress activation threshold; and the grey scale of its explanation map."""

from collections.abc import Iterator, Sequence

import numpy as np

from edgekit.backends.host import HostNetwork
from edgekit.bundle import Bundle
from edgekit.datasets.samples import Sample
from edgekit.errors import ExportError
from edgekit.exporting.explaining import SIGMAS, TOP_K
from edgekit.manifest import XplnetSpec
from edgekit.records import HEALTHY, Array, Mask
from edgekit.runtime.pipeline import Pipeline
from edgekit.training.corpus import Corpus
from edgekit.training.paper_data import largest_leaf, paper_samples
from edgekit.training.recipe import XplnetPreset
from edgekit.training.validation import spread_over
from edgekit.vision.xplnet import explanation_map, leaf_on_black

_WHITE_SHARE = 0.01
"""Of the training leaves' pixels. An activation has no upper limit, so the grey scale must end somewhere."""
_LEAVES = 200


def calibrate_xplnet(xplnet: HostNetwork, corpus: Corpus, preset: XplnetPreset, start: Bundle) -> XplnetSpec:
    """`xplnet` is the float graph with features, and `start` the model that outlines its leaves."""
    samples = paper_samples(corpus, "train")
    healthy = [sample for sample in samples if corpus.is_healthy(sample)]
    with Pipeline(start, backend="cpu") as outliner:

        def maps(chosen: Sequence[Sample], *, without_lesions: bool = False) -> Iterator[tuple[Array, Mask]]:
            for sample in chosen:
                crop, mask = largest_leaf(outliner, corpus.load(sample).image, preset.size_px)
                pixels, leaf = leaf_on_black(crop, mask, preset.size_px)
                if without_lesions:
                    leaf = leaf_on_black(crop, (mask == HEALTHY).view(np.uint8), preset.size_px)[1]
                if leaf.any():
                    yield xplnet.run(pixels[None])[1][0], leaf

        # Data without a healthy class still has healthy tissue.
        normal = maps(healthy) if healthy else maps(spread_over(samples, _LEAVES), without_lesions=True)
        means = [features[leaf].mean(axis=0) for features, leaf in normal]
        if not means:
            raise ExportError("xPLNet's threshold needs healthy leaves, and the training photos show none")
        threshold = float(np.mean(means) + SIGMAS * np.std(means))
        levels = [
            explanation_map(each, leaf, threshold, TOP_K)[leaf] for each, leaf in maps(spread_over(samples, _LEAVES))
        ]
    full_scale = float(np.quantile(np.hstack(levels), 1 - _WHITE_SHARE))
    return XplnetSpec(preset.size_px, threshold, max(full_scale, threshold, 1e-6), TOP_K)

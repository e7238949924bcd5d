"""The real photos that export calibrates on, as the inputs that the runtime would make of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from edgekit.backends.host import HostNetwork
from edgekit.backends.papers import Networks
from edgekit.bundle import Bundle
from edgekit.datasets.lighting import vary_lighting
from edgekit.datasets.photos import list_photos, open_photo
from edgekit.errors import DatasetError
from edgekit.manifest import Network
from edgekit.records import Image
from edgekit.runtime.finding import look_sizes
from edgekit.runtime.pipeline import Pipeline
from edgekit.training.corpus import Corpus
from edgekit.training.paper_data import largest_leaf, whole_photo
from edgekit.training.recipe import Recipe
from edgekit.training.validation import find, spread_over
from edgekit.vision.crops import crop_frame, crop_organ, to_levels
from edgekit.vision.xplnet import leaf_on_black

_ORGANS_PER_PHOTO = 2
_Light = Callable[[Image], Image]
_Viewer = Callable[[Image, _Light], dict[Network, list[Image]]]


@dataclass
class Views:
    names: list[str] = field(default_factory=list)
    inputs: dict[Network, list[Image]] = field(default_factory=lambda: defaultdict(list))


def calibration_views(corpus: Corpus, floats: Networks, start: Bundle | None, folder: Path | None, count: int) -> Views:
    """Of up to `count` photos from `folder`, or else from the train split, which leaves the val split free to judge."""
    if folder:
        named = [(photo.relative_to(folder).as_posix(), photo) for photo in spread_over(list_photos(folder), count)]
        if not named:
            raise DatasetError(f"{folder}: no photos to calibrate on")
    else:
        share = max(1, count // len(corpus.packs))
        chosen = [(pack, sample) for pack in corpus.packs for sample in spread_over(pack.split("train"), share)]
        named = [(f"{pack.name}/{sample.name}", sample.path) for pack, sample in chosen]

    views = Views()
    # The field's light varies more than a data set's, and the ranges must hold there too.
    lights: list[_Light] = [np.asarray, np.asarray, partial(vary_lighting, np.random.default_rng(corpus.recipe.seed))]
    with _viewer(corpus.recipe, floats, start) as view:
        for index, (name, path) in enumerate(named):
            views.names.append(name)
            for network, inputs in view(open_photo(path).pixels(), lights[index % len(lights)]).items():
                views.inputs[network] += inputs
    return views


@contextmanager
def _viewer(recipe: Recipe, floats: Networks, start: Bundle | None) -> Iterator[_Viewer]:
    if not (preset := recipe.preset):
        yield partial(_fast_inputs, recipe, floats["finder"])
    elif not start:
        yield lambda image, light: {"unet": [light(whole_photo(image, preset.size_px))]}
    else:
        with Pipeline(start, backend="cpu") as outliner:
            yield partial(_xplnet_inputs, outliner, preset.size_px)


def _fast_inputs(recipe: Recipe, finder: HostNetwork, image: Image, light: _Light) -> dict[Network, list[Image]]:
    height, width = image.shape[:2]
    found = find(finder, image, recipe.finder.size_px)
    boxes = found.boxes[:_ORGANS_PER_PHOTO][found.scores[:_ORGANS_PER_PHOTO] > 0.3].tolist()
    frames = [crop_frame(image, px)[0] for px in look_sizes(width, height, recipe.finder.size_px)]
    crops = [crop_organ(image, box, recipe.assessor.size_px)[0] for box in boxes or [(0, 0, width, height)]]
    return {
        "finder": [to_levels(light(each)) for each in frames],
        "assessor": [to_levels(light(each)) for each in crops],
    }


def _xplnet_inputs(outliner: Pipeline, size_px: int, image: Image, light: _Light) -> dict[Network, list[Image]]:
    crop, mask = largest_leaf(outliner, image, size_px)
    return {"xplnet": [leaf_on_black(light(crop), mask, size_px)[0]]}

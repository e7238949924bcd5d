"""The real photos that export calibrates on, as the inputs that the runtime would make of them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgekit.backends.host import HostNetwork
from edgekit.datasets.lighting import vary_lighting
from edgekit.datasets.photos import list_photos, open_photo
from edgekit.errors import DatasetError
from edgekit.records import Image
from edgekit.runtime.finding import look_sizes
from edgekit.training.corpus import Corpus
from edgekit.training.validation import find, spread_over
from edgekit.vision.crops import crop_frame, crop_organ, to_levels

CALIBRATION_PHOTOS = 256
_ORGANS_PER_PHOTO = 2


@dataclass
class Views:
    names: list[str] = field(default_factory=list)
    finder: list[Image] = field(default_factory=list)
    assessor: list[Image] = field(default_factory=list)


def calibration_views(corpus: Corpus, finder: HostNetwork, folder: Path | None) -> Views:
    """From `folder`, or else from the train split, which leaves the val split free to judge the result."""
    if folder:
        photos = spread_over(list_photos(folder), CALIBRATION_PHOTOS)
        named = [(photo.relative_to(folder).as_posix(), photo) for photo in photos]
        if not named:
            raise DatasetError(f"{folder}: no photos to calibrate on")
    else:
        share = max(1, CALIBRATION_PHOTOS // len(corpus.packs))
        chosen = [(pack, sample) for pack in corpus.packs for sample in spread_over(pack.split("train"), share)]
        named = [(f"{pack.name}/{sample.name}", sample.path) for pack, sample in chosen]

    recipe, views = corpus.recipe, Views()
    rng = np.random.default_rng(recipe.seed)
    for index, (name, path) in enumerate(named):
        image = open_photo(path).pixels()
        height, width = image.shape[:2]
        found = find(finder, image, recipe.finder.size_px)
        boxes = found.boxes[:_ORGANS_PER_PHOTO][found.scores[:_ORGANS_PER_PHOTO] > 0.3].tolist()
        frames = [crop_frame(image, px)[0] for px in look_sizes(width, height, recipe.finder.size_px)]
        crops = [crop_organ(image, box, recipe.assessor.size_px)[0] for box in boxes or [(0, 0, width, height)]]
        views.names.append(name)
        for inputs, pictures in ((views.finder, frames), (views.assessor, crops)):
            # The field's light varies more than a data set's, and the ranges must hold there too.
            inputs += [to_levels(vary_lighting(rng, each) if index % 3 == 2 else each) for each in pictures]
    return views

"""PlantCV's naive Bayes severity workflow. With the arguments SAMPLES and OUTPUT, it trains the classifier."""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from plantcv import plantcv as pcv
from serving import serve

STRAY_SHARE, SPECK_SHARE = 0.02, 0.0002
"""Of the photo. Smaller patches are not the leaf, and not a lesion."""


def rows(photos: list[str], densities: str, width: int | None = None, masks: str = "") -> Iterator[dict[str, object]]:
    for index, path in enumerate(photos):
        image = pcv.readimage(path)[0]
        if width:
            image = pcv.transform.resize(image, (width, width * image.shape[0] // image.shape[1]))
        classes, pixels = pcv.naive_bayes_classifier(image, densities), image.size // 3
        leaf = pcv.fill_holes(
            pcv.fill(pcv.logical_or(classes["healthy"], classes["lesion"]), int(STRAY_SHARE * pixels))
        )
        lesion = pcv.fill(pcv.logical_and(classes["lesion"], leaf), int(SPECK_SHARE * pixels))
        if masks:
            cv2.imwrite(str(Path(masks, f"{index}.png")), leaf // 255 + lesion // 255)
        yield {"source": path, "severity_pct": 100 * np.count_nonzero(lesion) / max(np.count_nonzero(leaf), 1)}


if sys.argv[1:]:
    from plantcv.learn import naive_bayes_multiclass

    naive_bayes_multiclass(*sys.argv[1:])
else:
    serve(rows)

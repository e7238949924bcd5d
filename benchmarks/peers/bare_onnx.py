"""The least that scores a photo with YOLO26: cv2.imread and both networks on ONNX Runtime. It draws no mask."""

from collections.abc import Iterator
from functools import cache

import cv2
import onnxruntime
from serving import CORES, serve

PHOTO_WH, CROP_WH = (640, 320), (160, 160)


@cache
def session(path: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    return onnxruntime.InferenceSession(path, options)


def rows(photos: list[str], seg: str, cls: str) -> Iterator[dict[str, object]]:
    for path in photos:
        image = cv2.imread(path)
        found, odds = (
            session(network).run(None, {"images": cv2.dnn.blobFromImage(image, 1 / 255, size_wh, swapRB=True)})[0][0]
            for network, size_wh in ((seg, PHOTO_WH), (cls, CROP_WH))
        )
        yield {"source": path, "box": found[0, :4].tolist(), "label": int(odds.argmax())}


serve(rows)

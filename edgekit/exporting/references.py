"""Inputs and PyTorch's answers to them, kept in a bundle so that a board can check what it compiles."""

import io
from collections.abc import Sequence

import numpy as np

from edgekit.backends.host import HostNetwork
from edgekit.records import Image
from edgekit.runtime.finding import GLANCE_PX
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.soil import render_soil
from edgekit.vision.boxes import instance_boxes
from edgekit.vision.crops import crop_frame, crop_organ, to_levels


def reference_inputs(assessor_px: int) -> tuple[list[Image], list[Image]]:
    """For the finder and the assessor. They are rendered, so that a shared bundle gives away nobody's photos."""
    rng = np.random.default_rng(0)
    canvas = Canvas(render_soil(rng, 320, 640))
    for centre_x, severity_pct in ((170, 3), (470, 25)):
        canvas.place(render_leaf(rng, 280, severity_pct, shape="ovate"), (centre_x, 160), 280, 20)
    crops = [crop_organ(canvas.image, box, assessor_px)[0] for box in instance_boxes(canvas.instances)[1]]
    return [to_levels(crop_frame(canvas.image, GLANCE_PX)[0])], [to_levels(crop) for crop in crops]


def reference_arrays(network: HostNetwork, names: Sequence[str], inputs: Sequence[Image]) -> bytes:
    levels = np.stack(inputs)
    outputs = {name: each.astype(np.float16) for name, each in zip(names, network.run(levels), strict=False)}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, levels=levels, **outputs)  # type: ignore[arg-type]
    return buffer.getvalue()

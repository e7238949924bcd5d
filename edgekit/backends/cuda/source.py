"""The kernels' source for one model: the .cu files, behind the constants and records that they share with Python."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from edgekit.graphs.cut import MAPS_PER_STORE, Cut
from edgekit.manifest import AssessorSpec, XplnetSpec
from edgekit.records import BACKGROUND, HEALTHY, LESION
from edgekit.vision.crops import BLACK_OFFSET, INPUT_SCALE, INPUT_ZERO, LEVELS_PER_LOG, LOG_LEVELS, STRIDE
from edgekit.vision.explanation import RIM_PX
from edgekit.vision.masks import CELL

TILE = 16
"""A block takes a square of this many cells a side, with one thread for each."""
THREADS = TILE * TILE
CROP_TILE = STRIDE
"""The side of the squares into which any network's input divides."""
MAX_HALVINGS = 24
"""Enough for any picture that fits in memory."""
NVCC_OPTIONS = ("--std=c++17", "--pre-include=cuda_fp16.h")
"""Given an #include in the source, pycuda would run the preprocessor at every start, just to look up its cache."""

JOB = np.dtype(
    [
        ("origin", np.uint64),  # the address of the window's first pixel; 0 in a batch's unused places
        ("pitch", np.int32),  # bytes from one row of the frame to the next
        ("across", np.int32),  # halvings
        ("down", np.int32),
        ("columns", np.int32),  # of the halved window
        ("rows", np.int32),
        ("scale_x", np.float64),  # halved pixels to one of the crop's
        ("scale_y", np.float64),
    ],
    align=True,
)
TALLY = np.dtype(
    [
        (name, np.uint32)
        for name in ("middle_sum", "tiles_cropped", "tiles_summed", "tissue_px", "lesion_px", "overflows")
    ]
)
_C_TYPES = {"uint64": "unsigned long long", "uint32": "unsigned", "int32": "int", "float64": "double"}


def kernel_source(spec: AssessorSpec, cut: Cut | None) -> str:
    """Without a `cut`, it lacks the kernels that compute the first layer."""
    constants: dict[str, float] = {
        "THREADS": THREADS,
        "TILE": TILE,
        "CROP_TILE": CROP_TILE,
        "MAX_HALVINGS": MAX_HALVINGS,
        "BLACK_OFFSET": BLACK_OFFSET,
        "LEVELS_PER_LOG": LEVELS_PER_LOG,
        "INPUT_ZERO": INPUT_ZERO,
        "INPUT_SCALE": INPUT_SCALE,
        "CELL": CELL,
        "BACKGROUND": BACKGROUND,
        "HEALTHY": HEALTHY,
        "LESION": LESION,
        "SIZE": spec.size_px,
        "LESION_THRESHOLD": spec.lesion_threshold,
    }
    files = ["phases.cu", "crop.cu", "masks.cu"]
    if cut:
        constants |= _layer_constants(cut) | {
            "RIM_PX": RIM_PX,
            "CLASSES": len(spec.explanation.gains),
            "TOP_K": min(spec.explanation.top_k, len(cut.layer.kernel) - 1),
        }
        files += ["first_layer.cu", "stem.cu", "explain.cu"]
    table = f"__device__ const double LOG_LEVELS[] = {{{', '.join(map(str, LOG_LEVELS.tolist()))}}};"
    return _source(constants, [table, _struct("Job", JOB), _struct("Tally", TALLY)], files)


def xplnet_source(spec: XplnetSpec, cut: Cut, crop_px: int) -> str:
    """A module of its own, as its first layer has other constants than the assessor's."""
    constants = _layer_constants(cut) | {
        "THREADS": THREADS,
        "TILE": TILE,
        "BACKGROUND": BACKGROUND,
        "CROP_SIZE": crop_px,
        "SIZE": spec.size_px,
        "THRESHOLD": spec.threshold,
        "FULL_SCALE": spec.full_scale,
        "TOP_K": min(spec.top_k, len(cut.layer.kernel)),
    }
    return _source(constants, [_struct("Job", JOB)], ["first_layer.cu", "xplnet.cu"])


def kernel_names(source: str) -> list[str]:
    return re.findall(r"__global__ void __launch_bounds__\(.*\)\s+(\w+)", source)


def _layer_constants(cut: Cut) -> dict[str, float]:
    maps, _, taps, _ = cut.layer.kernel.shape
    return {
        "MAPS": maps,
        "TAPS": taps,
        "STRIDE": cut.layer.stride,
        "PAD": cut.layer.pads[0],
        "POOL": cut.pool,
        "GROUP": MAPS_PER_STORE,
    }


def _source(constants: dict[str, float], declarations: list[str], files: list[str]) -> str:
    return "\n".join(
        [
            *(f"#define {name} ({value})" for name, value in constants.items()),
            *declarations,
            *(f'#line 1 "{name}"\n{Path(__file__).with_name(name).read_text(encoding="utf-8")}' for name in files),
        ]
    )


def _struct(name: str, record: np.dtype[Any]) -> str:
    fields = " ".join(f"{_C_TYPES[record[field].name]} {field};" for field in record.names or ())
    return f'struct {name} {{ {fields} }};\nstatic_assert(sizeof({name}) == {record.itemsize}, "unlike NumPy\'s");'

"""The delay from a live frame's arrival to its result, at 1080p and 30 frames a second, with GPS and a survey.

Usage: python benchmarks/live.py [--seconds 60] [--model leaf]

The camera is Motion JPEG on loopback, and runs on the same cores. A frame arrives when it has been decoded. Its result
is the tracker's update and, if the finder looked at it, the measurements. A row follows once its leaf is gone.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from reporting import save_result
from rig import Rig

from edgekit import Scout
from edgekit.runtime.monitor import LiveState
from edgekit.scenes.rover import CAMERA

TARGET_MS = 100
WARM_UP_FRAMES = 30


class Stopwatch:
    def __init__(self) -> None:
        self.frames: list[tuple[float, bool, int]] = []
        self._was_looked_at = False

    def show(self, *_: object) -> None:
        self._was_looked_at = True

    def update(self, state: LiveState) -> None:
        if state.delay_s is not None:
            self.frames.append((1000 * state.delay_s, self._was_looked_at, state.dropped_frames))
        self._was_looked_at = False


def percentiles(delays_ms: np.ndarray) -> dict[str, float]:
    return {f"p{share}": float(np.percentile(delays_ms, share)) for share in (50, 95, 99, 100)}


def main(seconds: float, model: str) -> None:
    watch = Stopwatch()
    with Rig().running() as (url, receiver), Scout(model) as scout, tempfile.TemporaryDirectory() as folder:
        survey = Path(folder, "survey.gpkg")
        summary = scout.stream(url, survey, gps=receiver, camera=CAMERA, view=watch, duration_s=seconds).finish()
    delays_ms, looked_at, dropped = np.array(watch.frames[WARM_UP_FRAMES:]).T
    result = {
        "model": model,
        "seconds": seconds,
        "frames": len(delays_ms),
        "looks": int(looked_at.sum()),
        "dropped_frames": int(dropped[-1] - dropped[0]),
        "delay_ms": percentiles(delays_ms),
        "delay_ms_of_looks": percentiles(delays_ms[looked_at > 0]),
        **{key: getattr(summary, key) for key in ("measured", "unknown", "projected", "gaps")},
    }
    save_result("live", result)
    if not summary.measured or result["delay_ms"]["p99"] >= TARGET_MS:
        raise SystemExit(f"nothing was measured, or the 99th percentile is not under {TARGET_MS} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--model", default="leaf")
    main(**vars(parser.parse_args()))

"""Memory over a long live run, in which the camera and the receiver keep dropping out.

Usage: python benchmarks/soak.py [--frames 100000] [--fps 500]

To fit an hour into minutes, the camera gives small frames at many times the usual rate. Each is decoded and handed over
as always. Those that come while the scorer is busy are dropped, and the result says how many.
"""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from reporting import save_result
from rig import Rig

from edgekit import Scout
from edgekit.scenes.rover import CAMERA

TENTHS = 10
LIMIT_PCT = 10


def main(frames: int, fps: float) -> None:
    rig = Rig((480, 270), fps, speed_m_s=0.1, fixes_per_s=50, dropout_every_s=frames / fps / 6)
    peaks_mb, camera_peaks_mb, own = [0.0] * TENTHS, [0.0] * TENTHS, psutil.Process()

    def sample(*_: int) -> None:
        arrived = summary.live_frames + summary.dropped_frames
        tenth = min(arrived * TENTHS // frames, TENTHS - 1)
        peaks_mb[tenth] = max(peaks_mb[tenth], own.memory_info().rss / 1e6)
        with suppress(psutil.NoSuchProcess):
            readers = [child for child in own.children() if child not in bench]
            camera_peaks_mb[tenth] = max(camera_peaks_mb[tenth], sum(each.memory_info().rss for each in readers) / 1e6)
        if arrived >= frames:
            scouting.stop()

    with rig.running() as (url, receiver), Scout("leaf") as scout, tempfile.TemporaryDirectory() as folder:
        bench, started = own.children(), time.process_time()
        options = {"gps": receiver, "max_gap_s": 1, "camera": CAMERA, "on_progress": sample}
        scouting = scout.stream(url, Path(folder, "survey.gpkg"), **options)
        summary = scouting.summary
        scouting.finish()
    # The first tenth is the warm-up.
    growth_pct = 100 * (max(peaks_mb[1:]) / peaks_mb[1] - 1)
    counts = ("live_frames", "dropped_frames", "gaps", "measured", "unknown", "located", "seconds")
    result = {key: getattr(summary, key) for key in counts} | {"cpu_s": time.process_time() - started}
    result |= {"peak_mb_in_each_tenth": peaks_mb, "camera_process_mb": camera_peaks_mb, "growth_pct": growth_pct}
    save_result("soak", {"frames": frames, "fps": fps, **result})
    if not (summary.gaps and 0 < summary.located < summary.measured + summary.unknown):
        raise SystemExit("the dropouts left no trace in the rows and gaps")
    if growth_pct > LIMIT_PCT:
        raise SystemExit(f"memory grew by more than {LIMIT_PCT}%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--fps", type=float, default=500)
    main(**vars(parser.parse_args()))

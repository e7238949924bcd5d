"""How many leaves a video gives against how many there are, and how far off it places them, on rendered passes.

Usage: python benchmarks/tracking.py [FIELDS]
"""

import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
from reporting import save_result

from edgekit import Scout
from edgekit.evaluation.pass_score import score_pass
from edgekit.scenes.field import render_field
from edgekit.scenes.recording import write_nmea, write_video
from edgekit.scenes.rover import CAMERA, RoverPass
from edgekit.sources.clock import Clock

FIRST_SEED = 100
"""The tracker's limits were chosen on fields with lower seeds."""
PASSES = {
    "0.2 m/s": {"speed_m_s": 0.2},
    "0.5 m/s": {},
    "1.5 m/s": {"speed_m_s": 1.5},
    "4 m/s": {"speed_m_s": 4},
    "0.5 m/s at 3 frames a second": {"fps": 3},
    "hovering": {"stops": ((1, 4), (7, 3))},
    "shake": {"shake_px": 60},
    "1.5 m/s, hovering with shake": {"speed_m_s": 1.5, "stops": ((1, 5),), "shake_px": 120},
}


def scout_pass(scout: Scout, drive: RoverPass) -> tuple[dict[str, float], list[float]]:
    """The counts, and each leaf's position error in metres."""
    with tempfile.TemporaryDirectory() as folder:
        video, track, survey = (Path(folder, name) for name in ("pass.mp4", "pass.nmea", "survey.gpkg"))
        write_video(drive, video)
        write_nmea(drive, track)
        batch = scout.stream(video, survey, gps=track, clock=Clock(video_start=drive.start_utc), camera=CAMERA)
        started = time.process_time()
        rows = list(batch)
        cpu_s = time.process_time() - started
    score = asdict(score_pass(drive, rows))
    counts = {key: score[key] for key in ("leaves", "matched_rows", "double_rows", "stray_rows")}
    totals = {
        key: getattr(batch.summary, key) for key in ("measured", "unknown", "projected", "video_frames", "seconds")
    }
    by_plot = {f"found_in_plot_{plot['plot_id']}": plot["leaves"] for plot in score["plots"]}
    for plot in drive.field.plots:
        by_plot[f"grown_in_plot_{plot.plot_id}"] = sum(leaf.plot_id == plot.plot_id for leaf in drive.field.leaves)
    return counts | totals | by_plot | {"cpu_s": cpu_s}, score["position_errors_m"]


def main(fields: int) -> None:
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in PASSES}
    errors_m: dict[str, list[float]] = {name: [] for name in PASSES}
    with Scout("leaf") as scout:
        for seed in range(FIRST_SEED, FIRST_SEED + fields):
            field = render_field(seed, plot_severities_pct=(1, 10, 30, 60))
            for name, options in PASSES.items():
                counts, errors = scout_pass(scout, RoverPass(field, **options))
                runs[name].append(counts)
                errors_m[name] += errors
    result = {}
    for name, each in runs.items():
        total = {key: sum(run[key] for run in each) for key in each[0]}
        result[name] = total | {
            "count_error_pct": 100 * (total["measured"] / total["leaves"] - 1),
            "median_position_error_cm": 100 * float(np.median(errors_m[name])),
            "p95_position_error_cm": 100 * float(np.percentile(errors_m[name], 95)),
            "frames_per_s": total["video_frames"] / total["seconds"],
            "cpu_ms_per_frame": 1000 * total["cpu_s"] / total["video_frames"],
        }
    save_result("tracking", {"fields": fields, "passes": result})
    if missed := [name for name, each in result.items() if abs(each["count_error_pct"]) > 5]:
        raise SystemExit(f"the count is more than 5% off in: {'; '.join(missed)}")
    if missed := [name for name, each in result.items() if not each["median_position_error_cm"] < 5]:
        raise SystemExit(f"the median position is 5 cm or more off in: {'; '.join(missed)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4)

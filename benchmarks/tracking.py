"""How many leaves a video gives against how many there are, on rendered passes; and how fast it is scouted.

Usage: python benchmarks/tracking.py [FIELDS]
"""

import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from reporting import save_result

from edgekit import Scout
from edgekit.evaluation.demo import score_pass
from edgekit.scenes.field import render_field
from edgekit.scenes.recording import write_video
from edgekit.scenes.rover import RoverPass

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


def scout_pass(scout: Scout, drive: RoverPass) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        write_video(drive, Path(folder, "pass.mp4"))
        batch, started = scout.stream(Path(folder, "pass.mp4"), Path(folder, "survey.gpkg")), time.process_time()
        rows = list(batch)
        cpu_s = time.process_time() - started
    score = asdict(score_pass(drive, rows))
    counts = {key: score[key] for key in ("leaves", "matched_rows", "double_rows", "stray_rows")}
    totals = {key: getattr(batch.summary, key) for key in ("measured", "unknown", "video_frames", "seconds")}
    by_plot = {f"found_in_plot_{plot['plot_id']}": plot["leaves"] for plot in score["plots"]}
    for plot in drive.field.plots:
        by_plot[f"grown_in_plot_{plot.plot_id}"] = sum(leaf.plot_id == plot.plot_id for leaf in drive.field.leaves)
    return counts | totals | by_plot | {"cpu_s": cpu_s}


def main(fields: int) -> None:
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in PASSES}
    with Scout("leaf") as scout:
        for seed in range(FIRST_SEED, FIRST_SEED + fields):
            field = render_field(seed, plot_severities_pct=(1, 10, 30, 60))
            for name, options in PASSES.items():
                runs[name].append(scout_pass(scout, RoverPass(field, **options)))
    result = {}
    for name, each in runs.items():
        total = {key: sum(run[key] for run in each) for key in each[0]}
        result[name] = total | {
            "count_error_pct": 100 * (total["measured"] / total["leaves"] - 1),
            "frames_per_s": total["video_frames"] / total["seconds"],
            "cpu_ms_per_frame": 1000 * total["cpu_s"] / total["video_frames"],
        }
    save_result("tracking", {"fields": fields, "passes": result})
    if missed := [name for name, each in result.items() if abs(each["count_error_pct"]) > 5]:
        raise SystemExit(f"the count is more than 5% off in: {'; '.join(missed)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4)

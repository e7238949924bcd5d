"""The resident memory of `edgekit scout` over a long 1080p video.

Usage: python benchmarks/memory.py [FRAMES]
"""

import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from reporting import save_result

from edgekit.scenes.field import render_field
from edgekit.scenes.recording import write_video
from edgekit.scenes.rover import RoverPass

TENTHS = 10


def main(frames: int) -> None:
    peaks_mb = [0.0] * TENTHS
    with tempfile.TemporaryDirectory() as folder:
        video, survey = Path(folder, "pass.mp4"), Path(folder, "survey.gpkg")
        write_video(RoverPass(render_field(seed=7), frame_count=frames), video)
        command = [Path(sys.executable).with_name("edgekit"), "scout", video, "-o", survey, "--jsonl"]
        with psutil.Popen(command, stdout=subprocess.PIPE) as scout:
            tenth = 0
            for line in scout.stdout:
                tenth = max(tenth, json.loads(line)["frame"] * TENTHS // frames)
                with suppress(psutil.NoSuchProcess):  # the last rows outlive the process
                    peaks_mb[tenth] = max(peaks_mb[tenth], scout.memory_info().rss / 1e6)
        if scout.returncode or tenth != TENTHS - 1:
            raise SystemExit(f"scout stopped in tenth {tenth + 1} of the video, with exit code {scout.returncode}")
        survey_mb = survey.stat().st_size / 1e6
    save_result("memory", {"frames": frames, "peak_mb_in_each_tenth": peaks_mb, "survey_mb": survey_mb})


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)

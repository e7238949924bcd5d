"""A new crop from 20 masks: `leaf` fine-tuned on potato by the documented commands, timed, and tested.

Usage: python benchmarks/fine_tune.py [--minutes M]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from accuracy import figures
from real_photos import DATA
from reporting import save_result

from edgekit.datasets.folders import read_dataset
from edgekit.evaluation.accuracy import evaluate

PACK = DATA / "lesions" / "potato-lesions"
MASKS = 20


def main(minutes: float) -> None:
    samples = read_dataset(PACK).split("train")
    with tempfile.TemporaryDirectory() as scratch:
        data, run, bundle = (Path(scratch) / name for name in ("data", "run", "potato.edgekit"))
        for kind in ("images", "masks"):
            (data / kind).mkdir(parents=True)
        for index in np.random.default_rng(0).choice(len(samples), MASKS, replace=False):
            shutil.copy(samples[index].path, data / "images")
            shutil.copy(samples[index].mask, data / "masks")
        edgekit, seconds = Path(sys.executable).with_name("edgekit"), []
        for command in (
            ("train", data, "--from", "leaf", "--minutes", minutes, "-o", run),
            ("export", run, "-o", bundle),
        ):
            started = time.perf_counter()
            subprocess.run([edgekit, *map(str, command)], check=True)
            seconds.append(time.perf_counter() - started)
        result = figures(evaluate(bundle, PACK, precision="int8"))
    save_result("fine_tune", {"masks": MASKS, "train_s": seconds[0], "export_s": seconds[1], **result})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=3.5)
    main(parser.parse_args().minutes)

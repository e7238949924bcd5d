"""edgekit against its peers, in turns, on the same inputs and cores. Linux only.

Usage: python benchmarks/side_by_side.py [ROW...] [--train [EPOCHS]] [--quick]   (EDGEKIT_DATA names the data folder)

The peers are installed in .venv-peers and .venv-plantcv, and their models are kept in build/side-by-side. Each row
replaces its own earlier result. `comparison/` holds the rows, and `peers/` what runs in the peers' environments.
"""

import argparse
import io
import sys
import time
from contextlib import redirect_stdout

import msgspec
from comparison import accuracy_rows, footprint_rows, speed_rows
from comparison.environments import WORK
from comparison.figures import Figure, table
from comparison.speed_rows import Plan
from comparison.yolo import PACKS, Yolo
from reporting import ROOT, save_result

ROWS = {
    "frames": speed_rows.frames,
    "video": speed_rows.video,
    "photos": speed_rows.leaf_photos,
    "roots": speed_rows.roots,
    "large": speed_rows.large_photos,
    "launch": footprint_rows.launch,
    "size": footprint_rows.install_size,
    "help": footprint_rows.help_text,
    "accuracy": accuracy_rows.accuracy,
}


class Results(msgspec.Struct):
    rows: dict[str, list[Figure]] = {}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--train", type=int, nargs="?", const=100, metavar="EPOCHS", help="train YOLO first, for hours")
    parser.add_argument("--quick", action="store_true", help="one round on tiny inputs, as a check; nothing is saved")
    options = parser.parse_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"no such row: {', '.join(unknown)}")
    WORK.mkdir(parents=True, exist_ok=True)
    yolo = Yolo(options.train, 16 if options.quick else None) if options.train else Yolo.best_trained()
    for task in PACKS if options.train else ():
        yolo.weights(task)
    plan = Plan(yolo, rounds=1, frames=12, photos=2, passes=4) if options.quick else Plan(yolo)

    saved = ROOT / "benchmarks" / "results" / "side_by_side.json"
    rows = msgspec.json.decode(saved.read_bytes(), type=Results).rows if saved.exists() and not options.quick else {}
    for name in options.rows or ROWS:
        start = time.perf_counter()
        rows[name] = ROWS[name](plan)
        rows = {each: rows[each] for each in ROWS if each in rows}
        print(f"Measured {name} in {time.perf_counter() - start:.0f} s.", file=sys.stderr)
        if not options.quick:
            with redirect_stdout(io.StringIO()):
                save_result("side_by_side", msgspec.to_builtins(Results(rows)))
    print("\n".join(table(figure for figures in rows.values() for figure in figures)))


if __name__ == "__main__":
    main()

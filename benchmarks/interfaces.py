"""The time and memory of every command and of the Python API, on a small and a ten times larger input. Linux only.

Usage: python benchmarks/interfaces.py [CASE...] [--list]

A CASE is the start of a name. With none, it runs all but 50,000 photos. The exit code is 1 if anything grows faster
than its input. All inputs are synthetic.
"""

import argparse
import io
import json
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from interface_cases import CASES, ON_REQUEST, Case
from measuring import measure
from reporting import ROOT, save_result

GROWTH = 10
TOLERANCE = 1.5
NOISE = {"cpu_s": 1.5, "peak_mb": 50}
"""The small input's noise is multiplied by ten in the forecast."""


def run(case: Case, size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return {"size": size} | measure(*case.command(size, Path(folder)))


def too_steep(least: dict[str, float], small: dict[str, float], large: dict[str, float]) -> list[str]:
    """The costs that lie well above the line through the two smaller runs. Start-up would hide them from a ratio."""
    scale = (large["size"] - least["size"]) / (small["size"] - least["size"])
    return [
        cost
        for cost, noise in NOISE.items()
        if large[cost] - least[cost] > TOLERANCE * scale * max(small[cost] - least[cost], 0) + noise
    ]


def examine(case: Case) -> dict[str, Any]:
    if not case.small:
        return {"small": run(case, 1)}
    least = run(case, case.least) if case.least else dict.fromkeys(("size", *NOISE), 0)
    small, large = run(case, case.small), run(case, GROWTH * case.small)
    rate = (large["size"] - small["size"]) / max(large["wall_s"] - small["wall_s"], 1e-3)
    runs = {"least": least, "small": small, "large": large}
    return {"unit": case.unit, **runs, "more_per_second": rate, "too_steep": too_steep(**runs)}


def line(name: str, result: dict[str, Any]) -> str:
    runs = [result[each] for each in ("small", "large") if each in result]
    sizes = f"{runs[0]['size']}, {runs[-1]['size']} {result['unit']}" if "large" in result else ""
    costs = [", ".join(f"{each[cost]:.{places}f}" for each in runs) for cost, places in _PLACES.items()]
    return f"| {' | '.join([name, sizes, *costs, ', '.join(result.get('too_steep', ()))])} |"


_PLACES = {"wall_s": 2, "cpu_s": 2, "peak_mb": 0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--list", action="store_true", help="print the cases' names")
    options, known = parser.parse_args(), CASES | ON_REQUEST
    if options.list:
        parser.exit(message="\n".join(known) + "\n")
    if unknown := [start for start in options.cases if not any(name.startswith(start) for name in known)]:
        parser.error(f"no case starts with {unknown[0]!r}; see --list")
    chosen = [name for name in known if name.startswith(tuple(options.cases))] or list(CASES)

    saved = ROOT / "benchmarks" / "results" / "interfaces.json"
    results = json.loads(saved.read_text())["cases"] if saved.exists() else {}
    run(CASES["api: one image"], 1)  # so that the libraries' files are in memory
    print("| Case | Inputs | Seconds | CPU seconds | Peak MB | Grows too fast |\n" + "|---" * 6 + "|")
    for name in chosen:
        results[name] = examine(known[name])
        print(line(name, results[name]), flush=True)
        with redirect_stdout(io.StringIO()):
            save_result("interfaces", {"cases": {each: results[each] for each in known if each in results}})
    sys.exit(any(results[name].get("too_steep") for name in chosen))


if __name__ == "__main__":
    main()

"""Crashes, hangs and growth of time and memory in edgekit's parsers, on damaged input.

Usage: python benchmarks/fuzz.py [CASES_PER_PARSER]
"""

import faulthandler
import random
import sys
import tempfile
import time
import traceback
import tracemalloc
from collections.abc import Callable
from pathlib import Path

from reporting import ROOT, save_result

sys.path.append(str(ROOT / "tests"))
from fuzzing import mutated, targets

HANG_S = 60
FLOOD_BYTES, GROWTH = 200_000, 8  # well over the 64 kB that one damaged PX4 record can swallow unread
CASES_PER_FLOOD = 1250
MAX_SLOWDOWN = 3 * GROWTH  # a quadratic parser slows by GROWTH squared
MAX_MEMORY_PER_BYTE = 100

Parser = Callable[[bytes], object]


def cpu_s(parse: Parser, content: bytes) -> float:
    faulthandler.dump_traceback_later(HANG_S, exit=True)
    started = time.process_time()
    try:
        parse(content)
        return time.process_time() - started
    finally:
        faulthandler.cancel_dump_traceback_later()


def flood(parse: Parser, sound: bytes, rng: random.Random) -> tuple[float, float]:
    """Repeats one stretch of the input at two lengths. Gives the slowdown, and the peak memory per byte of input."""
    start = rng.randrange(len(sound))
    stretch = sound[start : start + rng.choice([1, 3, 8, 30, 200, len(sound)])]
    short, long = (
        sound[:start] + stretch * (size // len(stretch)) + sound[start:] for size in (FLOOD_BYTES, FLOOD_BYTES * GROWTH)
    )
    slowdown = cpu_s(parse, long) / max(cpu_s(parse, short), 0.01)
    tracemalloc.start()
    try:
        parse(short)
        return slowdown, tracemalloc.get_traced_memory()[1] / len(short)
    finally:
        tracemalloc.stop()


def fuzz(parse: Parser, sound: bytes, cases: int) -> dict[str, float]:
    parse(sound)  # pays for the imports
    crashes, slowest_s = 0, 0.0
    for seed in range(cases):
        try:
            slowest_s = max(slowest_s, cpu_s(parse, mutated(sound, random.Random(seed))))
        except Exception:
            crashes += 1
            if crashes == 1:
                print(f"seed {seed}: {traceback.format_exc()}", file=sys.stderr)
    floods = [flood(parse, sound, random.Random(seed)) for seed in range(cases // CASES_PER_FLOOD + 1)]
    slowdown, memory = map(max, zip(*floods, strict=True))
    return {"crashes": crashes, "slowest_ms": slowest_s * 1e3, "slowdown": slowdown, "memory_per_byte": memory}


def main(cases: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        results = {name: fuzz(parse, sound, cases) for name, (parse, sound) in targets(Path(folder)).items()}
    save_result("fuzz", {"cases_per_parser": cases, "flood_growth": GROWTH, "parsers": results})
    limits = {"crashes": 0, "slowdown": MAX_SLOWDOWN, "memory_per_byte": MAX_MEMORY_PER_BYTE}
    if failed := [name for name, result in results.items() if any(result[key] > limits[key] for key in limits)]:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20_000)

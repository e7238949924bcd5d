"""The time and memory of one command in a new process. Linux only.

A child's peak memory starts from its parent's, so this file runs as a small parent in between.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

EDGEKIT = Path(sys.executable).with_name("edgekit")
# Every program keeps its bytecode between runs, as it does once pip has installed it.
ENVIRONMENT = os.environ | {
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTHONPYCACHEPREFIX": str(Path(__file__).resolve().parents[1] / "build" / "bytecode"),
}


def measure(*command: object, stdin: str = "", env: dict[str, str] = ENVIRONMENT) -> dict[str, float]:
    """`wall_s`, `cpu_s`, `peak_mb`, and `first_s` if the command prints a line of JSON."""
    done = subprocess.run(
        [sys.executable, "-S", __file__, *map(str, command)], input=stdin, env=env, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)


def main(command: list[str]) -> None:
    figures, start = {}, time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.PIPE)
    for line in child.stdout:
        if line.startswith(b"{"):
            figures.setdefault("first_s", time.perf_counter() - start)
    _, status, used = os.wait4(child.pid, 0)
    figures |= {"wall_s": time.perf_counter() - start, "cpu_s": used.ru_utime + used.ru_stime}
    print(json.dumps(figures | {"peak_mb": used.ru_maxrss * 1024 / 1e6}))
    sys.exit(os.waitstatus_to_exitcode(status))


if __name__ == "__main__":
    main(sys.argv[1:])

"""What every peer does: for each request on stdin, go from files to logged rows, and answer with their count."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2

CORES = len(os.sched_getaffinity(0))


def serve(rows_of: Callable[..., Iterable[dict[str, object]]]) -> None:
    """`rows_of` takes a request's inputs, and its settings as keywords."""
    cv2.setNumThreads(CORES)
    for request in map(json.loads, sys.stdin):
        with Path(request["log"]).open("w") as log:
            written = [log.write(json.dumps(row) + "\n") for row in rows_of(request["inputs"], **request["settings"])]
        print(json.dumps({"rows": len(written)}), flush=True)

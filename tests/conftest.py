import json
import os
import signal
from pathlib import Path

import pytest

import edgekit

REPOSITORY = Path(__file__).resolve().parents[1]
# Results must not depend on whether this machine has a GPU. The tests of the GPU backend ask for it.
os.environ["EDGEKIT_BACKEND"] = "cpu"


@pytest.fixture(scope="module")
def scout():
    with edgekit.Scout() as scout:
        yield scout


@pytest.fixture(scope="session")
def data_dir():
    """Public data sets and sample files, which are too large or too restricted to commit."""
    folder = Path(os.environ.get("EDGEKIT_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no sample data at {folder}; set EDGEKIT_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def field_samples(data_dir):
    """Gives the real device files that match a pattern, each with the values that other readers found in it."""
    expected = json.loads((data_dir / "field" / "expected.json").read_text(encoding="utf-8"))

    def matching(*patterns):
        found = [
            (data_dir / "field" / name, expected[name]) for name in expected if any(map(Path(name).match, patterns))
        ]
        assert found
        return found

    return matching


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell starts a background job, such as CI, with Ctrl-C ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)

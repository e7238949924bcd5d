"""Tests that need a tool which a developer's machine may lack, but which CI always has."""

import os

import pytest


def require_tool(present: bool, what: str) -> None:
    """Skip the test when `what` is missing, or fail it where EDGEKIT_REQUIRE_TOOLS=1 promises every tool."""
    if present:
        return
    if os.environ.get("EDGEKIT_REQUIRE_TOOLS") == "1":
        pytest.fail(f"{what} is required here and is not installed")
    pytest.skip(f"{what} is not installed")

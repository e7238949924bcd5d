"""What tests of scouting share: an empty working folder, and the rows saved in it."""

import pytest

from edgekit.survey import Survey


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def stored(path="survey.gpkg"):
    with Survey(path) as survey:
        return list(survey.observations())

"""What tests of scouting share: the shipped model, an empty working folder, and the rows saved in it."""

import pytest

import edgekit
from edgekit.survey import Survey


@pytest.fixture(scope="module")
def scout():
    with edgekit.Scout("leaf") as scout:
        yield scout


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def stored(path="survey.gpkg"):
    with Survey(path) as survey:
        return list(survey.observations())

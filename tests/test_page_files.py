"""Which files `report` and `validate` may replace."""

import pytest
from surveys import organ, run, write_survey

RELEASED_PAGE = (  # how 0.2.0 began both pages
    b'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta http-equiv="Content-Security-Policy" content="'
    b"default-src 'none'; script-src 'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='; "
    b"style-src 'unsafe-inline'; "
    b"img-src data:; base-uri 'none'; form-action 'none'; connect-src 'none'\">\n"
    b'<meta name="viewport" content="width=device-width, initial-scale=1">\n<title>'
)
OWN_PAGE = b'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>My notes on edgekit</title>'


@pytest.fixture(params=["report", "validate"])
def command(request, tmp_path):
    """The arguments, and the page that they write by default."""
    survey = write_survey(tmp_path / "s.gpkg", [organ("a.jpg", 5, "A")])
    if request.param == "report":
        return ("report", survey), tmp_path / "s.html"
    (ratings := tmp_path / "ratings.csv").write_text("plot,severity_pct\nA,4\n")
    return ("validate", survey, ratings), tmp_path / "s-validation.html"


def test_a_page_replaces_someones_own_file_only_on_request(command):
    arguments, page = command
    page.write_bytes(OWN_PAGE)
    for named in ((), ("-o", page)):
        assert "--overwrite" in run(*arguments, *named, code=1).stderr
    assert page.read_bytes() == OWN_PAGE
    run(*arguments, "--overwrite")
    assert page.read_bytes() != OWN_PAGE
    run(*arguments)


@pytest.mark.parametrize("earlier", [RELEASED_PAGE, b""], ids=["released", "empty"])
def test_a_page_replaces_an_earlier_one(command, earlier):
    arguments, page = command
    page.write_bytes(earlier)
    run(*arguments)
    assert page.read_bytes().endswith(b"</html>\n")


def test_a_page_never_replaces_a_survey(command):
    arguments, page = command
    before = write_survey(page, []).read_bytes()
    assert "destroy" in run(*arguments, "--overwrite", code=1).stderr
    assert page.read_bytes() == before

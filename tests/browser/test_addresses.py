"""The built site keeps each release's addresses, and its format of ``claims.json``."""

import json

import pytest

from tests import ROOT, SITE
from tests.browser import claims

RECORDS = sorted(ROOT.glob("tests/promises/*/interface.json"))


@pytest.fixture(params=RECORDS, ids=lambda path: path.parent.name)
def released(request):
    return json.loads(request.param.read_bytes())


def test_every_page_is_still_there(released):
    assert not [page for page in released["pages"] if not (SITE / page).is_file()]


def test_claims_json_keeps_its_ids_and_fields(released):
    def fields(entry):
        return {(name, type(value).__name__) for name, value in entry.items()}

    assert dict(released["claims"]).items() <= {(c["id"], c["page"]) for c in claims()}
    for claim in claims():
        assert set(map(tuple, released["claim fields"])) <= fields(claim)
        for check in claim["checks"]:
            assert set(map(tuple, released["check fields"])) <= fields(check)

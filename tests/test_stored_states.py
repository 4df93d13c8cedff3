"""A loader state of release 0.1.0 resumes today, and is served what it was served then."""

import json

import pytest

from episodic import EpisodicError
from tests.helpers import ROOT
from tests.stored_sources import FAMILIES, summary

STORED = json.loads((ROOT / "tests/formats/1/more_loaders.json").read_text())


def difference(loader, stored):
    try:
        loader.load_state_dict(stored["state"])
    except EpisodicError:
        return "its state is refused"
    served = summary(loader)
    if served["digest"] != stored["digest"]:
        return "its shapes or integers differ"
    if served["means"] != pytest.approx(stored["means"], rel=1e-3, abs=1e-3):
        return f"its floats differ: {served['means']}, not {stored['means']}"
    return None


@pytest.mark.filterwarnings("ignore:Splitting by")
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_a_stored_state_resumes_the_same_stream(family, tmp_path):
    prefix = f"{family.__name__}: "
    stored = {name.removeprefix(prefix): STORED[name] for name in STORED if name.startswith(prefix)}
    loaders = dict(family(tmp_path))
    assert loaders.keys() == stored.keys()
    assert all(entry["means"] for entry in stored.values())
    differences = {name: difference(loaders[name], stored[name]) for name in stored}
    assert {name: found for name, found in differences.items() if found} == {}

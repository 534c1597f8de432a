"""Runs `window/scenarios.py` in one real Blender window. BUDGETED_GS_SCREENSHOTS names a folder for what it showed."""

import os
import re
from pathlib import Path

import pytest

from blender.window.launch import run_in_window

SOURCE = Path(__file__).with_name("window") / "scenarios.py"
SCENARIOS = re.findall(r"^def ([a-z]\w+)\(screen\)", SOURCE.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def outcome(blender, request, tmp_path_factory):
    chosen = [item.callspec.params["name"] for item in request.session.items if item.originalname == "test_scenario"]
    folder = Path(os.environ.get("BUDGETED_GS_SCREENSHOTS") or tmp_path_factory.mktemp("window")).resolve()
    return run_in_window(*blender, folder, SOURCE, chosen)


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(outcome, name):
    results, log = outcome
    if failure := results.get(name, f"Blender never got that far:\n{log}"):
        pytest.fail(failure, pytrace=False)


def test_nothing_went_wrong_in_a_callback(outcome):
    """Blender prints the errors of panels, timers and draw handlers instead of raising them."""
    assert not re.search(r"Traceback|crashed|Warning:|unknown operator|property not found", outcome[1]), outcome[1]

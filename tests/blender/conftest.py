import os

import pytest

from blender.window.launch import install

collect_ignore = ["headless", "window"]  # these run inside Blender


@pytest.fixture(scope="session")
def blender(tmp_path_factory):
    """The command and environment of a real Blender that has the extension installed."""
    program, archive = os.environ.get("BUDGETED_GS_BLENDER"), os.environ.get("BUDGETED_GS_EXTENSION")
    if not (program and archive):
        assert not os.environ.get("CI"), "CI must have a real Blender"
        pytest.skip("needs Xvfb and a Blender program: run tools/test.py as root on Debian, or set BUDGETED_GS_BLENDER")
    return program, install(program, archive, tmp_path_factory.mktemp("profile"))

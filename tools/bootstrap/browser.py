"""Chromium, and the viewers that exports are drawn in. Installing Chromium needs root on Debian."""

import shutil
from pathlib import Path

from . import debian
from .environments import VENVS, is_current, mark, run

HOME = VENVS / "viewers"
# The tests ask a viewer's private parts whether it has settled, so each is held to one release.
_PACKAGES = "cesium@1.148", "@sparkjsdev/spark@2.4", "three@0.188", "express@5", "playwright-core@1"


def prepare() -> Path | None:
    """The folder that has `node_modules`, or None if this machine cannot have it all."""
    if not (npm := shutil.which("npm")):
        return None
    if not shutil.which("chromium") and debian.can_install():
        debian.install("chromium")
    if not shutil.which("chromium"):
        return None
    if not is_current(HOME, repr(_PACKAGES), HOME / "node_modules"):
        print("Setting up the web viewers", flush=True)
        shutil.rmtree(HOME, ignore_errors=True)
        run(
            npm,
            "install",
            "--prefix",
            HOME,
            "--loglevel=error",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            *_PACKAGES,
        )
        mark(HOME, repr(_PACKAGES))
    return HOME

"""Windows CPython and Windows Blender under Wine, for Debian with micromamba. Installing Wine needs root."""

import os
import shutil
import subprocess
from pathlib import Path

from . import debian
from .environments import BLENDERS, VENVS, is_current, mark, run, uv

HOME = VENVS / "windows"
PYTHON = HOME / "python" / "python.exe"
_BLENDER = "4.5"
# Later releases of Hypothesis have a native part that Wine 8 cannot load.
_SITES = {"bpy": [f"bpy=={_BLENDER}.*"], "pytest": ["pytest", "hypothesis==6.140.*"]}


def prepare() -> bool:
    """False if this machine cannot have it."""
    if not shutil.which("wine") and debian.can_install():
        debian.install("wine", "wine64")
    if not (shutil.which("wine") and shutil.which("micromamba")):
        return False
    if not is_current(HOME, repr(_SITES), PYTHON):
        print("Setting up Windows Python under Wine", flush=True)
        shutil.rmtree(HOME, ignore_errors=True)
        create = "micromamba", "create", "--yes", "--quiet", "--root-prefix", HOME / "mamba", "--platform", "win-64"
        run(*create, "--prefix", PYTHON.parent, "--channel", "conda-forge", f"python={BLENDERS[_BLENDER]}")
        shutil.rmtree(PYTHON.with_name("lib"), ignore_errors=True)  # it would hide Lib, since Windows ignores case
        for site, packages in _SITES.items():
            target = "--python-platform", "windows", "--python-version", BLENDERS[_BLENDER], "--target", HOME / site
            uv("pip", "install", *target, "--only-binary", ":all:", *packages)
        for command in ["wineboot", "--init"], ["winecfg", "-v", "win10"]:
            subprocess.run(["wine", *command], env=environment(), check=True, capture_output=True)
        mark(HOME, repr(_SITES))
    return True


def environment(*sites: str) -> dict[str, str]:
    # NumPy needs more of the C runtime than Wine 8 has, so the one that comes with this Python is preferred.
    wine = {"WINEPREFIX": str(HOME / "prefix"), "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d;ucrtbase=n,b"}
    ours = {name: value for name, value in os.environ.items() if not name.startswith("BUDGETED_GS_")}
    search = ";".join(windows_path(HOME / site) for site in sites)
    ours["PIP_COMPILE"] = "0"  # or set-up compiles thousands of modules that are never imported
    return {**ours, **wine, "WINEDEBUG": "-all", "LANG": "C.UTF-8", "PYTHONPATH": search}


def windows_path(path: Path) -> str:
    return f"Z:{path.as_posix()}"

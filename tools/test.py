"""Sets up whatever is missing, and runs every test: the backend's, a real Blender window's, two bpy versions',
Windows' under Wine, and the web viewers' in Chromium."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import build_extension
from bootstrap import browser, debian, environments, wine
from bootstrap.environments import ROOT, run

_HEADLESS, _VIEWERS = "tests/blender/headless", "tests/viewers"
# In the order in which they start, two at a time. The shortest is last, so that both cores finish together.
_SUITES = "windows", "backend", "5.3", "window", "4.5", "viewers"
_CHECKS = ("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",)
_ON_WINDOWS = "tests/service/test_worker.py", "tests/service/test_protocol.py", "tests/core/test_cache.py"
_NONE_MATCHED = 5
_building = threading.Lock()


def quietly(command: list[str], environment: dict[str, str] | None = None) -> tuple[int, str]:
    """Its status, and what it printed."""
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd=ROOT, env=environment, timeout=1500, text=True, errors="replace", **pipes)
    return done.returncode, done.stdout


def under_wine(scratch: Path, for_pytest: list[str]) -> tuple[int, str]:
    """Blender sets the backend up from its bundle, and that backend then runs the worker's tests."""
    if not wine.prepare():
        return 0, "Skipped: this needs Wine and micromamba"
    archive = build_extension.build("windows-x64", [environments.BLENDERS["4.5"]], scratch)
    local = next((wine.HOME / "prefix").glob("drive_c/users/*/AppData/Local")) / "budgeted-gs"
    shutil.rmtree(local, ignore_errors=True)

    def pytest(python: Path, sites: list[str], *arguments: str) -> tuple[int, str]:
        command = ["wine", str(python), "-m", "pytest", "-q", "-ra", "-p", "no:cacheprovider", *arguments]
        return quietly(command, {**wine.environment(*sites), "BUDGETED_GS_EXTENSION": wine.windows_path(archive)})

    status, printed = pytest(
        wine.PYTHON, ["bpy", "pytest"], f"{_HEADLESS}/test_windows.py", f"--confcutdir={_HEADLESS}"
    )
    if status:
        return status, printed
    status, more = pytest(next(local.glob("*/Scripts/python.exe")), ["pytest"], *_ON_WINDOWS, *for_pytest)
    return status, printed + more


@cache
def extension() -> dict[str, str]:
    """The variables that give a Blender the add-on and its backend."""
    return {
        "BUDGETED_GS_PYTHON": str(environments.oldest_backend()),
        "BUDGETED_GS_EXTENSION": str(build_extension.build()),
    }


def in_blender(suite: str, for_pytest: list[str]) -> tuple[int, str]:
    with _building:
        variables = {**os.environ, **extension()}
    if suite == "window":
        python, where = environments.development(), ["tests/blender", f"--ignore={_HEADLESS}"]
        variables |= {"BUDGETED_GS_BLENDER": blender} if (blender := debian.window_blender()) else {}
    else:
        python, where = environments.blender(suite), [_HEADLESS, f"--confcutdir={_HEADLESS}"]
    return quietly([str(python), "-m", "pytest", *where, "-q", "-ra", *for_pytest], variables)


def in_browser(for_pytest: list[str]) -> tuple[int, str]:
    variables = {"BUDGETED_GS_VIEWER_PACKAGES": str(packages)} if (packages := browser.prepare()) else {}
    command = [str(environments.development()), "-m", "pytest", _VIEWERS, "-q", "-ra", *for_pytest]
    return quietly(command, {**os.environ, **variables})


def run_suite(suite: str, for_pytest: list[str]) -> tuple[int, str]:
    """The backend's prints as it goes. The others run beside it, so they return what they printed."""
    started = time.monotonic()
    if suite == "backend":
        others = "--ignore=tests/blender", f"--ignore={_VIEWERS}"
        command = [str(environments.development()), "-m", "pytest", *others, "-q", "-ra", *for_pytest]
        print("\nTests: backend", flush=True)
        status, printed = subprocess.run(command, cwd=ROOT).returncode, ""
    elif suite == "viewers":
        status, printed = in_browser(for_pytest)
    elif suite == "windows":
        with tempfile.TemporaryDirectory() as scratch:
            status, printed = under_wine(Path(scratch), for_pytest)
    else:
        status, printed = in_blender(suite, for_pytest)
    heading = "" if suite == "backend" else f"\nTests: {suite}\n"
    return status, f"{heading}{printed.rstrip()}\nWith its set-up, {suite} took {time.monotonic() - started:.0f} s"


def lint() -> None:
    python = environments.development()
    for check in _CHECKS:
        run(python.with_name(check[0]), *check[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to pytest, such as -k NAME.")
    parser.add_argument("--only", choices=_SUITES, action="append")
    parser.add_argument("--lint", action="store_true", help="first run ruff, mypy and the import rules")
    options, for_pytest = parser.parse_known_args()
    suites = [suite for suite in _SUITES if suite in (options.only or _SUITES)]
    arguments = dict.fromkeys(suites, for_pytest)
    if "5.3" in suites:
        arguments["4.5"] = ["-m", "not any_blender", *for_pytest]
    # uv compiles no bytecode, so with this set every process would compile NumPy, Numba and torch again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    debian.ensure_bpy_libraries()
    debian.ensure_vulkan()
    environments.blender("5.3")  # the backend's tests also use it, to read tiers back
    environments.blender(environments.nearest_blender())  # any two suites may build the extension with it at once

    statuses = {}
    with ThreadPoolExecutor(2) as lanes:
        try:
            results = {}
            for suite in suites:
                results[suite] = lanes.submit(run_suite, suite, arguments[suite])
                if options.lint and len(results) == 1:  # on the other core, before a second suite takes it
                    lint()
            for suite in sorted(suites, key=lambda suite: suite != "backend"):
                statuses[suite], printed = results[suite].result()
                print(printed, flush=True)
        finally:
            lanes.shutdown(cancel_futures=True)
    failed = [suite for suite, status in statuses.items() if status and not (status == _NONE_MATCHED and for_pytest)]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

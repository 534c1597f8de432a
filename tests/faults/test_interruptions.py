"""A full disk or a kill leaves earlier files whole, and no partial file under a final name."""

import signal
import subprocess
import sys
import time

import pytest

from budgeted_gs import build_tree
from budgeted_gs.demo.city import City
from budgeted_gs.errors import CancelledError
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.ply import write_ply
from support.commands import PROGRAM, facts, run_limited

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits and signals")


@pytest.fixture(scope="module")
def capture(tmp_path_factory, town):
    path = tmp_path_factory.mktemp("source") / "town.ply"
    write_ply(path, town)
    return path


@pytest.fixture(scope="module")
def slow_capture(tmp_path_factory):
    """Its build lasts long enough to be caught under way."""
    path, city = tmp_path_factory.mktemp("source") / "city.ply", City(500_000, sh_degree=0)
    write_ply(path, city.batches(), city.info)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@posix_only
@pytest.mark.usefixtures("brief_export")
@pytest.mark.parametrize("command", ["build", "render", "demo", "export"])
def test_a_full_disk(tmp_path, tmp_path_factory, town, capture, camera_file, command):
    """A limit on file size fails writes part of the way through, as a full disk does."""
    write_ply(small := tmp_path_factory.mktemp("source") / "small.ply", town[::20])
    words = {
        "build": ["build", capture, "-o", tmp_path / "town.factree"],
        "render": ["render", capture, "--cameras", camera_file, "-o", tmp_path],
        "demo": ["demo", tmp_path, "--splats", "5k", "--city-only"],
        "export": [
            "export",
            small,
            "--budget",
            "50%",
            "--cameras",
            camera_file,
            "-o",
            tmp_path,
            "--preset",
            "quick",
            "--no-report",
            "--overwrite",
        ],
    }[command]
    facts(*words)
    before = contents(tmp_path)
    done = run_limited("RLIMIT_FSIZE", 20_000, *words)
    assert done.returncode == 1
    assert "cannot be written" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert contents(tmp_path) == before


@posix_only
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_a_kill_in_mid_build(tmp_path, capture, slow_capture, name):
    output = tmp_path / "out" / "city.factree"
    facts("build", capture, "-o", output)
    before = output.read_bytes()
    with subprocess.Popen(
        [*PROGRAM, "build", slow_capture, "-o", output, "--overwrite"], stderr=subprocess.PIPE
    ) as build:
        while not any(partial.stat().st_size > 1000 for partial in output.parent.glob(".*.partial")):
            assert build.poll() is None
            time.sleep(0.01)
        build.send_signal(getattr(signal, name))
        errors = build.communicate()[1]
    assert output.read_bytes() == before
    assert [path.name for path in output.parent.iterdir() if not path.name.startswith(".")] == [output.name]
    if name == "SIGTERM":
        assert (build.returncode, errors.splitlines()[-1]) == (130, b"budgeted-gs: error: Cancelled")
        assert list(output.parent.iterdir()) == [output]
    assert facts("build", capture, "-o", output)["splats"] == 60_000


@pytest.mark.parametrize("moment", [0, 0.15, 0.2, 1])
def test_cancel_at_any_moment(tmp_path, capture, moment):
    def cancel(stage, done):
        if done >= moment:
            raise CancelledError

    with pytest.raises(CancelledError):
        build_tree(open_capture(capture), tmp_path / "a.factree", progress=cancel)
    assert not contents(tmp_path)

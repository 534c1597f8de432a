"""A GPU that fails in mid-job, in real worker processes."""

import sys

import pytest

from budgeted_gs.service.calls import SelfTest
from budgeted_gs.service.client import Faults, GpuFaultError, Worker

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its Python is a script")

# A worker whose every use of the card fails, for as many processes as there are marks in the folder.
WORKER = """#!{python}
import functools, os, pathlib, sys, types
from budgeted_gs.device import faults
from budgeted_gs.render.selftest import rasterizer_status
from budgeted_gs.service import operations, worker

def fail():
    raise RuntimeError("cudaErrorLaunchTimeout: the launch timed out")

def draw(name, arguments, progress):
    if "cupy" in faults.ruled_out:
        return rasterizer_status("cupy").detail
    for mark in pathlib.Path(__file__).parent.glob("*.mark"):
        mark.unlink()
        faults.cuda_device = functools.cache(lambda: types.SimpleNamespace(api="cupy", check=fail))
        faults.cuda_device().check()
    return "drawn on the GPU"

operations.perform, sys.argv[1] = draw, sys.argv[-1]
worker.main()
"""


@pytest.fixture
def failing(tmp_path):
    def python(times):
        for number in range(times):
            (tmp_path / f"{number}.mark").touch()
        (script := tmp_path / "python").write_text(WORKER.format(python=sys.executable))
        script.chmod(0o755)
        return str(script)

    return python


def test_one_fault_is_forgiven_and_a_second_moves_down_the_order(failing):
    worker = Worker(failing(1))
    assert worker.call(SelfTest()) == "drawn on the GPU"
    failing(5)
    assert "the launch timed out. That was twice" in worker.call(SelfTest())
    worker.close()


def test_an_export_is_not_repeated_but_its_faults_count_for_all_workers(failing):
    faults, python = Faults(), failing(5)
    exporting, drawing = Worker(python, faults=faults, repeats=False), Worker(python, faults=faults)
    for _ in range(2):
        with pytest.raises(GpuFaultError, match="timed out"):
            exporting.call(SelfTest())
    assert "twice" in drawing.call(SelfTest())
    drawing.close()

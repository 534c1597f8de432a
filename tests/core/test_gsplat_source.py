"""The real build of gsplat's kernels, and what happens with a gsplat that is not the expected one."""

import shutil
from dataclasses import dataclass

import pytest

from budgeted_gs.device.translation.cuda_c import OPTIONS
from budgeted_gs.errors import BudgetedError
from budgeted_gs.render import gsplat_source
from budgeted_gs.render.gsplat import GsplatRasterizer
from support.cuda_compilers import run_nvrtc


@dataclass(eq=False)
class Compiler:
    """A device that only compiles."""

    architecture: str
    api = "cupy"

    def __post_init__(self):
        self.reports = {}

    def load(self, code, name):
        self.reports[name] = run_nvrtc(code, OPTIONS, self.architecture)


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90", "sm_120"])
def test_nvrtc_builds_both_kernels_with_no_headers(architecture):
    GsplatRasterizer(compiler := Compiler(architecture))
    assert list(compiler.reports) == ["gsplat_forward", "gsplat_backward"]
    for name, report in compiler.reports.items():
        assert f"Compiling entry function '{name}' for '{architecture}'" in report
        assert "0 bytes stack frame, 0 bytes spill stores" in report and ".f64" not in report


@pytest.fixture
def other_gsplat(tmp_path, monkeypatch):
    """The forward kernel's file, in a copy that has another version number."""
    file = "cuda/csrc/RasterizeToPixels3DGSFwd.cu"
    (tmp_path / file).parent.mkdir(parents=True)
    shutil.copy(gsplat_source.gsplat_folder() / file, tmp_path / file)
    (tmp_path / "version.py").write_text('__version__ = "9.9"\n')
    monkeypatch.setattr(gsplat_source, "gsplat_folder", lambda: tmp_path)
    return tmp_path / file


def test_a_version_without_the_kernel_is_named(other_gsplat):
    other_gsplat.unlink()
    with pytest.raises(BudgetedError, match=r"gsplat 9\.9 cannot be used: it has no blend kernel.*1\.5\.3"):
        GsplatRasterizer(Compiler("sm_90"))


def test_a_version_whose_kernel_takes_other_arguments_is_never_launched(other_gsplat):
    other_gsplat.write_text(other_gsplat.read_text().replace("const bool packed,", ""))
    with pytest.raises(BudgetedError, match=r"gsplat 9\.9 cannot be used: its kernel does not compile \(no instance"):
        GsplatRasterizer(Compiler("sm_90"))

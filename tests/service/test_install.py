import sys
import zipfile

import pytest

from budgeted_gs.errors import BudgetedError, CancelledError
from budgeted_gs.progress import silent
from budgeted_gs.service import install, toolchain


def write_wheel(folder, name, requires=""):
    path = folder / f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(
            f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requires}"
        )
        wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    return path


def put_on_path(folder, monkeypatch, **programs):
    for name, output in programs.items():
        program = folder / name.replace("_", "-").replace("xx", "++")
        program.write_text(f"#!/bin/sh\necho '{output}'\n")
        program.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("CUDA_HOME", str(folder))


@pytest.mark.parametrize(
    ("gpus", "extra"),
    [
        ("", None),
        ("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver", None),
        ("470.256.02, 8.6", None),
        ("566.36, 8.9", "cuda12"),
        ("580.65.06, 6.1", "cuda12"),
        ("580.65.06, 9.0\n580.65.06, 9.0", "cuda13"),
    ],
)
def test_the_cupy_build_fits_the_driver(gpus, extra):
    assert toolchain.cuda_extra(gpus) == extra


def test_a_failed_set_up_can_be_retried_and_an_update_is_noticed(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(install.Worker, "call", lambda worker, call, progress: calls.append(type(call).__name__))
    bundle = tmp_path / "bundle"
    bundle.mkdir()
    wheel = write_wheel(tmp_path, "stand_in", "Requires-Dist: its_dependency\n")
    installation = install.Installation(tmp_path / "back end", wheel, bundle)
    with pytest.raises(BudgetedError, match=r"Installing packages failed: .*its.dependency"):
        installation.install(silent)
    assert not installation.ready

    write_wheel(bundle, "its_dependency")
    shares = []
    installation.install(lambda stage, done: shares.append(done))
    assert installation.ready and calls == ["CompileKernels"]
    assert shares == sorted(shares) and len(set(shares)) > 3

    write_wheel(tmp_path, "stand_in")
    assert not installation.ready


def test_cancelling_ends_the_program():
    def cancel(stage, done):
        raise CancelledError

    with pytest.raises(CancelledError):
        install.run([sys.executable, "-c", "import time; time.sleep(600)"], "Waiting", cancel)


def test_the_missing_parts_of_the_cuda_toolchain_are_named(tmp_path, monkeypatch):
    put_on_path(tmp_path, monkeypatch, nvidia_smi="580.65.06, 9.0")
    with pytest.raises(BudgetedError, match=r"without nvcc .* and a C\+\+ compiler"):
        toolchain.torch_build()


@pytest.mark.parametrize(
    ("gpu", "has_headers", "cause"),
    [
        ("580.65.06, 9.0", True, "Toolkit 13"),
        ("570.65.06, 6.1", True, "capability 7"),
        ("570.65.06, 9.0", False, "headers"),
    ],
)
def test_a_gsplat_that_would_not_build_or_would_break_cupy_is_refused_first(
    tmp_path, monkeypatch, gpu, has_headers, cause
):
    put_on_path(tmp_path, monkeypatch, nvidia_smi=gpu, nvcc="Cuda tools, release 12.8, V12.8.93", cxx="")
    monkeypatch.setattr(toolchain.sysconfig, "get_path", lambda name: tmp_path)
    (tmp_path / ("Python.h" if has_headers else "other.h")).touch()
    monkeypatch.setattr(install, "run", lambda *arguments: pytest.fail("it began to install"))
    with pytest.raises(BudgetedError, match=cause):
        install.Installation(tmp_path, tmp_path / "backend.whl").install_gsplat(silent)


def test_torch_is_chosen_to_match_the_toolkit(tmp_path, monkeypatch):
    put_on_path(tmp_path, monkeypatch, nvidia_smi="570.65.06, 9.0", nvcc="Cuda tools, release 12.8, V12.8.93", cxx="")
    monkeypatch.setattr(toolchain.sysconfig, "get_path", lambda name: tmp_path)
    (tmp_path / "Python.h").touch()
    commands = []
    monkeypatch.setattr(install, "run", lambda command, *rest: commands.append(" ".join(command)))
    install.Installation(tmp_path, tmp_path / "backend.whl").install_gsplat(silent)
    assert commands[1].endswith("cu126") and "backend.whl[gsplat]" in commands[2] and "import _C" in commands[3]


def test_torch_is_told_where_a_linked_nvcc_really_lives(tmp_path, monkeypatch):
    toolkit = tmp_path / "cuda-13" / "bin"
    toolkit.mkdir(parents=True)
    put_on_path(toolkit, monkeypatch, nvcc="")
    (tmp_path / "nvcc").symlink_to(toolkit / "nvcc")
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("CUDA_HOME", "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    assert toolchain.environment_for(sys.executable)["CUDA_HOME"] == str(toolkit.parent)


def test_optional_packages_that_will_not_install_leave_a_working_backend(tmp_path, monkeypatch):
    monkeypatch.setattr(install.Worker, "call", lambda *_: None)
    monkeypatch.setattr(install, "describe_gpus", lambda: "566.36, 8.9")
    extras = "".join(
        f"Provides-Extra: {name}\nRequires-Dist: no_{name}; extra == '{name}'\n" for name in ("colmap", "cuda12")
    )
    installation = install.Installation(tmp_path / "backend", write_wheel(tmp_path, "stand_in", extras), tmp_path)
    installation.install(silent)
    assert installation.ready
    assert [note.split(".")[0] for note in installation.left_out] == ["COLMAP models cannot be read", "The CPU draws"]

import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from budgeted_gs.errors import BudgetedError, CancelledError
from budgeted_gs.progress import silent
from budgeted_gs.service import install, nvidia
from budgeted_gs.service.client import WorkerStoppedError


def write_wheel(folder, name, requires=""):
    path = folder / f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(
            f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{requires}"
        )
        wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    return path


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
    assert nvidia.cuda_extra(gpus) == extra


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


@pytest.fixture
def install_gsplat(tmp_path, monkeypatch):
    """Takes each self-test's problems in turn. `commands` gets what pip is asked, less the options common to all."""

    def attempt(*self_tests, gpus="566.36, 8.9"):
        answers = iter(self_tests)

        def self_test(*_):
            if isinstance(problems := next(answers), Exception):
                raise problems
            return [{"name": n, "usable": n not in problems, "detail": problems.get(n)} for n in ("gsplat", "cupy")]

        monkeypatch.setattr(install, "describe_gpus", lambda: gpus)
        monkeypatch.setattr(install.Worker, "call", self_test)
        monkeypatch.setattr(install, "run", lambda command, *_: attempt.commands.append(" ".join(command[6:])))
        install.Installation(tmp_path, tmp_path / "backend.whl", bundle=tmp_path).install_gsplat(silent)

    attempt.commands = []
    return attempt


ABSENT = {"gsplat": "gsplat is not installed"}


def test_gsplat_is_refused_before_any_download(install_gsplat):
    with pytest.raises(BudgetedError, match="needs an NVIDIA GPU"):
        install_gsplat(gpus="")
    with pytest.raises(BudgetedError, match=r"needs a working CuPy\. CuPy does not load"):
        install_gsplat({**ABSENT, "cupy": "CuPy does not load"})
    assert not install_gsplat.commands


def test_gsplat_comes_alone_at_the_extras_version_and_only_once(install_gsplat):
    install_gsplat(ABSENT, {})
    install_gsplat({})
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    (pinned,) = project["optional-dependencies"]["gsplat"]
    assert install_gsplat.commands == [f"install --only-binary :all: --no-deps --force-reinstall {pinned}"]


@pytest.mark.parametrize("outcome", [{"gsplat": "it went wrong"}, WorkerStoppedError("it went wrong")])
def test_a_gsplat_that_fails_its_self_test_or_crashes_is_removed(install_gsplat, outcome):
    with pytest.raises(BudgetedError, match="it went wrong"):
        install_gsplat(ABSENT, outcome)
    assert install_gsplat.commands[1:] == ["uninstall --yes gsplat"]


def test_optional_packages_that_will_not_install_leave_a_working_backend(tmp_path, monkeypatch):
    monkeypatch.setattr(install.Worker, "call", lambda *_: None)
    monkeypatch.setattr(install, "describe_gpus", lambda: "566.36, 8.9")
    extras = "".join(
        f"Provides-Extra: {name}\nRequires-Dist: no_{name}; extra == '{name}'\n" for name in ("colmap", "cuda12")
    )
    installation = install.Installation(tmp_path / "backend", write_wheel(tmp_path, "stand_in", extras), tmp_path)
    installation.install(silent)
    assert installation.ready
    losses = [note.split(".")[0] for note in installation.left_out]
    assert losses == ["COLMAP models cannot be read", "Without CuPy, wgpu or else the CPU draws"]

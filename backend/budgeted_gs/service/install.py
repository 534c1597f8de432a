"""Setting up the backend's own Python environment, in a folder that holds nothing else."""

import hashlib
import json
import queue
import subprocess
import sys
import threading
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from budgeted_gs.errors import BudgetedError, CancelledError
from budgeted_gs.progress import Progress, silent, span
from budgeted_gs.service import calls
from budgeted_gs.service.client import NO_CONSOLE, POLL_SECONDS, Worker
from budgeted_gs.service.nvidia import cuda_extra, describe_gpus

GSPLAT = "gsplat==1.5.3"
_INSTALL = "install", "--only-binary", ":all:"


@dataclass(frozen=True)
class Installation:
    folder: Path
    wheel: Path
    bundle: Path | None = None  # a folder with every wheel needed, for set-up with no network

    @property
    def python(self) -> Path:
        return self.folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    @property
    def ready(self) -> bool:
        """False also when the extension has been updated, or the Blender that made the environment has gone."""
        return self._usable and self._receipt()["wheel"] == self._wheel_digest()

    @property
    def left_out(self) -> list[str]:
        """Of a ready installation, what is lost with each optional package that would not install."""
        return list(self._receipt()["left_out"])

    def install(self, progress: Progress) -> None:
        """Safe to run again after any failure: the receipt is written last."""
        reuse = self._usable  # an update keeps the packages, and so a gsplat that the artist installed
        self._receipt_path.unlink(missing_ok=True)
        if not reuse:
            create = [sys.executable, "-I", "-m", "venv", "--clear", str(self.folder)]
            run(create, "Creating the environment", span(progress, 0.0, 0.1))
        self._pip(["--force-reinstall", "--no-deps", str(self.wheel)], "Installing the backend", progress, 0.1, 0.15)
        extra = cuda_extra(describe_gpus())
        if extra and self.bundle:
            extra = "cuda12"  # a bundle holds the one build that every supported driver runs
        self._pip([str(self.wheel)], "Installing packages", progress, 0.15, 0.3)
        left_out = []
        without_cupy = "Without CuPy, wgpu or else the CPU draws"
        for name, loss, start in ("colmap", "COLMAP models cannot be read", 0.3), (extra, without_cupy, 0.4):
            try:
                if name:
                    self._pip([f"{self.wheel}[{name}]"], f"Installing the {name} extra", progress, start, start + 0.1)
            except CancelledError:
                raise
            except BudgetedError as error:
                left_out.append(f"{loss}. {error}")
        with closing(Worker(str(self.python))) as worker:
            worker.call(calls.CompileKernels(), span(progress, 0.5, 1.0))
        self._receipt_path.write_text(
            json.dumps({"wheel": self._wheel_digest(), "made_by": sys.executable, "left_out": left_out})
        )

    def install_gsplat(self, progress: Progress) -> None:
        """Only its kernels' sources are used, so it comes with no dependencies, and no other package changes."""
        if not cuda_extra(describe_gpus()):
            raise BudgetedError("gsplat needs an NVIDIA GPU, with driver 525 or later")
        problems = self._rasterizer_problems(span(progress, 0.0, 0.3))
        if "cupy" in problems:
            raise BudgetedError(f"gsplat needs a working CuPy. {problems['cupy']}")
        if "gsplat" not in problems:
            return
        fetch = [*_INSTALL, "--no-deps", "--force-reinstall", GSPLAT]  # from the index: no bundle holds it
        try:
            run([*self._pip_command, *fetch], "Installing gsplat", span(progress, 0.3, 0.6))
            if problem := self._rasterizer_problems(span(progress, 0.6, 1.0)).get("gsplat"):
                raise BudgetedError(f"gsplat does not work here, so it was removed. {problem}")
        except BaseException:  # a crash or a cancel too, since Auto would take a gsplat that has not proved itself
            run([*self._pip_command, "uninstall", "--yes", "gsplat"], "Removing gsplat", silent)
            raise

    def install_usd(self, progress: Progress) -> None:
        """From the index: no bundle holds it."""
        run([*self._pip_command, *_INSTALL, f"{self.wheel}[usd]"], "Installing USD", progress)

    def _rasterizer_problems(self, progress: Progress) -> dict[str, str]:
        """By name. A process of its own sees what has just been installed, and keeps a GPU fault from the others."""
        with closing(Worker(str(self.python))) as worker:
            statuses = worker.call(calls.SelfTest(), progress)
        return {status["name"]: status["detail"] for status in statuses if not status["usable"]}

    def _pip(self, arguments: list[str], stage: str, progress: Progress, start: float, stop: float) -> None:
        source = ["--no-index", "--find-links", str(self.bundle)] if self.bundle else []
        run([*self._pip_command, *_INSTALL, *source, *arguments], stage, span(progress, start, stop))

    @property
    def _pip_command(self) -> list[str]:
        return [str(self.python), "-I", "-m", "pip", "--no-input", "--disable-pip-version-check"]

    @property
    def _receipt_path(self) -> Path:
        return self.folder / "receipt.json"

    def _receipt(self) -> dict[str, Any]:
        return dict(json.loads(self._receipt_path.read_text()))

    @property
    def _usable(self) -> bool:
        try:
            return self.python.exists() and Path(self._receipt()["made_by"]).exists()
        except (OSError, ValueError, KeyError):
            return False

    def _wheel_digest(self) -> str:
        return hashlib.sha256(self.wheel.read_bytes()).hexdigest()


def run(command: list[str], stage: str, progress: Progress) -> None:
    """Runs a Python to its end. It cannot say how far it is, so each line that it prints moves the bar a little."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    last_lines: deque[str] = deque(maxlen=30)
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        creationflags=NO_CONSOLE,
    ) as process:

        def listen() -> None:
            for line in process.stdout or ():
                lines.put(line.strip())
            lines.put(None)

        threading.Thread(target=listen, daemon=True).start()
        count = 0
        try:
            while (line := _next_line(lines)) is not None:
                if line:
                    count += 1
                    last_lines.append(line)
                progress(stage, count / (count + 20))
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        print(*last_lines, sep="\n", file=sys.stderr)
        errors = [line for line in last_lines if "error" in line.lower()] or list(last_lines) or ["no message"]
        raise BudgetedError(f"{stage} failed: {errors[-1]}")


def _next_line(lines: "queue.SimpleQueue[str | None]") -> str | None:
    try:
        return lines.get(timeout=POLL_SECONDS)
    except queue.Empty:
        return ""

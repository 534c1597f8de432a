"""Starting a worker process and calling it."""

import copy
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from budgeted_gs.errors import BudgetedError, DamagedTreeError
from budgeted_gs.progress import Progress, silent
from budgeted_gs.service.calls import Call, Result
from budgeted_gs.service.protocol import Channel, Message, ProtocolError
from budgeted_gs.service.shared_memory import SharedMemory

NO_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
POLL_SECONDS = 0.05
_SECONDS_TO_CANCEL = 2.0


class WorkerStoppedError(BudgetedError):
    """The process died in mid-call. The next call starts a new one."""


class GpuFaultError(BudgetedError):
    def __init__(self, rasterizer: str, cause: str) -> None:
        super().__init__(f"The GPU failed under {rasterizer}: {cause}")
        self.rasterizer = rasterizer


class Faults:
    """Shared by the workers of one Blender. A rasterizer is forgiven one fault."""

    def __init__(self) -> None:
        self._forgiven: set[str] = set()
        self.ruled_out: dict[str, str] = {}

    def note(self, fault: GpuFaultError) -> None:
        if fault.rasterizer in self._forgiven:
            self.ruled_out = {
                **self.ruled_out,
                fault.rasterizer: f"{fault}. That was twice, so it rests until a restart",
            }
        self._forgiven.add(fault.rasterizer)


class Worker:
    """A worker process that starts on demand and serves one call at a time, from any thread.

    `progress` is called on the caller's thread several times a second. Whatever it raises cancels the call.
    After a GPU fault the process is replaced. A worker that `repeats` then makes the call again.
    """

    def __init__(
        self,
        python: str,
        *,
        low_priority: bool = False,
        idle_seconds: float | None = None,
        faults: Faults | None = None,
        repeats: bool = True,
    ) -> None:
        self._faults, self._repeats = faults or Faults(), repeats
        self._python, self._low_priority, self._idle_seconds = python, low_priority, idle_seconds
        self._process: _Process | None = None
        self._busy = threading.Lock()
        self._idle_timer: threading.Timer | None = None
        self._closed = False

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.popen.pid if process and process.alive else None

    def call(self, call: Call[Result], progress: Progress = silent) -> Result:
        with self.borrow(call, progress) as result:
            return copy.deepcopy(result)

    @contextmanager
    def borrow(self, call: Call[Result], progress: Progress = silent) -> Iterator[Result]:
        """Like `call`, but the result's arrays are not copied, and are valid only inside the block."""
        while not self._busy.acquire(timeout=POLL_SECONDS):
            progress("Waiting for another job", 0.0)
        try:
            yield self._exchange({"call": type(call).__name__, "arguments": vars(call)}, progress)
        finally:
            if self._closed:
                self._end_process()
            self._restart_idle_timer()
            self._busy.release()

    def close(self, wait: bool = False) -> None:
        """Ends the process for good. A call in progress fails."""
        self._closed, process = True, self._process
        self._end_process()
        self._restart_idle_timer()
        if wait and process:
            with suppress(subprocess.TimeoutExpired):
                process.popen.wait(2 * _SECONDS_TO_CANCEL)

    def _exchange(self, message: Message, progress: Progress) -> Any:
        while True:
            ruled_out = self._faults.ruled_out
            try:
                return self._running_process().exchange({**message, "ruled_out": ruled_out}, progress)
            except GpuFaultError as fault:
                self._end_process()
                self._faults.note(fault)
                if not self._repeats or fault.rasterizer in ruled_out:
                    raise

    def _running_process(self) -> "_Process":
        if self._closed:
            raise WorkerStoppedError("The backend was shut down")
        process = self._process
        if process is None or not process.alive:
            self._end_process()
            process = self._process = _Process(self._python, self._low_priority)
        return process

    def _end_process(self) -> None:
        process, self._process = self._process, None
        if process:
            process.hang_up()

    def _restart_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._idle_seconds is not None and not self._closed:
            self._idle_timer = threading.Timer(self._idle_seconds, self._end_if_idle)
            self._idle_timer.daemon = True
            self._idle_timer.start()

    def _end_if_idle(self) -> None:
        if self._busy.acquire(blocking=False):
            self._end_process()
            self._busy.release()


class _Process:
    def __init__(self, python: str, low_priority: bool) -> None:
        shared = SharedMemory()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the process
        try:
            # Isolated mode: neither the working folder nor Blender's PYTHON* variables can supply a module.
            self.popen = subprocess.Popen(
                [python, "-I", "-m", "budgeted_gs.service.worker", shared.handle],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                pass_fds=shared.inherited,
                creationflags=NO_CONSOLE | (getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0) * low_priority),
            )
        except OSError as error:
            self._log.close()
            raise BudgetedError(f"The backend's Python cannot be started: {python}: {error.strerror}") from error
        finally:
            shared.close_descriptors()
        if low_priority and sys.platform != "win32":
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self.popen.pid, 5)
        assert self.popen.stdin and self.popen.stdout
        self._pipe_in, self._pipe_out = self.popen.stdin, self.popen.stdout
        self._channel = Channel(self._pipe_out, self._pipe_in, shared.buffer)
        self._replies: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.alive = True
        threading.Thread(target=self._listen, daemon=True).start()

    def exchange(self, message: Message, progress: Progress) -> Any:
        self._send(message)
        stage, done = "Starting", 0.0
        try:
            while "stage" in (reply := self._next_reply(stage, done)):
                stage, done = reply["stage"], reply["done"]
                progress(stage, done)
        except BaseException:
            self._cancel()
            raise
        return _outcome(reply)

    def hang_up(self) -> None:
        """The worker leaves when its pipe closes."""
        self.alive = False
        with suppress(OSError):
            self._pipe_in.close()

    def _send(self, message: Message) -> None:
        with suppress(OSError, ValueError):  # a dead worker is reported by the listener
            self._channel.send(message)

    def _next_reply(self, stage: str, done: float) -> Message:
        try:
            return self._replies.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return {"stage": stage, "done": done}

    def _cancel(self) -> None:
        self._send({"cancel": True})
        deadline = time.monotonic() + _SECONDS_TO_CANCEL
        while "stage" in self._next_reply("", 0.0):
            if time.monotonic() > deadline:
                self.alive = False
                self.popen.kill()
                return

    def _listen(self) -> None:
        with suppress(EOFError, OSError, ProtocolError):
            while True:
                self._replies.put(self._channel.receive())
        self.hang_up()
        try:
            self.popen.wait(_SECONDS_TO_CANCEL)
        except subprocess.TimeoutExpired:
            self.popen.kill()
        self._replies.put({"error": self._cause_of_death(self.popen.wait()), "kind": "stopped"})
        self._pipe_out.close()
        self._log.close()

    def _cause_of_death(self, status: int) -> str:
        if status == -9:
            return "The backend was killed, perhaps for lack of memory"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 2000))
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"The backend stopped with status {status}", *last_words])


def _outcome(reply: Message) -> Any:
    if "result" in reply:
        return reply["result"]
    if reply["kind"] == "stopped":
        raise WorkerStoppedError(reply["error"])
    if reply["kind"] == "fault":
        raise GpuFaultError(reply["rasterizer"], reply["error"])
    if reply["kind"] == "damaged":
        raise DamagedTreeError(reply["path"], reply["error"].removeprefix(f"{reply['path']}: "))
    if reply["kind"] == "bug":
        print(reply["trace"], file=sys.stderr)
    raise BudgetedError(reply["error"])

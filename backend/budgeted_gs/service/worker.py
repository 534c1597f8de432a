"""The worker process: `python -m budgeted_gs.service.worker HANDLE`, with its channel on standard input and output."""

import os
import queue
import signal
import sys
import threading
import time
import traceback
from typing import NoReturn

from budgeted_gs.device import faults
from budgeted_gs.errors import BudgetedError, CancelledError, DamagedTreeError
from budgeted_gs.service import operations, shared_memory
from budgeted_gs.service.protocol import Channel, Message, ProtocolError

_REPORT_INTERVAL = 0.05
_SECONDS_TO_TIDY_UP = 2.0


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C in Blender's terminal is Blender's to handle
    channel = _take_standard_streams(sys.argv[1])
    calls: queue.SimpleQueue[tuple[Message, threading.Event] | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(channel, calls), daemon=True).start()
    try:
        while call := calls.get():
            _answer(channel, *call)
    except OSError:  # Blender has closed the pipe
        pass
    os._exit(0)  # the listener may hold the pipe's lock, which an orderly exit would wait for


def _take_standard_streams(handle: str) -> Channel:
    """Moves the pipes to private descriptors, so that nothing a library prints or reads can enter a message."""
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return Channel(reader, writer, shared_memory.attach(handle))


def _listen(channel: Channel, calls: "queue.SimpleQueue[tuple[Message, threading.Event] | None]") -> None:
    cancelled = threading.Event()
    try:
        while True:
            message = channel.receive()
            if "cancel" in message:
                cancelled.set()
            else:
                cancelled = threading.Event()
                calls.put((message, cancelled))
    except ProtocolError as error:
        print(error, file=sys.stderr, flush=True)
    except (EOFError, OSError):
        pass
    # Blender has gone. The job in hand gets a moment to remove its partial files.
    cancelled.set()
    calls.put(None)
    time.sleep(_SECONDS_TO_TIDY_UP)
    os._exit(0)


def _answer(channel: Channel, call: Message, cancelled: threading.Event) -> None:
    last_report = 0.0

    def progress(stage: str, done: float) -> None:
        nonlocal last_report
        if cancelled.is_set():
            raise CancelledError
        if time.monotonic() - last_report > _REPORT_INTERVAL:
            last_report = time.monotonic()
            channel.send({"stage": stage, "done": done})

    faults.ruled_out.update(call.get("ruled_out", {}))
    try:
        channel.send({"result": operations.perform(call.get("call"), call.get("arguments", {}), progress)})
    except DamagedTreeError as error:
        channel.send({"error": str(error), "kind": "damaged", "path": str(error.path)})
    except BudgetedError as error:
        channel.send({"error": str(error), "kind": "input"})
    except MemoryError:
        channel.send({"error": "The backend ran out of memory", "kind": "input"})
    except Exception as error:
        if fault := faults.gpu_fault():
            channel.send({"error": fault.cause, "kind": "fault", "rasterizer": fault.rasterizer})
            return
        summary = traceback.format_exception_only(error)[0].splitlines()[0]
        channel.send({"error": f"The backend failed: {summary}", "kind": "bug", "trace": traceback.format_exc()})


if __name__ == "__main__":
    main()

"""Running an export's jobs on Dask. Only their descriptions are sent: all data goes through the output folder."""

import logging
import os
import pickle
import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from budgeted_gs import __version__
from budgeted_gs.device import cpu_device
from budgeted_gs.errors import BudgetedError
from budgeted_gs.export.jobs import Runner, Task

LOCAL = "local"
_CONNECTING_SECONDS, _POLL_SECONDS = 10, 0.1
_IDLE_WORKER_BYTES = 300_000_000
_NO_PAGES: dict[str, list[str]] = {f"distributed.{server}.http.routes": [] for server in ("scheduler", "worker")}

_one_at_a_time = threading.Lock()  # in a worker: a job takes all its cores, and much of its memory


@contextmanager
def connected(address: str, job_bytes: int) -> Iterator[Runner]:
    """To a scheduler, or for `LOCAL` to as many new processes as the cores and `job_bytes` each allow."""
    try:
        import distributed
    except ImportError as error:
        raise BudgetedError('A cluster needs Dask: in the project\'s folder, run pip install ".[cluster]"') from error
    with ExitStack() as stack:
        try:
            scheduler = stack.enter_context(_local_cluster(job_bytes)) if address == LOCAL else address
            client = distributed.Client(scheduler, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BudgetedError(f"No Dask scheduler answers at {address}: {error}") from error
        stack.callback(client.close)
        yield partial(_run, client)


@contextmanager
def _local_cluster(job_bytes: int) -> Iterator[Any]:
    """On loopback, and with keys of its own, since a Dask worker runs whatever it is sent."""
    import dask
    import distributed

    cores = cpu_device().workers
    workers = max(1, min(cores, cpu_device().free_memory() // (job_bytes + _IDLE_WORKER_BYTES)))
    with (
        dask.config.set(_NO_PAGES),
        distributed.LocalCluster(
            host="127.0.0.1",
            security=True,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,
            env={"NUMBA_NUM_THREADS": str(cores // workers)},
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _run(client: Any, tasks: Sequence[Task], report: Callable[[int], None]) -> None:
    """Dask gives the task of a worker that dies to another."""
    waiting = [client.submit(_work, pickle.dumps(task), __version__, pure=False) for task in tasks]
    try:
        while waiting:
            report(len(tasks) - len(waiting))
            time.sleep(_POLL_SECONDS)
            for future in [future for future in waiting if future.done()]:
                if failure := _failure_of(future):
                    raise BudgetedError(f"The cluster failed: {failure}")
                waiting.remove(future)
    finally:
        for future in waiting:
            future.release()


def _failure_of(future: Any) -> str:
    try:
        return future.result()
    except Exception as error:  # anything that a worker can meet, or the loss of the scheduler
        return " ".join(f"{type(error).__name__}: {error}".split())


def _work(pickled_task: bytes, version: str) -> str:
    """Runs on a worker, and returns what went wrong there. A worker that Dask cannot unpickle for would just leave."""
    machine = platform.node()
    if version != __version__:
        return f"{machine} has Budgeted GS {__version__}, not {version}"
    task: Task = pickle.loads(pickled_task)
    if not os.access(task.folder.parent, os.W_OK):
        return f"{machine} cannot write to {task.folder.parent}; every machine needs the output folder at that path"
    try:
        with _one_at_a_time:
            if not task.folder.is_dir():
                task()
    except (BudgetedError, OSError) as error:
        return f"on {machine}, {error}"
    return ""

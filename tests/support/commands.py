"""Running the command line, in this process or in one of its own."""

import contextlib
import io
import json
import subprocess
import sys

from budgeted_gs.cli import main

PROGRAM = [sys.executable, "-m", "budgeted_gs.cli"]


def run(*words):
    """The exit status, standard output and standard error."""
    output, errors = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        status = main(list(map(str, words)))
    return status, output.getvalue(), errors.getvalue()


def facts(*words):
    status, output, errors = run(*words, "--json")
    assert status == 0, errors
    return json.loads(output)


def refusal(*words):
    """The one line that a refused command prints."""
    status, output, errors = run(*words)
    assert status in (1, 2)
    assert output == ""
    [line] = errors.splitlines()
    return line


def run_limited(limit, amount, *words, timeout=60):
    """In a process whose `limit`, such as RLIMIT_AS, is `amount`."""
    code = f"""
import resource, signal, sys
from budgeted_gs.cli import main
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.{limit}, ({amount}, {amount}))
sys.exit(main())
"""
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, words)], capture_output=True, text=True, timeout=timeout
    )

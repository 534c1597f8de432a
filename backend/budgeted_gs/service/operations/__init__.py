"""The functions that answer `calls`, in a worker."""

from importlib import import_module
from typing import Any

from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import Progress
from budgeted_gs.service.calls import Call


def perform(name: object, arguments: dict[str, Any], progress: Progress) -> object:
    kind = Call.by_name.get(str(name))
    if kind is None:
        raise BudgetedError(f"The backend has no operation {name!r:.60}")
    # Imported on first use, so that a worker which only reads a header never waits for Numba.
    import_module(f"{__name__}.{kind.module}")
    return kind.answer(kind(**arguments), progress)

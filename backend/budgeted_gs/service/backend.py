"""The set of workers that one Blender keeps. Separate processes let frames flow while long jobs run."""

from budgeted_gs.service import calls
from budgeted_gs.service.client import Faults, Worker
from budgeted_gs.service.jobs import Job
from budgeted_gs.service.library import Library
from budgeted_gs.service.payloads import RendererSettings
from budgeted_gs.service.previews import Previews

_IDLE_SECONDS = 20.0


class Backend:
    def __init__(self, python: str) -> None:
        self._woken, faults = False, Faults()
        self.drawing = Worker(python, faults=faults)
        self.errands = Worker(python, idle_seconds=_IDLE_SECONDS, faults=faults)
        self.building = Worker(python, low_priority=True, idle_seconds=_IDLE_SECONDS, faults=faults)
        # An export may have finished some of its tiers, which a second try must not take for older files.
        self.exporting = Worker(python, low_priority=True, idle_seconds=1.0, faults=faults, repeats=False)
        self.library = Library(self.building)
        self.previews = Previews(self.drawing, self.library.forget)

    def wake(self, renderer: RendererSettings) -> None:
        """Starts the drawing worker while a tree is still on its way."""
        if not self._woken:
            self._woken = True
            Job("Starting", lambda progress: self.drawing.call(calls.Wake(renderer)))

    def close(self, wait: bool = False) -> None:
        self.previews.close()
        self.library.forget_all()
        for worker in (self.drawing, self.errands, self.building, self.exporting):
            worker.close(wait)

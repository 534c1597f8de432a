"""Budgeted GS for Blender. All drawing, building and exporting happens in worker processes."""

import bpy

from . import updating  # noqa: F401 (it must run before the backend is imported)

# isort: split
from . import crops, editing, operators, panels, paths, preferences, properties, render, session, viewport
from .lighting import preview, rendering, rig

# A module lists what it adds to Blender in CLASSES and HANDLERS, and may have `register` and `unregister` for the rest.
_MODULES = (
    properties,
    preferences,
    session,
    paths,
    crops,
    *render.MODULES,
    rig,
    rendering,
    preview,
    *operators.MODULES,
    *editing.MODULES,
    *viewport.MODULES,
    *panels.MODULES,
)


def register() -> None:
    for module in _MODULES:
        for cls in getattr(module, "CLASSES", ()):
            bpy.utils.register_class(cls)
        for event, handler in getattr(module, "HANDLERS", ()):
            getattr(bpy.app.handlers, event).append(bpy.app.handlers.persistent(handler))
        if hasattr(module, "register"):
            module.register()


def unregister() -> None:
    for module in reversed(_MODULES):
        if hasattr(module, "unregister"):
            module.unregister()
        for event, handler in getattr(module, "HANDLERS", ()):
            getattr(bpy.app.handlers, event).remove(handler)
        for cls in reversed(getattr(module, "CLASSES", ())):
            bpy.utils.unregister_class(cls)

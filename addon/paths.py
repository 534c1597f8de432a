"""Capture paths are relative inside a saved .blend, and absolute while it is open.

Blender does not remap an add-on's paths, so this is what lets Save As, Append and a moved project folder all work.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy

_REPAIR_PATTERNS = "*", "*/*"  # of the folders under a project in which a lost capture is sought


def absolute(path: str, library: bpy.types.Library | None = None) -> str:
    return os.path.normpath(Path(bpy.path.abspath(path, library=library)).absolute())


def capture_path(mesh: bpy.types.Mesh) -> str:
    return absolute(mesh.budgeted_gs_path, mesh.library)


def capture_meshes() -> list[bpy.types.Mesh]:
    return [mesh for mesh in bpy.data.meshes if mesh.budgeted_gs_path]


def _find(mesh: bpy.types.Mesh, library: bpy.types.Library | None) -> None:
    """The capture has either moved with the project or stayed where it was."""
    stored, last = mesh.budgeted_gs_path, mesh.budgeted_gs.saved_path
    if stored.startswith("//"):
        path = absolute(stored, library)
        if not os.path.exists(path):  # noqa: PTH110 (a path that cannot be reached must not raise)
            other = last or _repaired(stored, Path(absolute("//", library)))
            path = other if other and os.path.exists(other) else path  # noqa: PTH110
        mesh.budgeted_gs_path = path


def _repaired(stored: str, project: Path) -> str | None:
    """Release 0.1.0 could save a path that was relative to a copy's folder. It ends as the true one does."""
    ending = Path(*(part for part in stored[2:].replace("\\", "/").split("/") if part != ".."))
    with suppress(OSError):
        folders = [project, *project.parents, *(path for pattern in _REPAIR_PATTERNS for path in project.glob(pattern))]
        found = {(folder / ending).resolve() for folder in folders if (folder / ending).exists()}
        if len(found) == 1:
            print(f"Budgeted GS: {stored} is missing, and was found at {next(iter(found))}")
            return str(found.pop())
    return None


def _after_loading(*_: Any) -> None:
    for mesh in capture_meshes():
        _find(mesh, mesh.library)


def _after_importing(imported: Any, *_: Any) -> None:
    for item in imported.import_items:
        if isinstance(item.id, bpy.types.Mesh) and item.id.budgeted_gs_path:
            _find(item.id, item.source_library)


def _before_saving(blend_path: str, *_: Any) -> None:
    for mesh in capture_meshes():
        if mesh.library is None:
            mesh.budgeted_gs.saved_path = path = capture_path(mesh)
            if blend_path:  # the startup file has none
                with suppress(ValueError):  # on another drive
                    mesh.budgeted_gs_path = f"//{Path(os.path.relpath(path, Path(blend_path).parent)).as_posix()}"


def _after_saving(*_: Any) -> None:
    """The file that was written may be a copy elsewhere, so its relative paths mean nothing to the open one."""
    for mesh in capture_meshes():
        if mesh.library is None:
            mesh.budgeted_gs_path = mesh.budgeted_gs.saved_path


HANDLERS = (
    ("load_post", _after_loading),
    ("save_pre", _before_saving),
    ("save_post", _after_saving),
    ("save_post_fail", _after_saving),
    ("blend_import_post", _after_importing),
)

"""Capture paths are relative inside a saved .blend, and absolute while it is open.

Blender does not remap an add-on's paths, so this is what lets Save As, Append and a moved project folder all work.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy


def absolute(path: str, library: bpy.types.Library | None = None) -> str:
    return os.path.normpath(Path(bpy.path.abspath(path, library=library)).absolute())


def capture_path(mesh: bpy.types.Mesh) -> str:
    return absolute(mesh.budgeted_gs_path, mesh.library)


def _capture_meshes() -> list[bpy.types.Mesh]:
    return [mesh for mesh in bpy.data.meshes if mesh.budgeted_gs_path]


def _make_absolute(*_: Any) -> None:
    for mesh in _capture_meshes():
        if mesh.budgeted_gs_path.startswith("//"):
            mesh.budgeted_gs_path = capture_path(mesh)


def _make_relative(blend_path: str, *_: Any) -> None:
    if not blend_path:  # the startup file
        return
    for mesh in _capture_meshes():
        if mesh.library is None:
            with suppress(ValueError):  # on another drive
                relative = os.path.relpath(capture_path(mesh), Path(blend_path).parent)
                mesh.budgeted_gs_path = f"//{Path(relative).as_posix()}"


def _resolve_imported(imported: Any, *_: Any) -> None:
    for item in imported.import_items:
        mesh = item.id
        if isinstance(mesh, bpy.types.Mesh) and mesh.budgeted_gs_path.startswith("//"):
            mesh.budgeted_gs_path = absolute(mesh.budgeted_gs_path, item.source_library)


HANDLERS = (
    ("load_post", _make_absolute),
    ("save_pre", _make_relative),
    ("save_post", _make_absolute),
    ("save_post_fail", _make_absolute),
    ("blend_import_post", _resolve_imported),
)

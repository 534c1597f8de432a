"""Getting a machine ready to draw, and checking that it is."""

import numpy as np

from budgeted_gs import compiling
from budgeted_gs.camera import Camera
from budgeted_gs.lighting import view_transform
from budgeted_gs.lighting.casters import Casters
from budgeted_gs.lighting.geometry import normals_of, points_of
from budgeted_gs.lighting.terms import Caster
from budgeted_gs.placement.mesh_depth import mesh_depth
from budgeted_gs.progress import Progress, span
from budgeted_gs.render import selftest
from budgeted_gs.scene import Region
from budgeted_gs.service import calls
from budgeted_gs.service.operations.pixels import pack_for_upload, to_scene_linear


@calls.CompileKernels.operation
def compile_kernels(call: calls.CompileKernels, progress: Progress) -> None:
    compiling.compile_kernels(span(progress, 0.0, 0.9))
    progress("Compiling kernels", 0.9)
    pack_for_upload(np.zeros((2, 2, 4), np.uint8))
    rgba = to_scene_linear(np.zeros((2, 2, 4), np.float32), {"gamut": None, "view_transform": None})
    view_transform.undo(rgba, np.zeros((8, 3), np.float32))
    _compile_meshes()


def _compile_meshes() -> None:
    corners, one = np.eye(3, dtype=np.float32), np.ones(1, np.float32)
    triangle = Caster(positions=corners, triangles=np.array([[0, 1, 2]]), transforms=np.eye(4)[None], opacities=one)
    camera, area = Camera.look_at((2, 2, 2), (0, 0, 0), width=2, height=2), Region(0, 0, 2, 2)
    depth = mesh_depth([triangle], camera, area, 1)
    normals_of(camera, points_of(camera, area, depth), depth)
    casters = Casters([triangle])
    casters.passing(corners, corners, are_directions=True)
    casters.ambient(corners, corners, np.zeros(3, np.int32), corners[None], corners[None])


@calls.SelfTest.operation
def self_test(call: calls.SelfTest, progress: Progress) -> list[calls.RasterizerReport]:
    return [
        {"name": status.name, "usable": status.usable, "detail": status.detail, "ms": status.ms}
        for status in selftest.self_test(progress)
    ]

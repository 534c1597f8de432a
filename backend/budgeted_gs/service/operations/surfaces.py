"""The captures' surface, and setting meshes on it. Each call has its own renderer, whose memory goes with it."""

import numpy as np

from budgeted_gs.progress import Progress, nth
from budgeted_gs.service import calls
from budgeted_gs.service.operations.stage import Stage
from budgeted_gs.surface.fusing import surface_near
from budgeted_gs.surface.resting import resting_move


@calls.FuseSurface.operation
def fuse_surface(call: calls.FuseSurface, progress: Progress) -> calls.ColouredMesh:
    stage = Stage()
    with stage.renderer(call.renderer) as renderer:
        instances = stage.instances(call.instances)
        surface = surface_near(renderer, instances, call.foci, progress, resolution=call.resolution)
    return {"positions": surface.vertices, "triangles": surface.triangles, "colours": surface.colours}


@calls.DropToGround.operation
def drop_to_ground(call: calls.DropToGround, progress: Progress) -> list[np.ndarray | None]:
    stage, moves = Stage(), []
    with stage.renderer(call.renderer) as renderer:
        instances = stage.instances(call.instances)
        for index, mesh in enumerate(call.meshes):
            part = nth(progress, index, len(call.meshes))
            moves.append(resting_move(renderer, instances, mesh["positions"], mesh["triangles"], mesh["up"], part))
    return moves

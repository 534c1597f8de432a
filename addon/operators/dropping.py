"""Setting objects down on the captures' surface."""

import bpy
import numpy as np
from bpy.props import BoolProperty
from bpy.types import Context, Object
from mathutils import Matrix

from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import Progress, span
from budgeted_gs.service import calls

from .. import captures, meshes, session, settings
from .base import Action, all_placements, in_object_mode


class DropToGround(Action):
    """Lower or raise each selected object, with its children, until it rests on the capture below it"""

    bl_idname = "budgeted_gs.drop_to_ground"
    bl_label = "Drop to Ground"
    bl_options = {"UNDO"}

    tilt: BoolProperty(name="Tilt with Slope", description="Also turn each object to stand square on the ground")

    @classmethod
    def description(cls, context: Context, properties: bpy.types.OperatorProperties) -> str:
        return f"{cls.__doc__}{', and tilt it with the slope' if properties.tilt else ''}"

    @classmethod
    def poll(cls, context: Context) -> bool:
        if not in_object_mode(cls, context):
            return False
        cls.poll_message_set("Select the objects to drop")
        return any(map(meshes.is_artists, context.view_layer.objects.selected))

    def act(self, context: Context) -> None:
        selected, placements = meshes.selected(context), all_placements(context)
        roots = [obj for obj in selected if selected.isdisjoint(meshes.lineage(obj.parent))]
        falling = [
            calls.FallingMesh(**mesh, up=_own_up(root) if self.tilt else None)
            for root, mesh in zip(roots, meshes.in_world(context.evaluated_depsgraph_get(), roots), strict=True)
        ]
        starts = {captures.key_of(root): root.matrix_world.copy() for root in roots}
        backend, renderer = session.backend(), settings.renderer(context.scene)

        def work(progress: Progress) -> list[np.ndarray | None]:
            instances = backend.library.exact_instances(placements, span(progress, 0, 0.1))
            return backend.building.call(calls.DropToGround(instances, renderer, falling), span(progress, 0.1, 1))

        self.run("Dropping to the ground", work, lambda moves: _set_down(starts, moves))


def _own_up(obj: Object) -> np.ndarray:
    """The object's axis that is nearest to upright, so that a second drop does not tilt it twice."""
    axes = np.array(obj.matrix_world.to_quaternion().to_matrix()).T
    axis = axes[np.abs(axes[:, 2]).argmax()]
    return axis * np.sign(axis[2])


def _set_down(starts: dict[captures.ObjectKey, Matrix], moves: list[np.ndarray | None]) -> None:
    """An object that was moved or deleted meanwhile is left alone."""
    stranded = []
    for (key, start), move in zip(starts.items(), moves, strict=True):
        obj = bpy.data.objects.get(key)
        if move is None:
            stranded.append(key[0])
        elif obj and obj.matrix_world == start:
            obj.matrix_world = Matrix(move.tolist()) @ start
    if stranded:
        problem = f"No capture lies under or over {', '.join(sorted(stranded)[:5])}"
        if len(stranded) == len(moves):
            raise BudgetedError(problem)
        session.complain(problem)


CLASSES = (DropToGround,)

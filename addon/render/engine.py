"""The Budgeted GS render engine."""

from typing import Any

import bpy
import gpu

from budgeted_gs.errors import BudgetedError, CancelledError

from ..viewport import drawing
from . import compositing, failing, final_frame, passes, view_transform

_BORROWED_PANELS = {"DATA_PT_context_camera", "DATA_PT_camera_dof"}
_UNUSED_PANELS = ("freestyle", "simplify", "stereoscopy", "output_views")


class BudgetedEngine(bpy.types.RenderEngine):
    bl_idname = compositing.ENGINE
    bl_label = "Budgeted GS"
    bl_use_eevee_viewport = True
    bl_use_postprocess = True
    bl_use_shading_nodes_custom = False

    def update_render_passes(self, scene: Any = None, renderlayer: Any = None) -> None:
        passes.register(self, scene, renderlayer)

    def render(self, depsgraph: bpy.types.Depsgraph) -> None:
        try:
            failing.raise_pending_problem()
            final_frame.render(self, depsgraph)
        except CancelledError:
            pass
        except BudgetedError as error:
            self._fail(depsgraph, str(error))
        except Exception as error:  # Blender would print it and save an empty frame
            self._fail(depsgraph, f"Budgeted GS failed: {error!r}")
            raise

    def view_update(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        """Changes are found by comparing views in `view_draw`."""

    def view_draw(self, context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> None:
        backdrop = final_frame.backdrop(context.scene) or ()
        if not view_transform.to_undo(context.scene):
            return drawing.draw(context, depsgraph, backdrop)
        # What is drawn here goes through the view transform, so the captures are left to be drawn over it.
        gpu.state.active_framebuffer_get().clear(color=(*backdrop, 1) if backdrop else (0, 0, 0, 0))

    def _fail(self, depsgraph: bpy.types.Depsgraph, problem: str) -> None:
        self.error_set(problem)
        self.report({"ERROR"}, problem)
        if depsgraph.scene.budgeted_gs.role == "CAPTURES":
            failing.fail_in_mid_render(problem)


CLASSES = (BudgetedEngine,)


def _shared_panels() -> list[Any]:
    return [
        panel
        for panel in bpy.types.Panel.__subclasses__()
        if ("BLENDER_RENDER" in getattr(panel, "COMPAT_ENGINES", ()) or panel.__name__ in _BORROWED_PANELS)
        and not any(word in panel.__name__ for word in _UNUSED_PANELS)
    ]


def register() -> None:
    for panel in _shared_panels():
        panel.COMPAT_ENGINES.add(compositing.ENGINE)


def unregister() -> None:
    for panel in _shared_panels():
        panel.COMPAT_ENGINES.discard(compositing.ENGINE)

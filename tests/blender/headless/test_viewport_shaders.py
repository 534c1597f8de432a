"""The window tests draw in Blender 4.3. These check that the newest Blender's shader compiler agrees."""

from types import SimpleNamespace

import bpy
import gpu
import numpy as np
import pytest

from blender import kit

pytestmark = pytest.mark.skipif(not hasattr(gpu, "init"), reason="this bpy module cannot draw")


@pytest.mark.parametrize("coarseness", [1, 2, "sketch"])
def test_pictures_and_sketches_draw_in_linear_light(tmp_path, scene, coarseness):
    kit.add_sheet(tmp_path / "sheet.ply", (0.2, 0.7, 0.4))
    camera, depsgraph = kit.add_camera((0, 0, 10)), bpy.context.evaluated_depsgraph_get()
    drawing, display, backend = (
        kit.module("viewport.drawing"),
        kit.module("viewport.display"),
        kit.module("session").backend(),
    )
    placement = kit.module("placements").placed_in(depsgraph)[0].placement
    plain = drawing.plain_camera(kit.module("cameras").of_object(camera, depsgraph, scene))
    view = drawing.ViewportView(
        plain, [backend.library.live_instance(placement)], {"rasterizer": "cpu", "memory": None}, c=0
    )
    matrices = {
        "window_matrix": camera.calc_matrix_camera(depsgraph, x=160, y=120),
        "view_matrix": camera.matrix_world.inverted(),
    }
    context = SimpleNamespace(region=SimpleNamespace(width=160, height=120), region_data=SimpleNamespace(**matrices))

    gpu.init()
    offscreen = gpu.types.GPUOffScreen(160, 120, format="RGBA16F")
    with offscreen.bind():
        target = gpu.state.active_framebuffer_get()
        target.clear(color=(0, 0, 0, 0), depth=1)
        if coarseness == "sketch":
            survey = kit.module("session").calls.SurveyCapture(placement.recipe.path)
            display.show_sketch(context, backend.errands.call(survey), placement)
        else:
            display.show_picture(context, 0, backend.previews.draw_now(view, coarseness), view, backdrop=())
        pixels = np.array(target.read_color(0, 0, 160, 120, 4, 0, "FLOAT").to_list())
    assert pixels[60, 80] == pytest.approx([0.033, 0.448, 0.133, 1], abs=0.01) and not pixels[0, 0].any()


def test_objects_in_front_and_meshes_write_their_depth():
    kit.add_glowing_square((-2, 0, 0), 0.5, kit.RED).show_in_front = True
    kit.add_glowing_square((2, 0, 0), 0.5, kit.RED)
    bpy.ops.object.empty_add(type="PLAIN_AXES")
    bpy.context.object.show_in_front = True
    camera, depsgraph = kit.add_camera((0, 0, 10)), bpy.context.evaluated_depsgraph_get()
    to_clip = camera.calc_matrix_camera(depsgraph, x=160, y=120) @ camera.matrix_world.inverted()
    space = next(area for screen in bpy.data.screens for area in screen.areas if area.type == "VIEW_3D").spaces[0]
    region, view = SimpleNamespace(width=160, height=120), SimpleNamespace(perspective_matrix=to_clip)
    own = {"view_layer": bpy.context.view_layer, "preferences": bpy.context.preferences}
    context = SimpleNamespace(region=region, region_data=view, space_data=space, **own)

    gpu.init()
    offscreen = gpu.types.GPUOffScreen(160, 120, format="RGBA16F")
    with offscreen.bind(), kit.module("viewport.display").drawing("LESS_EQUAL"):
        gpu.matrix.load_identity()
        gpu.matrix.load_projection_matrix(to_clip)
        space.shading.type, space.overlay.show_overlays = "MATERIAL", False
        kit.module("viewport.mesh_depth").restore(context, depsgraph)
        space.shading.type, space.overlay.show_overlays = "SOLID", True
        kit.module("viewport.in_front").reserve_pixels(context, depsgraph)
        depth = np.array(gpu.state.active_framebuffer_get().read_depth(0, 0, 160, 120).to_list())
    print(
        depth[60, 36],
        depth[59:61, 90],
        depth[60, 124],
        depth[5, 5],
        [(o.name, o.visible_get(viewport=space)) for o in bpy.data.objects],
        kit.module("viewport.in_front")._outlines,
    )
    in_front, behind = (int(kit.pixel_of((x, 0, 0))[0]) for x in (-2, 2))
    assert max(depth[60, in_front], depth[59:61, 90].min()) < 0.01 < depth[60, behind] < depth[5, 5] == 1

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
    placement = kit.module("captures").placements(depsgraph)[0].placement
    plain = drawing.plain_camera(kit.module("cameras").of_object(camera, depsgraph, scene))
    view = drawing.View(plain, [backend.library.live_instance(placement)], {"rasterizer": "cpu"}, c=0)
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
            display.show_sketch(context, backend.errands.call("survey", path=placement.recipe.path), placement)
        else:
            display.show_picture(context, 0, backend.previews.draw_now(view, coarseness), view, backdrop=())
        pixels = np.array(target.read_color(0, 0, 160, 120, 4, 0, "FLOAT").to_list())
    assert pixels[60, 80] == pytest.approx([0.033, 0.448, 0.133, 1], abs=0.01) and not pixels[0, 0].any()

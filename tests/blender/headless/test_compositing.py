import bpy
import numpy as np
import pytest

from blender import kit
from blender.kit import BLUE, GREEN, RED, ops


@pytest.fixture
def cycles(scene):
    scene.render.engine = "CYCLES"
    kit.add_camera((0, 0, 10))
    return scene


def test_meshes_and_captures_hide_each_other_with_no_halo(cycles, tmp_path):
    kit.add_sheet(tmp_path / "sheet.ply", GREEN)
    kit.add_glowing_square((-1, 0, 1), 0.5, RED).rotation_euler.z = 0.5
    kit.add_glowing_square((2, 0, -1), 0.8, RED)
    kit.set_world(BLUE)
    cycles.budgeted_gs.shadow_strength = 0
    ops.set_up_render(mode="MESHES")
    image = kit.render()
    for point, colour in (((-1, 0, 1), RED), ((1.5, 0, -1), GREEN), ((2.7, 0, -1), RED), ((3, 2, 0), BLUE)):
        assert kit.colour_at(image, point) == pytest.approx((*colour, 1), abs=0.02)
    assert image[..., :3].sum(axis=-1) == pytest.approx(np.ones((120, 160)), abs=0.02)  # a halo is darker or lighter

    cycles.budgeted_gs.show_world = False
    assert not kit.colour_at(kit.render(), (3, 2, 0)).any()


def test_a_mesh_inside_foliage_shows_through_it_and_hides_what_is_behind(cycles, tmp_path):
    kit.add_sheet(tmp_path / "leaves.ply", GREEN, z=1, opacity=0.08)
    cycles.render.engine, cycles.render.film_transparent = "BUDGETED_GS", True
    cycles.budgeted_gs.c = 0
    cover = kit.render()[60, 80, 3]
    assert 0.2 < cover < 0.5
    kit.add_sheet(tmp_path / "ground.ply", BLUE, z=-1)
    kit.add_glowing_square((0, 0, 0), 0.5, RED)
    cycles.render.engine = "CYCLES"
    ops.set_up_render(mode="MESHES")
    assert kit.render()[60, 80] == pytest.approx((1 - cover, cover, 0, 1), abs=0.02)


def test_geometry_without_triangles_is_sorted_by_depth(cycles, tmp_path):
    kit.add_sheet(tmp_path / "sheet.ply", GREEN)
    for x, z in ((-1, 1), (1, -1)):
        square = kit.add_glowing_square((x, 0, z), 0.3, RED)
        bpy.context.view_layer.objects.active = square
        group = bpy.data.node_groups.new("Ball", "GeometryNodeTree")
        group.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
        points, paint, output = (
            group.nodes.new(kind) for kind in ("GeometryNodePoints", "GeometryNodeSetMaterial", "NodeGroupOutput")
        )
        points.inputs["Radius"].default_value, paint.inputs["Material"].default_value = 0.4, square.data.materials[0]
        group.links.new(points.outputs[0], paint.inputs[0])
        group.links.new(paint.outputs[0], output.inputs[0])
        square.modifiers.new("Ball", "NODES").node_group = group
    ops.set_up_render(mode="MESHES")
    image = kit.render()
    assert kit.colour_at(image, (-1, 0, 1))[:3] == pytest.approx(RED, abs=0.02)
    assert kit.colour_at(image, (1, 0, -1))[:3] == pytest.approx(GREEN, abs=0.02)


def test_the_artists_nodes_are_kept_and_the_set_up_comes_out_cleanly(cycles, tmp_path):
    kit.add_sheet(tmp_path / "sheet.ply", GREEN)
    image = kit.render_layers_node().outputs["Image"]
    tree = image.id_data
    invert = tree.nodes.new("CompositorNodeInvert")
    tree.links.new(invert.outputs[0], image.links[0].to_socket)
    tree.links.new(image, invert.inputs["Color"])

    def snapshot():
        links = {(link.from_node.name, link.from_socket.name, link.to_node.name) for link in tree.links}
        return links, set(tree.nodes.keys()), bpy.data.scenes.keys(), cycles.render.film_transparent

    before = snapshot()
    ops.set_up_render(mode="MESHES")
    ops.set_up_render(mode="MESHES")
    assert len(bpy.data.scenes) == 2
    assert kit.render()[60, 80, :3] == pytest.approx((1, 0, 1), abs=0.02)
    ops.set_up_render(mode="REMOVE")
    assert snapshot() == before


@pytest.mark.skipif(bpy.app.version < (5, 3), reason="the stack of compositor effects arrived in Blender 5.3")
def test_the_artists_effects_receive_the_captures(cycles, tmp_path):
    kit.add_sheet(tmp_path / "sheet.ply", GREEN)
    bpy.ops.scene.add_compositor_effect()
    bpy.ops.scene.new_compositor_effect_node_group()
    tree = cycles.compositor_effects[0].node_group
    start, end = tree.links[0].from_socket, tree.links[0].to_socket
    invert = tree.nodes.new("CompositorNodeInvert")
    tree.links.new(start, invert.inputs["Color"])
    tree.links.new(invert.outputs[0], end)
    ops.set_up_render(mode="MESHES")
    assert kit.render()[60, 80, :3] == pytest.approx((1, 0, 1), abs=0.02)
    ops.set_up_render(mode="REMOVE")
    assert [effect.node_group for effect in cycles.compositor_effects] == [tree]


def test_the_captures_follow_animation_markers_borders_and_later_changes(cycles, tmp_path):
    capture = kit.add_sheet(tmp_path / "sheet.ply", GREEN)
    capture.scale = (0.2,) * 3
    ops.set_up_render(mode="MESHES")
    cycles.timeline_markers.new("First", frame=1).camera = cycles.camera
    cycles.timeline_markers.new("Second", frame=2).camera = kit.add_camera((1, 1, 8), (1, 1, 0))
    for frame, x in ((1, -1), (2, 0.5)):
        capture.location.x = x
        capture.keyframe_insert("location", frame=frame)
    settings = cycles.render
    settings.resolution_x, settings.use_border, settings.border_min_x, settings.border_max_y = 200, True, 0.1, 0.95
    cycles.frame_end, settings.image_settings.file_format, settings.filepath = 2, "OPEN_EXR", f"{tmp_path}/#"
    bpy.ops.render.render(animation=True)
    for frame in (1, 2):
        cycles.frame_set(frame)
        drawn = kit.centroid(kit.read_image(tmp_path / f"{frame}.exr")[..., 1])
        assert drawn == pytest.approx(kit.pixel_of(capture.location), abs=0.5)


def test_captures_and_meshes_blur_alike_under_a_moving_camera(cycles, tmp_path):
    dot = kit.add_capture(kit.write_splats(tmp_path / "dot.ply", [(0, 1, 0)], 0.1, GREEN))
    kit.add_glowing_square((0, -1, 0), 0.1 * 3**0.5, RED)
    for frame, x in ((1, -3), (3, 3)):
        cycles.camera.location.x = x
        cycles.camera.keyframe_insert("location", frame=frame)
    cycles.frame_set(2)
    ops.set_up_render(mode="MESHES")
    cycles.render.use_motion_blur, cycles.render.motion_blur_position, cycles.cycles.samples = True, "START", 64
    image = kit.render()
    mesh, capture = kit.centroid(image[..., 0]), kit.centroid(image[..., 1])
    assert capture[0] == pytest.approx(mesh[0], abs=1) and abs(capture[0] - kit.pixel_of(dot.location)[0]) > 10
    assert cycles.frame_current == 2


def test_switching_to_the_captures_only_engine_by_hand_still_works(cycles, tmp_path):
    kit.add_sheet(tmp_path / "sheet.ply", GREEN)
    kit.set_world(BLUE)
    ops.set_up_render(mode="MESHES")
    cycles.render.engine = "BUDGETED_GS"
    image = kit.render()
    assert image[60, 80] == pytest.approx((*GREEN, 1), abs=0.02) and image[0, 0] == pytest.approx((*BLUE, 1), abs=0.02)


def test_meshes_snap_to_the_proxy_and_cast_shadows_on_it(cycles, tmp_path):
    capture = kit.add_sheet(tmp_path / "ground.ply", GREEN)
    ops.make_proxy(resolution=24)
    ops.set_up_render(mode="MESHES")
    hit, where, _, _, proxy, _ = cycles.ray_cast(bpy.context.evaluated_depsgraph_get(), (0.7, 0.3, 5), (0, 0, -1))
    assert hit and proxy.parent == capture and abs(where.z) < 0.01

    kit.add_glowing_square((0, 0, 1), 0.4, (0, 0, 0))
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.rotation_euler.y = np.pi / 4
    cycles.collection.objects.link(sun)
    image = kit.render()
    assert kit.colour_at(image, (-1, 0, 0))[1] < 0.2 and kit.colour_at(image, (1, 0, 0))[1] > 0.95


def test_a_missing_capture_fails_a_render_with_meshes(cycles, tmp_path):
    kit.add_sheet(tmp_path / "sheet.ply")
    ops.set_up_render(mode="MESHES")
    (tmp_path / "sheet.ply").unlink()
    cycles.frame_end, cycles.render.filepath = 2, f"{tmp_path}/#"
    with pytest.raises(RuntimeError, match="missing"):
        bpy.ops.render.render(animation=True)
    assert not list(tmp_path.iterdir()) and cycles.render.engine == "CYCLES"

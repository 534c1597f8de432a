import bpy
import numpy as np
import pytest
from mathutils import Matrix

from blender import kit
from blender.kit import GREEN, ops


def add_box(location, half=0.25, parent=None):
    bpy.ops.mesh.primitive_cube_add(size=2 * half, location=location)
    box = bpy.context.view_layer.objects.active
    box.parent = parent
    return box


def select(*objects):
    kit.module("operators.base").select_only(objects)


def world_points(obj):
    bpy.context.view_layer.update()
    return np.array([obj.matrix_world @ vertex.co for vertex in obj.data.vertices])


def test_the_proxy_is_a_coloured_child_that_lies_on_its_capture(scene, tmp_path):
    capture = kit.add_sheet(tmp_path / "ground.ply", GREEN)
    capture.location.z, capture.scale = 1, (-2, 2, 2)
    ops.make_proxy(resolution=24)
    ops.make_proxy()
    (proxy,) = capture.children
    assert proxy.budgeted_gs.is_proxy and proxy.hide_render and np.abs(world_points(proxy)[:, 2] - 1).max() < 0.01
    hit, _, _, face, _, _ = scene.ray_cast(bpy.context.evaluated_depsgraph_get(), (3.5, 0.3, 5), (0, 0, -1))
    assert hit and proxy.data.polygons[face].normal.z > 0.99
    assert proxy.data.color_attributes.active_color.data[0].color[:] == pytest.approx((*GREEN, 1), abs=0.01)


def test_objects_drop_with_their_children_and_one_off_the_capture_stays(tmp_path):
    capture = kit.add_sheet(tmp_path / "ground.ply", z=1)
    body, buried, astray = add_box((0, 0, 5)), add_box((1, 1, -3)), add_box((9, 0, 5))
    wheel, camera = add_box((0.5, 0, -0.5), parent=body), kit.add_camera((-1, -1, 4))
    select(capture, body, wheel, buried, astray, camera)
    assert ops.drop_to_ground() == {"FINISHED"}
    lowest = [world_points(obj)[:, 2].min() for obj in (body, wheel, buried, astray, capture)]
    assert lowest == pytest.approx([1.5, 1, 1, 4.75, 1], abs=0.01)
    assert camera.location[:] == pytest.approx((-1, -1, 1), abs=0.01)
    select(astray)
    with pytest.raises(RuntimeError, match="No capture lies under"):
        ops.drop_to_ground()


def test_an_object_tilts_with_the_slope_once(tmp_path):
    slope = kit.add_sheet(tmp_path / "ground.ply").matrix_world = Matrix.Rotation(0.3, 4, "Y")
    box = add_box((0.5, 0, 2))
    box.rotation_euler.x = np.pi / 2  # as an imported model with +Y up has
    for _ in range(2):
        ops.drop_to_ground(tilt=True)
        heights = np.sort(world_points(box) @ np.array(slope)[:3, 2])
        assert heights == pytest.approx([0] * 4 + [0.5] * 4, abs=0.01)


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply"])
def test_a_collision_mesh_holds_the_surface_alone_in_world_space(tmp_path, suffix):
    kit.add_sheet(tmp_path / "ground.ply").location = 10, 0, 3
    box, before = add_box((10, 0, 5)), len(bpy.data.objects)
    ops.export_collision_mesh(filepath=str(tmp_path / "level"), format=suffix.upper())
    assert bpy.context.selected_objects == [box] and len(bpy.data.objects) == before
    reader = {"glb": bpy.ops.import_scene.gltf, "obj": bpy.ops.wm.obj_import, "ply": bpy.ops.wm.ply_import}[suffix]
    reader(filepath=str(tmp_path / f"level.{suffix}"))
    (read,) = bpy.context.selected_objects
    assert read.data.color_attributes
    points = world_points(read)
    assert np.array([points.min(axis=0), points.max(axis=0)]) == pytest.approx(
        np.array([[7.95, -2.05, 3], [12.05, 2.05, 3]]), abs=0.05
    )


def test_a_collision_mesh_replaces_no_capture_and_reports_a_bad_path(tmp_path):
    kit.add_sheet(path := tmp_path / "ground.ply")
    with pytest.raises(RuntimeError, match="never replaces"):
        ops.export_collision_mesh(filepath=str(path))
    with pytest.raises(RuntimeError, match="cannot be written"):
        ops.export_collision_mesh(filepath=str(path / "level.obj"))

"""What an artist does in a real window. Each public function is a test; see `driver`."""

import os
import signal
import subprocess
from unittest.mock import patch

import addon_utils
import bpy
import numpy as np

from blender import kit
from blender.kit import BLUE, GREEN, RED, ops

_SMALL_CAMERAS = """import sys
from budgeted_gs.demo.city import City
from budgeted_gs.formats.cameras import write_cameras
write_cameras(sys.argv[1], City(40_000).camera_path(72, 96, 54))"""


def _close(actual, expected, tolerance=0.03):
    assert np.abs(np.subtract(actual, expected)).max() <= tolerance, f"{actual} is not {expected}"


def _sheet(screen, name="sheet", colour=GREEN, **options):
    with screen.context():
        capture = kit.add_sheet(screen.folder / f"{name}.ply", colour, **options)
    screen.look_from((0, -3, 10))
    return capture


def _city(screen, splats):
    path = screen.folder / f"city-{splats}.ply"
    return path if path.exists() else kit.write_city(path, splats, sh_degree=0)


def _start_a_build(screen):
    path = _city(screen, 600_000)
    os.utime(path)
    count = len(bpy.data.objects)
    screen.invoke(ops.import_capture, filepath=str(path))
    yield from screen.until(lambda: len(bpy.data.objects) > count)
    assert kit.module("session").running_jobs()


def the_main_job(screen):
    session, scene = kit.module("session"), bpy.context.scene
    yield from screen.show_sidebar()
    screen.save("empty")
    blank = screen.viewport()
    yield from _start_a_build(screen)
    yield from screen.redrawn()
    screen.save("building")
    assert screen.picture is None and (np.abs(screen.viewport() - blank).max(axis=-1) > 0.1)[:, :500].mean() > 0.1
    yield from screen.settled()
    screen.save("solid")
    assert screen.picture.final and screen.picture.camera.width == screen.region.width
    assert bpy.context.view_layer.objects.active.name == "city-600000" and scene.render.engine == kit.EEVEE

    fine = screen.picture.status["splats"]
    scene.budgeted_gs.c = 32
    yield from screen.settled()
    assert screen.picture.status["splats"] < fine * 0.8
    scene.budgeted_gs.max_splats, scene.budgeted_gs.target_memory_mb = 5000, 200
    scene.budgeted_gs.rasterizer = "cpu"
    yield from screen.settled()
    status = screen.picture.status
    assert status["splats"] <= 5000 and status["c"] > 32 and status["memory"] <= status["memory_limit"] == 200e6
    plain = screen.viewport()
    scene.budgeted_gs.colour_by_level = True
    yield from screen.settled()
    assert kit.psnr(screen.viewport(), plain) < 30
    scene.budgeted_gs.colour_by_level = False

    scene.budgeted_gs.quality = "quick"
    screen.invoke(ops.add_orbit)
    screen.invoke(ops.set_up_render, mode="ALONE")
    scene.frame_end, scene.render.filepath = 2, f"{screen.folder}/frames/#"
    screen.invoke(bpy.ops.render.render, animation=True)
    yield from screen.until(lambda: not bpy.app.is_job_running("RENDER"))
    assert kit.read_image(screen.folder / "frames" / "2.png")[..., :3].std() > 0.05
    assert not session.state.problem


def tiers_export_in_the_background_and_can_be_previewed(screen):
    with screen.context():
        kit.add_capture(_city(screen, 40_000))
    session = kit.module("session")
    settings = bpy.context.scene.budgeted_gs
    settings.quality, settings.views = "quick", "FILE"
    kit.backend_python(_SMALL_CAMERAS, cameras := screen.folder / "small-cameras.json")
    settings.views_file = str(cameras)
    yield from screen.show_sidebar()
    yield from screen.settled()
    screen.invoke(ops.export_tiers, directory=str(screen.folder / "tiers"), overwrite=True)
    before = screen.picture
    screen.view.view_distance *= 1.1
    yield from screen.until(lambda: screen.picture is not before)
    assert session.state.jobs
    yield from screen.settled()
    assert len(list((screen.folder / "tiers").glob("*.ply"))) == 2
    assert screen.picture.status["splats"] > 4000
    known = {screen.picture.view.instances[0]["tree"]}
    screen.invoke(ops.preview_tier, index=1)
    yield from screen.settled()
    screen.save("tiers")
    assert 0 < screen.picture.status["splats"] <= 4000

    known.add(screen.picture.view.instances[0]["tree"])
    plain = screen.viewport()
    bpy.context.scene.budgeted_gs.show_redundancy = True
    yield from screen.until(lambda: screen.picture.view.instances[0]["tree"] not in known)
    yield from screen.settled()
    screen.save("redundancy")
    assert kit.psnr(screen.viewport(), plain) < 22


def captures_arrive_by_file_browser_or_by_drop_and_f12_says_when_it_lacks_them(screen):
    for name in ("one", "two", "three"):
        kit.write_splats(screen.folder / "files" / f"{name}.ply", kit.sheet())
    bpy.context.preferences.view.filebrowser_display_type = "SCREEN"
    screen.invoke(ops.import_capture)
    yield 0.3
    browser = screen.window.screen.areas[0]
    browser.spaces.active.params.directory = bytes(screen.folder / "files")
    browser.spaces.active.params.filename = "one.ply"
    yield 0.3
    screen.save("file-browser")
    yield from screen.press_at("RET", x=500, y=300)
    yield from screen.until(lambda: "one" in bpy.data.objects)
    screen.invoke(
        ops.import_capture, directory=f"{screen.folder}/files/", files=[{"name": "two.ply"}, {"name": "three.ply"}]
    )
    yield from screen.until(lambda: len(bpy.data.objects) == 3)
    yield from screen.settled()
    assert len(screen.picture.view.instances) == 3 and screen.space.show_region_ui

    kit.add_camera()
    bpy.context.scene.render.engine = "CYCLES"
    screen.invoke(bpy.ops.render.render)
    yield from screen.until(lambda: not bpy.app.is_job_running("RENDER"))
    yield 0.6
    screen.save("not-set-up")
    yield from screen.press_at("RET", x=500, y=300)
    assert kit.module("operators.rendering").will_render(bpy.context.scene)


def wgpu_draws_the_viewport(screen):
    bpy.context.scene.budgeted_gs.rasterizer = "wgpu"
    _sheet(screen)
    yield from screen.settled()
    assert screen.picture.status["rasterizer"] == "wgpu", screen.picture.status["fallback_reason"]
    _close(screen.colour_at((0, 0, 0)), GREEN)
    bpy.context.scene.budgeted_gs.rasterizer = "auto"


def standing_under_the_mouse(screen):
    with screen.context():
        kit.add_sheet(screen.folder / "ground.ply")
    screen.look_from((0, -3, 10))
    yield from screen.settled()
    yield from screen.press("ACCENT_GRAVE", (0.5, 0.3, 0), alt=True)
    yield from screen.settled()
    eye = screen.view.view_matrix.inverted().translation
    assert np.allclose(eye.xy, (0.5, 0.3), atol=0.1) and 0 < eye.z < 3, eye
    assert (screen.view.view_rotation @ kit.Vector((0, 0, -1))).y > 0.99


def every_view_lines_up_with_blender(screen):
    with screen.context():
        dot = kit.add_capture(kit.write_splats(screen.folder / "dot.ply", [(0, 0, 0)], 0.04, GREEN))
    dot.location = point = (0.8, 0.5, 0.3)
    dot.select_set(False)
    screen.space.overlay.show_overlays = False
    camera = kit.add_camera((5, -6, 4), lens=40, shift_x=0.1, shift_y=-0.05, sensor_fit="VERTICAL")

    def check():
        yield from screen.settled()
        pixels = screen.viewport()[60:]
        _close(
            kit.centroid((pixels[..., 1] - pixels[..., 0] - 0.05).clip(0)) + np.array([0, 60]),
            screen.place_of(point),
            0.5,
        )

    for engine, shading in ((kit.EEVEE, "SOLID"), ("BUDGETED_GS", "RENDERED")):
        bpy.context.scene.render.engine, screen.space.shading.type = engine, shading
        for perspective in ("PERSP", "ORTHO"):
            screen.look_from((4, -5, 3), perspective=perspective)
            yield from check()
        screen.view.view_perspective, screen.view.view_camera_zoom = "CAMERA", 12
        screen.view.view_camera_offset = 0.05, -0.03
        for kind in ("ORTHO", "PERSP"):
            camera.data.type = kind
            yield from check()
    camera.data.clip_end = 3
    yield from screen.settled()
    assert screen.colour_at(point)[1] < 0.5
    screen.space.overlay.show_overlays = True


def colours_are_the_captures_own_and_meshes_hide_by_depth(screen):
    scene, colour = bpy.context.scene, (0.2, 0.7, 0.4)
    _sheet(screen, colour=colour)
    kit.add_glowing_square((-1, 0.5, 0.3), 0.5, RED)
    kit.add_glowing_square((1.8, 0.5, -0.3), 0.9, RED)
    scene.eevee.taa_samples = scene.cycles.preview_samples = 1
    for engine, shading in ((kit.EEVEE, "SOLID"), (kit.EEVEE, "MATERIAL"), ("CYCLES", "RENDERED")):
        scene.render.engine, screen.space.shading.type = engine, shading
        yield from screen.settled()
        for point in ((-1, 0.7, 0.3), (2.5, 0.7, -0.3)):
            yield from screen.until(lambda point=point: screen.colour_at(point) @ (1, -2, 0) > 0.1)
        screen.save(f"meshes-{shading.lower()}")
        for screen.space.overlay.show_overlays in False, True:
            yield from screen.redrawn()
            yield from screen.until(lambda: screen.colour_at((-1, 0.7, 0.3)) @ (1, -2, 0) > 0.1)
            _close(screen.colour_at((1.3, 0.7, 0)), colour, 0.02)
    scene.render.engine = "BUDGETED_GS"
    kit.set_world(BLUE)
    yield from screen.settled()
    _close(screen.colour_at((1.3, 0.7, 0)), colour, 0.02)
    _close(screen.colour_at((-3, 0, 0)), BLUE, 0.01)


def x_ray_and_in_front_show_through_a_capture(screen):
    _sheet(screen)
    square = kit.add_glowing_square((-1, 0.5, -1), 0.5, RED)
    yield from screen.settled()
    _close(screen.colour_at(square.location), GREEN)
    screen.space.shading.show_xray = True
    yield from screen.settled()
    screen.save("x-ray")
    assert screen.colour_at(square.location)[0] > screen.colour_at((1, 0.5, -1))[0] + 0.1
    screen.space.shading.show_xray, square.show_in_front = False, True
    screen.invoke(ops.add_crop, cut_out=True)
    crop = bpy.context.view_layer.objects.active
    crop.location, crop.scale = (1, 0.5, -2), (0.5,) * 3
    yield from screen.settled()
    screen.save("in-front")
    assert screen.colour_at(square.location) @ (1, -1, 0) > 0.3
    x, y = screen.place_of((1.5, 0.5, -1.5)).astype(int)
    assert screen.viewport()[y, x - 2 : x + 3, 0].max() > 0.5
    _close(screen.colour_at(crop.location), GREEN)


def meshes_hide_by_depth_where_a_shader_cannot_write_it(screen):
    shaders = kit.module("viewport.shaders")
    _sheet(screen)
    front, behind = (kit.add_glowing_square((x, 0.5, -0.3 * x), 0.5, RED).location for x in (-1, 1))
    shaders.release()
    try:
        with patch.object(shaders, "writes_pixel_depth", lambda: False):
            yield from screen.settled()
        assert screen.colour_at(front) @ (1, -1, 0) > 0.3
        _close(screen.colour_at(behind), GREEN)
    finally:
        shaders.release()


def a_stalled_backend_never_stalls_the_window_and_a_killed_one_recovers(screen):
    _sheet(screen)
    yield from screen.settled()
    backend, before = kit.module("session").backend(), screen.picture
    pid = backend.drawing.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        screen.look_from((1.5, -3, 10), (1.5, 0, 0))
        yield from screen.redrawn()
        assert screen.picture is before
        _close(screen.colour_at((-1.7, 0.5, 0)), GREEN)  # the old picture, moved to where the capture now is
        assert screen.colour_at((2.5, 0.5, 0))[1] < 0.5
    finally:
        os.kill(pid, signal.SIGKILL)
    yield from screen.settled()
    assert screen.picture is not before and "killed" in str(backend.previews.error)


def an_idle_viewport_costs_nothing(screen):
    _sheet(screen)
    yield from screen.settled()
    yield 0.5
    redraws = []
    handler = bpy.types.SpaceView3D.draw_handler_add(lambda: redraws.append(1), (), "WINDOW", "POST_VIEW")
    before = screen.picture
    yield 1.0
    bpy.types.SpaceView3D.draw_handler_remove(handler, "WINDOW")
    timers = kit.module("session")._tick, kit.module("viewport.drawing")._watch_for_pictures
    assert not redraws and screen.picture is before and not any(map(bpy.app.timers.is_registered, timers))


def a_capture_behaves_as_an_object(screen):
    capture, other = _sheet(screen), _sheet(screen, "other", BLUE, placing="SEPARATE")
    other.location.x, other.scale = 3.5, (0.5,) * 3
    square = kit.add_glowing_square((-1, 1, 1), 0.4, RED)
    yield from screen.settled()
    for point, expected in (((0.7, -0.7, 0), capture), ((-1, 1, 1), square), ((3.7, 0.3, 0), other)):
        yield from screen.press("LEFTMOUSE", point)
        assert list(bpy.context.view_layer.objects.selected) == [expected]
    yield from screen.press("LEFTMOUSE", (0.7, -0.7, 0), shift=True)
    assert set(bpy.context.view_layer.objects.selected) == {capture, other}

    yield from screen.press("RIGHTMOUSE", (1.2, 1.4, 0), shift=True)
    _close(bpy.context.scene.cursor.location, (1.2, 1.4, 0), 0.08)

    yield from screen.press("LEFTMOUSE", (3.7, 0.3, 0))
    yield from screen.press("NUMPAD_PERIOD")
    _close(screen.view.view_location, (3.5, 0, 0))
    yield from screen.press("NUMPAD_SLASH")
    screen.look_from((0, -3, 10))
    yield from screen.settled()
    assert screen.colour_at((0.7, -0.7, 0))[1] < 0.5 and screen.colour_at((3.7, 0.3, 0))[2] > 0.9
    yield from screen.press("NUMPAD_SLASH")
    screen.look_from((0, -3, 10))
    yield from screen.press("H")
    yield from screen.settled()
    assert screen.colour_at((0.7, -0.7, 0))[1] > 0.9 and screen.colour_at((3.7, 0.3, 0))[2] < 0.5
    yield from screen.press("Z", ctrl=True)
    yield from screen.settled()
    assert screen.colour_at((3.7, 0.3, 0))[2] > 0.9


def orbiting_turns_about_the_point_under_the_mouse(screen):
    _sheet(screen)
    bpy.context.preferences.inputs.use_mouse_depth_navigate = True
    screen.look_from((0, -4, 6), (0, 4, -6))
    yield from screen.settled()
    point, turn = (1.2, -1.0, 0), screen.view.view_rotation.copy()
    before, mouse = screen.place_of(point), screen.mouse_at(point)
    for key, value, along in (
        ("MOUSEMOVE", "NOTHING", 0),
        ("MIDDLEMOUSE", "PRESS", 0),
        ("MOUSEMOVE", "NOTHING", 40),
        ("MOUSEMOVE", "NOTHING", 90),
        ("MIDDLEMOUSE", "RELEASE", 90),
    ):
        screen.window.event_simulate(key, value, x=mouse["x"] - along, y=mouse["y"])
        yield
    yield from screen.redrawn()
    assert screen.view.view_rotation.rotation_difference(turn).angle > 0.3
    _close(screen.place_of(point), before, 4)
    keys = bpy.context.window_manager.keyconfigs.user.keymaps["3D View"].keymap_items
    for gesture in "TRACKPADPAN", "TRACKPADZOOM":  # these cannot be simulated, but must be met before Blender's own
        assert next(key for key in keys if key.type == gesture).idname == "budgeted_gs.auto_depth"


def ground_and_scale_are_set_by_clicking(screen):
    capture = _sheet(screen)
    capture.location.z, capture.rotation_euler = 1, (0.3, 0.2, 0)
    yield from screen.settled()
    screen.invoke(ops.set_ground)
    for corner in capture.bound_box[0], capture.bound_box[3], capture.bound_box[4]:
        yield from screen.press("LEFTMOUSE", tuple(capture.matrix_world @ (0.8 * kit.Vector(corner))))
    _close(kit.module("captures").world_corners([capture])[:, 2], 0, 0.05)

    yield from screen.settled()
    screen.invoke(ops.set_scale)
    for point in ((-1, 0, 0), (1, 0, 0)):
        yield from screen.press("LEFTMOUSE", point)
    screen.save("set-scale")
    yield from screen.type_into_dialog("10")
    _close(capture.scale, 5, 0.1)


def crops_are_live_and_then_exact(screen):
    _sheet(screen)
    yield from screen.settled()
    screen.invoke(ops.add_crop, shape="SPHERE", cut_out=True)
    bpy.context.view_layer.objects.active.scale = (1,) * 3
    yield from screen.until(lambda: screen.picture.view.instances[0]["crops"])
    yield from screen.until(lambda: not screen.picture.view.instances[0]["crops"])
    yield from screen.settled()
    assert screen.colour_at((0.4, 0.4, 0))[1] < 0.5 < screen.colour_at((1.4, 0.4, 0))[1]


def quad_view_draws_all_four(screen):
    _sheet(screen)
    screen.invoke(bpy.ops.screen.region_quadview)
    yield from screen.settled()
    pictures = [screen.picture_of(region) for region in screen.area.regions if region.type == "WINDOW"]
    assert sorted(picture.camera.model for picture in pictures if picture.final) == ["orthographic"] * 3 + [
        "perspective"
    ]


def a_missing_capture_stops_a_render(screen):
    scene = bpy.context.scene
    _sheet(screen, "doomed")
    kit.add_camera()
    scene.render.engine, scene.render.filepath = "CYCLES", f"{screen.folder}/unwanted/#"
    screen.invoke(ops.set_up_render, mode="MESHES")
    (screen.folder / "doomed.ply").unlink()
    yield from screen.press("F12", ctrl=True)
    yield from screen.until(lambda: "missing" in kit.module("session").state.problem)
    assert not list(screen.folder.glob("unwanted/*")) and not scene.render.use_border


def f12_composites_meshes_and_the_set_up_can_be_undone(screen):
    scene = bpy.context.scene
    _sheet(screen)
    kit.add_camera((0, 0, 10))
    kit.add_glowing_square((-1, 0, 1), 0.5, RED)
    kit.add_glowing_square((1, 0, -1), 0.5, RED)
    kit.set_world(BLUE)
    with screen.context():
        bpy.ops.ed.undo_push(message="Before")
    screen.invoke(ops.set_up_render, mode="MESHES")
    scene.render.filepath = f"{screen.folder}/composite.png"
    screen.invoke(bpy.ops.render.render, write_still=True)
    yield from screen.until(lambda: not bpy.app.is_job_running("RENDER"))
    image = kit.read_image(scene.render.filepath)
    for point, colour in (((-1, 0, 1), RED), ((1, 0, -1), GREEN), ((3, 0, 0), BLUE)):
        _close(kit.colour_at(image, point), (*colour, 1), 0.06)
    yield from screen.press("Z", ctrl=True)
    assert len(bpy.data.scenes) == 1 and not bpy.context.scene.render.film_transparent


def a_build_survives_cancel_undo_and_delete(screen):
    session = kit.module("session")
    with screen.context():
        bpy.ops.ed.undo_push(message="Before")
    yield from screen.show_sidebar()
    yield from _start_a_build(screen)
    screen.invoke(ops.cancel)
    yield from screen.settled()
    screen.save("cancelled")
    assert screen.picture is None
    screen.invoke(ops.reload)
    yield from screen.until(lambda: session.backend().library.running)
    yield from screen.press("Z", ctrl=True)
    yield from screen.press("DEL")
    assert not bpy.data.objects
    yield from screen.settled()
    assert not session.state.problem and screen.picture is None


def importing_before_set_up_offers_it(screen):
    session, python = kit.module("session"), os.environ.pop("BUDGETED_GS_PYTHON")
    session.backend_python.cache_clear()
    try:
        assert screen.invoke(ops.import_capture) == {"CANCELLED"}
        yield 0.3
        screen.save("set-up")
        yield from screen.press_at("ESC", x=500, y=300)
        assert screen.space.show_region_ui and not session.machine_jobs
    finally:
        os.environ["BUDGETED_GS_PYTHON"] = python
        session.backend_python.cache_clear()


def every_panel_draws(screen):
    _sheet(screen)
    screen.invoke(ops.add_crop)
    bpy.context.scene.render.engine = "BUDGETED_GS"
    yield from screen.settled()
    panels = [
        cls for module in kit.module("panels").MODULES for cls in module.CLASSES if issubclass(cls, bpy.types.Panel)
    ]
    for panel in panels:
        screen.invoke(bpy.ops.wm.call_panel, name=panel.bl_idname)
        yield from screen.redrawn()
        yield from screen.press("ESC")
    area = screen.area
    area.type = "PREFERENCES"
    bpy.context.preferences.active_section = "ADDONS"
    bpy.context.window_manager.addon_search = "Budgeted"
    with bpy.context.temp_override(window=screen.window, area=area):
        bpy.ops.preferences.addon_expand(module=kit.ADDON)
    try:
        yield from screen.until(lambda: kit.module("operators.backend").findings.self_test)
        yield 0.2
        screen.save("preferences")
    finally:
        area.type = "VIEW_3D"


def opening_a_file_or_disabling_the_add_on_in_mid_job_is_safe(screen):
    _sheet(screen)
    with screen.context():
        bpy.ops.wm.save_as_mainfile(filepath=str(screen.folder / "saved.blend"))
    for leave in (
        lambda: bpy.ops.wm.open_mainfile(filepath=str(screen.folder / "saved.blend")),
        lambda: addon_utils.disable(kit.ADDON, default_set=True),
    ):
        yield from _start_a_build(screen)
        pids = kit.workers()
        leave()
        yield from screen.until(lambda pids=pids: not any(map(kit.is_alive, pids)), 30)
        addon_utils.enable(kit.ADDON, default_set=True)
        screen.look_from((0, -3, 10))
        yield from screen.settled()
        assert screen.picture.final


def esc_cancels_a_render(screen):
    """Only a real key stops a render, and simulated input cannot be turned on again, so this comes last."""
    scene = bpy.context.scene
    _sheet(screen)
    kit.add_camera()
    scene.render.engine, scene.render.resolution_percentage, scene.frame_end = "BUDGETED_GS", 2000, 1
    scene.render.use_motion_blur, scene.budgeted_gs.motion_samples = True, 128
    scene.render.filepath = f"{screen.folder}/unwanted/#"
    bpy.app.use_event_simulate = False
    screen.invoke(bpy.ops.render.render, animation=True)
    yield 0.5
    assert bpy.app.is_job_running("RENDER")
    subprocess.run(["xdotool", "mousemove", "300", "300", "sleep", "0.2", "key", "Escape"], check=True)
    yield from screen.until(lambda: not bpy.app.is_job_running("RENDER"), 10)
    assert not list(screen.folder.glob("unwanted/*"))

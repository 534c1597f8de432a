"""Workers that stall, and jobs that are cut short."""

import os
import signal

import addon_utils
import bpy

from blender import kit
from blender.kit import GREEN, ops
from blender.window.steps import assert_close, show_sheet, start_a_build


def a_stalled_backend_never_stalls_the_window_and_a_killed_one_recovers(screen):
    show_sheet(screen)
    yield from screen.settled()
    backend, before = kit.module("session").backend(), screen.picture
    pid = backend.drawing.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        screen.look_from((1.5, -3, 10), (1.5, 0, 0))
        yield from screen.redrawn()
        assert screen.picture is before
        assert_close(screen.colour_at((-1.7, 0.5, 0)), GREEN)  # the old picture, moved to where the capture now is
        assert screen.colour_at((2.5, 0.5, 0))[1] < 0.5
    finally:
        os.kill(pid, signal.SIGKILL)
    yield from screen.settled()
    assert screen.picture is not before and "killed" in str(backend.previews.error)


def a_build_survives_cancel_undo_and_delete(screen):
    session = kit.module("session")
    with screen.context():
        bpy.ops.ed.undo_push(message="Before")
    yield from screen.show_sidebar()
    yield from start_a_build(screen)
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


def opening_a_file_or_disabling_the_add_on_in_mid_job_is_safe(screen):
    show_sheet(screen)
    with screen.context():
        bpy.ops.wm.save_as_mainfile(filepath=str(screen.folder / "saved.blend"))
    for leave in (
        lambda: bpy.ops.wm.open_mainfile(filepath=str(screen.folder / "saved.blend")),
        lambda: addon_utils.disable(kit.ADDON, default_set=True),
    ):
        yield from start_a_build(screen)
        pids = kit.workers()
        leave()
        yield from screen.until(lambda pids=pids: not any(map(kit.is_alive, pids)), 30)
        addon_utils.enable(kit.ADDON, default_set=True)
        screen.look_from((0, -3, 10))
        yield from screen.settled()
        assert screen.picture.final

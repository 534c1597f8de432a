import subprocess

_UPDATE = """
import bpy, os, sys
sys.executable = os.environ["BUDGETED_GS_PYTHON"]

def install():
    archive = os.environ["BUDGETED_GS_EXTENSION"]
    bpy.ops.extensions.package_install_files(filepath=archive, repo="user_default", enable_on_install=True)

install()
del sys.modules["budgeted_gs.service.library"].Placement  # as an older backend lacks what a newer add-on imports
install()
assert "bl_ext.user_default.budgeted_gs" in bpy.context.preferences.addons
assert sys.modules["budgeted_gs.service.library"].Placement
"""


def test_an_update_works_without_restarting_blender(blender, tmp_path):
    program, environment = blender
    command = [program, "-b", "--python-exit-code", "1", "--python-expr", _UPDATE]
    environment = {**environment, "BLENDER_USER_RESOURCES": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

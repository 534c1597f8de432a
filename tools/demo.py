"""Sets up whatever is missing, and runs the demo through Blender: import a city, render a flight, export tiers."""

import argparse
import os
from pathlib import Path

import build_extension
from bootstrap import debian, environments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=environments.ROOT / "demo-output")
    parser.add_argument("--splats", type=int, default=1_000_000)
    parser.add_argument("--frames", type=int, default=48)
    options = parser.parse_args()

    debian.ensure_bpy_libraries()
    version = environments.nearest_blender()
    archive = build_extension.build()
    profile = environments.VENVS / f"demo-profile-{version}"  # so that your own Blender's settings are not touched
    profile.mkdir(exist_ok=True)
    os.environ["BLENDER_USER_RESOURCES"] = str(profile)
    script = Path(__file__).with_name("demo_in_blender.py")
    environments.run(
        environments.blender(version), script, archive, options.folder.resolve(), options.splats, options.frames
    )


if __name__ == "__main__":
    main()

"""`budgeted-gs render`."""

import argparse

from budgeted_gs.cli import options
from budgeted_gs.cli.terminal import Outcome
from budgeted_gs.progress import Progress, span

_LEFT_BY_A_BUILD = 30_000_000  # bytes of code and of the allocator's own


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    about = "cameras from JSON, COLMAP, Metashape or RealityScan, in the capture file's coordinates"
    parser.add_argument("--cameras", type=options.path, required=True, metavar="FILE", help=about)
    about = "the folder for frame_0000.png and the rest, which replace any earlier frames"
    parser.add_argument("-o", "--output", type=options.path, required=True, metavar="DIR", help=about)
    about = "detail: 0 draws every original splat, 1 is hard to tell from that, and more is coarser (default: 1)"
    parser.add_argument("--c", type=options.detail, default=1.0, help=about)
    about = "draw no more splats than this in a frame, such as 250k"
    parser.add_argument("--max-splats", type=options.count, metavar="K", help=about)
    about = "area is true at any distance and size; classic matches gsplat and other viewers (default: area)"
    parser.add_argument("--filter", type=str.lower, choices=("area", "classic"), default="area", help=about)
    about = "a frame size, such as 1920x1080; each camera keeps its horizontal field of view"
    parser.add_argument("--size", type=options.resolution, metavar="WxH", help=about)
    about = "a name such as white, a code such as '#87b5e0', or transparent (default: black)"
    parser.add_argument("--background", default="black", metavar="COLOUR", help=about)
    options.add_tree_method(parser)
    options.add_device(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from budgeted_gs.cli.frames import reframed, render_frames, summary
    from budgeted_gs.cli.png import background_colour
    from budgeted_gs.formats.cameras import read_cameras

    background, cameras = background_colour(arguments.background), read_cameras(arguments.cameras)
    if arguments.size:
        cameras = [reframed(camera, *arguments.size) for camera in cameras]

    from budgeted_gs.render.renderer import Renderer
    from budgeted_gs.tree.cache import cached_tree, load_tree

    memory, tree = arguments.memory, cached_tree(arguments.input, arguments.method)
    if tree is None:
        tree = load_tree(
            arguments.input, method=arguments.method, **options.build_limits(arguments), progress=span(progress, 0, 0.5)
        )
        memory, progress = memory and max(memory - _LEFT_BY_A_BUILD, memory * 3 // 4), span(progress, 0.5, 1)
    with tree:
        renderer = Renderer(arguments.rasterizer, memory)
        frames = render_frames(
            renderer,
            tree,
            cameras,
            arguments.output,
            c=arguments.c,
            max_splats=arguments.max_splats,
            filter=arguments.filter,
            background=background,
            progress=progress,
        )
    notes = [*tree.notes, *filter(None, [renderer.fallback_reason])]
    if not any(frame["splats"] for frame in frames):
        notes.append("No camera sees the capture. Cameras must be in the capture file's coordinates")
    facts = {"frames": frames, "rasterizer": renderer.rasterizer, "device": renderer.device_name}
    return Outcome(facts, [summary(frames, arguments.output, renderer.device_name)], notes)

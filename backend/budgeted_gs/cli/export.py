"""`budgeted-gs export`."""

import argparse
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from budgeted_gs.budget import parse_budget, size_text
from budgeted_gs.cli import options
from budgeted_gs.cli.terminal import Outcome, table
from budgeted_gs.errors import BudgetedError
from budgeted_gs.export.choices import FORMATS, METHODS, PRESETS, SEEN_FROM
from budgeted_gs.export.targets import TARGETS
from budgeted_gs.naming import capture_name
from budgeted_gs.progress import Progress, span

if TYPE_CHECKING:
    from budgeted_gs.camera import Camera
    from budgeted_gs.crops import Crop
    from budgeted_gs.export.globe import Place
    from budgeted_gs.tree.factree import Tree

_CUT = "cut"
_AXES = {"+x": (1, 0, 0), "-x": (-1, 0, 0), "+y": (0, 1, 0), "-y": (0, -1, 0), "+z": (0, 0, 1), "-z": (0, 0, -1)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    about = "25%%, 500k, 200MB, 30dB, or cut for what --cameras draw at --c; give one for each tier"
    parser.add_argument(
        "--budget", type=options.checked(_budget), action="append", required=True, metavar="B", help=about
    )
    parser.add_argument("-o", "--output", type=options.path, required=True, metavar="DIR", help="where the tiers go")
    add_view_arguments(parser)
    parser.add_argument("--preset", type=str.lower, choices=PRESETS, default="standard", help="(default: standard)")
    about = "score and theta are the paper's plain pruning (default: merge)"
    parser.add_argument("--method", type=str.lower, choices=METHODS, default="merge", help=about)
    about = "lod is one streamed set, with a level for each tier, and web adds a viewer to it (default: ply)"
    parser.add_argument("--format", type=str.lower, choices=FORMATS, default="", help=about)
    about = "the program that the tiers are for: sets their format, axes and units, so that they stand upright there"
    parser.add_argument("--target", type=str.lower, choices=TARGETS, help=about)
    about = "where a tileset stands: LATITUDE,LONGITUDE[,HEIGHT,HEADING,METRES_PER_UNIT] (default: by its EPSG code)"
    parser.add_argument("--place", type=options.checked(_place), help=about)
    about = "keep no higher SH bands than this: 0 is matte and small (default: the capture's)"
    parser.add_argument("--sh-degree", type=int, choices=range(4), help=about)
    parser.add_argument("--c", type=options.detail, default=1.0, help="detail, for --budget cut (default: 1)")
    about = "12 or 16 numbers, row by row: a transform to bake in"
    parser.add_argument("--transform", type=_matrix, metavar="MATRIX", help=about)
    about = "keep only what is in a box, X0,Y0,Z0,X1,Y1,Z1, or a sphere, X,Y,Z,RADIUS, in the file's coordinates"
    parser.add_argument("--crop", type=_shape, action="append", default=[], metavar="SHAPE", help=about)
    about = "remove what is in such a shape"
    parser.add_argument("--cut-out", type=_shape, action="append", default=[], metavar="SHAPE", help=about)
    about = "remove what hangs in the air, with a strength from 0 to 1 (alone: 0.5)"
    parser.add_argument("--floaters", type=_strength, nargs="?", const=0.5, default=0.0, metavar="S", help=about)
    parser.add_argument("--doubles", action="store_true", help="write georeferenced positions as doubles")
    parser.add_argument("--name", help="how the files' names start (default: the input's name)")
    parser.add_argument("--overwrite", action="store_true", help="replace existing files, but never the input")
    parser.add_argument("--no-report", dest="report", action="store_false", help="measure nothing")
    about = "share the work out on Dask: a scheduler's address, or local; every machine must see the output folder"
    parser.add_argument("--cluster", metavar="ADDRESS", help=about)
    options.add_device(parser)


def add_view_arguments(parser: argparse._ActionsContainer) -> None:
    about = "the views that matter: JSON, COLMAP, Metashape or RealityScan (default: chosen from the capture)"
    parser.add_argument("--cameras", type=options.path, metavar="FILE", help=about)
    about = "where people will look from, if there are no cameras (default: as it was captured)"
    parser.add_argument("--seen-from", type=str.lower, choices=SEEN_FROM, default="auto", help=about)
    parser.add_argument("--up", type=_axis, metavar="AXIS", help="which way is up, as in --up=-y (default: guessed)")


@contextmanager
def opened_input(
    arguments: argparse.Namespace, progress: Progress
) -> Iterator[tuple["Tree", list["Camera"], Progress]]:
    """The input's tree, the cameras in its coordinates, and the progress that building it has left."""
    from budgeted_gs.camera import localised
    from budgeted_gs.formats.cameras import read_cameras
    from budgeted_gs.tree.cache import cached_tree, load_tree

    cameras = read_cameras(arguments.cameras) if arguments.cameras else []
    built = 0.0 if (cached := cached_tree(arguments.input)) else 0.1
    with cached or load_tree(
        arguments.input, **options.build_limits(arguments), progress=span(progress, 0, built)
    ) as tree:
        yield tree, localised(cameras, tree.info.origin), span(progress, built, 1)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from budgeted_gs.export import CutBudget, ExportOptions, export_tiers
    from budgeted_gs.formats import open_capture
    from budgeted_gs.tree.cleanup import cleaned_tree

    source = arguments.input
    if _CUT in arguments.budget and not arguments.cameras:
        raise BudgetedError("--budget cut needs --cameras")
    with opened_input(arguments, progress) as (tree, cameras, rest):
        sources = [source, *([] if source == tree.path else open_capture(source).files)]
        named = (
            "preset",
            "method",
            "format",
            "target",
            "place",
            "sh_degree",
            "up",
            "seen_from",
            "transform",
            "doubles",
            "overwrite",
            "report",
            "memory",
            "rasterizer",
            "cluster",
        )
        chosen = ExportOptions(
            cameras=cameras,
            name=_name_of(source) if arguments.name is None else arguments.name,
            sources=[*sources, *filter(None, [arguments.cameras])],
            **{name: getattr(arguments, name) for name in named},
        )
        budgets = [CutBudget(cameras, arguments.c, arguments.memory) if b == _CUT else b for b in arguments.budget]
        crops = [
            _crop(shape, tree.info.origin, keeps)
            for shapes, keeps in ((arguments.crop, True), (arguments.cut_out, False))
            for shape in shapes
        ]
        tree = cleaned_tree(tree, crops=crops, floater_strength=arguments.floaters, progress=span(rest, 0, 0))
        export = export_tiers(tree, budgets, arguments.output, chosen, progress=rest)
        notes = [*tree.notes, *export.notes]
    rows = [
        (
            tier.path,
            f"{tier.splats:,} splats",
            size_text(tier.bytes),
            "" if tier.psnr is None else f"{tier.psnr:.2f} dB",
        )
        for tier in export.tiers
    ]
    lines = table(rows) + ([f"Report: {export.report}"] if export.report else [])
    return Outcome({**export.as_json(), "notes": notes}, lines, notes)


def _name_of(source: Path) -> str:
    return re.sub(r"[\\:\x00-\x1f]", "_", capture_name(source)) or "tier"


def _budget(text: str) -> str:
    if text.strip().lower() == _CUT:
        return _CUT
    parse_budget(text)
    return text


def _axis(text: str) -> tuple[float, ...]:
    if (name := text.strip().lower().rjust(2, "+")) not in _AXES:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(_AXES)}")
    return _AXES[name]


def _numbers(text: str) -> list[float]:
    """Empty unless they are all finite numbers."""
    try:
        numbers = list(map(float, re.findall(r"[^\s,;\[\]()]+", text.replace("\N{MINUS SIGN}", "-"))))
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def _shape(text: str) -> list[float]:
    numbers = _numbers(text)
    if not (len(numbers) == 6 or (len(numbers) == 4 and numbers[3] > 0)):
        raise argparse.ArgumentTypeError("a shape is the 6 coordinates of two corners, or a centre's 3 and a radius")
    return numbers


def _crop(numbers: list[float], origin: Sequence[float], keep_inside: bool) -> "Crop":
    import numpy as np

    from budgeted_gs.crops import Crop
    from budgeted_gs.edits import box, sphere

    first, rest = np.subtract(numbers[:3], origin), numbers[3:]
    shape = box(first, np.subtract(rest, origin)) if len(rest) == 3 else sphere(first, rest[0])
    return Crop(shape, np.eye(4), keep_inside)


def _place(text: str) -> "Place":
    from budgeted_gs.export.globe import parse_place

    return parse_place(text)


def _strength(text: str) -> float:
    numbers = _numbers(text.replace(",", "."))
    if len(numbers) != 1 or not 0 <= numbers[0] <= 1:
        raise argparse.ArgumentTypeError(f"the strength must be from 0 to 1, not {text!r}")
    return numbers[0]


def _matrix(text: str) -> list[list[float]]:
    numbers = _numbers(text)
    if len(numbers) not in (12, 16):
        raise argparse.ArgumentTypeError("a transform is 12 or 16 numbers, row by row")
    return [[*numbers, 0, 0, 0, 1][start : start + 4] for start in range(0, 16, 4)]

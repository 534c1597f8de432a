"""`budgeted-gs floor`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from budgeted_gs.budget import parse_budget
from budgeted_gs.cli import options
from budgeted_gs.cli.export import add_view_arguments, opened_input
from budgeted_gs.cli.terminal import Outcome, table
from budgeted_gs.cli.train import add_training_arguments, training_options
from budgeted_gs.errors import BudgetedError
from budgeted_gs.export.choices import PRESETS
from budgeted_gs.progress import Progress, span

if TYPE_CHECKING:
    from budgeted_gs.train.curve import Floor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "a capture, a .factree, or a photo set (COLMAP or transforms.json)"
    parser.add_argument("input", type=options.path, metavar="INPUT_OR_DATASET", help=about)
    parser.add_argument(
        "-o", "--output", type=options.path, required=True, metavar="DIR", help="for floor.json and .svg"
    )
    about = "also give the smallest budget that reaches this, such as 30dB"
    parser.add_argument("--quality", type=options.checked(_decibels), metavar="DB", help=about)
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result")
    options.add_device(parser)
    capture = parser.add_argument_group("for a capture")
    add_view_arguments(capture)
    capture.add_argument("--preset", type=str.lower, choices=PRESETS, default="quick", help="(default: quick)")
    photos = parser.add_argument_group("for a photo set")
    about = "the splats to train before pruning (default: one for each pixel of a photo)"
    photos.add_argument("--cap", type=options.count, metavar="N", help=about)
    add_training_arguments(photos)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from budgeted_gs.train.curve import floor_paths

    floor_paths(arguments.output, arguments.overwrite)
    floor, notes = (_of_photos if _is_photo_set(arguments.input) else _of_capture)(arguments, progress)
    facts, answer = floor.as_json(), {}
    lines = table([("Splats", "PSNR"), *((f"{point.splats:,}", f"{point.psnr:.2f} dB") for point in floor.points)])
    lines.append(f"Slope: chord {floor.chord_slope:.2f}, steepest {min(floor.window_slopes):.2f}; the law is -0.5")
    lines.append(f"{'Knee' if floor.knee_is_clear else 'Steepest at'}: {floor.knee:,} splats of {floor.full:,}")
    if arguments.quality:
        answer = {"quality": arguments.quality, "budget": (budget := floor.budget_for(arguments.quality))}
        lines.append(f"{arguments.quality:g} dB: " + (f"{budget:,} splats" if budget else "no rung reaches it"))
    json_path, plot = floor.write(arguments.output, arguments.overwrite, **answer)
    notes = [*notes, *floor.notes]
    return Outcome(
        {**facts, **answer, "json": json_path, "plot": plot, "notes": notes}, [*lines, f"Plot: {plot}"], notes
    )


def _is_photo_set(path: Path) -> bool:
    from budgeted_gs.formats.colmap import find_model
    from budgeted_gs.formats.sog_capture import SOG_META
    from budgeted_gs.formats.tileset import TILESET

    is_index = path.name.lower().endswith((SOG_META, TILESET))  # of a capture in several files
    is_listing = path.suffix.lower() in (".json", ".xml", ".csv", ".xmp") and not is_index
    return is_listing or bool(find_model(path)) or any(path.glob("transforms*.json"))


def _of_capture(arguments: argparse.Namespace, progress: Progress) -> tuple["Floor", list[str]]:
    from budgeted_gs.export.options import ExportOptions
    from budgeted_gs.train.floor import capture_floor

    with opened_input(arguments, progress) as (tree, cameras, rest):
        named = {name: getattr(arguments, name) for name in ("preset", "up", "seen_from", "memory", "rasterizer")}
        return capture_floor(tree, ExportOptions(cameras=cameras, **named), arguments.output, progress=rest), tree.notes


def _of_photos(arguments: argparse.Namespace, progress: Progress) -> tuple["Floor", list[str]]:
    from budgeted_gs.fit.painter import painter_for
    from budgeted_gs.spool import spool_in
    from budgeted_gs.train.dataset import load_dataset
    from budgeted_gs.train.floor import photo_floor
    from budgeted_gs.train.trainer import Trainer

    chosen = training_options(arguments)
    with spool_in(arguments.output) as spool:
        photos = load_dataset(arguments.input, chosen.longest_side, spool, span(progress, 0, 0.01))
        trainer = Trainer(photos, chosen, painter_for(chosen.rasterizer))
        return photo_floor(trainer, arguments.cap, span(progress, 0.01, 1)), photos.notes


def _decibels(text: str) -> float:
    budget = parse_budget(text if text.strip()[-1:].isalpha() or "%" in text else f"{text}dB")
    if budget.kind != "quality":
        raise BudgetedError(f"{text!r} is not a quality, such as 30dB")
    return budget.amount

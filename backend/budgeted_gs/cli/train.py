"""`budgeted-gs train`."""

import argparse
from dataclasses import fields

from budgeted_gs.budget import parse_count
from budgeted_gs.cli import options
from budgeted_gs.cli.terminal import Outcome
from budgeted_gs.progress import Progress
from budgeted_gs.train.options import TrainOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "a COLMAP model, a transforms.json, or the folder around either"
    parser.add_argument("dataset", type=options.path, metavar="DATASET", help=about)
    about = "the most splats, such as 500k; auto measures the floor first and takes its knee"
    parser.add_argument("--budget", type=options.checked(_budget), required=True, metavar="B", help=about)
    parser.add_argument("-o", "--output", type=options.path, required=True, metavar="OUT.ply", help="the result")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing result")
    add_training_arguments(parser)
    options.add_rasterizer(parser)


def add_training_arguments(parser: argparse._ActionsContainer) -> None:
    about = "(default: 5k at 50k splats, rising to 30k, and at least 30 for each photo)"
    parser.add_argument("--steps", type=options.count, metavar="N", help=about)
    for name, kind, about in [
        ("sh_degree", int, "0 to 3"),
        ("initial_fraction", float, "the share of the budget to start from"),
        ("refine_stop_fraction", float, "the share of the steps after which density control has ended"),
        ("longest_side", int, "in pixels; larger photos are scaled down"),
        ("seed", int, "of all that is random"),
    ]:
        flag, default = f"--{name.replace('_', '-')}", getattr(TrainOptions, name)
        parser.add_argument(flag, type=kind, default=default, metavar="N", help=f"{about} (default: {default})")


def training_options(arguments: argparse.Namespace) -> TrainOptions:
    return TrainOptions(**{field.name: getattr(arguments, field.name) for field in fields(TrainOptions)})


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from budgeted_gs.train.training import train

    result = train(
        arguments.dataset, arguments.budget, arguments.output, training_options(arguments), progress=progress
    )
    line = (
        f"{result.path}: {result.splats:,} splats; held-out photos reach {result.psnr:.2f} dB, SSIM {result.ssim:.3f}"
    )
    return Outcome(result.as_json(), [line], result.notes)


def _budget(text: str) -> int | None:
    return None if text.strip().lower() == "auto" else parse_count(text)

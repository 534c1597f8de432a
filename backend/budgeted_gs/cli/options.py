"""Options that several commands share."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from budgeted_gs.budget import parse_count, parse_size
from budgeted_gs.errors import BudgetedError
from budgeted_gs.limits import MAX_FRAME_SIDE

Value = TypeVar("Value")


def checked(parse: Callable[[str], Value]) -> Callable[[str], Value]:
    """An argparse type whose refusal names the option and keeps the parser's reason."""

    def convert(text: str) -> Value:
        try:
            return parse(text)
        except BudgetedError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return convert


count = checked(parse_count)
size = checked(parse_size)


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser() if text.startswith(("~/", "~\\")) else Path(text)


def detail(text: str) -> float:
    try:
        c = float(text.replace(",", ".") if re.fullmatch(r"\d+,\d\d?", text) else text)
    except ValueError:
        c = math.nan
    if not 0 <= c < math.inf:
        raise argparse.ArgumentTypeError(f"detail must be a number from 0 up, not {text!r}")
    return c


def resolution(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7*]\s*(\d{1,9})\s*", text)
    if not match or not all(0 < int(side) <= MAX_FRAME_SIDE for side in match.groups()):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1920x1080, with 1 to {MAX_FRAME_SIDE} pixels a side")
    return int(match[1]), int(match[2])


def add_input(parser: argparse.ArgumentParser) -> None:
    about = "a capture (PLY, SPZ, SOG, glTF, USD, .splat, a streamed set or a folder of blocks) or a .factree"
    parser.add_argument("input", type=path, metavar="INPUT", help=about)


def add_tree_method(parser: argparse.ArgumentParser) -> None:
    about = "how the tree is built; paper is the published baseline (default: merge)"
    parser.add_argument("--method", choices=("merge", "paper"), default="merge", help=about)


def add_memory(parser: argparse.ArgumentParser) -> None:
    about = "target memory for the whole job, such as 512MB (default: a share of what is free)"
    parser.add_argument("--memory", type=size, metavar="SIZE", help=about)


def add_device(parser: argparse.ArgumentParser) -> None:
    add_memory(parser)
    add_rasterizer(parser)


def add_rasterizer(parser: argparse.ArgumentParser) -> None:
    names = "auto", "gsplat", "cupy", "wgpu", "cpu"
    parser.add_argument("--rasterizer", type=str.lower, choices=names, default="auto", help="(default: auto)")


def build_limits(arguments: argparse.Namespace) -> dict[str, Any]:
    """What `add_device`'s options mean for a tree that has to be built first."""
    from budgeted_gs.device import cpu_device

    return {"device": cpu_device() if arguments.rasterizer == "cpu" else None, "memory": arguments.memory}

"""`budgeted-gs build`."""

import argparse
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from budgeted_gs.budget import size_text
from budgeted_gs.cli import options
from budgeted_gs.cli.terminal import Outcome
from budgeted_gs.errors import FileError
from budgeted_gs.progress import Progress

if TYPE_CHECKING:
    from budgeted_gs.splats import Capture


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    about = "where to save the tree (default: the cache, where Blender and the other commands find it)"
    parser.add_argument("-o", "--output", type=options.path, metavar="OUT.factree", help=about)
    parser.add_argument("--overwrite", action="store_true", help="replace a tree that is of another capture")
    options.add_tree_method(parser)
    options.add_memory(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from budgeted_gs.formats import open_capture
    from budgeted_gs.tree.build import build_tree
    from budgeted_gs.tree.cache import load_tree
    from budgeted_gs.tree.factree import Tree
    from budgeted_gs.tree.layout import SUFFIX

    source, output, started = arguments.input, arguments.output, time.perf_counter()
    is_tree = source.suffix.lower() == SUFFIX
    if output is None:
        if is_tree:
            raise FileError(source, "is already a tree; give -o to build another from its splats")
        tree = load_tree(source, method=arguments.method, memory=arguments.memory, progress=progress)
    else:
        if output.suffix.lower() != SUFFIX or output.is_dir():
            raise FileError(output, f"must be the name of a {SUFFIX} file")
        capture = Tree(source) if is_tree else open_capture(source)
        if output.exists() and output.samefile(source):
            raise FileError(output, "is the source, which is never replaced")
        if output.exists() and not arguments.overwrite and not _is_tree_of(output, capture):
            raise FileError(output, "already exists, and is not this capture's tree; give --overwrite to replace it")
        tree = build_tree(capture, output, method=arguments.method, memory=arguments.memory, progress=progress)
    with tree:
        size, seconds = tree.path.stat().st_size, round(time.perf_counter() - started, 2)
        facts = {"splats": tree.info.splats, "sh_degree": tree.info.sh_degree, "method": tree.method}
        line = f"{tree.path}: {tree.info.splats:,} splats, {size_text(size)}, in {seconds:.1f} s"
        return Outcome({"path": tree.path, **facts, "bytes": size, "seconds": seconds}, [line], tree.notes)


def _is_tree_of(path: Path, capture: "Capture") -> bool:
    """Whether it has no more splats than the capture, and holds some of the capture's first ones unchanged."""
    import numpy as np

    from budgeted_gs.tree.factree import Tree

    wanted = next(filter(len, capture.batches()))[:64]
    unseen = np.ones(len(wanted), bool)
    with suppress(FileError), Tree(path) as tree:
        for splats in tree.batches() if tree.info.splats <= capture.info.splats else ():
            near = splats[np.isin(splats.positions[:, 0], wanted.positions[:, 0])]
            is_placed = (wanted.positions[:, None] == near.positions).all(axis=2)
            unseen &= ~(is_placed & (np.abs(wanted.sh[:, None, 0] - near.sh[:, 0]) < 0.01).all(axis=2)).any(axis=1)
    return not unseen.any()

"""`budgeted-gs info`."""

import argparse
from collections.abc import Sequence

from budgeted_gs.budget import size_text
from budgeted_gs.cli import options
from budgeted_gs.cli.terminal import Outcome, table
from budgeted_gs.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    about = "trust the header's count, in place of reading every row to check it"
    parser.add_argument("--quick", action="store_true", help=about)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from dataclasses import asdict

    from budgeted_gs.formats import open_capture
    from budgeted_gs.formats.capture import reported_batches
    from budgeted_gs.placement.analysis import Analysis
    from budgeted_gs.tree.factree import Tree
    from budgeted_gs.tree.layout import SUFFIX

    if arguments.input.suffix.lower() == SUFFIX:
        with Tree(arguments.input) as tree:
            if not arguments.quick:
                tree.verify()
            info, splats, notes = tree.info, tree.info.splats, tree.notes
            kind, files = f"{tree.method} tree", [tree.path]
    else:
        capture = open_capture(arguments.input)
        info, kind, files = capture.info, capture.format, capture.files
        splats = info.splats if arguments.quick else sum(map(len, reported_batches(capture, "Reading", progress)))
        notes = capture.notes
    size, findings = sum(file.stat().st_size for file in files), Analysis(arguments.input).findings
    box = (findings.bounds + info.origin).tolist() if findings.bounds.any() else None
    up = (findings.up + 0.0).tolist()
    rows = [
        ("Format", f"{kind}, {size_text(size)}"),
        ("Splats", f"{splats:,}"),
        ("SH degree", info.sh_degree),
        ("Antialiased", "yes" if info.antialiased else "no"),
        ("Up", _vector(up) + ("" if info.up else ", guessed")),
        *([("Origin", _vector(info.origin))] if any(info.origin) else []),
        *([("Map grid", f"EPSG:{info.epsg}")] if info.epsg else []),
        *([("Body", f"{_vector(box[0])} to {_vector(box[1])}")] if box else []),
    ]
    facts = {"path": arguments.input, "format": kind, "bytes": size, **asdict(info), "splats": splats, "bounds": box}
    return Outcome({**facts, "up_guess": up}, table(rows), notes)


def _vector(values: Sequence[float]) -> str:
    return f"({', '.join(f'{round(value, 3) + 0:.12g}' for value in values)})"

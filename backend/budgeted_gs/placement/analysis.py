"""What a capture tells of itself: its subject, which way is up, and where it is seen from.

Every interface asks here, from the same sample, so they agree. The answers are kept beside the capture's cached tree.
"""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from budgeted_gs.allocator import return_freed_memory
from budgeted_gs.body import body_bounds, within
from budgeted_gs.errors import FileError
from budgeted_gs.files import atomic_write
from budgeted_gs.formats import open_capture
from budgeted_gs.formats.capture import FileCapture
from budgeted_gs.formats.marks import vector
from budgeted_gs.placement.ground import Ground
from budgeted_gs.placement.subject import Subject
from budgeted_gs.placement.taken import camera_stamps, poses_beside, up_of
from budgeted_gs.placement.upright import guess_up
from budgeted_gs.splats import COLMAP_UP, Splats
from budgeted_gs.tree import shelf
from budgeted_gs.tree.cache import entry_for
from budgeted_gs.tree.factree import Tree
from budgeted_gs.tree.layout import SUFFIX

_SAMPLE, _FEWER = 150_000, 50_000


class Findings(NamedTuple):
    up: np.ndarray
    bounds: np.ndarray  # (2, 3) of the body: no sky, and nothing that floats far off
    clearing: np.ndarray  # (2, 3) over the best open ground, to orbit. Zero if the capture is seen from outside
    poses: np.ndarray  # (N, 4, 4) of the cameras that were stored beside it
    first_view: np.ndarray  # (2, 3): an eye and a direction. Empty if the capture is best seen from outside
    eye_height: float


class Analysis:
    def __init__(self, capture: Path | Tree, memory: int | None = None) -> None:
        self.capture: Tree | FileCapture
        if isinstance(capture, Tree):
            self.capture = capture
        else:
            self.capture = Tree(capture) if capture.suffix.lower() == SUFFIX else open_capture(capture)
        self._path, self._memory = self.capture.path if isinstance(capture, Tree) else capture, memory

    @cached_property
    def sample(self) -> Splats:
        if isinstance(self.capture, Tree):
            return self.capture.sample(_SAMPLE)
        if self._memory:
            return_freed_memory()
            self.capture.save_memory()
        return self.capture.sample(_SAMPLE, with_bands=False)

    @cached_property
    def findings(self) -> Findings:
        if isinstance(self.capture, Tree):
            return self._find()
        note, basis = shelf.findings_note(entry_for(self._path, self.capture.files)), camera_stamps(self._path)
        with suppress(OSError, ValueError, KeyError, TypeError):
            *arrays, eye_height = json.loads(note.read_bytes())[basis]
            return Findings._make([*map(np.array, arrays), eye_height])
        findings = self._find()
        with suppress(FileError), atomic_write(note) as file:  # the cache may be read-only
            file.write(json.dumps({basis: findings}, default=np.ndarray.tolist).encode())
        return findings

    def ground(self, up: np.ndarray, kept: np.ndarray | slice = np.s_[:]) -> Ground:
        """For any way up and any part of the sample, since the artist may have turned and cropped the capture."""
        return Ground(Subject.of(self.sample[kept]), up, self.findings.poses.reshape(-1, 4, 4)[:, :3, 3])

    def _find(self) -> Findings:
        sample, info, fewer = self.sample, self.capture.info, self.sample[:: len(self.sample) // _FEWER or 1]
        if not len(sample):
            return Findings(np.array(COLMAP_UP), np.zeros((2, 3)), np.zeros((2, 3)), np.empty(0), np.empty(0), 0.0)
        bounds = body_bounds(sample.positions)
        poses = poses_beside(self._path, info.origin, fewer.positions[within(fewer.positions, bounds)])
        usual = [vector(up_of(poses))] if len(poses) else self.capture.usual_ups
        subject = Subject.of(fewer)
        up = np.array(info.up) if info.up else guess_up(subject, usual)
        ground = Ground(subject, up, poses[:, :3, 3])  # a quick look will do for a capture that is seen from outside
        if ground.is_walked or ground.is_indoors:
            ground = Ground(Subject.of(sample), up, poses[:, :3, 3])
        if not (len(ground.eyes) and (ground.is_walked or ground.is_indoors)):
            return Findings(up, bounds, np.zeros((2, 3)), poses, np.empty(0), ground.eye_height)
        centre, radius = ground.clearing()
        box = centre + radius / 3.1 * np.array([[-1], [1]])  # Add Orbit circles a cube at 3.1 times half its side
        return Findings(up, bounds, box, poses, ground.best_places()[0], ground.eye_height)


def findings_of(tree: Tree, memory: int | None = None) -> Findings:
    """Those of its source, if that is still there, so that a tier stands just as an import of the source does."""
    with suppress(FileError):
        if tree.source:
            return Analysis(tree.source, memory).findings
    return Analysis(tree).findings

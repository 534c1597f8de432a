"""Choosing views of a capture that came with none.

People look at a capture from above and around it, or they stand in it. Small probes from places inside it tell how
much of it is rooms and streets to stand in, and so how the views are shared between the two. One that was captured on
foot is seen mostly from where it was.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle, islice

import numpy as np

from budgeted_gs.body import body_bounds, islands, within
from budgeted_gs.camera import Camera
from budgeted_gs.formats.turning import sphere_points
from budgeted_gs.placement.ground import Ground
from budgeted_gs.placement.subject import Subject, level_axes
from budgeted_gs.placement.taken import framed_depths
from budgeted_gs.placement.upright import has_ground
from budgeted_gs.progress import Progress, span
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import FrameRequest, Instance
from budgeted_gs.splats import Splats
from budgeted_gs.tree.factree import Tree

WIDTH, HEIGHT = 960, 540
GROUND, AIR = "ground", "air"  # the names of chosen cameras
_ON_FOOT = {"auto": 0.85, "ground": 1.0, "air": 0.0, "both": 0.5}  # shares of the views
_PROBE_WIDTH, _PROBE_SPLATS = 48, 10_000
_PROBED_WHOLE = 200_000  # drawing so few splats is quicker than choosing among them
_FEW_SPLATS = 20_000
_FIRST_TRIES = 16  # if none of that many places is enclosed, the capture is not searched further for rooms
_NO_POSES = np.empty((0, 4, 4))
GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples cover 0 to 1 evenly


@dataclass(frozen=True, eq=False)
class _Stand:
    """A place with ground below it and room around it."""

    eye: np.ndarray
    clearance: float
    reach: float  # the median distance to what is seen
    enclosure: float  # 0 in the open, 1 between walls


class Viewpoints:
    """`sample` is spread evenly through the capture's splats, in the tree's order. Results are seeded.

    `poses` are those of the cameras that it was made from, if they are known.
    """

    def __init__(
        self,
        tree: Tree,
        sample: Splats,
        up: np.ndarray,
        renderer: Renderer,
        seen_from: str = "auto",
        poses: np.ndarray = _NO_POSES,
    ) -> None:
        self._tree, self._renderer, self._random = tree, renderer, np.random.default_rng(0)
        self._axes, self._up, self._seen_from, self._poses = level_axes(up), up, seen_from, poses
        subject = Subject.of(sample)
        self._sample, self._ground = sample[:: len(sample) // _FEW_SPLATS + 1], Ground(subject, up, poses[:, :3, 3])
        self.is_indoors = self._ground.is_indoors
        # A hollow object encloses a space too, but nobody stands in it.
        self._is_place = self.is_indoors or self._ground.is_walked or has_ground(subject, up)
        inside = within(sample.positions, tree.body_bounds)
        body = sample[inside] if inside.any() else sample
        self._targets, self._islands = body.positions.astype(np.float64), islands(body.positions)
        grain = float(np.median(np.median(body.scales, axis=1)))
        boxes = [
            body_bounds(body.positions[self._islands == number]) for number in np.unique(self._islands) if number >= 0
        ]
        self._boxes = np.array(boxes if len(boxes) > 1 else [tree.body_bounds])
        self._span = max(float(np.linalg.norm(np.ptp(self._boxes, axis=1), axis=1).max()), 8 * grain, 1e-6)
        # From the nearest distance, a typical splat is about a pixel. From the farthest, the capture fills the frame.
        self._farthest = 0.7 * self._span
        self._nearest = float(np.clip(0.8 * WIDTH * grain, 1e-3 * self._farthest, self._farthest / 2.5))
        largest = (
            self._targets[self._islands == np.bincount(self._islands + 1).argmax() - 1]
            if len(boxes) > 1
            else self._targets
        )
        extents = np.ptp(largest @ self._axes.T, axis=0)
        self._tallness = min(1.0, 2 * extents[2] / max(extents[:2].max(), 1e-30))
        self._mix: tuple[Iterator[Camera], float] = iter(()), 0  # the views that are not from above, and their share

    def typical(self, total: int, progress: Progress) -> list[Camera]:
        """Each is named `GROUND` or `AIR`."""
        standing, share = self._on_foot(), _ON_FOOT[self._seen_from] * bool(len(self._ground.eyes))
        name, searched = GROUND, 0.0
        if self._seen_from == "auto" and len(self._poses):
            standing, name = self._as_taken(), GROUND if self._ground.is_walked else AIR
            share = _ON_FOOT["auto" if self._ground.is_walked else "both"]
        elif self._seen_from == "auto" and not self._is_place:
            share = 0
        elif self._seen_from != "air" and not (share and self._ground.is_walked):
            stands = self._stands(max(24, total // 6), span(progress, 0, searched := 0.5))
            # Some places on a room's roof are open, and some under a park's trees are enclosed.
            enclosed = np.interp(sum(stand.enclosure for stand in stands) / max(len(stands), 1), [0.1, 0.6], [0, 1])
            if self._seen_from == "auto":
                standing, share = self._standing(stands), float(enclosed)
            elif enclosed > 0.5:
                standing, share = self._standing(stands), _ON_FOOT[self._seen_from]
        self._mix = standing, share
        taken = islice(standing, round(share * total))
        is_taken = self._seen_from == "auto" and len(self._poses)
        cameras = [replace(self.near(camera) if is_taken else camera, name=name) for camera in taken]
        for camera in islice(self._unblocked(), total - len(cameras)):
            progress("Choosing views", searched + (1 - searched) * len(cameras) / total)
            cameras.append(replace(camera, name=AIR))
        return cameras

    def more(self, total: int) -> list[Camera]:
        """Like the last `typical` ones, but quickly found, since none is probed."""
        standing, share = self._mix
        cameras = list(islice(standing, round(share * total)))
        return cameras + [camera for camera, _ in islice(self._from_above(), total - len(cameras))]

    def sees_capture(self, camera: Camera) -> bool:
        """Whether some of the subject is in its frame, and larger than a speck."""
        depths = framed_depths(camera, self._targets[:: len(self._targets) // 4000 + 1])
        nearest = depths[depths > 0].min(initial=np.inf)
        scale = nearest if camera.model == "perspective" or np.isinf(nearest) else 1
        if camera.fx * self._span / scale > 0.01 * camera.width:
            return True
        # A close view may fall between the sampled splats.
        farthest = np.linalg.norm(np.abs(self._tree.body_bounds - camera.position).max(axis=0))
        return bool(np.mean(self._probe(camera) < farthest) > 0.02)

    def why_unseen(self, cameras: Sequence[Camera]) -> str:
        centre = self._tree.body_bounds.mean(axis=0)
        distance = min(float(np.linalg.norm(camera.position - centre)) for camera in cameras)
        if distance > 20 * self._span:
            return f"they are {distance:,.0f} units from a capture {self._span:.3g} across, so in other coordinates"
        return "they all face away from it, as when their axes are not the capture's"

    def all_sides(self, total: int) -> list[Camera]:
        offsets, centres = 1.1 * self._span * sphere_points(total) @ self._axes, cycle(self._boxes.mean(axis=1))
        return [self._camera(centre + offset, centre, 65) for offset, centre in zip(offsets, centres, strict=False)]

    def near(self, camera: Camera) -> Camera:
        """The camera, moved and turned a little for the size of what it sees."""
        if camera.model != "perspective":
            step = 0.05 * camera.width / camera.fx * self._random.normal(size=2)
            return camera.moved(camera.camera_to_world[:3, :2] @ step)
        depths = self._probe(camera)
        distance = float(np.percentile(depths, 25)) if len(depths := depths[np.isfinite(depths)]) else 0.0
        if not distance:
            return camera
        (_, down, forward), noise = camera.camera_to_world[:3, :3].T, self._random.normal(size=(2, 3)) * distance
        target = camera.position + distance * forward + 0.06 * noise[0] * camera.width / camera.fx
        pose = Camera.look_at(camera.position + 0.08 * noise[1], target, up=-down).camera_to_world
        return replace(camera, camera_to_world=pose)

    def _from_above(self) -> Iterator[tuple[Camera, float]]:
        """With the distance to its target. Each of four choices follows a sequence that covers its range evenly."""
        start, centres = self._random.random(4), self._boxes.mean(axis=1)
        for index in count():
            place, bearing, height, remoteness = (start + index * np.sqrt([2, 3, 5, 7])) % 1
            distance = self._nearest * (self._farthest / self._nearest) ** remoteness
            target = self._targets[int(place * len(self._targets))]
            centre = centres[np.square(centres - target).sum(axis=1).argmin()]
            target = target + (centre - target) * max(0.6 * (distance / self._farthest) ** 2, 0.5 * self._tallness)
            lowest = 20 - 20 * self._tallness
            elevation = lowest + (70 - 15 * self._tallness - lowest) * height
            yield self._camera(target + distance * self._direction(bearing, elevation), target, 60), distance

    def _unblocked(self) -> Iterator[Camera]:
        refused = 0
        for camera, distance in self._from_above():
            if refused >= 4 or not self._is_blocked(camera, 0.25 * distance):
                refused = 0
                yield camera
            else:
                refused += 1

    def _is_blocked(self, camera: Camera, depth: float) -> bool:
        """Whether a quarter of its frame shows things that near. The sample spares most cameras the probe."""
        depths = framed_depths(camera, self._sample.positions)
        is_near = (depths > 0) & (depths < depth)
        widths = 3 * self._sample.scales[is_near].max(axis=1) * camera.fx / depths[is_near]
        covered = np.square(widths).sum() * self._tree.info.splats / len(self._sample) / (WIDTH * HEIGHT)
        return bool(covered > 0.02 and np.percentile(self._probe(camera), 25, method="lower") <= depth)

    def _on_foot(self) -> Iterator[Camera]:
        """From where the capture was taken, looking around and a little down, or at something that is in detail."""
        ground, start = self._ground, self._random.random()
        chances = np.cumsum(ground.weights**0.5) / np.sum(ground.weights**0.5)
        for index in count():
            eye = ground.eyes[np.searchsorted(chances[:-1], (start + index * math.sqrt(2)) % 1)]
            eye = eye + ground.eye_height * self._random.normal(0, 0.15, 3)
            target = eye + self._direction(index * GOLDEN, self._random.normal(-5, 9))
            if index % 2:
                offsets = self._random.choice(self._targets, 64) - eye
                distances = np.linalg.norm(offsets, axis=1)
                suits = (distances > 2 * ground.eye_height) & (np.abs(offsets @ self._up) < 0.4 * distances)
                target = eye + offsets[np.argmax(suits)]
            yield self._camera(eye, target, 72)

    def _as_taken(self) -> Iterator[Camera]:
        for index in count():
            pose = self._poses[int(index * GOLDEN % 1 * len(self._poses))]
            yield self._camera(pose[:3, 3], pose[:3, 3] + self._span * pose[:3, 2], 72)

    def _stands(self, tries: int, progress: Progress) -> list[_Stand]:
        parts = [self._targets[within(self._targets, box)] @ self._axes.T for box in self._boxes]
        boxes = cycle([np.percentile(part, [2, 98], axis=0) for part in parts if len(part)] or self._boxes)
        eyes = []
        for index in range(tries):
            if index % 2:  # anywhere in the box finds the middle of rooms; a step from a splat finds streets
                eyes.append(self._random.uniform(*next(boxes)) @ self._axes)
            else:
                step = self._direction(self._random.random(), self._random.uniform(10, 80))
                eyes.append(self._random.choice(self._targets) + self._random.uniform(0.15, 0.8) * self._nearest * step)
        if not (self.is_indoors or any(map(self._is_enclosed, eyes[:_FIRST_TRIES]))):
            return []
        stands = []
        for index, eye in enumerate(eyes):
            progress("Choosing views", index / tries)
            stands.append(self._stand_at(eye))
        return list(filter(None, stands))

    def _is_enclosed(self, eye: np.ndarray) -> bool:
        """Most open places are told by one look up, which has few splats to draw."""
        overhead = self._probe(self._camera(eye, eye + self._up, 140, is_square=True))
        stand = self._stand_at(eye) if np.mean(overhead < 1.5 * self._span) > 0.2 else None
        return bool(stand and stand.enclosure)

    def _stand_at(self, eye: np.ndarray, moves: int = 1) -> _Stand | None:
        """From an enclosed place, it first moves towards the open space."""
        faces = [self._camera(eye, eye + self._direction(third / 3, 0), 120, is_square=True) for third in range(3)]
        slopes = (np.arange(_PROBE_WIDTH) + 0.5 - _PROBE_WIDTH / 2) * WIDTH / _PROBE_WIDTH / faces[0].fx
        rays = np.dstack([*np.meshgrid(slopes, slopes), np.ones((_PROBE_WIDTH, _PROBE_WIDTH))])
        lengths = np.linalg.norm(rays, axis=2)
        distances = np.stack([self._probe(face) * lengths for face in faces])
        directions = np.stack([rays / lengths[..., None] @ face.camera_to_world[:3, :3].T for face in faces])
        hit, height = distances < 1.5 * self._span, directions @ self._up
        if hit[height < -0.5].mean() < 0.7:
            return None
        clearance, reach = np.percentile(distances[hit], [5, 50])
        enclosure = float(np.clip((hit[height > 0.1].mean() - 0.3) / 0.4, 0, 1))
        if enclosure and moves:
            pull = (directions * np.minimum(distances, 4 * reach)[..., None]).mean(axis=(0, 1, 2))
            return self._stand_at(eye + pull, moves - 1)
        is_roomy = clearance > 0.15 * reach and reach > 0.2 * self._nearest
        return _Stand(eye, float(clearance), float(reach), enclosure) if is_roomy else None

    def _standing(self, stands: list[_Stand]) -> Iterator[Camera]:
        """Mostly looking around, and sometimes at a splat nearby, since detail draws the eye."""
        chances = np.array([stand.enclosure * stand.clearance for stand in stands])
        for index in count():
            stand = stands[self._random.choice(len(stands), p=chances / chances.sum())]
            eye = stand.eye + stand.clearance * self._random.uniform(-0.4, 0.4, 3)
            target = eye + self._direction(index * GOLDEN, self._random.normal(-5, 18))
            if index % 4 == 3:
                candidates = self._random.choice(self._targets, 256)
                target = candidates[np.argmax(np.linalg.norm(candidates - eye, axis=1) < 3 * stand.reach)]
            yield self._camera(eye, target, 72)

    def _direction(self, turns: float, elevation_degrees: float) -> np.ndarray:
        bearing, elevation = 2 * math.pi * turns, math.radians(elevation_degrees)
        level = math.cos(elevation)
        return np.array([level * math.cos(bearing), level * math.sin(bearing), math.sin(elevation)]) @ self._axes

    def _camera(self, eye: np.ndarray, target: np.ndarray, degrees: float, is_square: bool = False) -> Camera:
        height = WIDTH if is_square else HEIGHT
        camera = Camera.look_at(eye, target, up=self._up, width=WIDTH, height=height, horizontal_fov_degrees=degrees)
        return replace(camera, near=self._nearest / 200, far=math.inf)

    def _probe(self, camera: Camera) -> np.ndarray:
        small = camera.resized(
            _PROBE_WIDTH, max(1, min(_PROBE_WIDTH * camera.height // camera.width, 4 * _PROBE_WIDTH))
        )
        most = _PROBE_SPLATS if self._tree.info.splats > _PROBED_WHOLE else None
        request = FrameRequest(small, [Instance(self._tree)], c=0, max_splats=most, filter="classic")
        return self._renderer.render(request).depth

"""Measuring a tier against the full capture, on views that nothing is fitted to."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from budgeted_gs.camera import Camera
from budgeted_gs.export.options import ExportOptions
from budgeted_gs.export.regions import judging_memory
from budgeted_gs.export.survey import ParkedShots, shows_something
from budgeted_gs.export.viewpoints import AIR, GROUND
from budgeted_gs.export.views import WeightedView
from budgeted_gs.fit.losses import ssim
from budgeted_gs.fit.painter import painter_for
from budgeted_gs.metrics import detail_psnr
from budgeted_gs.progress import Progress, silent, spans
from budgeted_gs.render.renderer import Renderer
from budgeted_gs.scene import FrameRequest, Instance
from budgeted_gs.splats import Capture
from budgeted_gs.spool import Spool
from budgeted_gs.tree.build import build_tree
from budgeted_gs.tree.factree import Tree

CROP = 320, 240
STAGE = "Measuring quality"


@dataclass(frozen=True, eq=False)
class Verdict:
    psnr: float
    psnr_by_views: dict[str, float]
    ssim: float
    crops: list[tuple[np.ndarray, np.ndarray]]  # the capture and the tier: a typical view, then the worst


class Judge:
    """Tiers are drawn as any capture is, through a tree, so that one of any size is measured in bounded memory.

    They are made for other viewers, so they and the capture are both drawn with the `classic` filter.
    """

    def __init__(self, tree: Tree, cameras: Sequence[Camera], options: ExportOptions, spool: Spool) -> None:
        self._options, self._device, self._spool = options, painter_for(options.rasterizer).device, spool
        self._grade = np.eye(3) if options.colour_matrix is None else np.asarray(options.colour_matrix)
        self._memory = judging_memory(tree, options)
        self._tree, self._cameras = tree, cameras
        self._shots: ParkedShots | None = None

    @property
    def shots(self) -> ParkedShots:
        return self._shots or self._draw_shots(silent)

    def psnr(self, capture: Capture, placement: np.ndarray | None = None, *, progress: Progress = silent) -> float:
        return self._figures([detail_psnr(*pair) for pair in self._pairs(capture, placement, progress)])[0]

    def verdict(self, capture: Capture, placement: np.ndarray | None, progress: Progress) -> Verdict:
        pairs = self._pairs(capture, placement, progress)
        views = [(detail_psnr(*pair), ssim(*pair), _busiest_crop(*pair)) for pair in pairs]
        scores, similarities, crops = zip(*views, strict=True)
        ranked = np.argsort(scores)
        shown = [crops[index] for index in dict.fromkeys([ranked[len(ranked) // 2], ranked[0]])]
        return Verdict(*self._figures(scores), float(np.mean(similarities)), shown)

    def _figures(self, scores: Sequence[float]) -> tuple[float, dict[str, float]]:
        """The mean, which a few easy views of another kind must not lift, and the figures by kind of view."""
        kinds = [view.camera.name for view in self.shots.views]
        by_kind = {
            kind: float(np.mean(list(compress(scores, map(kind.__eq__, kinds)))))
            for kind in (GROUND, AIR)
            if kind in kinds
        }
        main = by_kind[max(by_kind, key=kinds.count)] if by_kind else math.inf
        return min(float(np.mean(scores)), main), {**by_kind, "worst": min(scores)}

    def _draw_shots(self, progress: Progress) -> ParkedShots:
        pictures = self._render(Instance(self._tree, colour_matrix=self._grade), self._cameras, progress)
        drawn = [(self._spool.park(image), shows_something(image)) for image in pictures]
        kept = [index for index, (_, is_covered) in enumerate(drawn) if is_covered] or range(len(drawn))
        self._shots = ParkedShots([WeightedView(self._cameras[i]) for i in kept], [drawn[i][0] for i in kept])
        return self._shots

    def _pairs(
        self, capture: Capture, placement: np.ndarray | None, progress: Progress
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The capture's picture and the tier's, for each view.

        A written file has its colour baked in, and comes with the `placement` that puts it back on the capture.
        """
        splats = capture.info.splats
        costs = [0 if self._shots else self._tree.info.splats, 4 * splats, splats]
        first, building, drawing = spans(lambda _, done: progress(STAGE, done), costs)
        shots = self._shots or self._draw_shots(first)
        with (
            self._spool.scratch_folder() as folder,
            build_tree(
                capture, folder / "tier.factree", device=self._device, memory=self._memory, progress=building
            ) as tree,
        ):
            instance = Instance(tree, colour_matrix=self._grade) if placement is None else Instance(tree, placement)
            pictures = self._render(instance, [view.camera for view in shots.views], drawing)
            yield from ((image.load(), picture) for image, picture in zip(shots.images, pictures, strict=True))

    def _render(self, instance: Instance, cameras: Sequence[Camera], progress: Progress) -> Iterator[np.ndarray]:
        renderer = Renderer(self._options.rasterizer, self._memory)
        for index, camera in enumerate(cameras):
            progress(STAGE, index / len(cameras))
            yield renderer.render(FrameRequest(camera, [instance], c=0, filter="classic"), dtype=np.uint8).rgba


def _busiest_crop(reference: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the two differ most."""
    error = np.square(reference[..., :3].astype(np.int16) - image[..., :3], dtype=np.int32).sum(axis=2, dtype=np.int32)
    width, height = CROP
    tops, lefts = (
        range(0, max(side - size, 0) + 1, size // 4) for side, size in zip(image.shape[:2], CROP[::-1], strict=True)
    )
    window = max((np.s_[y : y + height, x : x + width] for y in tops for x in lefts), key=lambda at: error[at].sum())
    return reference[window][..., :3].copy(), image[window][..., :3].copy()

"""The jobs that make one region's part of a tier. They need nothing of the others but their stand-ins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from budgeted_gs.body import Sky
from budgeted_gs.export import costs
from budgeted_gs.export.evening import even_out
from budgeted_gs.export.jobs import Results, Saved
from budgeted_gs.export.merging import Merger
from budgeted_gs.export.pruning import Pruner
from budgeted_gs.export.sky import Shell
from budgeted_gs.export.survey import ParkedShots, shows_something, survey
from budgeted_gs.export.views import Views, WeightedView
from budgeted_gs.export.windows import Thrift, windowed
from budgeted_gs.fit.losses import SquaredError
from budgeted_gs.fit.optimiser import FitState, Optimiser, Shot, Tuning
from budgeted_gs.fit.painter import Painter, Window, painter_for
from budgeted_gs.fit.rows import POSITION, with_degree
from budgeted_gs.metrics import detail_psnr
from budgeted_gs.progress import Progress, spans
from budgeted_gs.scene import Region
from budgeted_gs.splats import CaptureInfo
from budgeted_gs.spool import Loadable

REFINEMENT = Tuning(
    position=0.03, scale=0.032, rotation=0.014, opacity=0.08, colour=0.022, higher_sh=0.001, momentum=0.6, memory=0.95
)
COST_SAMPLES = 8192

Reducer = Merger | Pruner


class Brief(NamedTuple):
    """What a survey is to look at."""

    views: Views
    most_views: int
    thrift: Thrift


@dataclass(eq=False)
class RegionJobs:
    rows: Loadable
    stand_in: Loadable | None  # none if it is the whole capture
    others: Sequence[Loadable]  # their stand-ins
    info: CaptureInfo
    sky: Sky
    method: str
    rasterizer: str
    is_for_refining: bool
    _kept_reducer: Reducer | None = None  # by a lone region, until `release`

    def survey(self, brief: Brief, out: Results, progress: Progress) -> None:
        painter, rows = self._painter(), self.rows.load()
        drawing, merging = spans(progress, costs.drawing_and_merging(len(rows), brief.most_views))
        degree = self.info.sh_degree if self.is_for_refining else 0  # colour has no bearing on what is seen
        scene = with_degree(rows, degree)
        scene = np.concatenate([scene, *self._surroundings(degree)]) if self.others else scene
        held_out = [WeightedView(camera) for camera in brief.views.held_out] if self.is_for_refining else []
        guides = [] if self.method == "theta" else brief.views.guides
        guides, held_out = (
            self._windows(painter, views, brief, scene[POSITION], out[name])
            for name, views in (("guides", guides), ("held-out", held_out))
        )

        def keep(index: int, picture: np.ndarray) -> None:
            out[f"picture-{index}"].add(picture)

        seen = survey(painter, scene, len(rows), guides, held_out, keep if self.is_for_refining else None, drawing)
        del scene
        if guides and brief.views.crowd:
            even_out(seen, rows[POSITION], brief.views.crowd, len(brief.views.guides))
        out["seen"].add(seen)
        out["sky"].add(sky := rows[self._is_sky(rows)])
        out["sky-count"].add(np.array(len(sky)))
        del seen, sky
        merging("Merging", 0)
        reducer = self._reducer(rows, out)
        self._kept_reducer = None if self.others else reducer
        prices = reducer.costs if self.others else np.empty(0)
        out["costs"].add(prices[np.linspace(0, len(prices) - 1, COST_SAMPLES * bool(len(prices))).astype(int)])

    def draft(self, surveyed: Results, shares: dict[int, tuple[int, int]], out: Results, progress: Progress) -> None:
        """`shares` has, by each tier's count, the splats for this region's subject and for its sky."""
        progress("Merging", 0)
        reducer = self._kept_reducer or self._reducer(self.rows.load(), surveyed)
        self._kept_reducer = None if self.others else reducer
        for count, (of_subject, of_sky) in shares.items():
            progress("Merging", 0)
            out[count].add(reducer.take(of_subject))
            if of_sky:
                out[count].add(Shell(surveyed["sky"].load(), self.sky.centre).take(of_sky))

    def refine(
        self,
        surveyed: Results,
        views: Views,
        draft: Loadable,
        degree: int,
        steps: int,
        out: Results,
        progress: Progress,
    ) -> None:
        """Among the stand-ins that its pictures were drawn with, so that only its own error shows.

        Leaves the `rows`, and their `psnr` on the held-out views before and after, which is NaN if none sees them.
        """
        self.release()
        painter, rows, decibels = self._painter(), with_degree(draft.load(), degree), [np.nan, np.nan]
        guides = _shots(surveyed, "guides", views.guides, 0)
        held_out = _shots(surveyed, "held-out", list(map(WeightedView, views.held_out)), len(guides))
        if len(rows) and len(guides):
            count, state = len(rows), FitState.fresh(rows, *self._surroundings(degree))
            del rows
            before = _quality(painter, state.rows, held_out)
            optimiser = Optimiser(painter, SquaredError(painter.device), REFINEMENT, state)
            for done in optimiser.run(guides, steps):
                progress("Refining", done / steps)
            fitted = optimiser.state.rows
            rows, decibels = fitted[:count], [before, _quality(painter, fitted, held_out)]
        out["rows"].add(rows)
        out["psnr"].add(np.array(decibels))

    def release(self) -> None:
        self._kept_reducer = None

    def _painter(self) -> Painter:
        return painter_for(self.rasterizer, self.info.antialiased)

    def _surroundings(self, sh_degree: int) -> list[np.ndarray]:
        return [with_degree(rows.load(), sh_degree) for rows in self.others]

    def _windows(
        self, painter: Painter, views: Sequence[WeightedView], brief: Brief, positions: np.ndarray, record: Saved
    ) -> list[WeightedView]:
        """Of the views that the region fills most. They are also recorded, for `_shots`."""
        places = np.arange(len(views))
        if self.stand_in:
            rows, shares = painter.device.upload(self.stand_in.load()), np.zeros(len(views))
            for place, (camera, *_) in enumerate(views):
                small = camera.resized(camera.width // 16 + 1, camera.height // 16 + 1)
                shares[place] = painter.device.download(painter.draw(rows, small))[..., 3].mean()
            places = np.argsort(-shares, kind="stable")[: min(brief.most_views, np.count_nonzero(shares))]
        chosen = windowed([views[place] for place in places.tolist()], positions, brief.thrift)
        windows = [(view.weight, view.window.scale, *view.window.area) for view in chosen if view.window]
        record.add(np.column_stack([places, np.reshape(windows, (-1, 6))]))
        return chosen

    def _reducer(self, rows: np.ndarray, surveyed: Results) -> Reducer:
        if self.method == "theta":
            return Pruner.by_theta(rows)
        seen = surveyed["seen"].load()
        if surveyed["sky-count"].load():
            is_subject = ~self._is_sky(rows)
            rows, seen = rows[is_subject], seen[is_subject]
        if self.method == "score" or not len(rows):
            return Pruner.by_contribution(rows, seen)
        return Merger(rows, seen, self.info.antialiased, self._painter().device)

    def _is_sky(self, rows: np.ndarray) -> np.ndarray:
        """The paper's methods know of none."""
        return self.sky.holds(rows[POSITION]) & (self.method == "merge")


def _shots(surveyed: Results, name: str, views: Sequence[WeightedView], first_picture: int) -> ParkedShots:
    chosen = [
        WeightedView(views[int(place)].camera, weight, Window(Region(*map(int, area)), scale))
        for place, weight, scale, *area in surveyed[name].load().tolist()
    ]
    return ParkedShots(chosen, [surveyed[f"picture-{first_picture + index}"] for index in range(len(chosen))])


def _quality(painter: Painter, rows: np.ndarray, shots: Sequence[Shot]) -> float:
    """NaN if none of the shots shows anything."""
    on_device = painter.device.upload(rows)
    scores = [
        detail_psnr(shot.image, painter.bytes_of(painter.draw(on_device, shot.camera, shot.window)))
        for shot in shots
        if shows_something(shot.image)
    ]
    return float(np.mean(scores)) if scores else np.nan

"""Where one can stand in a capture, and where its cameras did: splats are finest near them."""

import heapq

import numpy as np

from budgeted_gs.placement.outlook import BEARINGS, bearing_of, outlook
from budgeted_gs.placement.subject import Columns, Subject, level_axes

# Captures have no unit. The eye is this many splats above the ground, but no higher than this share of tall things.
_EYE_SPLATS, _EYE_SHARE_OUTDOORS, _EYE_SHARE_INDOORS = 150, 0.2, 0.55
_SPLATS_IN_A_COLUMN = 16  # of the sample, around a typical one
_WALKED_SPREAD = 3.5  # between the sizes of splats in the finest and the coarsest places
_WALKED_RISE = 0.15  # the correlation of size with height
_WALKED_SHARE = 0.35  # of the variance of sizes, that goes with the place
_HIGHEST_HAND = 2.5  # in guessed eye heights. Cameras above this flew
_STEPS = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]
_SIGHTS = 60_000
_MOST_PLACES = 24
_STOPS, _STARTS = 32, 6  # places where a walk may end, and begin


class Ground:
    """`eyes` are at eye height over open ground. `weights` say how finely each was captured, and sum to one."""

    def __init__(self, subject: Subject, up: np.ndarray, cameras: np.ndarray) -> None:
        """`cameras` are the positions that it was captured from, or none."""
        self._axes = level_axes(up)
        self.eyes, self.weights, self.is_walked, self.is_indoors = np.empty((0, 3)), np.empty(0), False, False
        self.eye_height, self._beside = 0.0, np.empty((0, len(_STEPS)), int)
        if np.count_nonzero(is_level := subject.faces(up)) < _SPLATS_IN_A_COLUMN:
            return
        points = subject.positions @ self._axes.T
        self._sights = np.ascontiguousarray(points[:: len(points) // _SIGHTS + 1].T)
        self._brightness = subject.brightness[:: len(points) // _SIGHTS + 1]
        extent = np.linalg.norm(np.ptp(np.percentile(points, [5, 95], axis=0), axis=0))
        broad = Columns(points[:, :2], max(extent / 20, 1e-20))
        self.is_walked = _is_walked(broad, subject.sizes, points[:, 2])
        above = points[:, 2] - broad.quantile(points[:, 2], 0.05)[broad.owners]
        tall, by_splats = float(np.percentile(above, 95)), _EYE_SPLATS * np.percentile(subject.sizes[is_level], 40)
        has_floor, has_ceiling = (broad.total(is_level & near) > 0 for near in (above < 0.1 * tall, above > 0.8 * tall))
        self.is_indoors = bool(tall > extent / 20 and np.mean((has_floor & has_ceiling)[broad.owners]) > 0.5)
        by_things = tall * (_EYE_SHARE_INDOORS if self.is_indoors else _EYE_SHARE_OUTDOORS)
        self.eye_height = float(max(min(by_splats, max(by_things, by_splats / 30)), 1e-20))
        side = self.eye_height / (4 if self.is_indoors else 2)
        for _ in range(20):
            columns = Columns(points[:, :2], side)
            if np.median(columns.counts[columns.owners]) >= _SPLATS_IN_A_COLUMN:
                break
            side *= 1.3

        floors = columns.quantile(points[:, 2], 0.1)
        if self.is_indoors:  # a plain floor has few splats, and furniture hides much of it
            floors = np.full(len(floors), np.percentile(points[:, 2], 2))
        heights = (points[:, 2] - floors[columns.owners]) / self.eye_height
        underfoot, beside = columns.total(np.abs(heights) < 0.15), np.array([columns.beside(step) for step in _STEPS])
        in_the_way = columns.total((heights > (0.75 if self.is_indoors else 0.3)) & (heights < 1.2))
        if self.is_indoors:
            is_open = (
                (in_the_way <= 1 + 0.03 * columns.counts)
                & (beside >= 0).all(axis=0)
                & (columns.total(heights > 1.2) > 0)
            )
            underfoot = 1 / (1 + in_the_way)
        else:
            is_firm = (underfoot >= 2) & (columns.total((np.abs(heights) < 0.15) & is_level) >= 0.2 * underfoot)
            lowest_beside = np.r_[np.where(is_firm, floors, np.inf), np.inf][beside].min(axis=0)
            is_open = is_firm & (in_the_way <= 0.1 * underfoot) & (floors - lowest_beside < 0.25 * self.eye_height)
        if not is_open.any():
            return
        numbers = np.r_[np.where(is_open, np.cumsum(is_open) - 1, -1), -1]
        self._beside, self._side = numbers[beside][:, is_open].T, side
        openness = (1 + np.count_nonzero(self._beside >= 0, axis=1)) / 9
        self.weights = underfoot[is_open] * openness**2 / (underfoot[is_open] @ openness**2)
        self.eyes = np.column_stack([(columns.squares + 0.5) * side, floors + self.eye_height])[is_open] @ self._axes
        if len(cameras):
            self._settle(cameras, up)

    def _settle(self, cameras: np.ndarray, up: np.ndarray) -> None:
        """Cameras near the ground give the true eye height, and the places that were walked."""
        level_eyes, heights, gaps = self.eyes @ self._axes[:2].T, [], np.full(len(self.eyes), np.inf)
        for camera in cameras:
            distances = np.linalg.norm(level_eyes - self._axes[:2] @ camera, axis=1)
            heights.append((camera - self.eyes[distances.argmin()]) @ up + self.eye_height)
            gaps = np.minimum(gaps, distances)
        height = float(np.median(heights))
        self.is_walked = 0 < height < _HIGHEST_HAND * self.eye_height
        if self.is_walked:
            self.eyes, self.eye_height = self.eyes + (height - self.eye_height) * up, height
            weights = self.weights / (1 + (gaps / height) ** 4)
            self.weights = weights / weights.sum()

    def best_places(self) -> np.ndarray:
        """(N, 2, 3): eyes that are well apart, the best first, each with the direction of its best view."""
        found: list[tuple[float, np.ndarray, np.ndarray]] = []
        merits, slope = self._merits(), -0.25 if self.is_indoors else -0.05
        while merits.any() and len(found) < _MOST_PLACES:
            eye, views = self.eyes[merits.argmax()], self._outlook(self.eyes[merits.argmax()])
            turn = 2 * np.pi * views.argmax() / BEARINGS
            found.append((views.max() * merits.max() ** 0.25, eye, [np.cos(turn), np.sin(turn), slope] @ self._axes))
            merits[np.linalg.norm(self.eyes - eye, axis=1) < (0.4 if self.is_indoors else 2.5) * self.eye_height] = 0
        found.sort(key=lambda place: -place[0])
        return np.array([place[1:] for place in found if place[0] >= min(0.4 * found[0][0], found[0][0])])

    def walk(self) -> np.ndarray:
        """Eyes along a long way over the best-captured open ground, with a view ahead. It keeps to the middle."""
        if not len(self.eyes):
            return self.eyes
        least = (0.7 if self.is_indoors else 0.3) * np.quantile(
            self.weights, 0.5, weights=self.weights, method="inverted_cdf"
        )
        start = int(self._merits().argmax())
        reached = np.array([start, *(place for place in self._cheapest_ways(start) if self.weights[place] > least)])
        stops = reached[_well_apart(self.eyes[reached], _STOPS)]
        views = np.array([self._outlook(self.eyes[stop]) for stop in stops]).clip(1e-9)

        def worth(steps: list[int]) -> float:
            """Its reach, by how finely it was captured, and by its poorer views and its last."""
            way, fineness = self.eyes[steps], np.median(self.weights[steps])
            nearest = np.linalg.norm(way[:, None] - self.eyes[stops], axis=2).argmin(axis=1)
            places = np.arange(len(way))
            ahead = (way[np.minimum(places + 3, len(way) - 1)] - way[np.maximum(places - 3, 0)]) @ self._axes[:2].T
            seen = views[nearest, bearing_of(*ahead.T)]
            return float(np.linalg.norm(way[-1] - way[0]) * fineness * np.sqrt(np.percentile(seen, 25) * seen[-1]))

        ways = (_way_to(end, back) for back in map(self._cheapest_ways, stops[:_STARTS]) for end in stops)
        return self.eyes[max(ways, key=worth)]

    def clearing(self) -> tuple[np.ndarray, float]:
        """The centre and radius of a circle of open ground, where it was captured best."""
        centre = self.eyes[self._merits(20).argmax()]
        distances = np.sort(np.linalg.norm(self.eyes - centre, axis=1))
        is_open = np.arange(1, len(distances) + 1) * self._side**2 > 0.85 * np.pi * distances**2
        radius = np.clip(0.7 * distances[is_open].max(), self.eye_height / 4, 6 * self.eye_height)
        return centre - 0.15 * self.eye_height * self._axes[2], float(radius)

    def _merits(self, reach: int = 1) -> np.ndarray:
        """Each place's weight, with that of the places within so many steps."""
        merits = self.weights
        for _ in range(reach):
            merits = merits + np.r_[merits, 0][self._beside].sum(axis=1)
        return merits

    def _cheapest_ways(self, start: int) -> dict[int, int]:
        """For each place that can be reached, the one before it."""
        ways_back: dict[int, int] = {}
        waiting = [(0.0, start, -1)]
        while waiting:
            cost, place, before = heapq.heappop(waiting)
            if place not in ways_back:
                ways_back[place] = before
                for step, other in zip(_STEPS, self._beside[place].tolist(), strict=True):
                    if other >= 0 and other not in ways_back:
                        heapq.heappush(waiting, (cost + np.hypot(*step) / self.weights[other] ** 0.5, other, place))
        return ways_back

    def _outlook(self, eye: np.ndarray) -> np.ndarray:
        too_near = (0.5 if self.is_indoors else 2.5) * self.eye_height
        return outlook(self._sights - (self._axes @ eye)[:, None], self._brightness, too_near, self.is_indoors)


def _is_walked(columns: Columns, sizes: np.ndarray, heights: np.ndarray) -> bool:
    """From the air, all splats are about one size. From the ground they grow with distance, and so with height."""
    typical = columns.quantile(sizes, 0.5)
    fine, coarse = np.percentile(typical[columns.counts >= np.minimum(5, columns.counts.max())], [10, 90])
    spread = np.cov(np.log(sizes), heights.argsort().argsort())
    rises = spread[0, 1] > _WALKED_RISE * np.sqrt(spread[0, 0] * spread[1, 1])
    goes_with_place = np.log(typical)[columns.owners].var() > _WALKED_SHARE * spread[0, 0]
    return bool(coarse > _WALKED_SPREAD * fine and rises and goes_with_place)


def _well_apart(points: np.ndarray, most: int) -> list[int]:
    """The first, then each time the one farthest from those chosen."""
    chosen, gaps = [0], np.linalg.norm(points - points[0], axis=1)
    while len(chosen) < most and gaps.any():
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
    return chosen


def _way_to(end: int, ways_back: dict[int, int]) -> list[int]:
    way = [end]
    while ways_back[way[-1]] >= 0:
        way.append(ways_back[way[-1]])
    return way[::-1]

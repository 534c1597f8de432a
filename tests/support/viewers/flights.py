"""Exporting a capture for a web viewer, flying that viewer toward it in headless Chromium, and drawing the same views.

A viewer is told only where to stand and look. It keeps its own way up, so a tier that leans or is mirrored differs.
"""

import json
import math
import shutil
import subprocess
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, Splats, build_tree
from budgeted_gs.demo.city import City
from budgeted_gs.export import Export, ExportOptions, export_tiers
from budgeted_gs.export.globe import Place
from budgeted_gs.export.viewer import viewer_files
from budgeted_gs.export.web import opening_view, write_page
from budgeted_gs.formats import open_capture
from budgeted_gs.metrics import psnr
from budgeted_gs.splats import MemoryCapture
from budgeted_gs.tree.factree import Tree

_LEVELS = "100%", "25%", "6%"
_HALF_TURN_ABOUT_Z = np.diag([-1.0, -1, 1, 1])  # which SuperSplat gives every capture
_LEANING = Camera.look_at((0, 0, 0), (0.6, -0.7, 0.4), up=(1, 2, 3)).camera_to_world


@dataclass(frozen=True)
class Subject:
    tree: Tree
    up: Sequence[float]
    flight: Sequence[Camera]  # with no roll
    metres_per_unit: float = 1.0


@dataclass(frozen=True)
class Stop:
    ours: np.ndarray  # of the full capture
    splats: Sequence[int]  # each set of splats that the viewer drew here, in turn
    pictures: Sequence[np.ndarray]  # of those sets

    @property
    def psnr(self) -> float:
        """Once settled."""
        return psnr(self.ours, self.pictures[-1])

    @property
    def holes(self) -> float:
        """The greatest share of our lit pixels that the viewer left black."""
        is_lit = self.ours.max(axis=2) > 60
        return max(float(np.mean(picture.max(axis=2)[is_lit] < 10)) for picture in self.pictures)


def leaning_city(folder: Path, splats: int, size: tuple[int, int], distances: Sequence[float]) -> Subject:
    """The demo city, with its way up along no axis, and a tint that changes with the view in every SH band.

    The flight spirals in through half a turn, so that the nearest part changes. `distances` are in widths of the city.
    """
    city = City(splats)
    upright = Splats.concatenate(list(city.batches()))
    tint = np.random.default_rng(0).normal(0, 0.08, (15, 3))
    tinted = replace(upright, sh=upright.sh + np.vstack([np.zeros(3), tint]))
    with build_tree(MemoryCapture(tinted), folder / "upright.factree") as tree:
        options = ExportOptions(transform=_LEANING, up=(0, 0, 1), report=False, overwrite=True)
        leaning = open_capture(export_tiers(tree, ["100%"], folder, options).tiers[0].path)
    turn, (width, height) = _LEANING[:3, :3], size
    bearings = 0.6 + np.linspace(0, np.pi, len(distances))
    directions = np.column_stack([np.cos(bearings), np.sin(bearings), np.full_like(bearings, 0.7)]) @ turn.T
    eyes = directions * np.multiply(distances, city.width)[:, None]
    flight = [Camera.look_at(eye, turn @ (0, 0, 10), up=turn[:, 2], width=width, height=height) for eye in eyes]
    return Subject(build_tree(leaning, folder / "leaning.factree"), turn[:, 2], flight)


@dataclass(frozen=True)
class Flights:
    """Each method exports the subject, and returns the stops of its flight."""

    subject: Subject
    folder: Path
    packages: Path  # from `bootstrap.browser.prepare`
    cameras: Sequence[Camera] = ()  # for which coarser levels are made

    def cesium(self) -> list[Stop]:
        """The last stop is made twice, the second time at the finest level."""
        place = Place(48.86, 2.29, 80, 35, self.subject.metres_per_unit)
        tileset = self._export("cesium", target="cesium", place=place).tiers[0].path
        to_globe = np.reshape(json.loads(tileset.read_text())["root"]["transform"], (4, 4)).T
        return self._fly("cesium", tileset, to_globe, "area", ends_finest=True)

    def spark(self) -> list[Stop]:
        export = self._export("spark", target="spark")
        return self._fly("spark", export.tiers[0].path, export.transform, "area")

    def playcanvas(self) -> list[Stop]:
        export = self._export("playcanvas", target="playcanvas")
        sog = export.tiers[0].path
        view = opening_view(self.subject.flight[0], self.subject.tree.body_bounds, export.transform)
        write_page(sog.parent, viewer_files(), sog.name, view)
        return self._in_supersplat(sog, export, f"content={sog.name}")

    def web(self) -> list[Stop]:
        """The viewer fills its budget, nearest parts first. It gets 70% of the splats, and at the end all."""
        export = self._export("web", _LEVELS, format="web", opening_camera=self.subject.flight[0])
        millions = 0.7 * self.subject.tree.info.splats / 1e6
        return self._in_supersplat(export.page, export, f"budget={millions}", ends_finest=True)

    def _export(self, name: str, budgets: Sequence[str] = ("100%",), **choices: Any) -> Export:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        options = ExportOptions(preset="quick", cameras=self.cameras, up=self.subject.up, report=False, **choices)
        return export_tiers(self.subject.tree, budgets, self.folder / name, options)

    def _in_supersplat(self, file: Path, export: Export, query: str, ends_finest: bool = False) -> list[Stop]:
        to_viewer = _HALF_TURN_ABOUT_Z @ export.transform
        return self._fly("supersplat", file, to_viewer, "classic", ends_finest, f"?webgl&debug&{query}")

    def _fly(
        self,
        viewer: str,
        file: Path,
        to_viewer: np.ndarray,
        filter: str,
        ends_finest: bool = False,
        address: str = "pages/blank.html",
    ) -> list[Stop]:
        """`filter` is whichever of ours is more like the viewer's."""
        cameras = [*self.subject.flight, *self.subject.flight[-1:] * ends_finest]
        stops = [_pose(camera, to_viewer) for camera in cameras]
        stops[-1]["isFinest"] = ends_finest
        job = {
            "viewer": viewer,
            "address": address,
            "folder": str(file.parent),
            "file": f"/{file.name}",
            "stops": stops,
        }
        job["viewport"] = {"width": cameras[0].width, "height": cameras[0].height}
        renderer, results = Renderer("cpu"), []
        for camera, drawn in zip(cameras, _photographs(job, self.packages), strict=True):
            request = FrameRequest(camera, [Instance(self.subject.tree)], c=0, filter=filter)
            ours = renderer.render(request, dtype=np.uint8).rgba[..., :3].copy()
            results.append(Stop(ours, [splats for splats, _ in drawn], [_decoded(url) for _, url in drawn]))
        return results


def save_sheet(stops: Sequence[Stop], path: Path) -> None:
    """A row for each stop: our picture, and the viewer's first and last."""
    rows = [np.hstack([stop.ours, stop.pictures[0], stop.pictures[-1]]) for stop in stops]
    Image.fromarray(np.vstack(rows)).save(path)


def _pose(camera: Camera, to_viewer: np.ndarray) -> dict[str, Any]:
    forward, position = (to_viewer @ camera.camera_to_world)[:3, 2:].T
    fov = math.degrees(2 * math.atan(camera.width / 2 / camera.fx))
    return {"position": [*position], "forward": [*forward / np.linalg.norm(forward)], "fov": fov}


def _photographs(job: dict[str, Any], packages: Path) -> list[list[tuple[int, str]]]:
    text = json.dumps({**job, "chromium": shutil.which("chromium"), "seconds": 600})
    command = ["node", Path(__file__).with_name("photograph.mjs"), text]
    return json.loads(subprocess.run(command, cwd=packages, stdout=subprocess.PIPE, check=True).stdout)


def _decoded(url: str) -> np.ndarray:
    return np.array(Image.open(BytesIO(b64decode(url.split(",")[1]))).convert("RGB"))

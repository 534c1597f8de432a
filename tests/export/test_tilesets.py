import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from budgeted_gs.errors import BudgetedError, CancelledError, FileError
from budgeted_gs.export import tiling
from budgeted_gs.export.globe import Place, to_globe
from budgeted_gs.export.tiling import write_tileset
from budgeted_gs.formats.tile import TileCapture
from budgeted_gs.formats.tileset import TILESET, open_tileset
from budgeted_gs.splats import CaptureInfo, MemoryCapture, Splats
from support.scenes import ball, round_splats, under_a_sky

UTM = CaptureInfo(0, 0, origin=(448300.0, 5411900.0, 40.0), up=(0.0, 0.0, 1.0), epsg=32631)


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiling, "_TILE_SPLATS", 300)


def field(side=64, spacing=0.5):
    positions = spacing * np.stack([*np.mgrid[:side, :side], np.zeros((side, side))], axis=-1).reshape(-1, 3)
    positions += np.random.default_rng(0).normal(0, spacing / 20, positions.shape)
    return round_splats(positions, 0.5 + 0.4 * np.sin(positions), 0.9, 0.6 * spacing)


def index_of(folder):
    return json.loads((folder / TILESET).read_text())


def whole(capture):
    return Splats.concatenate(list(capture.batches()))


def reopened(folder):
    return open_tileset(folder / TILESET, index_of(folder))


def walk(entry):
    yield entry
    for child in entry.get("children", ()):
        yield from walk(child)


def corners(entry):
    box = np.reshape(entry["boundingVolume"]["box"], (4, 3))
    return box[0] - box[1:].sum(axis=0), box[0] + box[1:].sum(axis=0)


def content(folder, entry):
    return whole(TileCapture(folder / entry["content"]["uri"]))


def nearest(points, others):
    distances = np.linalg.norm(points[:, None] - others, axis=2)
    return distances.argmin(axis=1), distances.min(axis=1)


def test_the_finest_level_reads_back_as_the_capture(tmp_path):
    class Surveyed(MemoryCapture):
        info = replace(UTM, splats=1024, sh_degree=2, antialiased=True)

    splats = replace(field(32), sh=np.random.default_rng(0).uniform(-0.5, 0.5, (1024, 9, 3)))
    size = write_tileset(Surveyed(splats), tmp_path, Place(10, 20))
    assert size == sum(file.stat().st_size for file in tmp_path.rglob("*.*"))
    assert reopened(tmp_path).info == Surveyed.info
    read = whole(reopened(tmp_path))
    rows, distances = nearest(splats.positions, read.positions)
    assert distances.max() < 1e-5
    np.testing.assert_allclose(read.sh[rows], splats.sh, atol=0.014)
    np.testing.assert_allclose(read.scales[rows], splats.scales, rtol=0.04)


def test_tiles_hold_their_children_and_stay_within_their_errors(tmp_path):
    write_tileset(MemoryCapture(field()), tmp_path)
    index = index_of(tmp_path)
    assert index["root"]["refine"] == "REPLACE" and index["geometricError"] > index["root"]["geometricError"]
    entries = list(walk(index["root"]))
    assert len(entries) == 1 + 4 + 16
    for entry in entries:
        splats, (low, high) = content(tmp_path, entry), corners(entry)
        assert len(splats) < 400 and (low < splats.positions).all() and (splats.positions < high).all()
        assert (entry["geometricError"] > 0) == ("children" in entry)
        for child in entry.get("children", ()):
            assert (low <= corners(child)[0] + 1e-9).all() and (corners(child)[1] <= high + 1e-9).all()
            assert child["geometricError"] < entry["geometricError"]
        if "children" in entry:
            finest = [content(tmp_path, own).positions for own in walk(entry) if "children" not in own]
            gap = nearest(np.concatenate(finest), splats.positions)[1].max()
            assert gap < entry["geometricError"] < 5 * gap


def test_a_sky_stretches_no_box_of_the_subject(tmp_path):
    write_tileset(MemoryCapture(under_a_sky(ball(2000), 500)), tmp_path)
    subject, sky = index_of(tmp_path)["root"]["children"]
    assert np.abs(corners(subject)).max() < 2 < 200 < np.abs(corners(sky)).max()
    assert len(whole(reopened(tmp_path))) == 2500


@pytest.mark.parametrize("count", [1, 700])
def test_splats_on_one_point_are_all_kept(tmp_path, count):
    write_tileset(MemoryCapture(round_splats(np.ones((count, 3)), 0.5, 0.9, 0.1)), tmp_path)
    np.testing.assert_allclose(whole(reopened(tmp_path)).positions, np.ones((count, 3)))


def test_a_tileset_is_replaced_only_by_a_whole_one(tmp_path):
    def cancel(stage, done):
        if done > 0.5:
            raise CancelledError

    write_tileset(MemoryCapture(field(10)), tmp_path)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(CancelledError):
        write_tileset(MemoryCapture(field(32)), tmp_path, progress=cancel)
    assert set(tmp_path.rglob("*")) == before and len(whole(reopened(tmp_path))) == 100
    write_tileset(MemoryCapture(field(12)), tmp_path)
    assert set(tmp_path.rglob("*")) & before == {tmp_path / TILESET} and len(whole(reopened(tmp_path))) == 144


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:10], "cut short"),
        (lambda data: data[:-40], "cut short"),
        (lambda data: data[4:], "is not a binary glTF"),
        (lambda data: data[:-40] + bytes(40), "damaged|cut short"),
        (lambda data: data.replace(b'"count":100', b'"count":101'), "other splats than it describes"),
    ],
)
def test_a_spoilt_tile_is_named(tmp_path, spoil, cause):
    write_tileset(MemoryCapture(field(10)), tmp_path)
    [tile] = tmp_path.rglob("*.glb")
    tile.write_bytes(spoil(tile.read_bytes()))
    with pytest.raises(FileError, match=cause) as refusal:
        whole(reopened(tmp_path))
    assert refusal.value.path == tile


def test_another_programs_tileset_is_refused(tmp_path):
    with pytest.raises(FileError, match="another program's tileset"):
        open_tileset(tmp_path / TILESET, {"asset": {"version": "1.1"}, "root": {"content": {"uri": "0.b3dm"}}})


@pytest.mark.parametrize(("up", "north"), [((0, 0, 1), (0, 1, 0)), ((0, 1, 0), (0, 0, -1)), ((0, -1, 0), (0, 0, 1))])
def test_a_place_stands_a_capture_upright_and_turns_it_clockwise(up, north):
    pyproj = pytest.importorskip("pyproj")
    transform = to_globe(CaptureInfo(0, 0, up=up), Place(-33.9, 151.2, 50, 30, 2), np.zeros(3))
    points = np.array([(0, 0, 0), up, north]) @ transform[:3, :3].T + transform[:3, 3]
    longitudes, latitudes, heights = pyproj.Transformer.from_crs(4978, 4979, always_xy=True).transform(*points.T)
    np.testing.assert_allclose([latitudes[0], longitudes[0], *heights], [-33.9, 151.2, 50, 52, 50], atol=1e-5)
    bearing, _, distance = pyproj.Geod(ellps="WGS84").inv(longitudes[0], latitudes[0], longitudes[2], latitudes[2])
    np.testing.assert_allclose([bearing, distance], [30, 2], atol=1e-3)


@pytest.mark.parametrize(
    ("epsg", "origin", "metres"), [(32631, UTM.origin, 1), (2263, (988_000.0, 211_000.0, 90.0), 1200 / 3937)]
)
def test_a_map_grid_places_a_capture(epsg, origin, metres):
    pyproj = pytest.importorskip("pyproj")
    transform = to_globe(replace(UTM, epsg=epsg, origin=origin), None, np.array([500.0, 0, 0]))
    local = np.array([650.0, -120, 30])
    x, y, z = local + origin
    expected = pyproj.Transformer.from_crs(pyproj.CRS(epsg).to_3d(), 4978, always_xy=True).transform(x, y, z * metres)
    np.testing.assert_allclose(transform[:3] @ [*local, 1], expected, rtol=0, atol=0.01)


@pytest.mark.parametrize(("epsg", "cause"), [(4326, "not a map grid"), (999_999, "cannot be placed by EPSG 999999")])
def test_a_code_that_places_nothing_is_refused(epsg, cause):
    pytest.importorskip("pyproj")
    with pytest.raises(BudgetedError, match=cause):
        to_globe(replace(UTM, epsg=epsg), None, np.zeros(3))


def test_a_map_grid_asks_for_pyproj(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyproj", None)
    with pytest.raises(BudgetedError, match="needs pyproj"):
        to_globe(UTM, None, np.zeros(3))


@pytest.mark.parametrize("numbers", [(91, 0), (0, -181), (0, 0, np.nan), (0, 0, 0, 0, 0)])
def test_a_place_off_the_globe_is_refused(numbers):
    with pytest.raises(BudgetedError, match="globe"):
        Place(*numbers)

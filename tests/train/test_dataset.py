import json
import shutil

import numpy as np
import pycolmap
import pytest
from PIL import Image

from budgeted_gs.errors import BudgetedError
from budgeted_gs.progress import silent
from budgeted_gs.spool import spool_in
from budgeted_gs.train.dataset import load_dataset

WIDTH, HEIGHT, FOCAL, K1 = 120, 90, 100, 0.25


@pytest.fixture
def load(tmp_path):
    with spool_in(tmp_path) as spool:
        yield lambda path, side=1600: load_dataset(path, side, spool, silent)


def pattern(x, y):
    """A colour for each direction."""
    return 127.5 + 120 * np.dstack([np.sin(9 * x), np.cos(11 * y), np.sin(7 * (x - y))])


def colmap_set(folder, east=0.0):
    """Ten photos through a radial lens, at twice the calibrated size."""
    x, y = np.meshgrid(*(((np.arange(2 * side) + 0.5) / 2 - side / 2) / FOCAL for side in (WIDTH, HEIGHT)))
    radii = np.linspace(0, 2, 9999)
    shrink = np.interp(np.hypot(x, y), radii * (1 + K1 * radii**2), radii) / np.hypot(x, y)
    (folder / "images").mkdir(parents=True)
    (model := folder / "sparse/0").mkdir(parents=True)
    for index in range(10):
        Image.fromarray(pattern(x * shrink, y * shrink).round().astype(np.uint8)).save(folder / f"images/{index}.png")
    (model / "cameras.txt").write_text(f"1 SIMPLE_RADIAL {WIDTH} {HEIGHT} {FOCAL} {WIDTH / 2} {HEIGHT / 2} {K1}\n")
    (model / "images.txt").write_text("".join(f"{i + 1} 1 0 0 0 {-east - i} 0 0 1 {i}.png\n\n" for i in range(10)))
    (model / "points3D.txt").write_text(f"1 {east + 1} 2 3 255 0 51 0\n")
    return model


@pytest.mark.parametrize("binary", [False, True])
def test_a_lens_is_undone(load, tmp_path, binary):
    model = colmap_set(tmp_path)
    if binary:
        pycolmap.Reconstruction(model).write_binary(model)
        for text in model.glob("*.txt"):
            text.unlink()
    dataset = load(tmp_path, 180)
    camera, image, *_ = dataset.training[0]
    x, y = np.meshgrid((np.arange(180) + 0.5 - camera.cx) / camera.fx, (np.arange(135) + 0.5 - camera.cy) / camera.fy)
    assert np.abs(image[..., :3] - pattern(x, y)).max() < 4
    assert [shot.camera.name for shot in dataset.held_out] == ["0.png", "8.png"] and len(dataset.training) == 8
    np.testing.assert_allclose(dataset.points, [[1, 2, 3, 1, 0, 0.2]])


def test_georeferenced_photos_get_an_origin(load, tmp_path):
    colmap_set(tmp_path, east=4e6)
    dataset = load(tmp_path)
    assert abs(dataset.cameras[0].position[0]) < 10
    np.testing.assert_allclose(dataset.points[0, :3] + dataset.origin, [4e6 + 1, 2, 3], rtol=0, atol=1e-6)


def test_missing_photos_are_counted_and_bad_ones_named(load, tmp_path):
    colmap_set(tmp_path)
    (tmp_path / "images/3.png").unlink()
    assert load(tmp_path).notes == ["1 of 10 frames were skipped, because their images are missing"]
    Image.new("RGB", (HEIGHT, WIDTH)).save(tmp_path / "images/3.png")
    with pytest.raises(BudgetedError, match=r"3\.png: is 90x120, but its camera is 120x90"):
        load(tmp_path)
    (tmp_path / "images/3.png").write_text("not a picture")
    with pytest.raises(BudgetedError, match=r"3\.png: cannot be read as an image"):
        load(tmp_path)
    shutil.rmtree(tmp_path / "images")
    with pytest.raises(BudgetedError, match=r"has 0 photos.*10 are missing"):
        load(tmp_path)


def test_transforms_json_brings_its_points_and_alpha(load, cartoon):
    header = "ply\nformat ascii 1.0\nelement vertex 2\n" + "".join(f"property float {name}\n" for name in "xyz")
    header += "".join(f"property uchar {name}\n" for name in ("red", "green", "blue")) + "end_header\n"
    cartoon.with_name("points.ply").write_text(header + "1 2 3 255 0 0\n4 5 6 0 0 255\n")
    listing = cartoon.with_name("with-points.json")
    listing.write_text(json.dumps({**json.loads(cartoon.read_text()), "ply_file_path": "points.ply"}))
    dataset = load(listing)
    np.testing.assert_allclose(dataset.points, [[1, 2, 3, 1, 0, 0], [4, 5, 6, 0, 0, 1]])
    assert dataset.has_alpha and not dataset.training[0].image[0, 0].any()

"""Writing SOG, version 2, which every PlayCanvas viewer reads: as one zipped file, or loose in a folder."""

import io
import math
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from budgeted_gs import __version__
from budgeted_gs.errors import FileError
from budgeted_gs.files import atomic_write
from budgeted_gs.formats import packing
from budgeted_gs.formats.codebooks import scalar_codebook, vector_palette
from budgeted_gs.formats.marks import mark_comments
from budgeted_gs.formats.sog_capture import MAX_IMAGE_PIXELS, PALETTE_ROW, SOG_META
from budgeted_gs.formats.turning import with_least_turns
from budgeted_gs.formats.writing import SplatSource, described, in_runs, spatial_order
from budgeted_gs.splats import BATCH_ROWS, CaptureInfo, Splats

_LARGEST_PALETTE = 65_536
# Steps at a coarseness of 1. They spoil a picture about equally for each number stored, which takes the fewest bytes.
_POSITION_STEP = 0.035  # of the size of the splats nearby
_LOG_SCALE_STEP = 0.04
_COLOUR_STEP = 0.03
_ROTATION_STEP, _OPACITY_STEP = 1.5, 3  # of 255
_NEIGHBOURS = 256
_UPPER, _PALETTE = "means_u.webp", "shN_centroids.webp"

_Images = dict[str, np.ndarray]  # by name, a row of bytes for each splat, or for each texel of the palette


def write_bundled_sog(
    path: str | Path, splats: SplatSource, info: CaptureInfo | None = None, *, coarseness: float = 1.0
) -> int:
    """Returns the file's size. `coarseness` scales every rounding step, and 0 keeps all that SOG can hold."""
    path, info, runs, count = Path(path), described(splats, info), [], 0
    for run in in_runs(splats, info, BATCH_ROWS):
        if (count := count + len(run)) > MAX_IMAGE_PIXELS:
            raise FileError(path, f"would pass one SOG's limit of {MAX_IMAGE_PIXELS:,} splats; write a streamed set")
        runs.append(with_least_turns(run))  # which takes about 4 bits less
    whole = Splats.concatenate(runs)
    runs.clear()
    whole = whole[spatial_order(whole.positions, 8)]
    images, meta = _described(whole, sog_facts(info) | {"comments": mark_comments(info)}, coarseness)
    # Which order the coder does better with depends on how many splats share their upper bytes.
    orders = np.s_[:], _by_cell(images[_UPPER])
    files = min((_files(images, meta, order) for order in orders), key=lambda files: sum(map(len, files.values())))
    with atomic_write(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in files.items():
                archive.writestr(zipfile.ZipInfo(name), data)  # with no date, so equal splats give equal bytes
        return file.tell()


def write_sog(folder: Path, splats: Splats, facts: dict[str, Any]) -> int:
    """Keeps the splats' order, adds `facts` to its meta.json, and returns the bytes written."""
    return sum(_write(folder / name, data) for name, data in _files(*_described(splats, facts, 0), np.s_[:]).items())


def sog_facts(info: CaptureInfo) -> dict[str, Any]:
    model = {"model": "antialiased"} if info.antialiased else {}
    return {"asset": {"generator": f"Budgeted GS {__version__}"}, **model}


def write_json(path: Path, data: dict[str, Any]) -> int:
    return _write(path, packing.json_bytes(data))


def short_floats(values: np.ndarray) -> list[float]:
    return [float(f"{value:.7g}") for value in values]


def _described(splats: Splats, facts: dict[str, Any], coarseness: float) -> tuple[_Images, dict[str, Any]]:
    steps, low, high = _position_steps(splats, coarseness * _POSITION_STEP)
    scale_levels, scale_bytes = scalar_codebook(packing.log_scales(splats.scales), coarseness * _LOG_SCALE_STEP)
    colour_levels, colour_bytes = scalar_codebook(splats.sh[:, 0], coarseness * _COLOUR_STEP)
    largest, three = packing.smallest_three(splats.wxyz)
    rotation_bytes = packing.to_bytes(128 + _multiples(three * 127.5 - 0.5, coarseness * _ROTATION_STEP))
    opacity_bytes = packing.to_bytes(_multiples(splats.opacities * 255, coarseness * _OPACITY_STEP))
    images = {
        "means_l.webp": packing.to_bytes(steps & 255),
        _UPPER: packing.to_bytes(steps >> 8),
        "scales.webp": scale_bytes,
        "quats.webp": np.column_stack([rotation_bytes, packing.to_bytes(252 + largest)]),
        "sh0.webp": np.column_stack([colour_bytes, opacity_bytes]),
    }
    meta = {
        "version": 2,
        **facts,
        "count": len(splats),
        "means": {"mins": low.tolist(), "maxs": high.tolist(), "files": ["means_l.webp", _UPPER]},
        "scales": {"codebook": short_floats(scale_levels), "files": ["scales.webp"]},
        "quats": {"files": ["quats.webp"]},
        "sh0": {"codebook": short_floats(colour_levels), "files": ["sh0.webp"]},
    }
    if splats.sh_degree:
        weights = np.sqrt(splats.opacities) * np.median(splats.scales, axis=1).astype(np.float64) + 1e-30
        # The palette loses more than any step does, so it shrinks only once the steps are coarse.
        size = min(_LARGEST_PALETTE, max(256, int(len(splats) / max(4, coarseness**2))))
        palette, labels = vector_palette(splats.sh[:, 1:].reshape(len(splats), -1), weights, size)
        levels, entries = scalar_codebook(palette, coarseness * _COLOUR_STEP / 2)
        images[_PALETTE] = entries.reshape(-1, 3)
        images["shN_labels.webp"] = np.column_stack([labels & 255, labels >> 8, 0 * labels]).astype(np.uint8)
        meta["shN"] = {
            "count": len(palette),
            "bands": splats.sh_degree,
            "codebook": short_floats(levels),
            "files": [_PALETTE, "shN_labels.webp"],
        }
    return images, meta


def _files(images: _Images, meta: dict[str, Any], order: np.ndarray | slice) -> dict[str, bytes]:
    """By name, with meta.json last."""

    def encoded(name: str) -> bytes:
        if name == _PALETTE:
            return _webp(images[name], PALETTE_ROW * ((meta["shN"]["bands"] + 1) ** 2 - 1))
        return _webp(images[name][order], 4 * math.ceil(math.sqrt(meta["count"]) / 4))

    with ThreadPoolExecutor(len(images)) as encoders:
        return dict(zip(images, encoders.map(encoded, images), strict=True)) | {SOG_META: packing.json_bytes(meta)}


def _by_cell(upper_bytes: np.ndarray) -> np.ndarray:
    """Back and forth through the cells that upper bytes make, so that those hardly change from splat to splat.

    The axis along which they change most often is swept first.
    """
    changes = np.count_nonzero(np.diff(upper_bytes, axis=0), axis=0)
    key = np.zeros(len(upper_bytes), np.int32)
    for axis in np.argsort(changes, kind="stable"):
        key = key << 8 | np.where(key & 1, 255 - upper_bytes[:, axis], upper_bytes[:, axis])
    return np.argsort(key, kind="stable")


def _position_steps(splats: Splats, share: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """16-bit steps from the lowest logarithm to the highest, rounded to a `share` of the size of the splats nearby."""
    logarithmic = np.copysign(np.log1p(np.abs(splats.positions), dtype=np.float64), splats.positions)
    low, high = logarithmic.min(axis=0), logarithmic.max(axis=0)
    unit, strides = np.maximum(high - low, 1e-30) / 65535, np.ones(1)
    if share:
        # Neighbours share a stride, and strides are powers of two, so the coder's differences are multiples too.
        sizes = np.resize(np.median(splats.scales, axis=1), (-(-len(splats) // _NEIGHBOURS), _NEIGHBOURS))
        wanted = share * np.median(sizes, axis=1, keepdims=True).repeat(_NEIGHBOURS, axis=0)[: len(splats)]
        strides = 2 ** np.rint(np.log2(np.clip(wanted / (unit * (1 + np.abs(splats.positions))), 1, 256)))
    steps = np.rint((logarithmic - low) / (unit * strides)) * strides
    return steps.clip(0, 65535).astype(np.uint16), low, high


def _multiples(values: np.ndarray, step: float) -> np.ndarray:
    whole = max(1, round(step))
    return np.rint(values / whole) * whole


def _webp(texels: np.ndarray, width: int) -> bytes:
    from PIL import Image

    pixels = np.full((-(-len(texels) // width) * width, 4), 255, np.uint8)
    pixels[: len(texels), : texels.shape[1]] = texels
    # `exact` keeps the colour of transparent pixels, which is data here. More effort takes longer and saves nothing.
    file = io.BytesIO()
    Image.fromarray(pixels.reshape(-1, width, 4)).save(file, "WEBP", lossless=True, exact=True, quality=25, method=2)
    return file.getvalue()


def _write(path: Path, data: bytes) -> int:
    with atomic_write(path) as file:
        return file.write(data)

"""Writing loose SOG, version 2, which every PlayCanvas viewer reads."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from budgeted_gs.files import atomic_write
from budgeted_gs.formats import packing
from budgeted_gs.formats.codebooks import scalar_codebook, vector_palette
from budgeted_gs.formats.sog_capture import PALETTE_ROW, SOG_META
from budgeted_gs.splats import Splats

_LARGEST_PALETTE = 65_536


def write_sog(folder: Path, splats: Splats, facts: dict[str, Any]) -> int:
    """Keeps the splats' order, adds `facts` to its meta.json, and returns the bytes written."""
    logarithmic = np.copysign(np.log1p(np.abs(splats.positions), dtype=np.float64), splats.positions)
    low, high = logarithmic.min(axis=0), logarithmic.max(axis=0)
    steps = np.rint((logarithmic - low) / np.maximum(high - low, 1e-30) * 65535).astype(np.uint16)
    scale_levels, scale_bytes = scalar_codebook(packing.log_scales(splats.scales))
    colour_levels, colour_bytes = scalar_codebook(splats.sh[:, 0])
    largest, three = packing.smallest_three(splats.wxyz)
    width = 4 * math.ceil(math.sqrt(len(splats)) / 4)
    images = {
        "means_l.webp": (steps & 255, width),
        "means_u.webp": (steps >> 8, width),
        "scales.webp": (scale_bytes, width),
        "quats.webp": (np.column_stack([packing.to_bytes((three + 1) * 127.5), 252 + largest]), width),
        "sh0.webp": (np.column_stack([colour_bytes, packing.to_bytes(splats.opacities * 255)]), width),
    }
    meta = {
        "version": 2,
        **facts,
        "count": len(splats),
        "means": {"mins": low.tolist(), "maxs": high.tolist(), "files": ["means_l.webp", "means_u.webp"]},
        "scales": {"codebook": short_floats(scale_levels), "files": ["scales.webp"]},
        "quats": {"files": ["quats.webp"]},
        "sh0": {"codebook": short_floats(colour_levels), "files": ["sh0.webp"]},
    }
    if splats.sh_degree:
        weights = np.sqrt(splats.opacities) * np.median(splats.scales, axis=1).astype(np.float64) + 1e-30
        size = min(_LARGEST_PALETTE, max(256, len(splats) // 4))
        palette, labels = vector_palette(splats.sh[:, 1:].reshape(len(splats), -1), weights, size)
        levels, entries = scalar_codebook(palette)
        images["shN_centroids.webp"] = entries.reshape(-1, 3), PALETTE_ROW * (splats.sh.shape[1] - 1)
        images["shN_labels.webp"] = np.column_stack([labels & 255, labels >> 8, 0 * labels]), width
        files = ["shN_centroids.webp", "shN_labels.webp"]
        meta["shN"] = {
            "count": len(palette),
            "bands": splats.sh_degree,
            "codebook": short_floats(levels),
            "files": files,
        }
    with ThreadPoolExecutor(len(images)) as encoders:
        size = sum(encoders.map(lambda name: _write_image(folder / name, *images[name]), images))
    return size + write_json(folder / SOG_META, meta)


def write_json(path: Path, data: dict[str, Any]) -> int:
    with atomic_write(path) as file:
        return file.write(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())


def short_floats(values: np.ndarray) -> list[float]:
    return [float(f"{value:.7g}") for value in values]


def _write_image(path: Path, texels: np.ndarray, width: int) -> int:
    from PIL import Image

    pixels = np.full((-(-len(texels) // width) * width, 4), 255, np.uint8)
    pixels[: len(texels), : texels.shape[1]] = texels
    with atomic_write(path) as file:
        # `exact` keeps the colour of transparent pixels, which is data here.
        Image.fromarray(pixels.reshape(-1, width, 4)).save(
            file, "WEBP", lossless=True, exact=True, quality=25, method=2
        )
        return file.tell()

"""The `paper` builder: section 5.2 of Budgeted-GS as written. It is the baseline for every quality figure.

Each octree leaf is a page. Each of its scale bands is a root (the coarse plank) over at most 256 fine planks over the
raw splats. The switch sizes make the scheduler apply the raw / fine / coarse rule of section 5.3.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.splats import CaptureInfo
from budgeted_gs.tree.layout import PAGE_RECORD, chunks_for, fill_sections
from budgeted_gs.tree.merge import box_of
from budgeted_gs.tree.writer import PageSink
from budgeted_kernels import moments, packing
from budgeted_kernels.cpu_planks import factor_planks, set_sizes
from budgeted_kernels.curves import BITS
from budgeted_kernels.moments import Moments, SplatRow
from budgeted_kernels.nodes import CHUNK, LARGEST_CODE, NO_PARENT, PARENT_SCALE_X, SIZE_REACH, words_per_node

LEAF_CAPACITY = 4096
FINE_PLANKS = 256
HALF_EXTENT = 3  # a plank's half-extents, in standard deviations


def build_paper_pages(
    writer: PageSink, ordered: Iterable[tuple[np.ndarray, np.ndarray]], sample: np.ndarray, info: CaptureInfo
) -> None:
    base_scale = max(np.quantile(_plank_scales(sample), 0.05), 1e-12)
    for rows in octree_leaves(ordered):
        bands = np.floor(np.log2(np.maximum(_plank_scales(rows) / base_scale, 1e-9)))
        order = np.argsort(bands, kind="stable")
        _write_leaf(writer, rows[order], np.unique(bands[order], return_index=True)[1], info)


def octree_leaves(ordered: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[np.ndarray]:
    """From rows in Morton order, the largest cells that hold no more than `LEAF_CAPACITY`."""
    batches, (keys, rows), previous = iter(ordered), (np.empty(0, np.int64), np.empty(0)), None
    while True:
        while len(keys) <= LEAF_CAPACITY and (batch := next(batches, None)):
            keys, rows = np.r_[keys, batch[0]], np.concatenate([rows, batch[1]]) if len(rows) else batch[1]
        if not len(keys):
            return
        # The leaf is the largest cell around the first row that holds neither the last leaf nor too many.
        outsiders = [key for key in (previous, *keys[LEAF_CAPACITY : LEAF_CAPACITY + 1]) if key is not None]
        shift = min([3 * BITS, *(max(int(key ^ keys[0]).bit_length() - 1, 0) // 3 * 3 for key in outsiders)])
        count = np.searchsorted(keys[:LEAF_CAPACITY], keys[0] | (1 << shift) - 1, "right")
        yield rows[:count]
        previous, keys, rows = keys[count - 1], keys[count:], rows[count:]


def planks(rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Equation 8 for each run of rows from one of `starts` to the next."""
    device = cpu_device()
    table = np.empty((len(rows), rows.shape[1] - SplatRow.WIDTH + Moments.WIDTH), np.float32)
    device.launch(moments.splat_moments, len(rows), rows, table, grain=LEAF_CAPACITY)
    result = np.empty((len(starts), rows.shape[1]), np.float32)
    device.launch(factor_planks, len(starts), rows, table, np.r_[starts, len(rows)].astype(np.int32), result)
    return result


def _plank_scales(rows: np.ndarray) -> np.ndarray:
    return HALF_EXTENT * rows[:, SplatRow.scales].max(axis=1)


def _write_leaf(writer: PageSink, raw: np.ndarray, band_starts: np.ndarray, info: CaptureInfo) -> None:
    band_sizes = np.diff(band_starts, append=len(raw))
    bucket_counts = np.minimum(band_sizes, FINE_PLANKS)
    bucket_starts = np.concatenate(
        [
            start + np.arange(n) * size // n
            for start, size, n in zip(band_starts, band_sizes, bucket_counts, strict=True)
        ]
    )
    coarse, fine = planks(raw, band_starts), planks(raw, bucket_starts)
    rows = np.concatenate([coarse, fine, raw])
    fine_bands = np.repeat(np.arange(len(coarse)), bucket_counts)
    raw_buckets = np.repeat(np.arange(len(fine)), np.diff(bucket_starts, append=len(raw)))
    parents = np.r_[np.full(len(coarse), -1), fine_bands, len(coarse) + raw_buckets]

    member_scale = np.maximum(np.add.reduceat(_plank_scales(raw), band_starts) / band_sizes, 1e-9)
    sizes = np.r_[np.maximum(_plank_scales(coarse), member_scale), member_scale[fine_bands], np.zeros(len(raw))]
    reaches = moments.EXTENT / HALF_EXTENT * _plank_scales(rows).astype(np.float64)
    for children in (np.arange(len(rows) - len(raw), len(rows)), len(coarse) + np.arange(len(fine))):
        offsets = np.linalg.norm(rows[children, :3] - rows[parents[children], :3].astype(np.float64), axis=1)
        np.maximum.at(reaches, parents[children], (offsets + reaches[children]) * 1.002)

    words = np.zeros((chunks_for(len(rows)) * CHUNK, words_per_node(info.sh_degree)), np.int32)
    cpu_device().launch(packing.pack_splats, len(rows), rows, words, grain=len(rows))
    cpu_device().launch(
        set_sizes, len(rows), sizes.astype(np.float32), reaches.astype(np.float32), words, grain=len(rows)
    )
    ceilings = np.where(parents < 0, LARGEST_CODE, words[parents, SIZE_REACH] & 0xFFFF)
    order = np.argsort(-ceilings, kind="stable")
    places = np.argsort(order)
    words[: len(rows), PARENT_SCALE_X] ^= NO_PARENT ^ np.where(parents < 0, NO_PARENT, places[parents]).astype(np.int32)
    words[: len(rows)] = words[order]

    record = np.zeros(1, PAGE_RECORD)
    record["nodes"], record["upper"], record["reach"] = len(rows), -1, reaches.max() * 1.002
    record["centre"], record["half"] = box_of(np.array([[raw[:, :3].min(axis=0), raw[:, :3].max(axis=0)]]))
    fill_sections(record)
    chunks = np.ascontiguousarray(words.reshape(-1, CHUNK, words.shape[1]).transpose(0, 2, 1))
    writer.add(record, chunks, ceilings[order][::CHUNK])

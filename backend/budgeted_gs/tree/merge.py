"""The `merge` builder: pages of nodes in curve order are merged down to a few roots, which fill the pages above."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from budgeted_gs.device import Device
from budgeted_gs.device.base import DeviceArray
from budgeted_gs.device.workspace import Workspace
from budgeted_gs.tree.layout import PAGE_RECORD, chunks_for
from budgeted_gs.tree.rules import TREE_RULES
from budgeted_gs.tree.writer import PageSink
from budgeted_kernels import merging, moments, packing
from budgeted_kernels.merging import FAN_OUT, PAGE
from budgeted_kernels.moments import Moments
from budgeted_kernels.nodes import CHUNK, IN_UPPER_PAGE, LARGEST_CODE, SECTION_FIELDS, SECTIONS, words_per_node

BLOCK_LEVELS = 3  # a block of splats is built up to one page before the next is read
BLOCK = PAGE * FAN_OUT ** (BLOCK_LEVELS - 1)
_ROOTS = PAGE // FAN_OUT


@dataclass
class _Pages:
    """Built pages that wait to learn where the page above puts their roots."""

    records: np.ndarray
    chunks: DeviceArray
    ceilings: np.ndarray
    root_moments: DeviceArray
    root_words: DeviceArray
    bounds: np.ndarray  # (pages, 3, 3): the low and high corners around the centres of all splats below, and a sample
    lower: list[tuple[np.ndarray, np.ndarray]]  # records of pages below, and the index here of the upper page of each


class MergeBuilder:
    def __init__(self, writer: PageSink, sh_degree: int, grain: float, device: Device) -> None:
        self._writer, self._device, self._rules = writer, device, device.upload(TREE_RULES.row(grain))
        self._fields, self._words = Moments.WIDTH + 3 * (sh_degree + 1) ** 2, words_per_node(sh_degree)
        self._space = Workspace(device)

    def build(self, blocks: Iterable[DeviceArray]) -> None:
        """From rows in curve order. All blocks but the last hold `PAGE` times one power of two, up to `BLOCK`.

        That size decides the memory taken, and never the tree.
        """
        waiting: list[list[_Pages]] = [[] for _ in range(BLOCK_LEVELS)]

        def rise(is_last: bool) -> None:
            for lower, upper in itertools.pairwise(waiting):
                if lower and (is_last or sum(len(pages.records) for pages in lower) % FAN_OUT == 0):
                    upper.append(self._pages_above(lower))
                    lower.clear()

        for rows in blocks:
            waiting[0].append(self._leaf_pages(rows))
            rise(is_last=False)
        rise(is_last=True)
        tops = waiting[-1]
        while sum(len(pages.records) for pages in tops) > FAN_OUT:
            tops = [self._pages_above(tops)]
        self._write(self._pages_above(tops, is_top=True))

    def _tables(self, inputs: int) -> tuple[DeviceArray, DeviceArray]:
        rows = inputs + -(-inputs // PAGE) * PAGE
        table = self._space.array("moments", (rows, self._fields), np.float32)
        table[inputs:, Moments.size] = 0
        return table, self._space.array("words", (rows, self._words), np.int32)

    def _leaf_pages(self, splats: DeviceArray) -> _Pages:
        device, count = self._device, len(splats)
        table, words = self._tables(count)
        boxes = self._space.array("boxes", (chunks_for(count), 3, 3), np.float32)
        device.launch(packing.bound_chunks, 3 * len(boxes), splats, boxes, grain=48)
        sections = device.download(boxes)
        device.launch(moments.splat_moments, count, splats, table)
        device.launch(packing.pack_splats, count, splats, words)
        return self._merge(table, words, count, sections, wrap_roots=False, is_top=False)[0]

    def _pages_above(self, lower: list[_Pages], is_top: bool = False) -> _Pages:
        """Also writes the pages below. Every page but the last has a full set of roots, so none straddles two above."""
        device, xp = self._device, self._device.xp
        count = sum(len(pages.root_moments) for pages in lower)
        table, words = self._tables(count)
        table[:count] = xp.concatenate([pages.root_moments for pages in lower])
        words[:count] = xp.concatenate([pages.root_words for pages in lower])
        device.launch(packing.mark_roots, count, words)
        sections = np.concatenate([pages.bounds for pages in lower])
        upper, places = self._merge(table, words, count, sections, wrap_roots=True, is_top=is_top)
        first = 0
        for pages in lower:
            numbers = first + np.arange(len(pages.records), dtype=np.int32)
            chunk_roots = device.upload(np.repeat(numbers * _ROOTS, chunks_for(pages.records["nodes"])))
            device.launch(packing.link_to_upper_pages, len(pages.chunks) * CHUNK, pages.chunks, chunk_roots, places)
            upper.lower.append((pages.records, numbers // FAN_OUT))
            self._write(pages)
            first += len(numbers)
        return upper

    def _write(self, pages: _Pages) -> None:
        for records, upper in pages.lower:
            records["upper"] = self._writer.page_count + upper
        self._writer.add(pages.records, pages.chunks, pages.ceilings)

    def _merge(
        self, table: DeviceArray, words: DeviceArray, inputs: int, sections: np.ndarray, wrap_roots: bool, is_top: bool
    ) -> tuple[_Pages, DeviceArray]:
        """Returns the pages, and the place that each input got in its page. `sections` box each 256 inputs."""
        bounds = _joined(sections)
        device, xp, space, count = self._device, self._device.xp, self._space, len(bounds)
        sizes = np.minimum(PAGE, inputs - PAGE * np.arange(count, dtype=np.int32))
        root_counts = np.ones_like(sizes) if is_top else -(-sizes // FAN_OUT)
        parents = xp.full(len(table), packing.UNSTORED, np.int32)
        roots = merge_to_roots(space, table, inputs, root_counts, self._rules, parents, wrap_roots)
        device.launch(packing.pack_merged, len(table) - inputs, table, inputs, words)
        if is_top:
            parents[roots] = packing.TOP
        chunks, places, nodes, ceilings = self._lay_out(words, parents, roots, inputs, count)

        records = np.zeros(count, PAGE_RECORD)
        records["nodes"], records["upper"] = nodes, -1
        records["centre"], records["half"] = box_of(bounds[:, :2])
        records["sections"] = _section_records(sections, count)
        root_moments = table[roots]
        reaches = device.download(xp.ascontiguousarray(root_moments[:, Moments.reach]))
        records["reach"] = np.maximum.reduceat(reaches, np.arange(count) * _ROOTS) * 1.002
        return _Pages(records, chunks, ceilings, root_moments, words[roots], bounds, []), places

    def _lay_out(
        self, words: DeviceArray, parents: DeviceArray, roots: DeviceArray, inputs: int, count: int
    ) -> tuple[DeviceArray, DeviceArray, np.ndarray, np.ndarray]:
        device, xp = self._device, self._device.xp
        keys = self._space.array("keys", (count, 2 * PAGE), np.int64)
        device.launch(packing.order_keys, keys.size, words, parents, inputs, keys)
        keys.sort(axis=1)
        places = xp.empty(len(words), np.int32)
        places[roots] = IN_UPPER_PAGE + xp.arange(len(roots), dtype=np.int32) % _ROOTS
        device.launch(packing.find_places, keys.size, keys, inputs, places)
        nodes = device.download((keys != packing.UNUSED_KEY).sum(axis=1))
        first_keys = device.download(xp.ascontiguousarray(keys[:, ::CHUNK])).ravel()
        used = np.flatnonzero(first_keys != packing.UNUSED_KEY).astype(np.int32)
        chunks = xp.empty((len(used), self._words, CHUNK), np.int32)
        arguments = device.upload(used), keys, words, parents, places, inputs, chunks
        device.launch(packing.lay_out_pages, len(used) * CHUNK, *arguments)
        return chunks, places, nodes, LARGEST_CODE - (first_keys[used] >> 32)


def _joined(bounds: np.ndarray) -> np.ndarray:
    """The bounds of each page, from those of its sections."""
    starts = np.arange(0, len(bounds), SECTIONS)
    middles = bounds[(starts + np.r_[starts[1:], len(bounds)]) // 2, 2]
    return np.stack([np.minimum.reduceat(bounds[:, 0], starts), np.maximum.reduceat(bounds[:, 1], starts), middles], 1)


def _section_records(sections: np.ndarray, pages: int) -> np.ndarray:
    rows = np.full((pages * SECTIONS, SECTION_FIELDS), -1, np.float32)
    rows[: len(sections)] = np.hstack([*box_of(sections[:, :2]), sections[:, 2]])
    return rows.reshape(pages, SECTIONS, SECTION_FIELDS).transpose(0, 2, 1)


def box_of(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and half sides that still hold (n, 2, 3) bounds once they are rounded to float32."""
    bounds = bounds.astype(np.float64)
    return bounds.mean(axis=1), (bounds[:, 1] - bounds[:, 0]) / 2 + 4e-7 * np.abs(bounds).max(axis=1)


def merge_to_roots(
    space: Workspace,
    table: DeviceArray,
    inputs: int,
    root_counts: np.ndarray,
    rules: DeviceArray,
    parents: DeviceArray,
    wrap_roots: bool = False,
    viewings: DeviceArray | None = None,
) -> DeviceArray:
    """Merges each page of the table's first `inputs` rows down to its count of roots.

    Returns the roots' rows, with room for `PAGE // FAN_OUT` of them for each page. `viewings`, if given, has a
    `Viewing` for each row of the table.
    """
    device, pages = space.device, len(root_counts)
    jitter = device.upload(1 + np.random.default_rng(0).random(merging.JITTER_FLOATS, np.float32) / 50)
    planes = space.array("planes", (device.team_rows(pages), merging.SCRATCH_FLOATS), np.float32)
    lists = space.array("lists", (device.team_rows(pages), merging.LIST_INTS), np.int32)
    roots = device.xp.empty((pages - 1) * PAGE // FAN_OUT + int(root_counts[-1]), np.int32)
    nodes = table, table[:0] if viewings is None else viewings
    arguments = (
        *nodes,
        inputs,
        device.upload(root_counts),
        int(wrap_roots),
        jitter,
        rules,
        planes,
        lists,
        parents,
        roots,
    )
    device.launch(merging.merge_pages, pages, *arguments, grain=1)
    return roots

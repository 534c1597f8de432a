"""Merging splats down to any count, by the error that the views would see.

Each splat's masses are scaled by its importance, and the tree's own kernel merges those. A hidden splat then leaves its
partner as it was, so dropping is one kind of merge and has the same price.
"""

import numpy as np

from budgeted_gs.device import Device, cpu_device
from budgeted_gs.device.workspace import Workspace
from budgeted_gs.fit.rows import POSITION, curve_keys_of
from budgeted_gs.schedule.filters import DILATION
from budgeted_gs.tree.merge import merge_to_roots
from budgeted_gs.tree.rules import TIER_RULES
from budgeted_kernels import moments
from budgeted_kernels.fit.tiers import Seen, merged_rows
from budgeted_kernels.merging import PAGE
from budgeted_kernels.moments import Moments, SplatRow, Viewing

_LEAST_IMPORTANCE = 0.03  # of the typical: what no view saw is coarsened, not lost
_FELT_DILATION = 0.6 * DILATION  # less than all, since its mean over views is drawn up by the far ones


class Merger:
    """`seen` has a `Seen` for each splat. With none, all splats matter alike."""

    def __init__(self, rows: np.ndarray, seen: np.ndarray | None, antialiased: bool, device: Device) -> None:
        self._rows, self._antialiased, self._device = rows, antialiased, device if device.builds_trees else cpu_device()
        self._order = curve_keys_of(rows[POSITION], rows[POSITION]).argsort()
        seen = np.zeros((len(rows), Seen.WIDTH), np.float32) if seen is None else seen[self._order]
        typical = float(np.sqrt(seen[:, Seen.exposure].mean(dtype=np.float64))) or 1.0
        importance = np.maximum(np.sqrt(seen[:, Seen.exposure]) / typical, _LEAST_IMPORTANCE)
        was_seen = seen[:, Seen.exposure] > 0
        dilation = (not antialiased) * _FELT_DILATION * seen[was_seen, Seen.shown] / seen[was_seen, Seen.exposure]
        self._dilation_unit = float(np.median(dilation)) if len(dilation) else 0.0
        relative = np.ones(len(rows), np.float32)
        relative[was_seen] = np.minimum(dilation / (self._dilation_unit or 1), 100)
        self._table, self._viewings, self._parents = self._merge(importance, relative)
        made = len(rows) + np.flatnonzero(self._table[len(rows) :, Moments.size] > 0)
        # A parent is never cheaper than its children and comes after them, so any prefix of this order is a whole cut.
        self._merges = np.sort(self._table[made, Moments.size].view(np.int32).astype(np.int64) << 32 | made)
        self._merges &= 0xFFFFFFFF
        self._typical = typical if was_seen.any() else 0.0

    @property
    def costs(self) -> np.ndarray:
        return self._typical * self._table[self._merges, Moments.size]

    def take(self, count: int) -> np.ndarray:
        inputs = len(self._rows)
        if not count:
            return self._rows[:0]
        exists = np.zeros(len(self._table) + 1, bool)  # the last stands for a root's missing parent
        exists[:inputs] = exists[self._merges[: inputs - count]] = True
        nodes = np.flatnonzero(exists[:-1] & ~exists[self._parents])
        originals, merged = nodes[nodes < inputs], nodes[nodes >= inputs]
        rows = np.empty((len(nodes), self._rows.shape[1]), np.float32)
        rows[: len(originals)] = self._rows[self._order[originals]]
        device, made = self._device, self._device.xp.empty((len(merged), rows.shape[1]), np.float32)
        tables = map(device.upload, (self._table[merged], self._viewings[merged]))
        device.launch(merged_rows, len(merged), *tables, self._dilation_unit, made)
        device.download_into(made, rows[len(originals) :])
        rows = rows[np.argsort(np.where(nodes < inputs, nodes, nodes - inputs) // PAGE, kind="stable")]  # for the cache
        if len(rows) > count:  # fewer are wanted than there are pages
            return Merger(rows, None, self._antialiased, self._device).take(count)
        return rows

    def _merge(self, importance: np.ndarray, dilation: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every page of splats, down to one root."""
        device, xp, inputs = self._device, self._device.xp, len(self._rows)
        pages, fields = -(-inputs // PAGE), Moments.WIDTH + self._rows.shape[1] - SplatRow.WIDTH
        table = xp.zeros((inputs + pages * PAGE, fields), np.float32)
        for start in range(0, inputs, 64 * PAGE):
            block = np.s_[start : min(start + 64 * PAGE, inputs)]
            rows = device.upload(self._rows.take(self._order[block], axis=0).astype(np.float32, copy=False))
            device.launch(moments.splat_moments, len(rows), rows, table[block])
            table[block, Moments.masses] *= device.upload(importance[block, None])
        parents, rules = xp.full(len(table), -1, np.int32), TIER_RULES.row(0 if self._antialiased else np.inf)
        viewings = np.zeros((len(table), Viewing.WIDTH), np.float32)
        viewings[:inputs, Viewing.importance], viewings[:inputs, Viewing.dilation] = importance, dilation
        viewings, roots = device.upload(viewings), np.ones(pages, np.int32)
        merge_to_roots(Workspace(device), table, inputs, roots, device.upload(rules), parents, viewings=viewings)
        return device.download(table), device.download(viewings), device.download(parents)

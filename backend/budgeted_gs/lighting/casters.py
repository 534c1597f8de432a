"""The meshes that cast shadows on captures, in trees of boxes that rays can search."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from budgeted_gs.device import cpu_device
from budgeted_gs.lighting.terms import Caster
from budgeted_kernels import cpu_shadows
from budgeted_kernels.cpu_shadows import BoxTree, Triangle

_LEAF_TRIANGLES = 6


class _Tree(NamedTuple):
    boxes: np.ndarray  # (2 * leaves, 6), as a heap: node n holds nodes 2n and 2n + 1
    items: np.ndarray  # (leaves * leaf size, fields), in the order of the leaves


_built: dict[bytes, _Tree] = {}  # those of the last frame, since most meshes only move


class Casters:
    def __init__(self, casters: Sequence[Caster]) -> None:
        global _built
        keys = [_key(caster) for caster in casters]
        _built = {key: _built.get(key) or _mesh_tree(caster) for key, caster in zip(keys, casters, strict=True)}
        meshes = [_built[key] for key in keys]
        top = _tree_of_places(meshes, [np.asarray(caster["transforms"]) for caster in casters])
        trees = np.zeros((len(meshes) + 1, BoxTree.WIDTH), np.int32)
        box_counts, item_counts = np.array([(len(tree.boxes), len(tree.items)) for tree in (top, *meshes)]).T
        trees[:, BoxTree.leaves], trees[:, BoxTree.leaf_size] = box_counts // 2, 2 * item_counts // box_counts
        trees[1:, BoxTree.first_box], trees[2:, BoxTree.first_item] = (
            box_counts.cumsum()[:-1],
            item_counts[1:-1].cumsum(),
        )
        boxes = np.concatenate([tree.boxes for tree in (top, *meshes)])
        self._arrays = trees, boxes, top.items, np.concatenate([tree.items for tree in meshes])

    def passing(self, points: np.ndarray, targets: np.ndarray, are_directions: bool) -> np.ndarray:
        """The share of a lamp that each point sees. `targets` cover the lamp evenly, and so do the first few."""
        shares, targets = np.empty(len(points), np.float32), targets.astype(np.float32)
        arguments = *self._arrays, points, targets, int(are_directions), shares
        cpu_device().launch(cpu_shadows.trace_to_lamp, len(points), *arguments, grain=1024)
        return shares

    def ambient(
        self, points: np.ndarray, normals: np.ndarray, fans: np.ndarray, directions: np.ndarray, light: np.ndarray
    ) -> np.ndarray:
        """For each point, the irradiance of its fan of rays, and then the part of that which is stopped.

        `directions` and `light` are (fans, rays, 3), and `fans` has each point's.
        """
        result = np.zeros((len(points), 6), np.float32)
        arguments = *self._arrays, points, normals, fans, directions, light, result
        cpu_device().launch(cpu_shadows.trace_fans, len(points), *arguments, grain=1024)
        return result


def _key(caster: Caster) -> bytes:
    digest = hashlib.sha1(usedforsecurity=False)
    for array in caster["positions"], caster["triangles"], caster["opacities"]:
        digest.update(np.ascontiguousarray(array))
    return digest.digest()


def _mesh_tree(caster: Caster) -> _Tree:
    corners = caster["positions"][caster["triangles"]]
    rows = np.empty((len(corners), Triangle.WIDTH), np.float32)
    rows[:, Triangle.corner], rows[:, Triangle.opacity] = corners[:, 0], caster["opacities"]
    rows[:, Triangle.first_side], rows[:, Triangle.second_side] = (corners[:, k] - corners[:, 0] for k in (1, 2))
    a, b, c = np.moveaxis(corners, 1, 0)
    return _tree(np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c), rows, _LEAF_TRIANGLES)


def _tree_of_places(meshes: Sequence[_Tree], transforms: Sequence[np.ndarray]) -> _Tree:
    numbers = np.repeat(np.arange(len(meshes)), [len(each) for each in transforms])
    matrices, (lows, highs) = np.concatenate(transforms), np.hsplit(np.array([mesh.boxes[1] for mesh in meshes]), 2)
    centres = np.einsum("nij,nj->ni", matrices[:, :3, :3], (lows + highs)[numbers] / 2) + matrices[:, :3, 3]
    halves = np.einsum("nij,nj->ni", np.abs(matrices[:, :3, :3]), (highs - lows)[numbers] / 2)
    rows = np.zeros((len(numbers), cpu_shadows.Place.WIDTH), np.float32)
    rows[:, cpu_shadows.Place.world_to_mesh] = _inverses(matrices)[:, :3].reshape(-1, 12)
    rows[:, cpu_shadows.Place.tree] = numbers + 1
    return _tree(centres - halves, centres + halves, rows, 1)


def _inverses(matrices: np.ndarray) -> np.ndarray:
    """A mesh that is scaled flat still casts a shadow, so it is given a little thickness."""
    left, stretches, right = np.linalg.svd(matrices[:, :3, :3])
    thick = matrices.copy()
    thick[:, :3, :3] = left * np.maximum(stretches, 1e-5 * stretches[:, :1] + 1e-12)[:, None] @ right
    return np.linalg.inv(thick)


def _tree(lows: np.ndarray, highs: np.ndarray, rows: np.ndarray, most_in_leaf: int) -> _Tree:
    """Halves every node along its longest side. Rows of zeros, which stop no ray, fill up the leaves."""
    leaves = 1 << (-(-len(rows) // most_in_leaf) - 1).bit_length()
    order: np.ndarray = np.arange(leaves * -(-len(rows) // leaves))
    centres = np.ascontiguousarray((lows + highs).T)
    for level in range(leaves.bit_length() - 1):
        order = order.reshape(1 << level, -1)
        sample = centres[:, order[:, :: max(order.shape[1] // 64, 1)] % len(rows)]
        keys = centres[np.ptp(sample, axis=2).argmax(axis=0)[:, None], order % len(rows)]
        order = np.take_along_axis(order, keys.argpartition(order.shape[1] // 2, axis=1), axis=1).ravel()
    items = order % len(rows)
    boxes = np.zeros((2 * leaves, 6), np.float32)
    low, high, count = lows[items], highs[items], leaves
    while count:
        low, high = low.reshape(count, -1, 3).min(axis=1), high.reshape(count, -1, 3).max(axis=1)
        boxes[count : 2 * count], count = np.hstack([low, high]), count // 2
    return _Tree(boxes, np.where((order < len(rows))[:, None], rows[items], np.float32(0)))

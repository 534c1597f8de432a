"""Edits over a tree, against the same edits applied to plain splats."""

import gc
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from budgeted_gs import BudgetedError, Camera, Crop, FrameRequest, Instance, Renderer, Splats, Tree
from budgeted_gs.demo.cloud import random_splats
from budgeted_gs.edits import (
    ByColour,
    ByOpacity,
    BySize,
    Cells,
    Clone,
    ClosedMesh,
    Delete,
    Edit,
    Everything,
    Highlight,
    Moved,
    Recolour,
    box,
    brush,
    from_text,
    lasso,
    rectangle,
    sphere,
)
from budgeted_gs.edits.cells import grid_at, keys_of
from budgeted_gs.edits.selections import Boxes
from budgeted_gs.metrics import psnr
from budgeted_gs.transforms import translation
from budgeted_gs.tree.edited import edited, selected
from budgeted_gs.tree.layer import patches
from budgeted_gs.tree.parts import separated
from support.scenes import slab

STORED = Path(__file__).with_name("stored")
ABOVE = Camera.look_at((0, -1, 9), (0, 0, 0), width=200, height=150)
CUBE = np.indices((2, 2, 2)).reshape(3, -1).T * 2.0 - 1
FACES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
TRIANGLES = np.concatenate([FACES[:, :3], FACES[:, [0, 2, 3]]])
SELECTIONS = {
    "box": box((-3, -9, -9), (1.5, 2, 9)),
    "soft sphere": sphere((1, 0, 0), 3, softness=1),
    "mesh": Moved(ClosedMesh(CUBE * 2.5, TRIANGLES, 0.5), translation((0.3, 0, 0))),
    "lasso": lasso(ABOVE, [(10, 10), (190, 30), (120, 140)]),
    "brush": brush(ABOVE, [(30, 30), (150, 100)], 35, np.full((75, 100), 9.0), softness=0.3),
    "cells": Cells(grid_at(np.zeros(3), 1), np.unique(keys_of(np.array([(0, 0, 0), (-2, 1, -1), (3, 3, 0)])))),
    "attributes": (ByColour((0.5, 0.5, 0.5), 0.2) | BySize(0.03)) - ByOpacity(most=0.3),
    "combined": ~(box((-9, -9, -9), (0, 9, 9)) - sphere((0, 0, 0), 2)) & sphere((0, 0, 0), 5) | sphere((-3, -3, 0), 1),
}


@pytest.fixture(scope="module")
def field(tree_of):
    """Three levels of pages."""
    splats = random_splats(90_000, 1)
    return tree_of(replace(splats, positions=splats.positions * (4, 4, 0.1), scales=splats.scales * 2))


def originals(tree):
    splats = Splats.concatenate([Splats.empty(0, tree.info.sh_degree), *tree.batches()])
    return splats[np.lexsort(splats.positions.T)]


def faded(splats, selection):
    weights = selection.weights(splats)
    left = replace(splats, opacities=splats.opacities * (1 - weights))
    return left[(weights == 0) | (left.opacities > 1 / 255)]


def picture(renderer, tree, c, camera=ABOVE):
    return renderer.render(FrameRequest(camera, [Instance(tree)], c=c)).rgba


@pytest.mark.parametrize("name", SELECTIONS)
def test_deleting_leaves_just_what_the_selection_does_not_hold(field, name):
    selection, splats = SELECTIONS[name], originals(field)
    left = edited(field, [from_text(Delete(selection).text, Edit)])
    expected, actual = faded(splats, selection), originals(left)
    assert 0 < left.info.splats == len(expected) < len(splats)
    assert np.array_equal(actual.positions, expected.positions)
    assert np.allclose(actual.opacities, expected.opacities, rtol=2e-3)
    count = np.count_nonzero(selection.weights(splats) > 0.5)
    assert edited(field, [Highlight(selection)]).highlighted == sum(map(len, selected(field, selection))) == count


@pytest.mark.parametrize("name", SELECTIONS)
def test_a_cover_never_claims_too_much(name):
    random = np.random.default_rng(0)
    centres, halves = random.uniform(-5, 5, (400, 3)) * (1, 1, 0.3), random.uniform(0, 0.6, (400, 3))
    points = centres[:, None] + halves[:, None] * random.uniform(-1, 1, (400, 50, 3))
    splats = replace(random_splats(20_000, 0), positions=points.reshape(-1, 3))
    weights = SELECTIONS[name].weights(splats).reshape(400, 50)
    cover = SELECTIONS[name].cover(Boxes(centres, halves, np.full(400, splats.scales.max())))
    assert (weights[cover.all] == 1).all() and not weights[~cover.some].any()
    assert name == "attributes" or not cover.some.all()


@pytest.mark.parametrize("kind", ["merge", "paper", "version-1-merge", "version-1-paper"])
def test_edits_look_as_a_tree_built_from_their_result_would(renderer, tree_of, field, kind):
    tree = field if kind == "merge" else Tree(STORED / f"{kind}.factree") if "1" in kind else None
    tree = tree or tree_of(originals(field)[::6], "paper")
    low, high = tree.body_bounds
    camera = Camera.look_at((low + high) / 2 + np.array([0, -0.1, 1.1]) * tree.body_size, (low + high) / 2)
    camera, size = camera.resized(160, 90), high - low
    changes = [
        Delete(box(low - size, low + size * (0.3, 2, 2))),
        Recolour.painted(box(low + size * (0.6, -1, -1), high + size), (0, 0, 1), keep_shading=False),
        Clone(box(high - size * (0.5, 0.3, 2), high + size), translation(size * (-0.6, 0, 0))),
        Delete(box(low - size, low + size * (0.1, 2, 2))),
    ]
    layered = edited(tree, changes)
    left = originals(layered)
    assert layered.info.splats == len(left)
    rebuilt = tree_of(left, tree.method)
    rebuilt.grain = tree.grain
    exact = picture(renderer, rebuilt, 0, camera)
    assert psnr(picture(renderer, layered, 0, camera), exact) > 50
    for c in (4, 64):
        ours, theirs = (psnr(picture(renderer, one, c, camera), exact) for one in (layered, rebuilt))
        assert ours > min(theirs - 3, 40)


def test_a_thin_stripe_of_paint_on_plain_ground_survives_merging(renderer, tree_of):
    ground = tree_of(slab((-4, -4, 0), (4, 4, 0), (0.5, 0.5, 0.5), 0.03))
    painted = edited(ground, [Recolour.painted(box((0, -9, -1), (0.2, 9, 1)), (1, 0, 0), keep_shading=False)])
    exact, merged = (picture(renderer, painted, c)[40:110, 90:115, 1].mean(axis=0) for c in (0, 1))
    assert exact.min() < 0.1 and np.abs(merged - exact).max() < 0.08


def test_a_wash_over_whole_pages_is_the_same_map_of_every_band(field):
    splats, grade = originals(field), Recolour.graded(Everything(), exposure=-1, saturation=0.5, tint=(1, 0.8, 0.6))
    graded = originals(edited(field, [grade]))
    assert np.abs(graded.colours - splats.colours @ grade.matrix[:, :3].T).max() < 1e-3
    assert np.abs(graded.sh[:, 1:] - splats.sh[:, 1:] @ grade.matrix[:, :3].T).max() < 3e-3


def test_an_edit_reads_only_what_it_touches_and_the_renderer_keeps_the_rest(city_tree, monkeypatch):
    renderer, read, read_chunks = Renderer("cpu"), [], city_tree.read_chunks
    camera = Camera.look_at((0, -300, 300), (0, 0, 0), width=160, height=90)
    picture(renderer, city_tree, 0, camera)
    monkeypatch.setattr(city_tree, "read_chunks", lambda first, out: (read.append(len(out)), read_chunks(first, out)))
    everywhere = Delete(ByOpacity(most=0.5))
    for step in range(3):
        read.clear()
        crop = Crop("sphere", np.linalg.inv(translation((step, 0, 0)) @ np.diag([4, 4, 4, 1])), keep_inside=False)
        base = edited(city_tree, [everywhere]) if step else city_tree
        kept = renderer.render(FrameRequest(camera, [Instance(base, crops=[crop])], c=0))
        assert step == 1 or 0 < sum(read) < 0.25 * city_tree.chunk_count
    fresh = Renderer("cpu").render(FrameRequest(camera, [Instance(base, crops=[crop])], c=0))
    assert np.array_equal(kept.rgba, fresh.rgba)


def test_a_draft_is_right_at_full_detail_and_each_try_brings_the_exact_tree_nearer(renderer, city_tree):
    camera = Camera.look_at((0, -300, 300), (0, 0, 0), width=160, height=90)
    edits = [Delete(box((-999, -999, 5), (999,) * 3))]
    drafted = picture(renderer, edited(city_tree, edits, most_pages=10), 0, camera)
    tries = [edited(city_tree, edits, most_pages=40) for _ in range(3)]
    assert not tries[0].is_exact and tries[-1].is_exact and edited(city_tree, edits) is tries[-1]
    assert np.array_equal(drafted, picture(renderer, tries[-1], 0, camera))
    assert np.array_equal(picture(renderer, tries[-1], 8, camera), picture(Renderer("cpu"), tries[-1], 8, camera))


def test_one_grade_on_two_regions_applies_once_to_each(field):
    west, east = box((-9, -9, -9), (-0.5, 9, 9)), box((0.5, -9, -9), (9, 9, 9))
    apart = edited(field, [Recolour.graded(side, exposure=-1) for side in (west, east)])
    assert np.array_equal(originals(apart).sh, originals(edited(field, [Recolour.graded(west | east, -1)])).sh)


def test_a_step_added_to_a_selection_leaves_the_other_pages_as_they_were(field):
    first, second = sphere((-3, -3, 0), 0.5) | sphere((-3, 3, 0), 0.5), sphere((3, 3, 0), 0.5)
    before, alone, after = (edited(field, [Highlight(one)]).versions for one in (first, second, first | second))
    assert before[alone == 0].any() and np.array_equal(after[alone == 0], before[alone == 0])


def test_a_large_edit_spills_to_disk_and_an_edited_tree_keeps_nothing_alive(tree_of, monkeypatch):
    monkeypatch.setattr(patches, "_BYTES_IN_MEMORY", 1000)
    tree = tree_of(random_splats(9000, 0))
    left = edited(tree, [Delete(ByOpacity(0.5)), Clone(sphere((0, 0, 0), 0.5), np.eye(4))])
    assert originals(left).opacities.max() < 0.5
    watched = weakref.ref(tree)
    del tree, left
    gc.collect()
    assert watched() is None


def test_with_nothing_left_a_frame_is_empty(renderer, field):
    nothing = edited(field, [Delete(Everything())])
    assert nothing.info.splats == 0 and not picture(renderer, nothing, 1).any()
    with pytest.raises(BudgetedError, match="leave no splats"):
        separated(field, [Delete(Everything())])


def test_a_part_is_a_small_tree_that_is_built_once(field):
    edits = [Delete(~sphere((0, 0, 0), 1))]
    part = separated(field, edits)
    assert np.array_equal(originals(part).positions, originals(edited(field, edits)).positions)
    assert part.chunk_count < field.chunk_count / 10 and separated(field, edits).path == part.path


def test_only_what_is_visible_is_selected_unless_it_goes_through(renderer, tree_of):
    floors = tree_of(Splats.concatenate([slab((-2, -2, z), (2, 2, z), (1, 1, 1)) for z in (0, 1)]))
    depth = renderer.render(FrameRequest(ABOVE, [Instance(floors)])).depth
    for seen, heights in (depth, {1}), (None, {0, 1}):
        held = Splats.concatenate(list(selected(floors, rectangle(ABOVE, (120, 90), (80, 60), seen))))
        assert set(held.positions[:, 2].tolist()) == heights


def test_meshes_may_overlap_or_have_flipped_faces_but_no_holes():
    points = np.indices((9, 9, 9)).reshape(3, -1).T * 0.5 - 1.75  # many lie under the faces' diagonals
    splats, inside = replace(random_splats(len(points), 0), positions=points), np.abs(points).max(axis=1) < 1
    flipped = np.concatenate([TRIANGLES[:5, ::-1], TRIANGLES[5:]])
    assert np.array_equal(ClosedMesh(CUBE, flipped).weights(splats), inside)
    assert np.array_equal(
        ClosedMesh(CUBE[TRIANGLES].reshape(-1, 3), np.arange(36).reshape(-1, 3)).weights(splats), inside
    )
    both = ClosedMesh(np.concatenate([CUBE, CUBE + 1]), np.concatenate([TRIANGLES, TRIANGLES + 8]))
    assert np.array_equal(both.weights(splats), inside | (np.abs(points - 1).max(axis=1) < 1))
    soft = ClosedMesh(CUBE, TRIANGLES, 0.6).weights(splats)
    assert np.allclose(soft, box((-1,) * 3, (1,) * 3, 0.6).weights(splats), atol=1e-5)
    with pytest.raises(BudgetedError, match="3 of its edges border a hole"):
        ClosedMesh(CUBE, TRIANGLES[1:])


def test_edits_as_they_were_first_stored_still_mean_the_same(field):
    edits = [from_text(line, Edit) for line in (STORED / "edits-1.jsonl").read_text().splitlines()]
    stored_counts = [51855, 71298, 66833, 49180, 58427, 87860, 61083, 33291, 91444, 90000]
    assert [edited(field, [edit]).info.splats for edit in edits] == pytest.approx(stored_counts, abs=3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "damaged"),
        ('{"kind":"Smear"}', "Smear, from a newer"),
        ('{"kind":"Delete","selection":3}', "needs a selection"),
        ('{"kind":"Everything"}', "no Edit"),
        ('{"kind":"Delete","selection":{"kind":"Convex","planes":[[1,2]]}}', r"shape \(n, 4\)"),
        ('{"dtype":"object","shape":[1],"data":""}', "damaged"),
    ],
)
def test_bad_text_is_refused_by_name(text, message):
    with pytest.raises(BudgetedError, match=message):
        from_text(text, Edit)

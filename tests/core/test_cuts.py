"""The scheduler's promises."""

from dataclasses import replace

import numpy as np
import pytest

from budgeted_gs import Camera, FrameRequest, Instance, Renderer, Splats
from budgeted_gs.demo.cloud import random_splats
from budgeted_gs.metrics import psnr
from budgeted_gs.scene import NEIGHBOUR_FRAMES
from budgeted_kernels import nodes
from budgeted_kernels.selection import blend_weight
from budgeted_kernels.views import ViewRow
from support.coarsen import coarsest


def read_hierarchy(tree):
    """For every node of the file: its parent's number or -1, and whether it is an original splat."""
    chunks = np.empty((tree.chunk_count, tree.words, nodes.CHUNK), np.int32)
    tree.read_chunks(0, chunks)
    codes, sizes = (chunks[:, word].ravel() & 0xFFFF for word in (nodes.PARENT_SCALE_X, nodes.SIZE_REACH))
    starts = tree.chunk_starts * nodes.CHUNK
    page = np.repeat(np.arange(len(tree.pages)), np.diff(starts))
    upper = starts[tree.pages["upper"][page]] + codes - nodes.IN_UPPER_PAGE
    parents = np.where(
        codes == nodes.NO_PARENT, -1, np.where(codes >= nodes.IN_UPPER_PAGE, upper, starts[page] + codes)
    )
    return parents, (sizes == 0) & (np.arange(len(codes)) - starts[page] < tree.pages["nodes"][page])


def weights_of_cut(renderer, request):
    """The blend weight of every node of the file, with occlusion and the pages' caps in force but nothing culled."""
    tree, scheduler = request.instances[0].tree, renderer._scheduler
    renderer.render(request)
    plan = renderer._planner.final(request)
    pages, threshold = scheduler.gauge(replace(plan.views[0].view, outside_gain=0.3)), plan.choice.read().threshold
    chunks = scheduler.batch(pages, plan.choice.threshold).chunks - renderer._memory.pool.index.first_chunks[tree]
    weights = np.zeros(tree.chunk_count * nodes.CHUNK)
    ((ranking, cut),) = scheduler._cuts(pages, plan.choice, None)
    for node in cut.tolist():
        weight = blend_weight(
            ranking.priorities[node], ranking.ceilings[node], pages.views[0, ViewRow.blend_start], threshold
        )
        weights[chunks[node // nodes.CHUNK] * nodes.CHUNK + node % nodes.CHUNK] += weight
    return weights


@pytest.mark.parametrize("seed", range(12))
def test_any_cut_covers_each_original_splat_exactly_once(renderer, tree_of, seed):
    random = np.random.default_rng(seed)
    count = int([1, 2, 17, 4096, 4097, 70_000][seed] if seed < 6 else random.integers(100, 30_000))
    tree = tree_of(random_splats(count, 0, seed), "paper" if seed % 4 == 3 else "merge")
    parents, is_original = read_hierarchy(tree)
    assert is_original.sum() == count
    for _ in range(4):
        camera = Camera.look_at(random.normal(0, 2, 3), random.normal(0, 0.5, 3), width=160, height=90)
        if random.random() < 0.3:
            camera = replace(camera, model="orthographic", fx=50.0, fy=50.0)
        transform = np.diag([*random.uniform(0.5, 2, 3), 1])
        c, blend = random.choice([0, 10 ** random.uniform(-1, 3)], p=[0.15, 0.85]), bool(random.integers(2))
        weights = weights_of_cut(renderer, FrameRequest(camera, [Instance(tree, transform)], c=c, blend_levels=blend))
        cover, node = np.zeros(count), np.flatnonzero(is_original)
        while (node >= 0).any():
            cover, node = cover + np.where(node >= 0, weights[node], 0), np.where(node >= 0, parents[node], -1)
        np.testing.assert_allclose(cover, 1, atol=1e-3)


@pytest.mark.parametrize("budget", [1, 100, 5000, 60_000])
def test_a_budget_is_met_and_nearly_filled(renderer, city, city_tree, budget):
    for camera in city.camera_path(3, 640, 360):
        frame = renderer.render(FrameRequest(camera, [Instance(city_tree)], c=0, max_splats=budget))
        assert min(0.95 * budget, budget - 20) <= frame.splats <= budget


def test_a_budget_under_the_count_of_instances_is_still_met(renderer, cloud_tree):
    request = FrameRequest(
        Camera.look_at((0, -4, 0), (0, 0, 0)), [Instance(cloud_tree) for _ in range(5)], max_splats=3
    )
    assert renderer.render(request).splats == sum(map(len, renderer.cut(request))) == 3


def test_a_budget_that_does_not_bind_changes_nothing(renderer, city, city_tree):
    request = FrameRequest(city.camera_path(1, 320, 180)[0], [Instance(city_tree)], c=0.7)
    free = renderer.render(request)
    bound = renderer.render(replace(request, max_splats=free.splats + 50))
    assert bound.c == free.c
    assert np.array_equal(bound.rgba, free.rgba)


def test_instances_share_one_budget_and_sort_against_each_other(renderer, tree_of, cloud, cloud_tree):
    shift = np.eye(4)
    shift[:3, 3] = 0.5, 0.2, 0
    other = random_splats(3000, 0, seed=9)
    padded = np.concatenate([other.sh, np.zeros((3000, 15, 3))], axis=1)
    together = Splats.concatenate([cloud, replace(other, positions=other.positions + shift[:3, 3], sh=padded)])
    camera = Camera.look_at((0, -4, 1), (0, 0, 0), width=160, height=120)
    request = FrameRequest(camera, [Instance(cloud_tree), Instance(tree_of(other), shift)], c=0)
    assert (
        psnr(
            renderer.render(request).rgba,
            renderer.render(replace(request, instances=[Instance(tree_of(together))])).rgba,
        )
        > 50
    )
    assert 1900 <= renderer.render(replace(request, max_splats=2000)).splats <= 2000


def test_quality_and_count_fall_steadily_with_c_and_one_is_near_exact(renderer, city, city_tree):
    camera = city.camera_path(1, 640, 360)[0]
    frames = [renderer.render(FrameRequest(camera, [Instance(city_tree)], c=c)) for c in (0, 1, 2, 4, 8, 16, 32)]
    scores, counts = [psnr(frame.rgba, frames[0].rgba) for frame in frames[1:]], [frame.splats for frame in frames]
    assert scores[0] >= 38
    assert scores == sorted(scores, reverse=True)
    assert counts == sorted(set(counts), reverse=True)


def test_c_means_the_same_at_any_scale(renderer, city, city_tree, tree_of):
    splats = Splats.concatenate(list(city.batches()))
    tiny = tree_of(replace(splats, positions=splats.positions / 1024, scales=splats.scales / 1024))
    camera = city.camera_path(1, 320, 180)[0]
    counts = [
        renderer.render(FrameRequest(camera, [instance], c=4)).splats
        for instance in (Instance(city_tree), Instance(tiny, np.diag([1024, 1024, 1024, 1.0])))
    ]
    assert counts[1] == pytest.approx(counts[0], rel=0.02)


def test_little_is_spent_on_what_is_hidden(renderer, tree_of):
    cloud = random_splats(30_000, 0)
    wall = Splats([[0, -2, 0]] * 3, [[50, 0.001, 50]] * 3, [[1, 0, 0, 0]] * 3, [0.95] * 3, np.zeros((3, 1, 3)))
    camera = Camera.look_at((0, -6, 0), (0, 0, 0), width=320, height=180)
    scenes = [Instance(tree_of(cloud))], [Instance(tree_of(cloud)), Instance(tree_of(wall))]
    in_the_open, hidden = (renderer.render(FrameRequest(camera, scene, c=8)).splats for scene in scenes)
    assert hidden < in_the_open / 3


def test_blending_removes_most_of_the_popping(renderer, city, city_tree):
    start = city.camera_path(1, 320, 180)[0]
    step = start.camera_to_world[:3, 2] * np.linalg.norm(start.position) * 3e-4
    requests = [FrameRequest(start.moved(step * k), [Instance(city_tree)], c=0) for k in range(12)]
    exact = np.array([renderer.render(request).rgba for request in requests])

    def flicker(blend):
        """The second difference of the error, which smooth motion does not reach."""
        frames = np.array([renderer.render(replace(r, c=12, blend_levels=blend)).rgba for r in requests])
        return np.mean(np.diff(frames - exact, n=2, axis=0) ** 2)

    assert flicker(True) < flicker(False) / 3


def test_detail_is_steady_along_a_path_and_ignores_unrelated_stills(city, city_tree):
    base = city.camera_path(1, 320, 180)[0]
    zooms = [1.0] * 10 + [2.0] + [1.0] * 10  # one frame needs a very different threshold
    path = [replace(base, fx=base.fx * zoom, fy=base.fy * zoom) for zoom in zooms]
    renderer = Renderer("cpu")

    def threshold(index, cameras):
        near = [(k - index, camera) for k, camera in enumerate(cameras) if 0 < abs(k - index) <= NEIGHBOUR_FRAMES]
        request = FrameRequest(path[index], [Instance(city_tree)], c=0, max_splats=8000, neighbours=near)
        assert renderer.render(request).splats <= 8000
        return renderer._planner.final(request).choice.read().threshold

    alone, steady = ([threshold(index, cameras) for index in range(len(path))] for cameras in ([], path))
    assert np.abs(np.diff(steady)).max() < np.abs(np.diff(alone)).max() / 2
    elsewhere = [Camera.look_at(base.position * [-1, -1, 1], (0, 0, 0), width=320, height=180)] * len(path)
    assert threshold(5, elsewhere) == alone[5]


@pytest.mark.parametrize("count", [1, 999, 5999, 6000, 10**6])
def test_the_view_independent_cut_fills_its_count(cloud_tree, count):
    assert min(count, 6000) * 0.97 <= len(coarsest(cloud_tree, count)) <= min(count, 6000)


def test_a_cut_can_keep_what_is_out_of_frame_coarser(renderer, cloud_tree):
    request = FrameRequest(Camera.look_at((0, 0, 0), (1, 0, 0), width=64, height=64), [Instance(cloud_tree)], c=20)
    behind = [np.count_nonzero(renderer.cut(request, outside_factor=f)[0].positions[:, 0] < -0.5) for f in (0, 30, 1)]
    assert behind[0] == 0 < behind[1] < behind[2]


def test_a_very_wide_lens_keeps_the_detail_at_its_edges(renderer, city, city_tree):
    low, high = city_tree.body_bounds
    eye = (low + high) / 2
    eye[2] = 0.6 * high[2]
    camera = Camera.look_at(eye, eye - (0, 0.2, 1), width=640, height=360, horizontal_fov_degrees=175)
    default, exact = (renderer.render(FrameRequest(camera, [Instance(city_tree)], c=c)).rgba for c in (1, 0))
    assert psnr(default, exact) > 38

import os
import shutil
import subprocess
import sys

import pytest

from budgeted_gs import BudgetedError, Camera, FrameRequest, Instance, Tree, build_tree, files, load_tree
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.progress import silent
from budgeted_gs.service.calls import ClearCache
from budgeted_gs.service.operations.trees import clear_cache
from budgeted_gs.splats import MemoryCapture
from budgeted_gs.tree import handles, shelf
from budgeted_gs.tree.cache import cached_tree
from support.scenes import ball


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BUDGETED_GS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def capture(path, count=3000):
    write_ply(path, ball(count))
    return path


def entry_of(path):
    with load_tree(path) as tree:
        return tree.path


def test_the_trees_used_longest_ago_go_first_but_never_an_open_one(tmp_path, monkeypatch):
    sources = [capture(tmp_path / f"{number}.ply", 3000 + number) for number in range(5)]
    with load_tree(sources[0]) as in_use:
        monkeypatch.setenv("BUDGETED_GS_CACHE_SIZE", f"{int(3.5 * in_use.path.stat().st_size / 1000)} kB")
        entries = [entry_of(sources[number]) for number in (1, 2, 1, 3)]
        assert set(shelf.entries(shelf.cache_dir())) == {in_use.path, entries[0], entries[3]}
    last = entry_of(sources[4])
    assert set(shelf.entries(shelf.cache_dir())) == {entries[0], entries[3], last}
    assert len(list(shelf.cache_dir().iterdir())) == 6  # each with the note of its source
    monkeypatch.setenv("BUDGETED_GS_CACHE_SIZE", "plenty")
    with pytest.raises(BudgetedError, match="BUDGETED_GS_CACHE_SIZE"):
        load_tree(sources[2])


def test_clearing_spares_open_trees_and_the_users_own(tmp_path, cache):
    entry_of(capture(tmp_path / "idle.ply"))
    build_tree(MemoryCapture(ball(100)), cache / "mine.factree").close()
    with load_tree(capture(tmp_path / "open.ply", 500)) as tree:
        assert clear_cache(ClearCache(), silent)["bytes"] == tree.path.stat().st_size
    assert clear_cache(ClearCache(), silent)["bytes"] == 0
    assert [path.name for path in cache.iterdir()] == ["mine.factree"]


@pytest.mark.parametrize("name", ["site", "site/scan.ply"])
def test_a_moved_capture_keeps_its_tree_but_a_lookalike_does_not_borrow_it(tmp_path, name):
    capture(tmp_path / "old" / "site" / "scan.ply")
    entry = entry_of(tmp_path / "old" / name)
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    renamed = (tmp_path / "new" / name).rename((tmp_path / "new" / name).with_stem("renamed"))
    assert cached_tree(renamed) is None
    shutil.rmtree(tmp_path / "old")
    assert entry_of(renamed) == entry


def test_what_killed_jobs_left_is_removed_and_work_in_hand_is_not(tmp_path, cache):
    cache.mkdir()
    code = """
import sys, pathlib
from budgeted_gs.files import partial_path
partial_path(pathlib.Path(sys.argv[1], "a.factree")).touch()
partial_path(pathlib.Path(sys.argv[1], "scratch")).mkdir()
"""
    subprocess.run([sys.executable, "-c", code, cache], check=True)
    kept = [files.partial_path(cache / "b.factree"), cache / ".c.7-0123456701234567.partial", cache / ".notes.partial"]
    for path in [*kept, silent_one := cache / ".d.7-0123456701234567.partial"]:
        path.touch()
    os.utime(silent_one, (1e9, 1e9))
    assert len(list(cache.glob(".*"))) == 6
    entry_of(capture(tmp_path / "scan.ply"))
    assert set(cache.glob(".*")) == set(kept)


def test_more_trees_are_drawn_than_files_may_be_open(renderer, tmp_path, monkeypatch):
    monkeypatch.setattr(handles, "MOST_OPEN", 3)
    monkeypatch.setattr(handles, "_open_files", {})
    build_tree(MemoryCapture(ball(100)), tmp_path / "block.factree").close()
    instances = [Instance(Tree(tmp_path / "block.factree")) for _ in range(10)]
    assert renderer.render(FrameRequest(Camera.look_at((0, -4, 0), (0, 0, 0)), instances, c=0)).splats == 1000
    assert len(handles._open_files) == 3

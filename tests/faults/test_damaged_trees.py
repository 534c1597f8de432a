"""A cache that is damaged or stale is rebuilt. A .factree that a user names is refused."""

import os
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

from budgeted_gs import BudgetedError, Camera, FrameRequest, Instance, Renderer, Tree, build_tree
from budgeted_gs.demo.cloud import random_splats
from budgeted_gs.formats.ply import write_ply
from budgeted_gs.splats import MemoryCapture
from budgeted_gs.tree.layout import HEADER, PAGE_RECORD, VERSION
from support.coarsen import coarsest
from support.commands import facts, refusal
from support.fuzzing import ROUNDS, mutated


@pytest.fixture
def source(tmp_path, town):
    write_ply(tmp_path / "town.ply", town[::10])
    return tmp_path / "town.ply"


@pytest.fixture
def picture(tmp_path, camera_file):
    def render(path):
        frames = facts("render", path, "--cameras", camera_file, "-o", tmp_path / "frames", "--c", 0)["frames"]
        return [Path(frame["path"]).read_bytes() for frame in frames]

    return render


def rewrite(path, data, keep_time):
    status = path.stat()
    path.write_bytes(data)
    if keep_time:
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("keep_time", [False, True])
@pytest.mark.parametrize("damage", ["emptied", "cut", "nodes", "index"])
def test_a_damaged_cache_is_rebuilt(source, picture, damage, keep_time):
    expected, cached = picture(source), Path(facts("build", source)["path"])
    data = cached.read_bytes()
    damaged = {
        "emptied": b"",
        "cut": data[: len(data) // 2],
        "nodes": data[:1000] + bytes(100_000) + data[101_000:],
        "index": data[:-5] + b"?" + data[-4:],
    }[damage]
    rewrite(cached, damaged, keep_time)
    assert picture(source) == expected
    assert cached.read_bytes() == data


@pytest.mark.parametrize("keep_time", [False, True])
def test_a_changed_source_is_rebuilt(source, picture, town, tmp_path, keep_time):
    before = picture(source)
    write_ply(tmp_path / "other.ply", town[1::10])
    rewrite(source, (tmp_path / "other.ply").read_bytes(), keep_time)
    assert picture(source) == picture(tmp_path / "other.ply") != before


def test_a_folder_that_gains_a_block_is_rebuilt(source, town):
    assert facts("build", source.parent)["splats"] == 6000
    write_ply(source.with_name("more.ply"), town[:100])
    assert facts("build", source.parent)["splats"] == 6100


def test_a_newer_or_damaged_factree_is_refused(source, tmp_path, camera_file):
    path = Path(facts("build", source, "-o", tmp_path / "a.factree")["path"])
    data = path.read_bytes()
    for changed, cause in (
        (data[:8] + struct.pack("<I", VERSION + 1) + data[12:], "from a newer Budgeted GS"),
        (data[:-100], "cut short"),
        (data[:1000] + bytes(100_000) + data[101_000:], "checksum"),
        (source.read_bytes(), "not a .factree"),
    ):
        path.write_bytes(changed)
        assert cause in refusal("info", path)
        assert cause in refusal("render", path, "--cameras", camera_file, "-o", tmp_path / "frames", "--c", 0)


def forged(data, chance):
    """Damage under checksums that match, as a stranger could send."""
    magic, version, _, offset, pages, chunks, _ = HEADER.unpack_from(data)
    records_at = offset + pages * PAGE_RECORD.itemsize
    nodes = np.frombuffer(data[HEADER.size : offset], "<u4").reshape(chunks, -1).copy()
    table = np.frombuffer(data[offset:records_at], "<u4").copy()
    records = np.frombuffer(data, [("crc", "<u4"), ("ceiling", "<u2")], chunks, records_at).copy()
    text = data[records_at + records.nbytes :]
    words = [0, 1, 0xFFFF, 0xFFFF0000, 0xFFFFFFFF, 0x7F800000, 0x7FC00000, 0x7F7FFFFF, chance.getrandbits(32)]
    match chance.randrange(5):
        case 0:
            table[chance.randrange(len(table))] = chance.choice(words)
        case 1:
            text = mutated(text, chance)
        case 2:
            records["ceiling"][chance.randrange(chunks) :] = chance.choice(words) & 0xFFFF
        case _:
            start = chance.randrange(nodes.shape[1])
            nodes[chance.randrange(chunks) :: chance.choice([1, 1000]), start : start + 64] = chance.choice(words)
    records["crc"] = [zlib.crc32(chunk) for chunk in nodes]
    index = table.tobytes() + records.tobytes() + text
    return HEADER.pack(magic, version, zlib.crc32(index), offset, pages, chunks, len(text)) + nodes.tobytes() + index


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("damage", [mutated, forged])
@pytest.mark.parametrize("method", ["merge", "paper"])
def test_fuzzed_trees_are_refused_or_drawn(tmp_path, damage, method):
    path, chance, renderer, refused = tmp_path / "a.factree", random.Random(0), Renderer("cpu"), 0
    build_tree(MemoryCapture(random_splats(5000, 1)), path, method=method).close()
    original, camera = path.read_bytes(), Camera.look_at((0, -2.5, 1), (0, 0, 0), width=64, height=48)
    for _ in range(ROUNDS):
        path.write_bytes(damage(original, chance))
        try:
            with Tree(path) as tree:
                for budget in (None, 500):
                    frame = renderer.render(FrameRequest(camera, [Instance(tree)], 0, budget), dtype=np.uint8)
                    assert frame.rgba.shape == (48, 64, 4)
                coarsest(tree, 300)
                tree.verify()
        except BudgetedError:
            refused += 1
    assert refused > ROUNDS / 10

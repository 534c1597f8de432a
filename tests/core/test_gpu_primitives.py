"""The sort, the running totals and the transfers that the GPU's work is made of, and the emulator that tests them."""

import numpy as np
import pytest

from budgeted_gs.device import cuda, radix, totals
from budgeted_gs.device.workspace import Workspace
from budgeted_kernels.gpu_sorting import BATCH
from budgeted_kernels.language import LARGEST_INT, held_row, member, shared_ints, team_sync, teams, warp_sync
from budgeted_kernels.records import Access, Record, Run, Table
from support.device_stream import STREAM


@pytest.mark.parametrize(
    ("size", "used", "bits", "key_type", "few_batches"),
    [
        (1, None, 32, np.int32, 16),
        (2 * BATCH, None, 32, np.int32, 16),
        (3 * BATCH + 5, None, 32, np.int32, 0),
        (4 * BATCH, BATCH + 33, 13, np.int16, 16),
        (4 * BATCH, 2 * BATCH - 1, 13, np.int16, 0),
        (BATCH + 7, 9 * BATCH, 1, np.int16, 16),
        (BATCH, 0, 17, np.int32, 0),
    ],
)
def test_the_sort_is_stable(gpu, monkeypatch, size, used, bits, key_type, few_batches):
    monkeypatch.setattr(radix, "FEW_BATCHES", few_batches)
    random = np.random.default_rng(size)
    keys = random.choice([0, 2**bits - 1, *random.integers(0, 2**bits, 900)], size)
    sort = radix.RadixSort(Workspace(gpu), "keys", size, key_type)
    sort.keys, sort.values = gpu.upload(keys.astype(key_type)), gpu.upload(np.arange(size, dtype=np.int32))
    sort.sort(bits, None if used is None else gpu.upload(np.array([used], np.int32)))
    order = np.argsort(keys[:used], kind="stable")
    assert np.array_equal(gpu.download(sort.values)[:used], order)
    assert np.array_equal(gpu.download(sort.keys)[:used], keys[order].astype(key_type))


@pytest.mark.parametrize(("size", "largest"), [(0, 9), (1, 9), (4096, 9), (30_001, 9), (30_001, 10**6), (9, 2**31)])
def test_running_totals_stop_at_the_largest_int(device, monkeypatch, size, largest):
    monkeypatch.setattr(totals, "_MOST_SPANS", 4)
    counts = np.random.default_rng(0).integers(0, largest, size)
    sums = device.upload(counts.astype(np.int32))
    device.accumulate(sums)
    assert np.array_equal(device.download(sums), np.minimum(np.cumsum(counts), LARGEST_INT))


@pytest.mark.parametrize("band_bytes", [1, 250, 480, 10_000])
def test_a_picture_comes_back_in_bands(cupy, monkeypatch, band_bytes):
    monkeypatch.setattr(cuda, "BAND_BYTES", band_bytes)
    picture = np.random.default_rng(0).integers(0, 100, (12, 10, 4), np.uint8)
    frame, pinned = np.zeros((12, 30, 4), np.uint8), cupy.allocate_on_host(picture.size).reshape(picture.shape)
    for out in frame[:, 10:20], pinned:
        cupy.download_into(cupy.upload(picture), out)
        assert np.array_equal(out, picture)
    assert frame.sum() == picture.sum()
    assert np.array_equal(cupy.download(cupy.upload(picture)), picture)


def test_a_download_gives_the_array_as_it_was_and_does_not_wait_for_later_work(emulated_gpu):
    with STREAM.counting() as work:
        array = emulated_gpu.xp.full(3, 5, np.int32)
        with emulated_gpu.downloading(array) as then:
            array.fill(6)
            assert 5 not in then
    assert (then.tolist(), work.stalls, work.overlapped_waits) == ([5, 5, 5], 0, 1)


class Quad(Record[Access]):
    values = Run(4)


def misuse(work, mistake, table: Table[Quad], out):
    shared = shared_ints(256)
    for _ in teams(work):
        if mistake != 1:
            shared[member()] = 1
        if mistake == 2:
            warp_sync()
        elif mistake != 3 or member() < 32:
            team_sync()
        out[member()] = shared[255 - member() + (1 if mistake == 4 else 0)]
        row = held_row(table, 1)
        out[member()] += 1 if row.values[0] > 0.0 else 0


def test_the_emulator_notices_mistakes(emulated_gpu):
    def run(mistake, width=4):
        out = emulated_gpu.xp.zeros(256, np.int32)
        emulated_gpu.launch(misuse, 1, mistake, emulated_gpu.xp.zeros((2, width), np.float32), out)
        return set(emulated_gpu.download(out))

    for mistake, width, message in (3, 4, "part of a block"), (4, 4, "out of bounds"), (0, 5, "misaligned"):
        with pytest.raises(AssertionError, match=message):
            run(mistake, width)
    assert run(0) == {1}
    assert run(1) != {1}, "shared memory was read before it was written"
    assert run(2) != {1}, "one warp read what another wrote, with no barrier for the team"

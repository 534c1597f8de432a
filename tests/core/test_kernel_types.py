"""What a kernel's annotations rule out, and what its records mean on each device."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from mypy import api

import budgeted_kernels
from budgeted_gs.device.retarget import kernel_fingerprint
from budgeted_kernels.datatypes import Array, Int, Real, Vector, Work, Writable
from budgeted_kernels.language import each, each_strip, f32, i32, items_from
from budgeted_kernels.records import Access, Field, Fields, Record, Run, Table, Written

MISTAKES = """
from budgeted_kernels.datatypes import Array, Array2, Int, Real, Writable
from budgeted_kernels.language import i32, store
from budgeted_kernels.records import Access, Field, Record, Run, Table, Written

class Particle(Record[Access]):
    mass = Field[Real]()
    history = Run()

def kernel(x: Array[Real], grid: Array2[Real], n: Writable[Int], old: Table[Particle], new: Table[Particle[Written]]):
    n[i32(x[0])] = i32(grid[0, 1])
    new[0].mass = new[0].history[1] = old[0].mass
    x[0] = 1.0  # refused: read-only
    store(x, 0, 1.0)  # refused: read-only
    old[0].mass = 1.0  # refused: read-only
    old[0].history[0] = 1.0  # refused: read-only
    x[0, 1]  # refused: rank
    grid[0]  # refused: rank
    n[x[0]]  # refused: a float index
    n[0] = x[0]  # refused: a float among integers
    store(n, 0, 1.0)  # refused: a float among integers
    old[0].weight  # refused: no such field
"""


def test_mypy_refuses_each_mistake_and_nothing_else(monkeypatch):
    monkeypatch.setenv("MYPYPATH", str(Path(budgeted_kernels.__file__).parents[1]))
    quickly = "--config-file=", f"--cache-dir={os.devnull}", "--no-site-packages", "--ignore-missing-imports"
    report = api.run([*quickly, "--follow-imports=silent", "-c", MISTAKES])[0]
    refused = {int(line) for line in re.findall(r":(\d+): error", report)}
    assert refused == {number for number, line in enumerate(MISTAKES.split("\n"), 1) if "# refused" in line}, report


def halve(work: Work, counts: Array[Int], halves: Writable[Real]) -> None:
    for i in each(work):
        halves[i] = 0.5 * f32(counts[i])


@pytest.mark.parametrize(
    ("shape", "dtype", "found"), [(4, np.float32, "1-D array of float32"), ((4, 1), np.int32, "2-D array of int32")]
)
def test_a_launch_that_contradicts_the_annotations_is_refused(device, shape, dtype, found):
    with pytest.raises(TypeError, match=f"halve: `counts` must be a 1-D array of int32, not a {found}"):
        device.launch(halve, 4, device.xp.empty(shape, dtype), device.xp.empty(4, np.float32))


class Particle(Record[Access]):
    position = Fields[Vector]()
    mass = Field[Real]()
    history = Run()


def move(work: Work, wind: Particle, before: Table[Particle], after: Table[Particle[Written]]) -> None:
    for first in each_strip(work):
        i = items_from(first, i32(len(before)))
        old, new = before[i], after[i]
        x, y, z = old.position
        new.position, new.mass = (y, z, x + wind.position[0]), old.mass * wind.mass
        for k in range(i32(len(old.history))):
            new.history[k] = old.columns[k]


def test_records_name_the_same_columns_for_the_host_and_for_kernels(device):
    before, wind = np.arange(37 * 6, dtype=np.float32).reshape(37, 6), np.zeros(Particle.WIDTH, np.float32)
    Particle(wind).position, Particle(wind).mass = (7, 0, 0), 3
    device.launch(move, 37, device.upload(wind), device.upload(before), after := device.upload(0 * before))
    after = device.download(after)
    assert np.array_equal(after[:, Particle.position], before[:, [1, 2, 0]] + [0, 0, 7])
    assert np.array_equal(after[:, Particle.mass], 3 * before[:, 3])
    assert np.array_equal(after[:, Particle.history], before[:, :2])


def test_a_new_layout_gives_a_kernel_a_new_cache_entry(monkeypatch):
    before = kernel_fingerprint(move)
    monkeypatch.setattr(Particle.FIELDS["mass"], "first", 5)
    assert kernel_fingerprint(move) != before

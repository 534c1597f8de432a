"""Playing a tape on wgpu."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import wgpu

from budgeted_gs.device.tape import Tape
from budgeted_gs.device.translation.wgsl import TABLE_BYTES
from budgeted_gs.device.wgpu_arrays import WgpuArray
from budgeted_gs.device.wgpu_queue import Queue


class PassPlayer:
    """wgpu's commands can be submitted only once, so the next frame's are encoded while the device runs this one's."""

    def __init__(self, device: Any, queue: Queue, tape: Tape, outputs: Sequence[WgpuArray]) -> None:
        self._device, self._queue, self._tape, self._outputs = device, queue, tape, outputs
        words = np.zeros((len(tape.launches), TABLE_BYTES // 4), np.int32)
        for row, dispatch in zip(words, tape.launches, strict=True):
            row[: len(dispatch.words)] = dispatch.words
        table = device.create_buffer_with_data(data=words, usage=wgpu.BufferUsage.UNIFORM)
        self._groups = [dispatch.bind_group(device, table) for dispatch in tape.launches]
        *self._starts, size = itertools.accumulate((array.nbytes for array in outputs), initial=0)
        self._readable = device.create_buffer(size=size, usage=wgpu.BufferUsage.COPY_DST | wgpu.BufferUsage.MAP_READ)
        self._commands = self._encode()

    def play(self, outs: Sequence[np.ndarray]) -> None:
        self._queue.submit()
        for host, array in self._tape.inputs:
            self._device.queue.write_buffer(array.block.buffer.handle, array.start, host)
        self._device.queue.submit([self._commands])
        self._commands = self._encode()
        self._readable.map_sync(wgpu.MapMode.READ)
        try:
            data = self._readable.read_mapped(copy=False)
            for out, start in zip(outs, self._starts, strict=True):
                out[...] = np.frombuffer(data, out.dtype, out.size, start).reshape(out.shape)
        finally:
            self._readable.unmap()

    def _encode(self) -> Any:
        encoder = self._device.create_command_encoder()
        compute_pass = encoder.begin_compute_pass()
        for row, (dispatch, group) in enumerate(zip(self._tape.launches, self._groups, strict=True)):
            dispatch.encode(compute_pass, group, row)
        compute_pass.end()
        for array, start in zip(self._outputs, self._starts, strict=True):
            encoder.copy_buffer_to_buffer(array.block.buffer.handle, array.start, self._readable, start, array.nbytes)
        return encoder.finish()

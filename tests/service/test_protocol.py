import io
import json
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from budgeted_gs.service.protocol import Channel, ProtocolError

DTYPES = st.sampled_from(["uint8", "int32", "float32", "float64"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8) | DTYPES,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=10,
)


def encoded(message, shared):
    pipe = io.BytesIO()
    Channel(io.BytesIO(), pipe, shared).send(message)
    return pipe.getvalue()


def decoded(data, shared):
    return Channel(io.BytesIO(data), io.BytesIO(), shared).receive()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(JSON, st.lists(arrays.arrays(DTYPES, arrays.array_shapes(min_side=0)), max_size=3))
def test_messages_survive_the_trip(plain, sent):
    got = decoded(encoded({"plain": plain, "arrays": sent}, bytearray()), bytearray())
    assert got["plain"] == plain
    assert [(a.dtype, a.shape, a.tobytes()) for a in got["arrays"]] == [(a.dtype, a.shape, a.tobytes()) for a in sent]


def test_large_arrays_use_shared_memory_until_it_is_full():
    shared = bytearray(500_000)
    first, second = np.arange(100_000, dtype=np.float32)[::-1], np.ones(100_000, np.int32)
    data = encoded({"first": first, "second": second}, shared)
    assert second.nbytes < len(data) < second.nbytes + 500
    got = decoded(data, shared)
    assert np.array_equal(got["first"], first) and np.array_equal(got["second"], second)


def test_objects_are_never_sent():
    with pytest.raises(TypeError):
        encoded({"array": np.array([print], object)}, bytearray())


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=4), st.integers(0, 30))
def test_a_damaged_message_is_read_or_refused(edits, cut):
    data = bytearray(encoded({"call": "x", "arguments": {"a": np.eye(2), "b": [1, "two"]}}, bytearray()))
    for place, byte in edits:
        data[place % len(data)] = byte
    with suppress(ProtocolError, EOFError):
        assert isinstance(decoded(data[: len(data) - cut // 20], bytearray(64)), dict)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.tuples(DTYPES | JSON, st.lists(st.integers(), max_size=3) | JSON, JSON, st.integers(-9, 99) | JSON) | JSON)
def test_no_array_reaches_outside_its_memory(description):
    text = json.dumps({"a": {"$array": description}}).encode()
    with suppress(ProtocolError):
        assert decoded(struct.pack("<II", len(text), 16) + text + bytes(16), bytearray(64))["a"].nbytes <= 64


@pytest.mark.parametrize("text", [b"[" * 100_000, b"[1]", b'{"a": {"$array": ["object", [1], false, 0]}}', b"\xff"])
def test_nonsense_is_refused(text):
    with pytest.raises(ProtocolError):
        decoded(struct.pack("<II", len(text), 8) + text + bytes(8), bytearray())

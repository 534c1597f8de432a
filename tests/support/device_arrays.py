"""NumPy arrays that refuse what CuPy's refuse, so that code which mixes the two fails as it would on a GPU."""

import inspect
from types import ModuleType

import cupy
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from support.device_stream import CUDA, GARBAGE, STREAM

NEEDS_MORE_CUDA_LIBRARIES = {"matmul", "dot", "tensordot", "einsum", "linalg", "random", "fft"}
TAKES_HOST_ARRAYS = {"asarray", "array"}
RUNS_NO_KERNEL = {"empty", "empty_like", "from_dlpack", *TAKES_HOST_ARRAYS}
MAY_GIVE_A_VIEW = {"view", "reshape", "ravel", "transpose", "ascontiguousarray", "getitem"}
WAITS_FOR_THE_DEVICE = {"flatnonzero", "nonzero", "unique", "item", "tolist", "sort", "argsort"}


def wrap(value):
    if isinstance(value, np.ndarray | np.generic):
        return DeviceArray(np.asarray(value))
    return type(value)(map(wrap, value)) if type(value) in (tuple, list) else value


def unwrap(value, host_allowed=False):
    if isinstance(value, DeviceArray):
        return value.host
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("a host array was given where CuPy takes only device arrays")
    return type(value)(unwrap(part, host_allowed) for part in value) if type(value) in (tuple, list) else value


def counted(name, result, inputs):
    """Notes what CuPy would do for an operation: nothing for a view, else a kernel, and memory for a new array."""
    is_array = isinstance(result, np.ndarray | np.generic)
    roots = [owner(a) for a in inputs if isinstance(a, np.ndarray)]
    is_new = is_array and not any(owner(result) is root for root in roots)
    if is_new and result.size and name != "from_dlpack":
        STREAM.work.allocations.append(result.nbytes)
    if name not in RUNS_NO_KERNEL and (is_new or name not in MAY_GIVE_A_VIEW):
        STREAM.launch(f"cupy.{name}")
    if name in WAITS_FOR_THE_DEVICE:
        STREAM.synchronize()
    return wrap(result)


def owner(array):
    return array.base if isinstance(array.base, np.ndarray) else array


def forwarded(function, name):
    def call(*arguments, **options):
        arguments = unwrap(arguments, name in TAKES_HOST_ARRAYS)
        options = {key: unwrap(value) for key, value in options.items()}
        outs = options.get("out") if isinstance(options.get("out"), tuple) else (options.get("out"),)
        return counted(name, function(*arguments, **options), (getattr(function, "__self__", None), *arguments, *outs))

    return call


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, host):
        self.host = host

    _index_32_bits = True

    @property
    def _c_contiguous(self):
        return self.host.flags.c_contiguous

    def get(self, *, out=None, blocking=True):
        out = np.empty(self.shape, self.dtype) if out is None else out
        assert (out.shape, out.dtype, out.flags.c_contiguous) == (self.shape, self.dtype, True)
        STREAM.work.downloaded_bytes += out.nbytes
        if blocking:
            STREAM.synchronize()
            out[...] = self.host
        else:
            STREAM.copy_to_host(self.host, out)
        return out

    def set(self, array):
        assert (array.shape, array.dtype) == (self.shape, self.dtype)
        self.host[...] = array

    def __getattr__(self, name):
        if name.startswith("__") or name in NEEDS_MORE_CUDA_LIBRARIES or not hasattr(cupy.ndarray, name):
            raise AttributeError(name)
        value = getattr(self.host, name)
        return forwarded(value, name) if inspect.isbuiltin(value) else wrap(value)

    def __array__(self, *_, **__):
        raise TypeError("a device array was used as a host array")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        assert ufunc.__name__ not in NEEDS_MORE_CUDA_LIBRARIES
        return forwarded(getattr(ufunc, method), ufunc.__name__)(*inputs, **options)

    def __getitem__(self, index):
        index = unwrap(index, host_allowed=True)
        as_view = (index, ...) if isinstance(index, int) else index  # CuPy gives one element as a view
        return counted("getitem", self.host[as_view], [self.host])

    def __setitem__(self, index, value):
        self.host[unwrap(index, host_allowed=True)] = unwrap(value)
        STREAM.launch("cupy.setitem")

    def __len__(self):
        return len(self.host)

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __bool__(self):
        return bool(self.get())

    def __dlpack__(self, **options):
        return self.host.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.host.__dlpack_device__()


class ArrayModule:
    """Offers the functions that both CuPy and NumPy have, with CuPy's signatures."""

    cuda = CUDA

    def __getattr__(self, name):
        assert name not in NEEDS_MORE_CUDA_LIBRARIES, f"cupy.{name} needs a library that is not installed with it"
        real, stand_in = getattr(cupy, name), getattr(np, name)
        if isinstance(stand_in, type | ModuleType) or not callable(stand_in):
            return stand_in

        def call(*arguments, **options):
            if inspect.isfunction(real):
                inspect.signature(real).bind(*arguments, **options)
            if name in TAKES_HOST_ARRAYS and isinstance(arguments[0], np.ndarray):
                arguments = arguments[0].copy(), *arguments[1:]
                STREAM.work.uploads += arguments[0].size > 0
            result = forwarded(stand_in, name)(*arguments, **options)
            if name == "empty":
                result.host.reshape(-1).view(np.uint8)[:] = GARBAGE  # reading it before writing it gives absurd numbers
            return result

        return call

"""NumPy arrays that refuse what CuPy's refuse, so that code which mixes the two fails as it would on a GPU."""

import inspect
from types import ModuleType

import cupy
import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

NEEDS_MORE_CUDA_LIBRARIES = {"matmul", "dot", "tensordot", "einsum", "linalg", "random", "fft"}
TAKES_HOST_ARRAYS = {"asarray", "array"}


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


def forwarded(function, host_allowed=False):
    def call(*arguments, **options):
        return wrap(
            function(*unwrap(arguments, host_allowed), **{name: unwrap(value) for name, value in options.items()})
        )

    return call


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, host):
        self.host = host

    def get(self, out=None):
        if out is None:
            return self.host.copy()
        assert (out.shape, out.dtype, out.flags.c_contiguous) == (self.shape, self.dtype, True)
        out[...] = self.host
        return out

    def set(self, array):
        assert (array.shape, array.dtype) == (self.shape, self.dtype)
        self.host[...] = array

    def __getattr__(self, name):
        if name.startswith("__") or name in NEEDS_MORE_CUDA_LIBRARIES or not hasattr(cupy.ndarray, name):
            raise AttributeError(name)
        value = getattr(self.host, name)
        return forwarded(value) if inspect.isbuiltin(value) else wrap(value)

    def __array__(self, *_, **__):
        raise TypeError("a device array was used as a host array")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        assert ufunc.__name__ not in NEEDS_MORE_CUDA_LIBRARIES
        return forwarded(getattr(ufunc, method))(*inputs, **options)

    def __getitem__(self, index):
        return wrap(self.host[unwrap(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self.host[unwrap(index, host_allowed=True)] = unwrap(value)

    def __len__(self):
        return len(self.host)

    def __int__(self):
        return int(self.host)

    def __float__(self):
        return float(self.host)

    def __bool__(self):
        return bool(self.host)

    def __dlpack__(self, **options):
        return self.host.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.host.__dlpack_device__()


class ArrayModule:
    """Offers the functions that both CuPy and NumPy have, with CuPy's signatures."""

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
            result = forwarded(stand_in, name in TAKES_HOST_ARRAYS)(*arguments, **options)
            if name == "empty":
                result.host.reshape(-1).view(np.uint8)[:] = 0x7F  # reading it before writing it gives absurd numbers
            return result

        return call

"""Rebinding a kernel's global names, which is all that compiling it for a target takes."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from budgeted_gs.device.parameters import array_parameters


def retarget(function: Any, builtins: Mapping[Any, Any], compile_callee: Callable[[Any], Any]) -> Any:
    """A copy of `function` that calls the target's builtins and compiled callees, with float32 constants."""
    scope = {"__name__": function.__module__, "__builtins__": function.__builtins__}
    for name, value in _globals_used(function).items():
        if isinstance(value, FunctionType | type) and value in builtins:
            scope[name] = builtins[value]
        elif isinstance(value, FunctionType):
            scope[name] = compile_callee(value)
        else:
            scope[name] = _single_precision(value)
    code = function.__code__.replace(co_consts=_single_precision(function.__code__.co_consts))
    copy = FunctionType(code, scope, function.__name__)
    copy.__doc__ = function.__doc__
    return copy


def kernel_fingerprint(kernel: Any) -> str:
    """Also changes with the types of the kernel's arrays, and with the layout of their records."""
    arrays = [
        (name, str(one), one.record and [(key, field.span) for key, field in one.record.FIELDS.items()])
        for name, one in array_parameters(kernel).items()
    ]
    return _digest(fingerprint(kernel), arrays)


@cache
def fingerprint(function: Any) -> str:
    """Changes when the function, or any function or constant that it reaches, changes."""
    used = {
        name: fingerprint(value) if isinstance(value, FunctionType) else repr(value)
        for name, value in _globals_used(function).items()
    }
    code = function.__code__
    return _digest(code.co_code, code.co_consts, code.co_names, used)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _globals_used(function: Any) -> dict[str, Any]:
    """The names include those of attributes, and one of those may be the function's own: `view.size_gain`."""
    scope = function.__globals__
    return {name: scope[name] for name in function.__code__.co_names if scope.get(name, function) is not function}


def _single_precision(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_single_precision, value))
    return np.float32(value) if type(value) is float else value

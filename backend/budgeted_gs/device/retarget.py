"""Rebinding a kernel's global names, which is all that compiling it for a target takes."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np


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


@cache
def fingerprint(function: Any) -> str:
    """Changes when the function, or any function or constant that it reaches, changes."""
    used = {
        name: fingerprint(value) if isinstance(value, FunctionType) else repr(value)
        for name, value in _globals_used(function).items()
        if value is not function  # `np.floor` puts its name among those of `floor`
    }
    code = function.__code__
    return hashlib.sha256(repr((code.co_code, code.co_consts, code.co_names, used)).encode()).hexdigest()[:16]


def _globals_used(function: Any) -> dict[str, Any]:
    return {name: function.__globals__[name] for name in function.__code__.co_names if name in function.__globals__}


def _single_precision(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_single_precision, value))
    return np.float32(value) if type(value) is float else value

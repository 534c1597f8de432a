"""Arithmetic on whole 3-vectors."""

from budgeted_kernels.datatypes import Real, Vector
from budgeted_kernels.language import dot


def between(a: Vector, b: Vector) -> Vector:
    return b[0] - a[0], b[1] - a[1], b[2] - a[2]


def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def along(a: Vector, b: Vector) -> Real:
    return dot(a[0], a[1], a[2], b[0], b[1], b[2])

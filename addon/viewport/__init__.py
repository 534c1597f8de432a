"""Captures in the 3D viewport."""

from . import contents, drawing

MODULES = (contents, drawing)

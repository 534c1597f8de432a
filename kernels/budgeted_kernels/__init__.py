"""Per-splat maths, written once and compiled for both Numba and CuPy. See `language` for the rules."""

"""Per-splat maths, written once and compiled for Numba, CuPy and wgpu. See `language` for the rules."""

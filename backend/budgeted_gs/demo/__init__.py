"""A seeded procedural city of any size, for the demo, the tests and the benchmarks."""

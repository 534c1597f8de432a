"""Geometry that places a capture among meshes: which way is up, a stand-in surface, and where meshes hide it."""

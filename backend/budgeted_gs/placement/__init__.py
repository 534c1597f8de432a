"""What places a capture in a scene: which way is up, where one can stand, and where meshes hide it."""

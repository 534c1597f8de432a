"""Light and shadow between captures and meshes: what Blender's side reads from the scene, and what it adds to it."""

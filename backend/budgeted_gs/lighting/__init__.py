"""Light and shadow between captures and the meshes that stand in them. docs/meshes.md gives the method."""

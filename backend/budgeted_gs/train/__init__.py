"""How many splats a scene needs, and training a capture from photos within that budget."""

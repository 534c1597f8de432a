"""Kernels that fit splats to pictures: drawing rows of splats, the way back to their gradients, losses and Adam."""

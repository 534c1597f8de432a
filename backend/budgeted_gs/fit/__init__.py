"""Fitting splats to pictures: the one differentiable rasterizer and optimiser that tiers and training share."""

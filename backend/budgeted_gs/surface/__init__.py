"""A coloured mesh of what captures look solid at, fused from their rendered depth."""

"""Stand-ins for a GPU, and oracles."""

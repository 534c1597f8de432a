"""The level-of-detail tree: building it, storing it and reading it back."""

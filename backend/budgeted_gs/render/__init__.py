"""Drawing a cut."""

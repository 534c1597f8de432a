"""Choosing the cut of a tree for a view."""

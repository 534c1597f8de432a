"""The sidebar's Splats tab, and the add-on's places in the Properties editor."""

from . import capture, overview, rendering, surface, tiers, training

MODULES = (overview, capture, surface, rendering, tiers, training)

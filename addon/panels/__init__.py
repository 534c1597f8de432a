"""The sidebar's Splats tab, and the add-on's places in the Properties editor."""

from . import capture, overview, rendering, tiers, training

MODULES = (overview, capture, rendering, tiers, training)

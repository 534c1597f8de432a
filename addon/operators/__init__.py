"""Everything that an artist or a script can ask for."""

from . import (
    aligning,
    backend,
    camera_paths,
    clean_up,
    dropping,
    importing,
    pointing,
    rendering,
    standing,
    sun,
    surfaces,
    tiers,
    training,
    web_page,
)

MODULES = (
    backend,
    importing,
    aligning,
    standing,
    pointing,
    clean_up,
    surfaces,
    dropping,
    sun,
    camera_paths,
    rendering,
    tiers,
    training,
    web_page,
)

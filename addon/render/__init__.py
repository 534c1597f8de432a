"""Final renders: the engine, and its place in EEVEE and Cycles renders."""

from . import compositing, engine, failing, final_frame, multilayer, native

MODULES = (engine, final_frame, compositing, failing, multilayer, native)

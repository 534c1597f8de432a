"""The worker process, and the light client through which Blender drives it.

`worker` and `operations` run in the backend's own environment. Every other module here also runs inside Blender, so
it needs only the standard library and NumPy 1 or 2.
"""

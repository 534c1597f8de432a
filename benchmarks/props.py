"""A car, a chrome ball and a glass shelter, in metres. They run inside Blender."""

import math

import bmesh
import bpy
import numpy as np
from bpy.types import Material, Object

# Along the car: x, then the heights of its sill, waist and roof, and its half widths at the waist and at the roof.
_SECTIONS = (
    (-2.18, 0.42, 0.70, 0.74, 0.60, 0.45),
    (-2.12, 0.30, 0.88, 0.94, 0.82, 0.62),
    (-1.75, 0.22, 0.96, 1.04, 0.90, 0.68),
    (-1.45, 0.20, 0.97, 1.08, 0.91, 0.68),
    (-0.80, 0.18, 0.95, 1.44, 0.92, 0.60),
    (-0.28, 0.18, 0.94, 1.48, 0.92, 0.61),
    (-0.18, 0.18, 0.94, 1.48, 0.92, 0.61),
    (0.35, 0.18, 0.93, 1.44, 0.92, 0.60),
    (1.10, 0.20, 0.90, 1.00, 0.91, 0.72),
    (1.75, 0.22, 0.78, 0.88, 0.89, 0.66),
    (2.14, 0.26, 0.64, 0.72, 0.78, 0.56),
    (2.22, 0.34, 0.54, 0.58, 0.55, 0.40),
)
_WHEEL_RADIUS, _AXLES = 0.34, (-1.32, 1.38)


def add_car(location: tuple[float, float, float], heading: float = 0.0) -> Object:
    paint = _material("Paint", (0.5, 0.02, 0.02), Metallic=0.3, Roughness=0.35, **{"Coat Weight": 1})
    window, black = _material("Window", (0.01, 0.012, 0.015), Roughness=0.02), _material("Rubber", (0.02,) * 3)
    rings = []
    for x, sill, waist, roof, wide, narrow in _SECTIONS:
        side = [(wide - 0.08, sill), (wide, sill + 0.12), (wide, waist - 0.1), (wide - 0.04, waist)]
        side += [(narrow + 0.04, roof - 0.05), (narrow - 0.06, roof)]
        rings.append([(x, y, z) for y, z in side] + [(x, -y, z) for y, z in reversed(side)])
    count, last = len(rings[0]), len(rings) - 1
    corners = (0, 0), (1, 0), (1, 1), (0, 1)
    faces = [[(i + a) * count + (j + b) % count for a, b in corners[::-1]] for i in range(last) for j in range(count)]
    mesh = bpy.data.meshes.new("Car")
    mesh.from_pydata(np.concatenate(rings), [], [*faces, range(count)[::-1], range(last * count, (last + 1) * count)])
    car = _object("Car", mesh, paint)
    mesh.materials.append(window)
    mesh.materials.append(black)
    for face in mesh.polygons[: len(faces)]:
        ring, place = divmod(face.index, count)
        is_glass = (place in (3, 7) and ring in (3, 4, 6, 7)) or (place == 5 and ring in (3, 7))
        face.material_index = 1 if is_glass else 2 if place == count - 1 else 0
    car.modifiers.new("Smooth", "SUBSURF").render_levels = car.modifiers["Smooth"].levels = 3
    steel = _material("Steel", (0.8,) * 3, Metallic=1, Roughness=0.25)
    for x in _AXLES:
        arch = _cylinder("Arch", _WHEEL_RADIUS + 0.06, 2.2, (x, 0, _WHEEL_RADIUS), black, car)
        arch.hide_render = arch.hide_viewport = True
        cut = car.modifiers.new("Arch", "BOOLEAN")
        cut.object, cut.material_mode = arch, "TRANSFER"
        _cylinder("Axle", 0.3, 1.3, (x, 0, 0.48), black, car)
        for y in -1, 1:
            _cylinder("Tyre", _WHEEL_RADIUS, 0.24, (x, 0.79 * y, _WHEEL_RADIUS), black, car, bevel=0.05)
            for spoke in range(5):
                _box("Spoke", (0.47, 0.02, 0.04), (x, 0.91 * y, _WHEEL_RADIUS), steel, car).rotation_euler.y = (
                    spoke * 0.628
                )
    car.modifiers.new("Creases", "EDGE_SPLIT")
    for y in -0.56, 0.56:
        _box("Headlight", (0.2, 0.3, 0.08), (2.0, y, 0.63), steel, car).rotation_euler.z = 0.6 * y
        _box("Tail Light", (0.14, 0.34, 0.08), (-2.05, y * 0.9, 0.8), window, car)
    _box("Grille", (0.1, 0.8, 0.14), (2.18, 0, 0.44), black, car)
    car.location, car.rotation_euler.z = location, heading
    return car


def add_chrome_ball(location: tuple[float, float, float], radius: float = 0.6) -> Object:
    mesh, shape = bpy.data.meshes.new("Ball"), bmesh.new()
    bmesh.ops.create_uvsphere(shape, u_segments=64, v_segments=32, radius=radius)
    shape.to_mesh(mesh)
    ball = _object("Ball", mesh, _material("Chrome", (0.9,) * 3, Metallic=1, Roughness=0))
    ball.location = location[0], location[1], location[2] + radius
    return ball


def add_shelter(location: tuple[float, float, float], heading: float = 0.0) -> Object:
    frame = _material("Frame", (0.08, 0.09, 0.1), Metallic=0.6, Roughness=0.4)
    glass = _material("Glass", (0.93, 1, 0.97), Roughness=0, **{"Transmission Weight": 1})
    shelter = _object("Shelter", None, None)
    _box("Roof", (3.3, 1.6, 0.08), (0, 0, 2.4), frame, shelter)
    _box("Bench", (2.0, 0.35, 0.05), (0, 0.4, 0.48), _material("Wood", (0.35, 0.18, 0.07)), shelter)
    _box("Back", (2.94, 0.012, 2.1), (0, 0.65, 1.25), glass, shelter)
    for x in -1.5, 1.5:
        _box("Side", (0.012, 1.24, 2.1), (x, 0, 1.25), glass, shelter)
        _box("Leg", (0.05, 0.3, 0.46), (x / 2, 0.4, 0.23), frame, shelter)
        for y in -0.65, 0.65:
            _box("Post", (0.06, 0.06, 2.4), (x, y, 1.2), frame, shelter)
    shelter.location, shelter.rotation_euler.z = location, heading
    return shelter


def _material(name: str, colour: tuple[float, ...], **inputs: float) -> Material:
    material = bpy.data.materials.new(name)
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    for socket, value in {"Base Color": (*colour, 1), **inputs}.items():
        material.node_tree.nodes["Principled BSDF"].inputs[socket].default_value = value
    return material


def _object(name: str, mesh: bpy.types.Mesh | None, material: Material | None, parent: Object | None = None) -> Object:
    obj = bpy.data.objects.new(name, mesh)
    obj.parent = parent
    bpy.context.scene.collection.objects.link(obj)
    if mesh:
        mesh.materials.append(material)
        mesh.shade_smooth()
        mesh.set_sharp_from_angle(angle=math.pi if name == "Car" else 0.7)
    return obj


def _box(name: str, size: tuple[float, ...], location: tuple[float, ...], material: Material, parent: Object) -> Object:
    mesh, shape = bpy.data.meshes.new(name), bmesh.new()
    bmesh.ops.scale(shape, vec=size, verts=bmesh.ops.create_cube(shape, size=1)["verts"])
    shape.to_mesh(mesh)
    box = _object(name, mesh, material, parent)
    box.location = location
    return box


def _cylinder(
    name: str,
    radius: float,
    width: float,
    location: tuple[float, ...],
    material: Material,
    parent: Object,
    bevel: float = 0,
) -> Object:
    mesh, shape = bpy.data.meshes.new(name), bmesh.new()
    bmesh.ops.create_cone(shape, cap_ends=True, segments=48, radius1=radius, radius2=radius, depth=width)
    if bevel:
        rims = [edge for edge in shape.edges if edge.calc_face_angle() > 1]
        bmesh.ops.bevel(shape, geom=rims, offset=bevel, segments=4, profile=0.5, affect="EDGES")
    shape.to_mesh(mesh)
    cylinder = _object(name, mesh, material, parent)
    cylinder.location, cylinder.rotation_euler.x = location, math.pi / 2
    return cylinder

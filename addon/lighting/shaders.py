"""The nodes through which captures light meshes: a material for their surface, and a group for the world.

A ray from a mesh that meets the surface takes its colour from the panorama nearest to where the ray began, so what is
close by is reflected in the right place. One that has come through glass takes it from the camera's own picture. The
numbers and images that change from frame to frame are in nodes with the names below. Every bounce runs these
nodes, so choices are made by Mix Shader, which skips the side that it does not take.
"""

import math
from typing import Any

import bpy
from bpy.types import Material, NodeTree

from budgeted_gs.lighting.terms import MOST_PROBES

from ..nodes import Builder, new_group, new_tree

MATERIAL, WORLD_GROUP, COLOUR_ATTRIBUTE = "Budgeted GS Surface", "Budgeted GS Light", "Light"
PROBES, SKY, GLASS = "Probes", "Sky", "Glass"  # images
IS_LIT, PROBE_COUNT, PROBE_CENTRE = "Is Lit", "Probe Count", "Probe Centre {}"
IS_PLAIN, PLAIN_COLOUR = "Is Plain", "Plain Color"
EYE, GLASS_ROW, GLASS_OFFSETS = "Eye", "Glass Row {}", "Glass Offsets"
_HIDDEN = 1.4, 2.0  # a point this many times as far as what a probe saw there is hidden from that probe
_POLE = 0.004  # of a panorama's height, left out so that filtering does not reach the next panorama


def surface_material() -> Material:
    if existing := bpy.data.materials.get((MATERIAL, None)):
        return existing
    material = bpy.data.materials.new(MATERIAL)
    if hasattr(material, "cycles"):
        material.cycles.emission_sampling = "NONE"  # it is all around, so bounces find it sooner than a search would
    build = Builder(new_tree(material))
    hit, path = build.node("ShaderNodeNewGeometry").outputs, build.node("ShaderNodeLightPath").outputs
    start = build.vectors("MULTIPLY_ADD", hit["Incoming"], path["Ray Length"], hit["Position"])
    centre, number = _nearest_probe(build, start)
    offset = build.vectors("SUBTRACT", hit["Position"], centre)
    seen = _panorama(build, PROBES, offset, number, _number(build, PROBE_COUNT))
    beyond = build.maths("DIVIDE", build.vectors("LENGTH", offset), seen["Alpha"])
    hidden = build.output("ShaderNodeMapRange", beyond, *_HIDDEN)
    own = build.output("ShaderNodeAttribute", attribute_name=COLOUR_ATTRIBUTE)
    light = build.output("ShaderNodeEmission", _mixed(build, hidden, seen["Color"], own))
    from_eye = build.vectors("SUBTRACT", hit["Position"], _vector(build, EYE))
    picture, is_inside = _behind_glass(build, from_eye, _vector(build, GLASS_OFFSETS))
    refracted = build.output(
        "ShaderNodeMixShader", is_inside, light, build.output("ShaderNodeEmission", picture["Color"])
    )
    build.node(
        "ShaderNodeOutputMaterial", build.output("ShaderNodeMixShader", path["Is Transmission Ray"], light, refracted)
    )
    return material


def world_group() -> NodeTree:
    """The camera sees the artist's world alone. Other rays see it through the captures' gaps."""
    if existing := bpy.data.node_groups.get((WORLD_GROUP, None)):
        return existing
    build = Builder(new_group(WORLD_GROUP, "ShaderNodeTree", {"World": ("Shader", None)}, {"World": "Shader"}))
    world, path = build.output("NodeGroupInput"), build.node("ShaderNodeLightPath").outputs
    direction = build.node("ShaderNodeTexCoord").outputs["Generated"]
    sky = _panorama(build, SKY, direction, 0.0, 1.0)
    picture, is_inside = _behind_glass(build, direction, (0, 0, 0))
    is_refracted = build.maths("MULTIPLY", path["Is Transmission Ray"], is_inside)
    is_covered = build.maths("GREATER_THAN", picture["Alpha"], 0.01)  # the picture has the world in it, but coarsely
    cover = build.output("ShaderNodeMix", is_refracted, sky["Alpha"], is_covered, data_type="FLOAT")
    colour = _mixed(build, is_refracted, sky["Color"], build.vectors("SCALE", picture["Color"], is_covered))
    # A world of one colour is added as a number. Mixed in as a shader, it would run all of this for camera rays too.
    colour = _mixed(build, cover, build.vectors("ADD", colour, _vector(build, PLAIN_COLOUR)), colour)
    gaps = build.output(
        "ShaderNodeMixShader", _number(build, IS_PLAIN), build.output("ShaderNodeMixShader", cover, world)
    )
    lit = build.output("ShaderNodeAddShader", gaps, build.output("ShaderNodeBackground", colour))
    is_lit = build.maths("MULTIPLY", _number(build, IS_LIT), build.maths("SUBTRACT", 1.0, path["Is Camera Ray"]))
    build.node("NodeGroupOutput", build.output("ShaderNodeMixShader", is_lit, world, lit))
    return build.tree


def _number(build: Builder, name: str) -> Any:
    socket = build.output("ShaderNodeValue", name=name, label=name)
    socket.default_value = 0
    return socket


def _vector(build: Builder, name: str) -> Any:
    return build.output("ShaderNodeCombineXYZ", name=name, label=name)


def _image(build: Builder, name: str, u: Any, v: Any) -> Any:
    place = build.output("ShaderNodeCombineXYZ", u, v)
    return build.node("ShaderNodeTexImage", place, name=name, label=name, extension="EXTEND").outputs


def _mixed(build: Builder, share: Any, a: Any, b: Any) -> Any:
    return build.output("ShaderNodeMix", share, a, b, data_type="VECTOR")


def _nearest_probe(build: Builder, point: Any) -> tuple[Any, Any]:
    """Its centre and its number."""
    centre, number = _vector(build, PROBE_CENTRE.format(0)), 0.0
    least = build.vectors("DISTANCE", point, centre)
    for other_number in range(1, MOST_PROBES):
        other = _vector(build, PROBE_CENTRE.format(other_number))
        distance = build.vectors("DISTANCE", point, other)
        is_nearer, least = build.maths("LESS_THAN", distance, least), build.maths("MINIMUM", distance, least)
        centre = _mixed(build, is_nearer, centre, other)
        number = build.output("ShaderNodeMix", is_nearer, number, other_number, data_type="FLOAT")
    return centre, number


def _panorama(build: Builder, name: str, direction: Any, number: Any, count: Any) -> Any:
    """From an image of `count` panoramas, one below another."""
    maths = build.maths
    x, y, z = build.node("ShaderNodeSeparateXYZ", build.vectors("NORMALIZE", direction)).outputs
    u = maths("MULTIPLY_ADD", maths("ARCTAN2", y, x), -0.5 / math.pi, 0.5)
    down = build.output("ShaderNodeClamp", maths("DIVIDE", maths("ARCCOSINE", z), math.pi), _POLE, 1 - _POLE)
    return _image(build, name, u, maths("SUBTRACT", 1.0, maths("DIVIDE", maths("ADD", down, number), count)))


def _behind_glass(build: Builder, from_eye: Any, offsets: Any) -> tuple[Any, Any]:
    """The camera's picture in that direction, and whether that lies inside it."""
    maths, rows = build.maths, (_vector(build, GLASS_ROW.format(k)) for k in range(3))
    products = build.output("ShaderNodeCombineXYZ", *(build.vectors("DOT_PRODUCT", row, from_eye) for row in rows))
    x, y, w = build.node("ShaderNodeSeparateXYZ", build.vectors("ADD", products, offsets)).outputs
    u, v = maths("DIVIDE", x, w), maths("DIVIDE", y, w)
    inside = maths("MULTIPLY", maths("COMPARE", u, 0.5, 0.5), maths("COMPARE", v, 0.5, 0.5))
    return _image(build, GLASS, u, v), maths("MULTIPLY", inside, maths("GREATER_THAN", w, 0.0))

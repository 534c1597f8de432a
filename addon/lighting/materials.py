"""How much light a material lets through, read from its nodes. Textures are not looked into."""

from collections.abc import Sequence
from typing import NamedTuple

from bpy.types import Material, Node, NodeSocket

from .. import nodes

_GLASS_PASSES = 0.92  # of the light, at one face


class Clarity(NamedTuple):
    opacity: float = 1.0  # of one face
    refracts: bool = False


def clarity_of(material: Material | None) -> Clarity:
    """A material that is only a volume has no surface to stop light."""
    output = tree.get_output_node("CYCLES") if material and (tree := nodes.tree_of(material)) else None
    return _of_socket(output.inputs["Surface"], ()) if output else Clarity()


def _of_socket(socket: NodeSocket, groups: Sequence[Node]) -> Clarity:
    """`groups` are the group nodes that the socket lies within."""
    if not socket.links:
        return Clarity(0.0)
    node, source = socket.links[0].from_node, socket.links[0].from_socket
    match node.type:
        case "BSDF_TRANSPARENT":
            return Clarity(1 - sum(node.inputs["Color"].default_value[:3]) / 3)
        case "BSDF_GLASS" | "BSDF_REFRACTION":
            return Clarity(1 - _GLASS_PASSES, True)
        case "BSDF_PRINCIPLED":
            alpha, weight = node.inputs["Alpha"], node.inputs["Transmission Weight"]
            passing = 0 if weight.is_linked else _GLASS_PASSES * weight.default_value
            return Clarity(
                (1 if alpha.is_linked else alpha.default_value) * (1 - passing), weight.is_linked or passing > 0
            )
        case "MIX_SHADER" | "ADD_SHADER":
            a, b = (_of_socket(one, groups) for one in node.inputs[-2:])
            if node.type == "ADD_SHADER" or node.inputs[0].is_linked:
                return Clarity(max(a.opacity, b.opacity), a.refracts or b.refracts)
            return Clarity(a.opacity + (b.opacity - a.opacity) * node.inputs[0].default_value, a.refracts or b.refracts)
        case "REROUTE":
            return _of_socket(node.inputs[0], groups)
        case "GROUP" if node.node_tree:
            for output in (one for one in node.node_tree.nodes if one.type == "GROUP_OUTPUT" and one.is_active_output):
                return _of_socket(_matching(output.inputs, source), (*groups, node))
        case "GROUP_INPUT" if groups:
            return _of_socket(_matching(groups[-1].inputs, source), groups[:-1])
    return Clarity()


def _matching(sockets: Sequence[NodeSocket], other: NodeSocket) -> NodeSocket:
    return next(socket for socket in sockets if socket.identifier == other.identifier)

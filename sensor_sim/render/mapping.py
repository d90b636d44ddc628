"""Where a point of a surface lies in its texture, as MuJoCo's own renderer has it."""

import math
from typing import Any

import numpy as np

from sensor_sim.compute.lane_memory import gather
from sensor_sim.compute.lanes import Floats, Ints, Vectors, lane, lane_bits, splat, where
from sensor_sim.compute.spatial import Array, add, cross, dot, scale, subtract
from sensor_sim.geometry.tessellation import CAPSULE, CYLINDER
from sensor_sim.render.materials import BOXED, CUBE, ROUND, Appearance
from sensor_sim.render.rays import Hits
from sensor_sim.render.shader import TINY, modulate, shader, turns, unit, vector_of
from sensor_sim.render.textures import Textures, bilinear, filtered, mip_level

Place = tuple[Floats, Floats, Vectors, Vectors]
"""u, v and the gradient of each."""

_X, _Y, _Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
_U, _V = np.arange(2)
_LEVEL = 2 * 128 / 255  # twice the channel of a normal map that tilts neither way
_INSIDE_FACE = 0.49999  # keeps a point on a cube's edge from wrapping round to the opposite one


@shader
def place_on_shape(material: Any, shape: Any, point: Vectors, normal: Vectors) -> tuple[Ints, Place]:
    """The face of the texture and the place in it, where a geom has no coordinates of its own; all in its frame."""
    to_unit = (material.to_unit[0], material.to_unit[1], material.to_unit[2])
    face, point = 0, modulate(point, to_unit)
    if material.layout == CUBE:
        face, place = _on_cube(point)
    elif material.layout == ROUND:
        place = _repeated(material, _on_round_shape(shape, point, normal))
    else:
        place = _repeated(material, _on_box(point, normal, material.layout == BOXED))
    return face, (place[0], place[1], modulate(place[2], to_unit), modulate(place[3], to_unit))


@shader
def place_on_triangle(material: Any, texcoords: Array, hits: Hits, edges: tuple[Vectors, Vectors]) -> Place:
    """By the triangles' own coordinates, in the frame of the `edges` from their first corners."""
    area = cross(edges[0], edges[1])
    dual = scale(area, 1.0 / dot(area, area))
    gradients, row = (cross(edges[1], dual), cross(dual, edges[0])), lane(hits.primitive, 0)
    if lane_bits(hits.primitive != row):
        us, vs = _gathered(texcoords, hits.primitive, _U), _gathered(texcoords, hits.primitive, _V)
    else:
        us, vs = vector_of(texcoords[np.uint32(row), :, _U]), vector_of(texcoords[np.uint32(row), :, _V])
    (u, along_u), (v, along_v) = _coordinate(us, hits, gradients), _coordinate(vs, hits, gradients)
    return _repeated(material, (u, v, along_u, along_v))


@shader
def _gathered(texcoords: Array, rows: Ints, axis: int) -> Vectors:
    return gather(texcoords, (rows, 0, axis)), gather(texcoords, (rows, 1, axis)), gather(texcoords, (rows, 2, axis))


@shader
def _coordinate(at_corners: Vectors, hits: Hits, gradients: tuple[Vectors, Vectors]) -> tuple[Floats, Vectors]:
    to_b, to_c = at_corners[1] - at_corners[0], at_corners[2] - at_corners[0]
    return at_corners[0] + to_b * hits.u + to_c * hits.v, add(scale(gradients[0], to_b), scale(gradients[1], to_c))


@shader
def _repeated(material: Any, place: Place) -> Place:
    (u, v, along_u, along_v), repeat, offset = place, material.repeat, material.offset
    return u * repeat[0] + offset[0], v * repeat[1] + offset[1], scale(along_u, repeat[0]), scale(along_v, repeat[1])


@shader
def paint(textures: Textures, texture: int, face: Ints, place: Place, beam: tuple[Vectors, Vectors, Floats]) -> Vectors:
    """The mean colour under a `beam`: the surface's normal, the ray's direction, and its width [m]."""
    (u, v, along_u, along_v), (normal, direction, width) = place, beam
    cosine = dot(direction, normal)
    stretch = scale(subtract(direction, scale(normal, cosine)), width / max(abs(cosine), 1e-3))
    squares = width * width * dot(along_u, along_u), width * width * dot(along_v, along_v)
    return filtered(textures, texture, face, u, v, squares, (dot(along_u, stretch), dot(along_v, stretch)))


@shader
def bumped_normal(normal: Vectors, place: Place, texel: Vectors) -> Vectors:
    """By a normal map whose red is to the right of the image and whose green is to its top, as in glTF and OpenGL.

    The axes are the gradients of the texture's coordinates (Schüler, 2013), so a mesh needs no tangents.
    """
    right, down = (
        unit(subtract(place[2], scale(normal, dot(place[2], normal)))),
        unit(subtract(place[3], scale(normal, dot(place[3], normal)))),
    )
    aside = subtract(scale(right, 2.0 * texel[0] - _LEVEL), scale(down, 2.0 * texel[1] - _LEVEL))
    bumped = unit(add(aside, scale(normal, max(2.0 * texel[2] - _LEVEL, 0.01))))
    return where(dot(bumped, normal) > 0.0, bumped, normal)  # for NaN, from a degenerate triangle


@shader
def sky_color(appearance: Appearance, direction: Vectors) -> Vectors:
    face, (u, v, _, _) = _on_cube((direction[0], direction[2], -direction[1]))  # a skybox has y up
    textures = appearance.textures
    return bilinear(textures.texels, mip_level(textures, np.int32(appearance.sky), face, splat(0)), u, v)


@shader
def _on_box(point: Vectors, normal: Vectors, has_sides: bool) -> Place:
    right, up = where((abs(normal[0]) > 0.5) & has_sides, _Y, _X), where((abs(normal[2]) <= 0.5) & has_sides, _Z, _Y)
    return 0.5 + 0.5 * dot(point, right), 0.5 - 0.5 * dot(point, up), scale(right, 0.5), scale(up, -0.5)


@shader
def _on_round_shape(shape: Any, point: Vectors, normal: Vectors) -> Place:
    x, y, z = point
    radius = math.sqrt(x * x + y * y) + 1e-9
    u, per_turn = turns(y, x), 1.0 / (math.tau * radius * radius)
    along_u = -y * per_turn, x * per_turn, 0.0
    on_side = u, 0.5 - 0.5 * z, along_u, (0.0, 0.0, -0.5)
    if shape.kind == CYLINDER:
        return where(abs(normal[2]) > 0.5, (0.5 + 0.5 * x, 0.5 + 0.5 * y, (0.5, 0.0, 0.0), (0.0, 0.5, 0.0)), on_side)
    start, per_turn_up, z_stretch, height = 0.5, -2.0, 1.0, z
    if shape.kind == CAPSULE:  # each end has the whole image
        start, per_turn_up, z_stretch = 0.0, -4.0, shape.size[2] / shape.size[0]
        height = (z - where(z < 0.0, -1.0, 1.0)) * z_stretch
    northward = (-height * x / radius, -height * y / radius, radius * z_stretch)
    on_ball = u, start + per_turn_up * turns(height, radius), along_u, scale(northward, per_turn_up / math.tau)
    return where((abs(z) <= 1.0) & (shape.kind == CAPSULE), on_side, on_ball)


@shader
def _on_cube(point: Vectors) -> tuple[Ints, Place]:
    """OpenGL's cube mapping, with the face that it chooses."""
    x, y, z = point
    is_x, is_y = abs(x) >= max(abs(y), abs(z)), abs(y) >= abs(z)
    reach = where(is_x, x, where(is_y, y, z))
    gain, signed = _INSIDE_FACE / (abs(reach) + TINY), _INSIDE_FACE / (reach + TINY)
    right = where(is_x, (0.0, 0.0, -signed), (where(is_y, gain, signed), 0.0, 0.0))
    down = where(is_x, (0.0, -gain, 0.0), where(is_y, (0.0, 0.0, signed), (0.0, -gain, 0.0)))
    face = where(is_x, 0, where(is_y, 2, 4)) + where(reach < 0.0, 1, 0)
    return face, (0.5 + dot(point, right), 0.5 + dot(point, down), right, down)

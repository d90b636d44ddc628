"""What a ray found where it hit: all that shading needs."""

from typing import NamedTuple

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Vector, cross, dot, lerp, norm, scale, subtract
from sensor_sim.geometry.affine import (
    blend,
    frame_at,
    frame_of,
    knots_around,
    row_at,
    turn_to_local,
    turn_to_parent,
)
from sensor_sim.geometry.rays.analytic import shape_normal
from sensor_sim.geometry.rays.scene import FLEX_PART, Scene, geom_of


class Surface(NamedTuple):
    geom: int
    normal: Vector  # smooth, unit, in the world frame, on the side that the ray came from
    face_normal: Vector  # the same for the flat triangle
    local_point: Vector  # in the geom's frame; a flex's is the world
    local_normal: Vector  # smooth, unit, outward, in the geom's frame
    texcoord: tuple[float, float]  # 0 where the model gives none


@kernel(**INLINE)
def surface_at(
    scene: Scene, primitive: int, u: float, v: float, point: Vector, direction: Vector, time: float
) -> Surface:
    """The surface at the world `point` where a ray hit `primitive`. Inlined, so fields left unread cost nothing."""
    geom, weights = geom_of(scene, primitive), (1.0 - u - v, u * 1.0, v * 1.0)
    shape = scene.shapes[geom]
    row, geom_in_part = primitive + shape.to_row, frame_of(shape.frame)
    corners = scene.primitives[row]
    is_flex = shape.part == FLEX_PART
    part = geom_in_part if is_flex else frame_at(scene.frames[shape.part], scene.knot_counts[shape.part], time)
    local_point = turn_to_local(geom_in_part, subtract(turn_to_local(part, subtract(point, part[3])), geom_in_part[3]))
    if corners[0] < 0:
        smooth = flat = turn_to_parent(geom_in_part, shape_normal(shape, local_point))
    elif is_flex:
        a, b, c = flex_triangle(scene, row, time)
        flat, normals = cross(subtract(b, a), subtract(c, a)), scene.flex_normals
        smooth = blend(row_at(normals, corners[0]), row_at(normals, corners[1]), row_at(normals, corners[2]), weights)
    else:
        a, b, c = rigid_triangle(scene, row)
        flat, normals = cross(subtract(b, a), subtract(c, a)), scene.normals[row]
        smooth = blend(row_at(normals, 0), row_at(normals, 1), row_at(normals, 2), weights)
        if shape.to_row:
            smooth, flat = turn_to_parent(geom_in_part, smooth), turn_to_parent(geom_in_part, flat)
    normal, face_normal = turn_to_parent(part, smooth), turn_to_parent(part, flat)
    side = -1.0 if dot(face_normal, direction) > 0.0 else 1.0
    per_length, texcoords = 1.0 / norm(normal), scene.texcoords[row]
    return Surface(
        geom,
        scale(normal, side * per_length),
        scale(face_normal, side / norm(face_normal)),
        local_point,
        scale(turn_to_local(geom_in_part, smooth), per_length),
        (
            dot((texcoords[0, 0], texcoords[1, 0], texcoords[2, 0]), weights),
            dot((texcoords[0, 1], texcoords[1, 1], texcoords[2, 1]), weights),
        ),
    )


@kernel(**INLINE)
def rigid_triangle(scene: Scene, row: int) -> tuple[Vector, Vector, Vector]:
    """A triangle's corners in its part's frame or, if it is a shared mesh's, in that mesh's."""
    vertices, corners = scene.vertices, scene.primitives[row]
    return row_at(vertices, corners[0]), row_at(vertices, corners[1]), row_at(vertices, corners[2])


@kernel(**INLINE)
def flex_triangle(scene: Scene, primitive: int, time: float) -> tuple[Vector, Vector, Vector]:
    """A flex triangle's corners in the world frame."""
    before, after, fraction = knots_around(len(scene.flex_vertices), time)
    start, end, corners = scene.flex_vertices[before], scene.flex_vertices[after], scene.primitives[primitive]
    return (
        lerp(row_at(start, corners[0]), row_at(end, corners[0]), fraction),
        lerp(row_at(start, corners[1]), row_at(end, corners[1]), fraction),
        lerp(row_at(start, corners[2]), row_at(end, corners[2]), fraction),
    )

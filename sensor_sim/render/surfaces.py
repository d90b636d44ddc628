"""From a packet's hits to the normal and the material at each."""

from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.lane_memory import gather
from sensor_sim.compute.lanes import Floats, Ints, Mask, Vectors, lane, lane_bits, lowest_bit, splat, where
from sensor_sim.compute.spatial import Array, add, cross, dot, scale, subtract
from sensor_sim.geometry.affine import blend, frame_of, knots_around, turn_to_local, turn_to_parent
from sensor_sim.geometry.rays.analytic import shape_normal
from sensor_sim.geometry.rays.scene import FLEX_PART, MISS, Scene, geom_of, is_analytic
from sensor_sim.render.mapping import Place, bumped_normal, paint, place_on_shape, place_on_triangle, sky_color
from sensor_sim.render.materials import COLOR, METAL, NO_LAYER, NO_SKY, NORMAL, PER_VERTEX, ROUGHNESS, Appearance
from sensor_sim.render.rays import Hits, Rays, frames_at
from sensor_sim.render.shader import BLACK, modulate, shader, unit, vector_of
from sensor_sim.render.textures import Textures

NO_GEOM = np.int32(-1)
_LEAST_LIFT, _LIFT_PER_METRE = 5e-5, 4e-6  # well above the rounding of a point in single precision


class Finish(NamedTuple):
    """As in `materials.MATERIAL`."""

    opacity: Floats
    specular: Floats
    shininess: Floats
    reflectance: Floats
    metallic: Floats
    roughness: Floats
    has_microfacets: Mask  # where a map gives its roughness or metal


class Surfaces(NamedTuple):
    """A miss has no normal, and glows with the sky."""

    geom: Ints
    point: Vectors
    normal: Vectors  # smooth, unit, in the world, on the side that the ray came from
    bumped: Vectors  # the same, as a normal map tilts it
    lift: Vectors  # takes the point just clear of its surface, to that side
    color: Vectors
    glow: Vectors
    finish: Finish


@shader
def find_surfaces(scene: Scene, appearance: Appearance, rays: Rays, hits: Hits, beam_width: Floats) -> Surfaces:
    """Textures are averaged over `beam_width` [m]. The lanes are taken a geom at a time."""
    point, nothing = add(rays.origin, scale(rays.direction, hits.distance)), splat(BLACK)
    sky = nothing
    if appearance.sky != NO_SKY and lane_bits((hits.primitive == MISS) & (rays.far > 0.0)):
        sky = where(rays.far > 0.0, sky_color(appearance, rays.direction), nothing)
    finish = splat(Finish(1.0, 0.0, 1.0, 0.0, 0.0, 0.0, False))
    surfaces = Surfaces(splat(NO_GEOM), point, nothing, nothing, nothing, sky, sky, finish)
    is_pending = hits.primitive != MISS
    while lane_bits(is_pending):
        first = lane(hits.primitive, lowest_bit(lane_bits(is_pending)))
        geom, is_mesh = geom_of(scene, first), not is_analytic(scene, first)
        shape = scene.shapes[np.uint32(geom)]
        is_on_geom = (hits.primitive >= shape.first) & (hits.primitive < shape.end)
        own = Hits(hits.distance, where(is_on_geom, hits.primitive, first) + shape.to_row, hits.u, hits.v)
        found = _on_geom(scene, appearance, geom, is_mesh, is_on_geom, rays, own, point, beam_width)
        if not lane_bits(is_on_geom ^ splat(True)):
            return found
        surfaces, is_pending = where(is_on_geom, found, surfaces), is_pending ^ is_on_geom
    return surfaces


@shader
def _on_geom(
    scene: Scene,
    appearance: Appearance,
    geom: int,
    is_mesh: bool,
    is_wanted: Mask,
    rays: Rays,
    hits: Hits,
    point: Vectors,
    beam_width: Floats,
) -> Surfaces:
    """`hits` name rows."""
    shape, material = scene.shapes[np.uint32(geom)], appearance.materials[np.uint32(geom)]
    frame = _frame_in_world(scene, shape, not is_mesh or shape.to_row != 0, rays.time)
    if is_mesh:
        edges, smooth = _triangles(scene, shape.part == FLEX_PART, hits, lane(rays.time, 0) * 1.0)
        edges = turn_to_parent(frame, edges[0]), turn_to_parent(frame, edges[1])
        smooth, flat = unit(turn_to_parent(frame, smooth)), unit(cross(edges[0], edges[1]))
    else:
        smooth = flat = unit(
            turn_to_parent(frame, shape_normal(shape, turn_to_local(frame, subtract(point, frame[3]))))
        )
        edges = flat, flat
    color, glow, finish, bumped = vector_of(material.color), splat(BLACK), splat(_finish_of(material)), smooth
    if material.layer_count:
        if material.layout == PER_VERTEX:
            face, place = splat(0), place_on_triangle(material, scene.texcoords, hits, edges)
        else:
            own = _frame_in_world(scene, shape, True, rays.time) if is_mesh else frame
            local_point, local_normal = turn_to_local(own, subtract(point, own[3])), turn_to_local(own, smooth)
            face, (u, v, along_u, along_v) = splat(place_on_shape(material, shape, local_point, local_normal))
            place = u, v, turn_to_parent(own, along_u), turn_to_parent(own, along_v)
        beam = smooth, rays.direction, where(is_wanted, beam_width, 0.0)
        color, bumped, glow, finish = _layers(appearance.textures, material, face, place, beam, finish)
    side = where(dot(flat, rays.direction) > 0.0, -1.0, 1.0)
    clearance = _LEAST_LIFT + _LIFT_PER_METRE * (abs(point[0]) + abs(point[1]) + abs(point[2]) + hits.distance)
    normals = scale(smooth, side), scale(bumped, side), scale(flat, side * clearance)
    return Surfaces(splat(geom), point, *normals, color, add(glow, scale(color, material.emission)), finish)


@shader
def _frame_in_world(scene: Scene, shape: Any, is_own: bool, time: Floats) -> Any:
    """The geom's own frame, or else that of the part that carries it, which for a flex is the world's."""
    if shape.part == FLEX_PART:
        return splat(frame_of(shape.frame))
    knots, count = scene.frames[np.uint32(shape.part)], scene.knot_counts[np.uint32(shape.part)] + 0
    if not is_own:
        return frames_at(knots, count, time)
    if count == 1:  # It is the same in all lanes, and so is worked out once.
        return splat(_joined(frame_of(knots[0]), frame_of(shape.frame)))
    return _joined(frames_at(knots, count, time), splat(frame_of(shape.frame)))


@shader
def _joined(parent: Any, child: Any) -> Any:
    x, y, z = turn_to_parent(parent, child[0]), turn_to_parent(parent, child[1]), turn_to_parent(parent, child[2])
    return x, y, z, add(parent[3], turn_to_parent(parent, child[3]))


@shader
def _layers(
    textures: Textures, material: Any, face: Ints, place: Place, beam: tuple[Vectors, Vectors, Floats], finish: Finish
) -> tuple[Vectors, Vectors, Vectors, Finish]:
    """The colour, the normal, the glow and the finish. Roughness is a map's green and metal its blue, as in glTF."""
    color, normal, glow, texel = vector_of(material.color), beam[0], splat(BLACK), splat(BLACK)
    metallic, roughness, last = finish.metallic, finish.roughness, NO_LAYER
    for layer in range(material.layer_count):
        texture = material.layers[layer]
        if texture == NO_LAYER:
            continue
        if texture != last:
            texel, last = paint(textures, texture, face, place, beam), texture
        if layer == COLOR:
            color = modulate(color, texel)
        elif layer == NORMAL:
            normal = bumped_normal(normal, place, texel)
        elif layer == ROUGHNESS:
            roughness = material.map_gains[0] * texel[1]
        elif layer == METAL:
            metallic = material.map_gains[1] * texel[2]
        else:
            glow = texel
    plain = finish.opacity, finish.specular, finish.shininess, finish.reflectance
    return color, normal, glow, Finish(*plain, metallic, roughness, finish.has_microfacets)


@shader
def _finish_of(material: Any) -> Finish:
    has_microfacets = material.layers[ROUGHNESS] != NO_LAYER or material.layers[METAL] != NO_LAYER
    gloss = material.reflectance, material.metallic, material.roughness, has_microfacets
    return Finish(material.opacity, material.specular, material.shininess, *gloss)


@shader
def _triangles(scene: Scene, is_flex: bool, hits: Hits, time: float) -> tuple[tuple[Vectors, Vectors], Vectors]:
    """The edges from each triangle's first corner, and the smooth normal, of any length."""
    a = b = c = normal_a = normal_b = normal_c = splat(BLACK)
    if is_flex or lane_bits(hits.primitive != lane(hits.primitive, 0)):
        before, after, fraction = knots_around(len(scene.flex_vertices), time)
        vertices = scene.flex_vertices[after if fraction > 0.5 else before] if is_flex else scene.vertices
        for corner in range(3):
            vertex = gather(scene.primitives, (hits.primitive, corner))
            a, b, c = b, c, _rows(vertices, vertex)
            normal = _rows(scene.flex_normals, vertex) if is_flex else _rows(scene.normals[:, corner], hits.primitive)
            normal_a, normal_b, normal_c = normal_b, normal_c, normal
    else:  # Most packets lie on one triangle, which is much quicker to read once.
        row = np.uint32(lane(hits.primitive, 0))
        for corner in range(3):
            a, b, c = b, c, vector_of(scene.vertices[np.uint32(scene.primitives[row, corner])])
            normal_a, normal_b, normal_c = normal_b, normal_c, vector_of(scene.normals[row, corner])
    smooth = blend(normal_a, normal_b, normal_c, (1.0 - hits.u - hits.v, hits.u, hits.v))
    return (subtract(b, a), subtract(c, a)), smooth


@shader
def _rows(table: Array, index: Ints) -> Vectors:
    return gather(table, (index, 0)), gather(table, (index, 1)), gather(table, (index, 2))


@shader
def opacity_after(surfaces: Surfaces, entered: Ints) -> Floats:
    """A transparent geom tints a ray once, as it enters, so the far side of the geom `entered` is clear."""
    return where((surfaces.geom == entered) & (entered != NO_GEOM), 0.0, surfaces.finish.opacity)

"""MuJoCo's Phong model of what lights do to a surface, with traced shadows."""

from typing import Any

from sensor_sim.compute.lanes import Floats, Vectors, lane_bits, splat, where
from sensor_sim.compute.spatial import Array, add, dot, scale, subtract
from sensor_sim.geometry.rays.scene import MISS, Scene
from sensor_sim.render.culling import Boxes
from sensor_sim.render.rays import Rays, cast_rays
from sensor_sim.render.shader import BLACK, TINY, modulate, power, shader, unit
from sensor_sim.render.surfaces import Surfaces

_TOO_DIM_TO_SHADOW = 1e-4
_NO_HIGHLIGHT = 8.0  # at which it has faded to below exp(-8), a tenth of an 8-bit level
_SUN_DISTANCE = 1e4  # m


@shader
def lit_color(
    scene: Scene,
    boxes: Boxes,
    lights: Array,
    rays: Rays,
    surfaces: Surfaces,
    phong: tuple[Vectors, Floats, Floats],
    jitter: Vectors | None,
) -> Vectors:
    """What the rays bring back from surfaces with the albedo, specular share and shininess in `phong`.

    `jitter`, in the unit ball, picks a point of each bulb other than its centre.
    """
    color, (albedo, specular, shininess), normal = splat(BLACK), phong, surfaces.normal
    for index in range(len(lights)):
        light = lights[index]
        toward, distance, share = _light_ray(light, surfaces.point, jitter)
        color = add(color, scale(modulate(_vector(light.ambient), albedo), share))
        facing = dot(normal, toward)
        direct = scale(modulate(_vector(light.diffuse), albedo), facing)
        if light.specular[0] + light.specular[1] + light.specular[2] > 0.0:
            cosine = max(dot(normal, unit(subtract(toward, rays.direction))), 0.0)
            if lane_bits(((1.0 - cosine) * shininess < _NO_HIGHLIGHT) & (specular > 0.0)):
                direct = add(direct, scale(_vector(light.specular), specular * power(cosine, shininess)))
        share = where(facing > 0.0, share, 0.0)
        is_lit = share * (direct[0] + direct[1] + direct[2]) > _TOO_DIM_TO_SHADOW
        if light.casts_shadow and lane_bits(is_lit):
            start, far = add(surfaces.point, surfaces.lift), where(is_lit, distance, 0.0)
            blockers = cast_rays(scene, boxes, Rays(start, toward, splat(0.0), far, rays.time), index)
            share = where(blockers.primitive == MISS, share, 0.0)
        color = add(color, scale(direct, share))
    return color


@shader
def _vector(values: Array) -> Vectors:
    return splat((values[0], values[1], values[2]))


@shader
def _light_ray(light: Any, point: Vectors, jitter: Vectors | None) -> tuple[Vectors, Floats, Floats]:
    """The unit vector from a point to a light, its distance, and the share of its brightness that arrives.

    A directional light's radius is an angle.
    """
    axis = _vector(light.direction)
    offset = (-axis[0], -axis[1], -axis[2]) if light.is_directional else subtract(_vector(light.position), point)
    if jitter is not None:
        offset = add(offset, scale(jitter, splat(light.radius)))
    if light.is_directional:
        return (offset if jitter is None else unit(offset)), splat(_SUN_DISTANCE), splat(1.0)
    toward = unit(offset)
    distance, cosine = dot(offset, toward), -dot(toward, axis)
    constant, linear, quadratic = _vector(light.attenuation)
    share = where(
        cosine >= light.cutoff_cosine, 1.0 / (constant + distance * (linear + distance * quadratic) + TINY), 0.0
    )
    if light.exponent > 0.0 and lane_bits(share > 0.0):
        share = share * power(max(cosine, 0.0), splat(light.exponent))
    return toward, distance, share

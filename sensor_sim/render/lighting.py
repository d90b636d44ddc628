"""What lights do to a surface: MuJoCo's Blinn-Phong model, with shadows, and with what a material's maps add."""

import math
from typing import Any, NamedTuple

from sensor_sim.compute.lanes import Floats, Vectors, lane_bits, splat, where
from sensor_sim.compute.spatial import add, dot, lerp, scale, subtract
from sensor_sim.geometry.rays.scene import Scene
from sensor_sim.render.bounce_grid import bounced_light
from sensor_sim.render.light_buffer import BULB
from sensor_sim.render.lights import GAMMA, Lighting
from sensor_sim.render.rays import Rays
from sensor_sim.render.shader import BLACK, TINY, modulate, power, roots, shader, unit, vector_of
from sensor_sim.render.shadows import is_shaded
from sensor_sim.render.surfaces import NO_GEOM, Surfaces

_TOO_DIM_TO_SHADOW = 1e-4
_NO_HIGHLIGHT = 8.0  # at which it has faded to below exp(-8), a tenth of an 8-bit level
_SUN_DISTANCE = 1e4  # m
_HEAD_ON_REFLECTANCE = (0.04, 0.04, 0.04)  # of what is no metal, as in glTF
_SMOOTHEST = 0.15  # A smoother surface's highlight from a point would fall between the pixels.


class Response(NamedTuple):
    """How surfaces pass light on."""

    albedo: Vectors
    matte: Floats  # the share of the albedo that scatters light which comes straight from a lamp
    specular: Floats  # the share of a light's specular colour in the highlight
    shininess: Floats
    sheen: Vectors  # the share of its diffuse colour there, for microfacets


@shader
def shaded_color(scene: Scene, lighting: Lighting, rays: Rays, surfaces: Surfaces) -> Vectors:
    """The displayed colour of the surfaces, with their own glow."""
    has_bounces = len(lighting.bounces.nodes) > 0
    response = response_of(surfaces, has_bounces)
    light = lit_color(scene, lighting, rays, surfaces, response, None)
    if not has_bounces:
        return add(light, surfaces.glow)
    # A bump faces where no patch of its wall does, and would get the light of those behind the wall.
    bounced = modulate(response.albedo, bounced_light(lighting.bounces, surfaces.point, surfaces.normal))
    return roots(add(add(light, bounced), modulate(surfaces.glow, surfaces.glow)))


@shader
def response_of(surfaces: Surfaces, is_linear: bool) -> Response:
    """To displayed levels, or to light itself.

    A surface with a roughness or metal map has Blinn's microfacets, with the exponent that matches its roughness
    (Walter et al., 2007), and a highlight that holds the same light however wide it is.
    """
    finish, albedo = surfaces.finish, where(surfaces.geom == NO_GEOM, BLACK, surfaces.color)
    specular, shininess = finish.specular, finish.shininess
    if is_linear:
        albedo, specular, shininess = modulate(albedo, albedo), specular * specular, shininess * GAMMA
    response = Response(albedo, splat(1.0), specular, shininess, splat(BLACK))
    if lane_bits(finish.has_microfacets):
        slope = max(finish.roughness, _SMOOTHEST) * max(finish.roughness, _SMOOTHEST)
        exponent = max(2.0 / (slope * slope) - 2.0, 1.0)
        sheen = scale(lerp(splat(_HEAD_ON_REFLECTANCE), albedo, finish.metallic), 0.125 * exponent + 1.0)
        microfacets = Response(albedo, 1.0 - finish.metallic, splat(0.0), exponent, sheen)
        response = where(finish.has_microfacets, microfacets, response)
    return response


@shader
def lit_color(
    scene: Scene,
    lighting: Lighting,
    rays: Rays,
    surfaces: Surfaces,
    response: Response,
    jitter: Vectors | None,
) -> Vectors:
    """What the rays bring back from the lights. `jitter`, in the unit ball, picks a point of each bulb."""
    start, normal, (albedo, matte, specular, shininess, sheen) = (
        add(surfaces.point, surfaces.lift),
        surfaces.bumped,
        response,
    )
    ambient = diffuse = highlights = splat(BLACK)
    has_sheen = sheen[0] + sheen[1] + sheen[2] > 0.0
    is_shiny = (specular > 0.0) | has_sheen
    for index in range(len(lighting.table)):
        light = lighting.table[index]
        toward, distance, share = _light_ray(light, start, jitter)
        if _is_on(light.ambient):
            ambient = add(ambient, scale(vector_of(light.ambient), share))
        if not (_is_on(light.diffuse) or _is_on(light.specular)):
            continue
        facing = dot(normal, toward)
        is_lit = (facing > 0.0) & (share > 0.0)
        if not lane_bits(is_lit):
            continue
        if light.casts_shadow:
            brightness = light.diffuse[0] + light.diffuse[1] + light.diffuse[2]
            brightness += light.specular[0] + light.specular[1] + light.specular[2]
            far = where(is_lit & (share * brightness > _TOO_DIM_TO_SHADOW), distance - BULB, 0.0)
            to_light = Rays(start, toward, splat(0.0), max(0.0, far), rays.time)
            is_lit = is_lit ^ is_shaded(scene, lighting, index, to_light, jitter is None)
        share = where(is_lit, share, 0.0)
        diffuse = add(diffuse, scale(vector_of(light.diffuse), facing * share))
        if lane_bits(is_lit & is_shiny):
            cosine = max(dot(normal, unit(subtract(toward, rays.direction))), 0.0)
            is_in_highlight = is_shiny & ((1.0 - cosine) * shininess < _NO_HIGHLIGHT)
            if lane_bits(is_in_highlight):
                color = scale(vector_of(light.specular), specular)
                if lane_bits(has_sheen):
                    color = add(color, scale(modulate(vector_of(light.diffuse), sheen), facing))
                highlights = add(
                    highlights, scale(color, where(is_in_highlight, share * power(cosine, shininess), 0.0))
                )
    return add(modulate(albedo, add(ambient, scale(diffuse, matte))), highlights)


@shader
def _is_on(color: Any) -> bool:
    return color[0] != 0.0 or color[1] != 0.0 or color[2] != 0.0


@shader
def _light_ray(light: Any, point: Vectors, jitter: Vectors | None) -> tuple[Vectors, Floats, Floats]:
    """The unit vector from a point to a light, its distance, and the share of its brightness that arrives.

    A directional light's radius is an angle.
    """
    axis = vector_of(light.direction)
    offset = (-axis[0], -axis[1], -axis[2]) if light.is_directional else subtract(vector_of(light.position), point)
    if jitter is not None:
        offset = add(offset, scale(jitter, splat(light.radius)))
    if light.is_directional:
        return (offset if jitter is None else unit(offset)), splat(_SUN_DISTANCE), splat(1.0)
    square = dot(offset, offset) + TINY * TINY
    per_distance = 1.0 / math.sqrt(square)
    toward, distance = scale(offset, per_distance), square * per_distance
    constant, linear, quadratic = vector_of(light.attenuation)
    share = 1.0 / (constant + TINY + distance * linear + square * quadratic)
    if light.cutoff_cosine >= -1.0:
        cosine = -dot(toward, axis)
        share = where(cosine >= light.cutoff_cosine, share, 0.0)
        if light.exponent > 0.0 and lane_bits(share > 0.0):
            share = share * power(max(cosine, 0.0), splat(light.exponent))
    return toward, distance, share

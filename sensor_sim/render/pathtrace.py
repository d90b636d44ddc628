"""The `pathtrace` renderer: soft shadows, light that bounces, glossy and glowing materials, and a thin lens.

Light adds up as the square of the colours that a model gives and an image shows, which is close to sRGB.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INNER, kernel
from sensor_sim.compute.keyed_random import derive, uniform
from sensor_sim.compute.lane_memory import load
from sensor_sim.compute.lanes import Floats, Ints, Mask, Vectors, lane, lane_bits, lane_numbers, splat, where
from sensor_sim.compute.spatial import Vector, add, dot, lerp, scale, subtract
from sensor_sim.geometry.affine import turn_to_parent
from sensor_sim.geometry.rays.packet import LANES, new_lanes
from sensor_sim.render.film import CameraView, Pixels, aim, count_tiles, lens_rays, pixels_of, store_colors
from sensor_sim.render.job import Job, Pass, pixel_job
from sensor_sim.render.lighting import Response, lit_color, response_of
from sensor_sim.render.raycast import GEOMETRY_PASS
from sensor_sim.render.rays import Rays, cast_rays, frames_at
from sensor_sim.render.renderer import Shot
from sensor_sim.render.shader import BLACK, TINY, WHITE, modulate, reflect, roots, shader, unit
from sensor_sim.render.surfaces import NO_GEOM, Surfaces, find_surfaces, opacity_after
from sensor_sim.render.tracer import Tracer

_MOST_PANES = 6  # transparent surfaces that a path may cross, beside its bounces
_SCATTERED_SPREAD = 0.1  # rad: a scattered ray needs only a texture's mean colour

# A path's random choices: those at the camera, and then those at each surface in turn.
_RIGHT, _DOWN, _LENS, _FIRST_SURFACE = np.array([0, 1, 2, 4])
_BULB, _LOBE, _HEADING, _CHOICES_A_SURFACE = 0, 2, 3, 5
# From path to path the first choices move on by these irrational strides, which spreads them more evenly than chance.
_STRIDES = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43]) % 1

_Paths = tuple[Any, Ints, int]
"""What random choices depend on: the frame's seed, the pixels, and which of their paths these are."""


class _PathRecipe(NamedTuple):
    samples: int
    bounces: int
    lens_radius: float
    focus_distance: float
    exposure_share: float
    ambient: Vector  # the light that stands in for the bounces left out


def _draw_rows(job: Job, _boxes: Any, recipe: _PathRecipe, rows: range) -> None:
    _trace_rows(job, recipe, rows.start, rows.stop)


@kernel(_nrt=False)
def _trace_rows(job: Job, recipe: _PathRecipe, first: int, end: int) -> None:
    for row in range(first, end):
        for column in range(count_tiles(job.camera.width)):
            _draw(job, recipe, pixels_of(job.camera, column, row, lane_numbers()))


@shader
def _draw_pixel(index: int, jobs: Job, recipe: _PathRecipe) -> None:
    job, pixel = pixel_job(index, jobs)
    _draw(job, recipe, pixel)


class PathtraceRenderer(Tracer):
    _traces_paths = True

    def _passes(self, shot: Shot) -> list[Pass]:
        settings, ambient = self._settings, tuple(self._illumination.ambient.tolist())
        lens = settings.aperture / 2, settings.focus_distance
        recipe = _PathRecipe(settings.samples, settings.bounces, *lens, shot.exposure_share, ambient)
        rays = 4 * settings.samples * (1 + settings.bounces)
        return [GEOMETRY_PASS, Pass(_draw_rows, _draw_pixel, recipe, rays, ("color",))]


@shader
def _draw(job: Job, recipe: _PathRecipe, pixels: Pixels) -> None:
    total, share = splat(BLACK), np.float32(1.0) / np.float32(recipe.samples)
    for sample in range(recipe.samples):
        paths, age = (job.camera.seed, pixels.number, sample), (np.float32(sample) + 0.5) * share
        rays, spread = _start(job.camera, recipe, pixels, paths, -recipe.exposure_share * age)
        total = add(total, _follow(job, recipe, paths, rays, spread))
    store_colors(job.film, pixels, pixels.is_inside, roots(scale(total, splat(share))))


@shader
def _start(
    view: CameraView, recipe: _PathRecipe, pixels: Pixels, paths: _Paths, time_offset: float
) -> tuple[Rays, Floats]:
    """Through a random point of each pixel and of the lens; with the angle that the pixel spans."""
    optical, spread = lens_rays(view, pixels, _random(paths, _RIGHT) - 0.5, _random(paths, _DOWN) - 0.5)
    rays = aim(view, pixels, optical, spread > 0.0, time_offset)
    if recipe.lens_radius > 0.0:
        x, y = _on_circle(recipe.lens_radius * math.sqrt(_random(paths, _LENS)), _random(paths, _LENS + 1))
        offset = turn_to_parent(frames_at(view.frames, len(view.frames), rays.time), (x, y, splat(0.0)))
        to_focus = scale(rays.direction, rays.near * (recipe.focus_distance / view.near))
        rays = Rays(add(rays.origin, offset), unit(subtract(to_focus, offset)), rays.near, rays.far, rays.time)
    return rays, spread


@shader
def _follow(job: Job, recipe: _PathRecipe, paths: _Paths, rays: Rays, spread: Floats) -> Vectors:
    """The light that the paths gather."""
    total, weight, travelled, bounces, entered = splat(BLACK), splat(WHITE), splat(0.0), splat(0), splat(NO_GEOM)
    for count in range(1 + recipe.bounces + _MOST_PANES):
        choice = _FIRST_SURFACE + count * _CHOICES_A_SURFACE
        hits = cast_rays(job.scene, rays, False)
        travelled = travelled + hits.distance
        surfaces = find_surfaces(job.scene, job.appearance, rays, hits, spread * travelled)
        opacity, in_bulb = opacity_after(surfaces, entered), _random_unit_vector(paths, choice + _BULB)
        light = _light(job, recipe, rays, surfaces, bounces, in_bulb)
        total = add(total, modulate(weight, scale(light, where(rays.far > 0.0, opacity, 0.0))))
        lobe = _random(paths, choice + _LOBE)
        passes = lobe > opacity
        goes_on = (surfaces.geom != NO_GEOM) & (passes | (bounces < recipe.bounces))
        if not lane_bits(goes_on):
            break
        is_glossy = lobe < opacity * _gloss(surfaces)
        heading, tint = _scatter(rays.direction, surfaces, is_glossy, _random_unit_vector(paths, choice + _HEADING))
        origin = add(surfaces.point, scale(surfaces.lift, where(passes, -1.0, 1.0)))
        heading, far, weight = where(
            passes, (rays.direction, rays.far, weight), (heading, math.inf, modulate(weight, tint))
        )
        rays = Rays(origin, heading, splat(0.0), where(goes_on, far, 0.0), rays.time)
        spread = where(passes | is_glossy, spread, _SCATTERED_SPREAD)
        bounces, entered = bounces + where(passes, 0, 1), where(passes, surfaces.geom, NO_GEOM)
    return total


@shader
def _light(job: Job, recipe: _PathRecipe, rays: Rays, surfaces: Surfaces, bounces: Ints, in_bulb: Vectors) -> Vectors:
    """What the surfaces send back along the rays from the lights, and of their own."""
    color, ambient, response = (
        modulate(surfaces.color, surfaces.color),
        splat(recipe.ambient),
        response_of(surfaces, True),
    )
    # After a bounce there are no highlights, or a lone pixel would be white by chance.
    specular, sheen = where(bounces > 0, (0.0, BLACK), (response.specular, response.sheen))
    response = Response(color, 1.0 - _gloss(surfaces), specular, response.shininess, sheen)
    light = lit_color(job.scene, job.lights, rays, surfaces, response, in_bulb)
    light = add(light, modulate(surfaces.glow, surfaces.glow))
    light = where(bounces == recipe.bounces, add(light, modulate(color, ambient)), light)
    open_sky = max(color[0], ambient[0]), max(color[1], ambient[1]), max(color[2], ambient[2])
    return where(surfaces.geom == NO_GEOM, where(bounces > 0, open_sky, color), light)


@shader
def _gloss(surfaces: Surfaces) -> Floats:
    """The share of light that is reflected, and not scattered."""
    return max(surfaces.finish.metallic, surfaces.finish.reflectance)


@shader
def _scatter(direction: Vectors, surfaces: Surfaces, is_glossy: Mask, chance: Vectors) -> tuple[Vectors, Vectors]:
    """Where the paths go on to, and the share of that light which the surfaces pass back."""
    finish, color = surfaces.finish, modulate(surfaces.color, surfaces.color)
    mirrored = add(reflect(direction, surfaces.bumped), scale(chance, finish.roughness * finish.roughness))
    heading = unit(where(is_glossy, mirrored, add(surfaces.bumped, chance)))  # or by Lambert's cosine law
    heading = where(dot(heading, surfaces.lift) > 0.0, heading, reflect(heading, unit(surfaces.lift)))
    return heading, where(is_glossy, lerp(splat(WHITE), color, finish.metallic / (_gloss(surfaces) + TINY)), color)


@shader
def _random(paths: _Paths, choice: int) -> Floats:
    """Uniform in [0, 1]."""
    (seed, pixels, sample), values = paths, new_lanes().values
    for slot in range(LANES):
        values[slot] = _pixel_random(seed, lane(pixels, slot), sample, choice)
    return load(values)


@kernel(**INNER)
def _pixel_random(frame_seed: Any, pixel: int, sample: int, choice: int) -> float:
    seed = derive(frame_seed, pixel + 0)
    if choice >= len(_STRIDES):
        return uniform(derive(seed, choice), sample)
    value = uniform(seed, choice) + sample * _STRIDES[choice]
    return value - int(value)


@shader
def _random_unit_vector(paths: _Paths, choice: int) -> Vectors:
    z = 1.0 - 2.0 * _random(paths, choice)
    x, y = _on_circle(math.sqrt(max(1.0 - z * z, 0.0)), _random(paths, choice + 1))
    return x, y, z


@shader
def _on_circle(radius: Floats, turns: Floats) -> tuple[Floats, Floats]:
    return radius * math.cos(math.tau * turns), radius * math.sin(math.tau * turns)

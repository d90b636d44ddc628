"""The `raycast` renderer: MuJoCo's lighting model, with traced shadows, mirrors and transparency."""

from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import kernel, on_gpu
from sensor_sim.compute.lanes import Floats, Mask, Vectors, lane_bits, lane_numbers, splat, where
from sensor_sim.compute.spatial import Array, add, scale
from sensor_sim.geometry.rays.scene import MISS, RAY_START, Scene
from sensor_sim.render.film import (
    LATER,
    Pixels,
    chosen_pixels,
    count_tiles,
    pixels_of,
    sample_rays,
    store_colors,
    store_depths,
    store_labels,
    store_normals,
)
from sensor_sim.render.job import Job, Pass, pixel_job
from sensor_sim.render.lighting import shaded_color
from sensor_sim.render.raster.boxes import Boxes
from sensor_sim.render.raster.rasteriser import first_hits, load_hits
from sensor_sim.render.rays import Hits, Rays, cast_rays
from sensor_sim.render.renderer import Shot
from sensor_sim.render.shader import BLACK, reflect, shader
from sensor_sim.render.surfaces import NO_GEOM, Surfaces, find_surfaces, opacity_after
from sensor_sim.render.tracer import Tracer

_CENTRE = np.zeros((1, 3), np.float32)
_EDGE_SAMPLES = np.array([[(i - 3.5) / 8, (3 * i % 8 - 3.5) / 8, 0] for i in range(8)], np.float32)
_MOST_SURFACES = 6  # that one ray passes through or bounces off
_TOO_FAINT = 0.02


class _RayRecipe(NamedTuple):
    samples: Array  # (samples, 3): where in the pixel and when. The first gives the channels other than colour.
    reflects: bool


def _draw_rows(job: Job, boxes: Boxes, recipe: _RayRecipe, rows: range) -> None:
    found = first_hits(job.scene, boxes, job.camera, job.film.chosen, recipe.samples, rows)
    _shade_rows(job, recipe, found, rows.start, rows.stop)


@kernel(_nrt=False)
def _shade_rows(job: Job, recipe: _RayRecipe, found: Array, first: int, end: int) -> None:
    for row in range(first, end):
        for column in range(count_tiles(job.camera.width)):
            _draw(job, recipe, pixels_of(job.camera, column, row, lane_numbers()), found[row - first, column])


@shader
def _draw_pixel(index: int, jobs: Job, recipe: _RayRecipe) -> None:
    job, pixel = pixel_job(index, jobs)
    _draw(job, recipe, pixel, 0)


@shader
def _first_hits(_scene: Scene, _rays: Rays, found: Array, sample: int) -> Hits:
    return load_hits(found[sample])


@shader
def _cast_first_ray(scene: Scene, rays: Rays, _found: Any, _sample: int) -> Hits:
    """A GPU's thread has one pixel, and casts its ray."""
    return cast_rays(scene, Rays(rays.origin, rays.direction, splat(RAY_START), rays.far, rays.time), False)


on_gpu(globals(), _first_hits=_cast_first_ray)

GEOMETRY_PASS = Pass(_draw_rows, _draw_pixel, _RayRecipe(_CENTRE, False), 1, ("depth", "segmentation", "normals"))


class RaycastRenderer(Tracer):
    def _passes(self, shot: Shot) -> list[Pass]:
        reflects, samples = self._settings.reflections, self._exposure_samples(shot) if shot.exposure_ns else _CENTRE
        channels = ("color", *GEOMETRY_PASS.channels)
        passes = [Pass(_draw_rows, _draw_pixel, _RayRecipe(samples, reflects), len(samples), channels)]
        if self._settings.antialiasing and not shot.exposure_ns:
            passes.append(Pass(_draw_rows, _draw_pixel, _RayRecipe(_EDGE_SAMPLES, reflects), 2, ("color",), True))
        return passes

    def _exposure_samples(self, shot: Shot) -> Array:
        """Instants evenly spread from the row's own time back to the start of its exposure."""
        count = self._settings.exposure_samples
        samples = np.zeros((count, 3), np.float32)
        samples[:, LATER] = np.linspace(0, -shot.exposure_share, count)
        if self._settings.antialiasing:
            samples[1:, :LATER] = _EDGE_SAMPLES[3 * np.arange(count - 1) % len(_EDGE_SAMPLES), :LATER]
        return samples


@shader
def _draw(job: Job, recipe: _RayRecipe, pixels: Pixels, found: Any) -> None:
    film, samples, total = job.film, recipe.samples, splat(BLACK)
    is_chosen = chosen_pixels(film.chosen, pixels)
    pixels = Pixels(pixels.column, pixels.row, pixels.number, is_chosen)  # The others keep what they have.
    if lane_bits(is_chosen):
        for sample in range(len(samples)):
            rays, cosine, spread = sample_rays(job.camera, pixels, is_chosen, samples[sample])
            hits = _first_hits(job.scene, rays, found, sample)
            is_too_near = (hits.primitive != MISS) & (hits.distance < rays.near)
            if sample == 0 and len(film.depth):
                store_depths(film.depth, pixels, hits, cosine, is_too_near)
            total = add(total, _follow(job, recipe.reflects, pixels, rays, hits, is_too_near, spread, sample == 0))
        if len(film.color):
            store_colors(film, pixels, is_chosen, scale(total, splat(np.float32(1.0) / np.float32(len(samples)))))


@shader
def _follow(
    job: Job, reflects: bool, pixels: Pixels, rays: Rays, hits: Hits, is_open: Mask, spread: Floats, is_first: bool
) -> Vectors:
    """The colour that the rays gather, from their `hits` on. Those that are open must first be cast."""
    scene, appearance, lights, view, film = job
    color, weight, travelled, entered = splat(BLACK), splat(1.0), splat(0.0), splat(NO_GEOM)
    for _ in range(_MOST_SURFACES):
        if lane_bits(is_open):
            open_rays = Rays(rays.origin, rays.direction, rays.near, where(is_open, rays.far, 0.0), rays.time)
            hits = where(is_open, cast_rays(scene, open_rays, False), hits)
        if is_first and len(film.segmentation):
            store_labels(film, pixels, scene, hits)
        if not len(film.color) and not len(film.normals):
            break
        travelled = travelled + hits.distance
        surfaces = find_surfaces(scene, appearance, rays, hits, spread * travelled)
        if is_first and len(film.normals):
            store_normals(film, pixels, view.frames, rays.time, hits, surfaces.normal)
        if not len(film.color):
            break
        finish, opacity = surfaces.finish, opacity_after(surfaces, entered)
        color = add(color, scale(shaded_color(scene, lights, rays, surfaces), weight * opacity))
        weight = weight * where(opacity < 1.0, 1.0 - opacity, finish.reflectance if reflects else splat(0.0))
        if not lane_bits(weight >= _TOO_FAINT):
            break
        rays, entered = _onward(rays, surfaces, opacity, weight), where(opacity < 1.0, surfaces.geom, NO_GEOM)
        is_open, is_first = splat(True), False
    return color


@shader
def _onward(rays: Rays, surfaces: Surfaces, opacity: Floats, weight: Floats) -> Rays:
    """Through transparent surfaces, and off the others."""
    origin = add(surfaces.point, scale(surfaces.lift, where(opacity < 1.0, -1.0, 1.0)))
    direction = where(opacity < 1.0, rays.direction, reflect(rays.direction, surfaces.bumped))
    return Rays(origin, direction, splat(0.0), where(weight >= _TOO_FAINT, rays.far, 0.0), rays.time)

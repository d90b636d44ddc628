"""How much light a surface returns: its reflectivity at that texel, times the cosine of the angle of incidence."""

import math
import weakref
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array, Vector, add, dot, scale, subtract
from sensor_sim.plugin import Blueprint, SurfaceKind
from sensor_sim.plugin.kernels import (
    LANES,
    MISS,
    Frame,
    Scene,
    SceneGeometry,
    frame_of,
    geom_of,
    is_analytic,
    lane_vector,
    shape_normal,
    surface_at,
    turn_to_local,
    turn_to_parent,
)
from sensor_sim.render.mapping import place_on_shape
from sensor_sim.render.materials import MATERIAL, NO_TEXTURE, PER_VERTEX, lay_texture
from sensor_sim.render.shader import unit

GLASS, MIRROR = int(SurfaceKind.GLASS), int(SurfaceKind.MIRROR)

_DARKEST, _BRIGHTEST = 2.0, 100.0  # %: even black paint returns a little
_PENDING = -1.0
_COATING = np.dtype(
    [
        ("first_texel", "i8"),
        ("texels_a_face", "i4"),  # 0 if all faces share one image
        ("width", "i4"),
        ("height", "i4"),
        ("kind", "i4"),
        ("reflectivity", "f4"),  # [%]; of a textured surface, for each level of a texel
        ("least_cosine", "f4"),  # 1 for a retroreflector, which is as bright from any side
        *((name, MATERIAL[name]) for name in MATERIAL.names or ()),  # so that a texture lies as it does for a camera
    ],
    align=True,
)
_GREYS = weakref.WeakKeyDictionary[object, tuple[Array, float]]()


class Coatings(NamedTuple):
    rows: Array  # of _COATING: for each geom, then each flex
    texels: Array  # uint8: the brightness of the textures in use, row by row


def find_coatings(blueprint: Blueprint, geometry: SceneGeometry, by_texel: bool) -> Coatings:
    """A surface that was given no reflectivity has the brightness of its colour and its texture."""
    geoms, flexes, surfaces = blueprint.geoms, blueprint.flexes, blueprint.surfaces
    colors, materials = np.vstack([geoms.color, flexes.color])[:, :3], np.concatenate([geoms.material, flexes.material])
    is_painted = np.isnan(surfaces.reflectivity)
    textures = np.where(is_painted, np.append(blueprint.materials.texture, -1)[materials], -1)
    used = np.unique(textures[textures >= 0]).tolist()
    for texture in used:
        colors[textures == texture] *= blueprint.textures[texture].mean_color
    rows, brightness = np.zeros(len(colors), _COATING), _BRIGHTEST * colors.mean(axis=1)
    rows["kind"], rows["least_cosine"] = surfaces.kind, surfaces.kind == SurfaceKind.RETROREFLECTIVE
    rows["reflectivity"] = np.where(is_painted, brightness.clip(_DARKEST, _BRIGHTEST), 100 * surfaces.reflectivity)
    images, first_texel = tuple(blueprint.textures[texture] for texture in used if by_texel), 0
    for texture, image in zip(used, images, strict=False):
        grey, mean_level = _grey(image)
        height, width = grey.shape if image.kind == "flat" else (grey.shape[1], grey.shape[1])
        for geom in np.flatnonzero(textures == texture).tolist():
            lay_texture(blueprint, geom, materials[geom], row := rows[geom])
            row["first_texel"], row["texels_a_face"] = first_texel, height * width * (len(grey) > height)
            row["width"], row["height"], row["reflectivity"] = width, height, brightness[geom] / (mean_level or 1)
        first_texel += grey.size
    return Coatings(rows, geometry.shared(_joined_greys, images, images))


def _grey(texture: Any) -> tuple[Array, float]:
    """The mean of each texel's channels, and the mean of those."""
    if texture not in _GREYS:
        pixels = texture.pixels
        if pixels.shape[2] < 3:
            grey = pixels[..., 0].copy()
        else:
            grey = np.asarray(Image.fromarray(pixels[..., :3]).convert("L", (1 / 3, 1 / 3, 1 / 3, 0)))
        _GREYS[texture] = grey, float(grey.mean())
    return _GREYS[texture]


def _joined_greys(_geometry: SceneGeometry, textures: tuple[Any, ...]) -> Array:
    return np.concatenate([np.empty(0, np.uint8), *(_grey(texture)[0].ravel() for texture in textures)])


@kernel(**INLINE)
def find_intensities(scene: Scene, packet: Any, coatings: Coatings, intensities: Array) -> None:
    """For each lane of a packet that has been cast; 0 for a miss."""
    for lane in range(LANES):
        intensities[lane] = 0.0 if packet.primitive[lane] == MISS else _PENDING
    for lane in range(LANES):
        if intensities[lane] == _PENDING:
            primitive = packet.primitive[lane]
            geom = geom_of(scene, primitive)
            shape, coating = scene.shapes[geom], coatings.rows[geom]
            if LANES > 1 and is_analytic(scene, primitive) and scene.knot_counts[shape.part] == 1:
                part = frame_of(scene.frames[shape.part, 0])
                _light_resting_shape(shape, part, primitive, coating, coatings.texels, packet, intensities)
                continue
            point, direction = hit_point(packet, lane), lane_vector(packet.direction, lane)
            surface = surface_at(scene, primitive, packet.u[lane], packet.v[lane], point, direction, packet.time[lane])
            reflectivity = coating.reflectivity * 1.0
            if coating.mapping == PER_VERTEX:
                u, v = surface.texcoord[0] * coating.repeat[0], surface.texcoord[1] * coating.repeat[1]
                reflectivity = _at_texel(coating, coatings.texels, 0, u + coating.offset[0], v + coating.offset[1])
            elif coating.mapping != NO_TEXTURE:
                face, place = place_on_shape(coating, shape, surface.local_point, surface.local_normal)
                reflectivity = _at_texel(coating, coatings.texels, face, place[0], place[1])
            intensities[lane] = reflectivity * max(cosine_between(surface.normal, direction), coating.least_cosine)


@kernel(**INLINE)
def _light_resting_shape(
    shape: Any, part: Frame, primitive: int, coating: Any, texels: Array, packet: Any, intensities: Array
) -> None:
    """All the lanes that hit it, in one loop that vectorises. Most rays end on a wall or the floor."""
    x, y, z, centre = frame_of(shape.frame)
    centre = add(part[3], turn_to_parent(part, centre))
    frame = turn_to_parent(part, x), turn_to_parent(part, y), turn_to_parent(part, z), centre
    reflectivity = coating.reflectivity * 1.0 if coating.mapping == NO_TEXTURE else 1.0
    least_cosine = coating.least_cosine * 1.0
    for lane in range(LANES):
        normal = shape_normal(shape, turn_to_local(frame, subtract(hit_point(packet, lane), centre)))
        cosine = max(cosine_between(normal, turn_to_local(frame, lane_vector(packet.direction, lane))), least_cosine)
        intensities[lane] = reflectivity * cosine if packet.primitive[lane] == primitive else intensities[lane] * 1.0
    if coating.mapping != NO_TEXTURE:
        for lane in range(LANES):
            if packet.primitive[lane] == primitive:
                point = turn_to_local(frame, subtract(hit_point(packet, lane), centre))
                face, place = place_on_shape(coating, shape, point, unit(shape_normal(shape, point)))
                intensities[lane] *= _at_texel(coating, texels, face, place[0], place[1])


@kernel(**INLINE)
def _at_texel(coating: Any, texels: Array, face: int, u: float, v: float) -> float:
    texel = face * coating.texels_a_face + _wrapped(v, coating.height) * coating.width + _wrapped(u, coating.width)
    return min(max(coating.reflectivity * np.float32(texels[coating.first_texel + texel]), _DARKEST), _BRIGHTEST)


@kernel(**INLINE)
def _wrapped(coordinate: float, size: int) -> int:
    """The row or column of a texture that repeats; 0 for NaN, which must not become an index."""
    fraction = coordinate - math.floor(coordinate) if abs(coordinate) < 1e9 else 0.0
    return min(int(fraction * np.float32(size)), size - 1)


@kernel(**INLINE)
def hit_point(packet: Any, lane: int) -> Vector:
    return add(lane_vector(packet.origin, lane), scale(lane_vector(packet.direction, lane), packet.distance[lane]))


@kernel(**INLINE)
def cosine_between(a: Vector, b: Vector) -> float:
    return abs(dot(a, b)) / math.sqrt(dot(a, a) * dot(b, b))

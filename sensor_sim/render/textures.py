"""A model's textures as mip-maps, and filtered look-ups in them."""

import itertools
import math
import weakref
from typing import NamedTuple

import numpy as np
from PIL import Image

from sensor_sim.compute.lane_memory import gather, gather_pair, prefetch
from sensor_sim.compute.lanes import (
    Floats,
    Ints,
    Vectors,
    floor,
    lane,
    lane_bits,
    splat,
    to_floats,
    to_ints,
    where,
)
from sensor_sim.compute.spatial import Array, add, lerp, scale
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.render.shader import BLACK, shader

_LEVELS = 16
_TAP_RATIOS = (1.5, 2.5, 3.5)  # of a footprint's length to its width, at each of which it takes one more tap
_LARGEST_SQUARE = 4.0 ** (_LEVELS - 2)  # of a footprint's length in texels


class Textures(NamedTuple):
    """An image is a 2D texture or one face of a cube, whose faces are in the order +x, -x, +y, -y, +z, -z."""

    texels: Array
    """int32 RGBX. Each level has a border of one texel, so that a look-up never wraps."""
    starts: Array
    """The first texel of each level of each image."""
    sizes: Array
    """(textures, 3): the first image, the width and the height."""


_NO_TEXTURES = Textures(np.zeros(2, np.int32), np.zeros(0, np.int32), np.zeros((0, 3), np.int32))
_LOADED = weakref.WeakKeyDictionary[object, Textures]()


def texture_images(blueprint: Blueprint, texture: int) -> list[Array]:
    """A texture's (height, width, 3) pixels: one image, or six for a cube whose faces differ."""
    pixels = blueprint.textures[texture].pixels
    height, width, channels = pixels.shape
    rgb = pixels[..., :3] if channels >= 3 else pixels[..., [0, 0, 0]]
    return [rgb] if is_flat(blueprint, texture) else np.split(rgb, height // width)


def is_flat(blueprint: Blueprint, texture: int) -> bool:
    return blueprint.textures[texture].kind == "flat"


def load_textures(blueprint: Blueprint) -> Textures:
    """A spawn keeps the first textures of the world before, whose mip-maps are not made again."""
    known = sum(1 for _ in itertools.takewhile(_LOADED.__contains__, blueprint.textures))
    earlier = _LOADED[blueprint.textures[known - 1]] if known else _NO_TEXTURES
    if known == len(blueprint.textures) == len(earlier.sizes):
        return earlier
    images = earlier.sizes[known, 0] if known < len(earlier.sizes) else len(earlier.starts) // _LEVELS
    texels = [earlier.texels[: np.append(earlier.starts, len(earlier.texels))[images * _LEVELS]]]
    starts, sizes = earlier.starts.reshape(-1, _LEVELS)[:images].tolist(), earlier.sizes[:known].tolist()
    for texture in range(known, len(blueprint.textures)):
        flat, faces = is_flat(blueprint, texture), texture_images(blueprint, texture)
        pyramids = [_add_pyramid(pixels, flat, texels) for pixels in faces]
        sizes.append((len(starts), faces[0].shape[1], faces[0].shape[0]))
        starts += pyramids if flat else (pyramids * 6)[:6]
    loaded = Textures(
        np.concatenate(texels), np.array(starts, np.int32).ravel(), np.array(sizes, np.int32).reshape(-1, 3)
    )
    _LOADED.update(dict.fromkeys(blueprint.textures, loaded))
    return loaded


def _add_pyramid(pixels: Array, repeats: bool, texels: list[Array]) -> list[int]:
    image, starts = Image.fromarray(pixels).convert("RGBX"), [sum(map(len, texels))]
    for _ in range(_LEVELS):
        packed = np.asarray(image).view(np.int32)[..., 0]
        texels.append((np.pad(packed, 1, "wrap") if repeats else np.pad(packed, 1, "edge")).ravel())
        starts.append(starts[-1] + len(texels[-1]))
        image = image.resize((max(1, image.width // 2), max(1, image.height // 2)), Image.Resampling.BOX)
    return starts[:-1]


Level = tuple[Ints, Ints, Ints]
"""The first texel of one level of an image, its width and its height."""


@shader
def mip_level(textures: Textures, texture: int, face: Ints, level: Ints) -> Level:
    first_image, width, height = textures.sizes[texture, 0], textures.sizes[texture, 1], textures.sizes[texture, 2]
    index = (first_image + face) * _LEVELS + level
    is_shared = not lane_bits(index != lane(index, 0))
    start = splat(textures.starts[np.uint32(lane(index, 0))]) if is_shared else gather(textures.starts, (index,))
    return start, max(width >> level, 1), max(height >> level, 1)


@shader
def filtered(
    textures: Textures,
    texture: int,
    face: Ints,
    u: Floats,
    v: Floats,
    squares: tuple[Floats, Floats],
    stretch: tuple[Floats, Floats],
) -> Vectors:
    """The mean over a footprint that is drawn out along `stretch`: taps in a row, on two levels.

    `squares` are those of its width in u and in v. The sizes stay squared as long as they can, since roots are slow.
    """
    columns, rows = to_floats(textures.sizes[texture, 1]), to_floats(textures.sizes[texture, 2])
    across = max(squares[0] * (columns * columns), squares[1] * (rows * rows))
    stretch_x, stretch_y = stretch[0] * columns, stretch[1] * rows
    length = across + stretch_x * stretch_x + stretch_y * stretch_y
    length = where(length < _LARGEST_SQUARE, length, _LARGEST_SQUARE)  # for NaN too, from a degenerate triangle
    across, taps = where(across < length, across, length), 1
    for ratio in _TAP_RATIOS:
        taps += lane_bits(length >= max(across, 1.0) * (ratio * ratio)) != 0
    size, level = math.sqrt(max(length * (np.float32(1.0) / np.float32(taps * taps)), across)), splat(0)
    while lane_bits(size >= 1.75):
        size, level = where(size >= 1.75, (size * 0.5, level + 1), (size, level))
    coarse_share, color = max(2.0 * size - 2.5, 0.0), splat(BLACK)  # levels blend only midway, which saves look-ups
    for coarser in range(2 if lane_bits(coarse_share > 0.0) else 1):
        image, count = mip_level(textures, texture, face, level + coarser), (taps + coarser) >> coarser
        per_tap = splat(np.float32(1.0) / np.float32(count))
        weight = (coarse_share if coarser else 1.0 - coarse_share) * per_tap
        for tap in range(count):
            shift = (splat(np.float32(tap)) + 0.5) * per_tap - 0.5
            tapped = bilinear(textures.texels, image, u + shift * stretch[0], v + shift * stretch[1])
            color = add(color, scale(tapped, weight))
    return color


@shader
def bilinear(texels: Array, level: Level, u: Floats, v: Floats) -> Vectors:
    start, width, height = level
    x, y = _wrap(u) * to_floats(width) + 0.5, _wrap(v) * to_floats(height) + 0.5
    above = start + to_ints(y) * (width + 2) + to_ints(x)
    _prefetch_next_row(texels, above, lane(width, 0) + 2)
    upper, lower = _between(texels, above, x - floor(x)), _between(texels, above + width + 2, x - floor(x))
    red, green, blue = lerp(upper, lower, y - floor(y))
    return red * (1 / 0xFF), green * (1 / 0xFF00), blue * (1 / 0xFF0000)


@shader
def _prefetch_next_row(texels: Array, places: Ints, stride: int) -> None:
    """Ask for the texels that the tile below this one is likely to show, since most look-ups would wait for memory."""
    ahead = lane(places, 12) + lane(places, 4) - 2 * lane(places, 0)
    for slot in (0, 5, 10, 15):
        prefetch(texels, lane(places, slot) + ahead)
        prefetch(texels, lane(places, slot) + ahead + stride)


@shader
def _wrap(coordinate: Floats) -> Floats:
    """The fractional part; 0 for NaN, which must not become an index."""
    return where(coordinate - floor(coordinate) > 0.0, coordinate - floor(coordinate), 0.0)


@shader
def _between(texels: Array, left: Ints, share: Floats) -> Vectors:
    pair = gather_pair(texels, left)
    return lerp(_unpacked(pair[0]), _unpacked(pair[1]), share)


@shader
def _unpacked(texel: Ints) -> Vectors:
    return to_floats(texel & 0xFF), to_floats(texel & 0xFF00), to_floats(texel & 0xFF0000)

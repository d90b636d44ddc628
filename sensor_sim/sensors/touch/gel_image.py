"""The picture of a gel's painted skin, seen from behind under coloured lights."""

import math
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.plugin.kernels import Solids, gap_along, may_overlap, mount_in_geom

_RUN = 16  # pixels of a row that are passed over together where a geom is not near
_DRAPE_WIDTHS = 3.0  # how much wider than its rounding of edges the skin sags around them
_LIGHT_DISTANCE = 1.4  # from the middle, in half diagonals of the gel
_FULL_PRESS = 0.001  # m; a deeper one gets no brighter
_ROUNDING = 0.5  # what makes the truncation to a level round
_MARKER_SHADE = 0.15  # of the light that the skin would return


@kernel(_nrt=False)
def press(
    solids: Solids, geoms: Array, bodies: Array, mount: Array, pitch: tuple[float, float], most: float, depths: Array
) -> None:
    """How far, up to `most`, the geoms reach behind each pixel. `pitch` is a pixel's size along x and y."""
    rows, columns = depths.shape
    for row in range(rows):
        for column in range(columns):
            depths[row, column] = 0.0
    left, top = -(columns - 1) / 2 * pitch[0], -(rows - 1) / 2 * pitch[1]
    for geom in geoms:
        solid = solids.geoms[geom]
        frame = mount_in_geom(solid, bodies, mount)
        if not may_overlap(solid.bounds, frame, (0.0, 0.0, -most / 2), (-left, -top, most / 2)):
            continue
        for row in range(rows):
            for start in range(0, columns, _RUN):
                middle = (left + (start + _RUN / 2) * pitch[0], top + row * pitch[1], -most / 2)
                if may_overlap(solid.bounds, frame, middle, (_RUN / 2 * pitch[0], 0.0, most / 2)):
                    for column in range(start, min(start + _RUN, columns)):
                        behind = (left + column * pitch[0], middle[1], -most)
                        gap = gap_along(solids, solid, frame, behind, (0.0, 0.0, 1.0), most)
                        depths[row, column] = max(depths[row, column], most - max(gap, 0.0))


def drape(depths: Array, smoothing_pixels: tuple[float, float]) -> None:
    """Turn an object's shape into the skin's over it, which sags around what presses it and rounds every edge."""
    if depths.any():
        sigmas = np.minimum(smoothing_pixels, depths.shape)  # wider than the image, a blur only costs more
        depths[:] = blurred(np.maximum(depths, blurred(depths, _DRAPE_WIDTHS * sigmas, 3)), sigmas, 4)


def blurred(image: Array, sigmas: Array, reach_in_sigmas: float) -> Array:
    """As SciPy's `gaussian_filter` with the edges repeated, which would take longer than all the rest of a frame."""
    for sigma in sigmas:
        reach = int(reach_in_sigmas * sigma + 0.5)
        weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / (sigma or 1.0)) ** 2)
        mixed = np.zeros(image.shape, np.float32)
        _mix_rows(np.ascontiguousarray(image), (weights / weights.sum()).astype(np.float32), mixed)
        image = mixed.T
    return image


@kernel(_nrt=False)
def _mix_rows(image: Array, weights: Array, out: Array) -> None:
    for row in range(len(image)):
        for tap, weight in enumerate(weights):
            source = min(max(row + tap - len(weights) // 2, 0), len(image) - 1)
            for column in range(image.shape[1]):
                out[row, column] += weight * image[source, column]


class GelLighting(NamedTuple):
    positions: Array  # (lights, 3) in the gel's frame, behind it at -z
    colors: Array  # (lights, 3): what each adds to the middle of an untouched gel
    contrast: float  # the part of the light that comes straight, and is not scattered in the gel first
    brightening: float
    tints: Array  # (rows, columns, 3): factors on the levels


def place_lights(directions_deg: tuple[float, ...], elevation_deg: float, gel_size: tuple[float, float]) -> Array:
    directions, depth = np.radians(directions_deg), math.tan(math.radians(elevation_deg))
    positions = np.column_stack([np.cos(directions), np.sin(directions), np.full(len(directions), -depth)])
    return _LIGHT_DISTANCE * math.hypot(*gel_size) / 2 * positions


def matched(lighting: GelLighting, pitch: tuple[float, float], background: Array) -> GelLighting:
    """The lighting whose untouched gel shows `background`. A channel that no light has takes all of them alike."""
    totals = lighting.colors.sum(axis=0)
    shares = np.divide(lighting.colors, totals, out=np.full((3, 3), 1 / 3), where=totals > 0)
    lighting, plain = lighting._replace(colors=shares, tints=np.ones_like(background)), np.empty_like(background)
    shade(np.zeros(background.shape[:2], np.float32), pitch, lighting, plain)
    return lighting._replace(tints=background / (plain - np.float32(_ROUNDING)))


@kernel(fastmath=True, _nrt=False)
def shade(height: Array, pitch: tuple[float, float], lighting: GelLighting, out: Array) -> None:
    """Lambert's law under point lights."""
    (rows, columns), (lights, colors, contrast, brightening, tints) = height.shape, lighting
    for row in range(rows):
        above, below = max(row - 1, 0), min(row + 1, rows - 1)
        for column in range(columns):
            left, right = max(column - 1, 0), min(column + 1, columns - 1)
            slope_x = (height[row, right] - height[row, left]) / ((right - left) * pitch[0])
            slope_y = (height[below, column] - height[above, column]) / ((below - above) * pitch[1])
            x, y = (column - (columns - 1) / 2) * pitch[0], (row - (rows - 1) / 2) * pitch[1]
            steepness = 1.0 + slope_x**2 + slope_y**2
            red = green = blue = 0.0
            for light in range(len(lights)):
                to_x, to_y, to_z = lights[light, 0] - x, lights[light, 1] - y, lights[light, 2]
                at_middle = lights[light, 0] ** 2 + lights[light, 1] ** 2 + to_z**2
                facing = max(1.0 + (slope_x * to_x + slope_y * to_y) / to_z, 0.0)
                # The cosine of incidence, times a fall with distance that the gel's guiding keeps to first order.
                direct = facing * at_middle / ((to_x**2 + to_y**2 + to_z**2) * math.sqrt(steepness))
                level = 1.0 - contrast + contrast * direct
                red, green = red + level * colors[light, 0], green + level * colors[light, 1]
                blue += level * colors[light, 2]
            gain = 1.0 + brightening * min(height[row, column] / _FULL_PRESS, 1.0)
            for channel, level in enumerate((red, green, blue)):
                tint = tints[row, column, channel] if len(tints) else 1.0
                out[row, column, channel] = min(gain * tint * level + _ROUNDING, 255.0)


@kernel(_nrt=False)
def draw_markers(centres: Array, radius: float, pitch: tuple[float, float], image: Array) -> None:
    """Darken a disc with a soft edge around each of the (markers, ≥2) centres, which are in the gel's frame."""
    rows, columns = image.shape[:2]
    edge = 1.5 * max(pitch[0], pitch[1])
    reach_x, reach_y = (radius + edge) / pitch[0], (radius + edge) / pitch[1]
    for centre in centres:
        u, v = centre[0] / pitch[0] + (columns - 1) / 2, centre[1] / pitch[1] + (rows - 1) / 2
        for row in range(max(int(v - reach_y), 0), min(int(v + reach_y) + 1, rows)):
            for column in range(max(int(u - reach_x), 0), min(int(u + reach_x) + 1, columns)):
                distance = math.hypot((column - u) * pitch[0], (row - v) * pitch[1])
                cover = min(max((radius - distance) / edge + 0.5, 0.0), 1.0)
                for channel in range(3):
                    image[row, column, channel] = image[row, column, channel] * (1 - (1 - _MARKER_SHADE) * cover) + 0.5

"""Looking up the indirect light that `radiosity` has worked out.

Each node of a grid holds the light that falls on the nearby surfaces which face along each of the six half axes: an
irradiance volume (Greger et al., 1998) of ambient cubes (McTaggart, 2004). The two sides of a wall share nothing.
"""

from typing import NamedTuple

import numpy as np

from sensor_sim.compute.lane_memory import gather_pair
from sensor_sim.compute.lanes import Floats, Ints, Vectors, lane_bits, splat, to_floats, to_ints, where
from sensor_sim.compute.spatial import Array, add, lerp, scale
from sensor_sim.render.shader import BLACK, modulate, shader

GRID = np.dtype([("origin", "f4", 3), ("per_metre", "f4"), ("counts", "i4", 3), ("step", "f4")])
"""`step` is the root of the light that a level of a node's channel stands for."""

LEAST_FACING = 1e-4  # the square of a normal's part along an axis, below which that axis is left out

_LEVELS = 1023
_IS_MEASURED = 1 << 30
_WEIGHT_OF_GUESS = 0.02  # of a node with no such surface near it, beside one that has


class BounceGrid(NamedTuple):
    nodes: Array  # int32, flat, of (6, x, y, z) for +x, -x, +y and so on; none where there is no indirect light
    layout: Array  # (1,) of GRID


NO_BOUNCES = BounceGrid(np.zeros(0, np.int32), np.zeros(1, GRID))


def packed_grid(light: Array, is_measured: Array, origin: Array, spacing: float) -> BounceGrid:
    """From (6, x, y, z, 3) light, as the radiance of a white surface."""
    step = max(float(light.max()), 1e-6) ** 0.5 / _LEVELS
    levels = np.rint(np.sqrt(light.clip(0)) / step).astype(np.int32)
    nodes = levels[..., 0] | levels[..., 1] << 10 | levels[..., 2] << 20 | is_measured * np.int32(_IS_MEASURED)
    return BounceGrid(nodes.ravel(), np.array([(origin, 1 / spacing, light.shape[1:4], step)], GRID))


@shader
def bounced_light(grid: BounceGrid, point: Vectors, normal: Vectors) -> Vectors:
    """The radiance that indirect light gives a white surface. Beyond the grid it is that at the rim."""
    layout, total = grid.layout[0], splat(BLACK)
    x, x_share = _between_nodes((point[0] - layout.origin[0]) * layout.per_metre, layout.counts[0])
    y, y_share = _between_nodes((point[1] - layout.origin[1]) * layout.per_metre, layout.counts[1])
    z, z_share = _between_nodes((point[2] - layout.origin[2]) * layout.per_metre, layout.counts[2])
    for axis in range(3):
        facing = normal[0] if axis == 0 else normal[1] if axis == 1 else normal[2]
        if lane_bits(facing * facing > LEAST_FACING):
            first = (2 * axis + where(facing < 0.0, 1, 0)) * layout.counts[0] + x
            color, weight = splat(BLACK), splat(0.0)
            for corner in range(4):
                node = ((first + (corner >> 1)) * layout.counts[1] + y + (corner & 1)) * layout.counts[2] + z
                below, above = gather_pair(grid.nodes, node)
                share = (x_share if corner >> 1 else 1.0 - x_share) * (y_share if corner & 1 else 1.0 - y_share)
                (low, low_weight), (high, high_weight) = _weighted(below), _weighted(above)
                color = add(color, scale(lerp(low, high, z_share), share))
                weight = weight + (low_weight + (high_weight - low_weight) * z_share) * share
            color = scale(color, layout.step / weight)
            total = add(
                total, scale(modulate(color, color), where(facing * facing > LEAST_FACING, facing * facing, 0.0))
            )
    return total


@shader
def _between_nodes(place: Floats, count: int) -> tuple[Ints, Floats]:
    """The node before, and the share of the next. NaN gives the first."""
    place = min(max(0.0, place), to_floats(count - 1))
    before = min(to_ints(place), count - 2)
    return before, place - to_floats(before)


@shader
def _weighted(node: Ints) -> tuple[Vectors, Floats]:
    weight = where(node >= _IS_MEASURED, 1.0, _WEIGHT_OF_GUESS)
    levels = to_floats(node & _LEVELS), to_floats((node >> 10) & _LEVELS), to_floats((node >> 20) & _LEVELS)
    return scale(levels, weight), weight

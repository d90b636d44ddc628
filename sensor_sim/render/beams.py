"""Finding the boxes that lie in a beam around all the rays of a packet, 16 boxes at a time and in two levels."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.lane_memory import load
from sensor_sim.compute.lanes import Floats, Mask, Vectors, greatest, lane_bits, splat, where
from sensor_sim.compute.spatial import Array
from sensor_sim.geometry.rays.packet import LANES
from sensor_sim.render.shader import shader

# Around a box, for rounding. It is less than a shadow ray starts above its surface, so that a floor is not in its beam.
_MARGIN, _MARGIN_PER_METRE = 2e-5, 1e-6
_NOWHERE = np.repeat(np.array([np.inf, -np.inf], np.float32), 3)

Beam = tuple[Any, Any, Any, float]
"""A `_fan` for each axis, and how far the rays reach."""


class BoxTree(NamedTuple):
    """Box `b` is in group `b // LANES`, and group `g` in row `g // LANES`."""

    bounds: Array  # (groups, 6, LANES): each box's lower and upper corner
    group_bounds: Array  # (rows, 6, LANES): the same, for each group

    @classmethod
    def of(cls, corners: Array) -> "BoxTree":
        """From (boxes, 6) lower and upper corners, in an order in which neighbours are together."""
        bounds = _in_groups(corners)
        return cls(bounds, _in_groups(_around_groups(bounds)))

    def moved(self, boxes: Array, corners: Array) -> "BoxTree":
        """A tree in which these boxes have other (boxes, 6) corners."""
        bounds, group_bounds, groups = self.bounds.copy(), self.group_bounds.copy(), np.unique(boxes // LANES)
        bounds[boxes // LANES, :, boxes % LANES] = corners
        group_bounds[groups // LANES, :, groups % LANES] = _around_groups(bounds[groups])
        return BoxTree(bounds, group_bounds)

    def corners(self, boxes: Array) -> Array:
        return self.bounds[boxes // LANES, :, boxes % LANES]


def _around_groups(bounds: Array) -> Array:
    return np.hstack([bounds[:, :3].min(axis=2), bounds[:, 3:].max(axis=2)])


def widened(lower: Array, upper: Array) -> Array:
    """The (boxes, 6) corners that hold these for certain."""
    margins = _MARGIN + _MARGIN_PER_METRE * np.maximum(-lower, upper)
    return np.concatenate([lower - margins, upper + margins], axis=-1)


def padded(corners: Array, multiple: int) -> Array:
    """Filled up with boxes that lie in no beam."""
    filled = np.full((-(-len(corners) // multiple) * multiple, 6), _NOWHERE)
    filled[: len(corners)] = corners
    return filled


def _in_groups(corners: Array) -> Array:
    return np.ascontiguousarray(padded(corners, LANES).reshape(-1, LANES, 6).transpose(0, 2, 1))


@shader
def beam_around(origin: Vectors, direction: Vectors, far: Floats, is_active: Mask) -> Beam:
    x, y = _fan(origin[0], direction[0], is_active), _fan(origin[1], direction[1], is_active)
    return x, y, _fan(origin[2], direction[2], is_active), greatest(where(is_active, far, 0.0))


@shader
def _fan(start: Floats, step: Floats, is_active: Mask) -> tuple[float, float, float, float]:
    """Along one axis: the least and greatest origin, and the reciprocals of the least and greatest direction."""
    least_step, most_step = -greatest(where(is_active, -step, -1.0)), greatest(where(is_active, step, -1.0))
    low, high = -greatest(where(is_active, -start, -math.inf)), greatest(where(is_active, start, -math.inf))
    return low, high, np.float32(1.0) / least_step, np.float32(1.0) / most_step


@shader
def in_beam(bounds: Array, beam: Beam) -> int:
    """A bit for each of the (6, LANES) boxes that, at some one distance, overlaps the rays along all three axes."""
    span = _narrowed(splat((0.0, beam[3])), beam[0], load(bounds[0]), load(bounds[3]))
    span = _narrowed(span, beam[1], load(bounds[1]), load(bounds[4]))
    enter, leave = _narrowed(span, beam[2], load(bounds[2]), load(bounds[5]))
    is_box = load(bounds[0]) <= load(bounds[3])  # an endless beam in all directions reaches even the padding
    return lane_bits((enter <= leave) & is_box)


@shader
def _narrowed(span: tuple[Floats, Floats], fan: Any, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    (enter, leave), (low, high, per_least_step, per_most_step) = span, fan
    low_crosses, high_crosses = (upper - low) * per_least_step, (lower - high) * per_most_step
    if per_least_step > 0.0:
        leave = min(leave, low_crosses)
    else:
        enter = max(enter, low_crosses)
    return (max(enter, high_crosses), leave) if per_most_step > 0.0 else (enter, min(leave, high_crosses))

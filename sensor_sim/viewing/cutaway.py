"""Which parts of the fixed scenery would hide a robot and its clouds from above: its ceilings and its walls.

Worlds do not say what is a ceiling, and one mesh may be a whole building. So each triangle is judged by its slope and
by its height over the floor that the robot stands on.
"""

import enum
import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.arrays import Ids
from sensor_sim.compute.spatial import Array
from sensor_sim.messages.shapes import Kind, Shape
from sensor_sim.viewing.frame_tree import WORLD, HeardFrames, matrix, moved

_HEADROOM = 1.9  # m over the floor; furniture is lower, and walls are higher
_GAP = 0.02  # m
_LOW_WALL_LENGTH, _LOW_WALL_HEIGHT = 3.0, 0.3  # m
_STEEPEST_FLOOR = 0.5  # the cosine of its slope
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_SIDES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])
_CUBE = _CORNERS[_SIDES[:, [0, 1, 2, 0, 2, 3]]].reshape(-1, 3, 3)


class SceneryPart(enum.IntEnum):
    SOLID, WALL, CEILING = range(3)


class Storey(NamedTuple):
    """Heights in `world` [m]."""

    floor: float
    cut: float
    """What lies above this is cut away, as a ceiling."""


def triangles_of(shape: Shape) -> Array:
    """In its own frame. Those of a sphere or a cylinder are the box's around it."""
    return shape.triangles if len(shape.triangles) else _CUBE * shape.scale


def placed(shape: Shape, tree: HeardFrames, within: str = WORLD) -> Array:
    return moved(tree.pose(shape.frame, within) @ matrix(shape.pose), triangles_of(shape))


def bounds(shapes: Iterable[Shape], frames: Sequence[str], tree: HeardFrames, within: str) -> Array:
    """(2, 3): the lowest and highest corner of the box around these frames and the shapes on or below them."""
    points = [tree.pose(frame, within)[None, :3, 3] for frame in frames]
    points += [placed(shape, tree, within).reshape(-1, 3) for shape in shapes if hangs_from(shape, frames, tree)]
    together = np.concatenate(points)
    return np.array([together.min(axis=0), together.max(axis=0)])


def hangs_from(shape: Shape, frames: Collection[str], tree: HeardFrames) -> bool:
    return any(frame in frames for frame in (shape.frame, *tree.path(shape.frame), tree.root(shape.frame)))


def scenery(shapes: Iterable[Shape], bases: Collection[str], tree: HeardFrames) -> dict[Shape, Array]:
    """The fixed shapes that are no part of a robot, each with its triangles in `world`."""
    return {
        shape: placed(shape, tree)
        for shape in shapes
        if tree.is_fixed(shape.frame) and not hangs_from(shape, bases, tree)
    }


def storey_around(box: Array, fixed: dict[Shape, Array]) -> Storey:
    """From what lies straight below and above the middle of a robot's box."""
    (bottom, top), middle = box[:, 2], box.mean(axis=0)
    heights = np.concatenate([[], *(_heights_at(middle[:2], triangles) for triangles in fixed.values())])
    below, above = heights[heights < bottom + _GAP], heights[heights > top]
    floor, ceiling = below.max() if len(below) else bottom, above.min(initial=np.inf)
    return Storey(float(floor), float(min(max(floor + _HEADROOM, top), ceiling - _GAP)))


def clear_sight(box: Array, direction: Array, fixed: dict[Shape, Array]) -> float:
    """How far a rising line goes from the middle of a robot's box to the first scenery that it meets above the box."""
    middle, slope = box.mean(axis=0), direction / direction[2]
    # The scenery is sheared, so that the line stands upright.
    sheared = (each - (each[..., 2:] - middle[2]) * (slope * (1, 1, 0)) for each in fixed.values())
    heights = np.concatenate([[], *(_heights_at(middle[:2], triangles) for triangles in sheared)])
    return float((heights[heights > box[1, 2]].min(initial=np.inf) - middle[2]) * np.linalg.norm(slope))


def _heights_at(place: Array, triangles: Array) -> Array:
    """Where a vertical line meets the triangles."""
    x, y = triangles[..., 0] - place[0], triangles[..., 1] - place[1]
    weights = np.roll(x, -1, axis=1) * np.roll(y, 1, axis=1) - np.roll(y, -1, axis=1) * np.roll(x, 1, axis=1)
    totals = weights.sum(axis=1)
    is_met = ((weights >= 0).all(axis=1) | (weights <= 0).all(axis=1)) & (np.abs(totals) > 1e-9)
    return (weights[is_met] * triangles[is_met, :, 2]).sum(axis=1) / totals[is_met]


def parts_of(shape: Shape, triangles: Array, storey: Storey) -> Ids:
    """A `SceneryPart` for each of a fixed shape's triangles, which are given in `world`."""
    parts, heights = np.full(len(triangles), SceneryPart.SOLID), triangles[..., 2]
    is_long = np.ptp(triangles[..., :2], axis=(0, 1)).max() >= _LOW_WALL_LENGTH
    if heights.max() <= (min(storey.floor + _LOW_WALL_HEIGHT, storey.cut) if is_long else storey.cut):
        return parts
    if shape.kind in (Kind.SPHERE, Kind.CYLINDER):  # A marker cannot be a part of one.
        return np.full(len(triangles), SceneryPart.WALL)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    is_level = np.abs(normals[:, 2]) > _STEEPEST_FLOOR * np.linalg.norm(normals, axis=1)
    is_high = heights.min(axis=1) > storey.cut
    parts[~is_level] = SceneryPart.WALL
    # A hill or a ramp rises through the cut, and has no underside above it.
    rises_through = (is_level & ~is_high & (heights.max(axis=1) > storey.cut)).any()
    if not rises_through or (is_high & is_level & (normals[:, 2] < 0)).any():
        parts[is_high] = SceneryPart.CEILING
    return parts

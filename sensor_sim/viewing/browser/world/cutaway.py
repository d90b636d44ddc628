"""Finding the walls and ceilings, so that each can be taken away while it stands between the camera and the robot."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.spatial import Array
from sensor_sim.viewing.browser.world.look import Patch, RigidShape

_SIGNS = np.array(list(itertools.product((-1, 1), repeat=3)))
_MOST_SCREENS = 48  # Each is drawn apart.
_THICKEST, _LEAST_WALL_AREA, _NARROWEST_CEILING = 0.6, 2.0, 2.0  # m, m² and m
_FITTING_DEPTH = 0.25  # What stands out from a wall by no more metres than this goes with it, as a picture does.
_RUG_DEPTH = 0.03  # The same for a floor, on which furniture should stay.
_HEADROOM = 1.9  # A mesh of a whole building has its roof this many metres above the robot, or more.


class OrientedBoxes(NamedTuple):
    """A row for each, in the world."""

    centres: Array
    rotations: Array
    half_sizes: Array

    @classmethod
    def around(cls, shapes: Sequence[RigidShape]) -> "OrientedBoxes":
        return cls(
            np.reshape([each.centre for each in shapes], (-1, 3)),
            np.reshape([each.rotation for each in shapes], (-1, 3, 3)),
            np.reshape([each.box_half_size for each in shapes], (-1, 3)),
        )

    @property
    def corners(self) -> Array:
        return self.centres[:, None] + (_SIGNS * self.half_sizes[:, None]) @ self.rotations.transpose(0, 2, 1)

    def between(self, eye: Array, target: Array) -> Array:
        """Which of them the line of sight passes through. One that holds the target does not count."""
        start, end = (np.einsum("bi,bij->bj", point - self.centres, self.rotations) for point in (target, eye))
        along = np.where(end == start, 1e-12, end - start)
        crossings = np.sort([(-self.half_sizes - start) / along, (self.half_sizes - start) / along], axis=0)
        entry, departure = crossings[0].max(axis=1), crossings[1].min(axis=1)
        return (entry > 0) & (entry < np.minimum(departure, 1))


class Screen(NamedTuple):
    """A wall, floor or ceiling, with what is fitted to it."""

    shapes: list[RigidShape]
    box: OrientedBoxes


def find_screens(fixed: Sequence[RigidShape], robot: Array) -> tuple[list[RigidShape], list[Screen]]:
    """Split the fixed shapes into those that always stay, and screens. `robot` is where the one to be seen starts."""
    boxes, is_taken, screens = OrientedBoxes.around(fixed), np.zeros(len(fixed), bool), list[Screen]()
    corners, sizes = boxes.corners, 2 * np.sort(boxes.half_sizes, axis=1)
    normals = boxes.rotations[np.arange(len(fixed)), :, boxes.half_sizes.argmin(axis=1)]
    areas, is_level = sizes[:, 1] * sizes[:, 2], np.abs(normals[:, 2]) > 0.5
    is_slab = (sizes[:, 0] <= _THICKEST) & np.where(
        is_level, sizes[:, 1] >= _NARROWEST_CEILING, areas >= _LEAST_WALL_AREA
    )
    for slab in sorted(np.flatnonzero(is_slab).tolist(), key=lambda slab: -areas[slab]):
        if not is_taken[slab] and len(screens) < _MOST_SCREENS:
            depths = np.abs((corners - boxes.centres[slab]) @ normals[slab]).max(axis=1)
            is_floor = is_level[slab] and boxes.centres[slab, 2] < robot[2] + _HEADROOM
            reach = sizes[slab, 0] / 2 + (_RUG_DEPTH if is_floor else _FITTING_DEPTH)
            members = np.flatnonzero(~is_taken & (sizes[:, 2] > 0) & (depths <= reach))
            is_taken[members] = True
            points = corners[members].reshape(-1, 3)
            flattened = points - np.outer((points - boxes.centres[slab]) @ normals[slab], normals[slab])
            box = _box_about(flattened, boxes.rotations[slab], sizes[slab, 0])
            screens.append(Screen([fixed[member] for member in members.tolist()], box))
    kept = []
    overhead = np.add(robot, (0, 0, _HEADROOM))
    is_around = ((corners.min(axis=1) < overhead) & (overhead < corners.max(axis=1))).all(axis=1)
    for index in np.flatnonzero(~is_taken).tolist():
        below, roof = _without_roof(fixed[index], robot) if is_around[index] else (fixed[index], None)
        kept.append(below)
        screens += filter(None, [roof])
    return kept, screens


def _box_about(points: Array, rotation: Array, thickness: float) -> OrientedBoxes:
    """It is wider than the points, so that a wall goes before its edge hides half of the robot."""
    local = points @ rotation
    low, high = local.min(axis=0), local.max(axis=0)
    half_size = (high - low) / 2 + 0.5
    half_size[half_size.argmin()] = thickness / 2 + 1e-3
    return OrientedBoxes((rotation @ (low + high) / 2)[None], rotation[None], half_size[None])


def _without_roof(shape: RigidShape, robot: Array) -> tuple[RigidShape, Screen | None]:
    """Part one mesh of a whole room or building, if some of it is over the robot."""
    patches, height = shape.patches(), robot[2] + _HEADROOM
    in_world = [patch.corners @ shape.rotation.T + shape.position for patch in patches]
    are_high = [corners[..., 2].min(axis=1) > height for corners in in_world]
    roof = np.concatenate([corners[is_high] for corners, is_high in zip(in_world, are_high, strict=True)])
    is_over = ((roof.min(axis=1) <= robot) & (robot <= roof.max(axis=1)))[:, :2].all(axis=1)
    if not is_over.any() or len(roof) == sum(map(len, in_world)):
        return shape, None

    def part(is_roof: bool) -> RigidShape:
        chosen = [
            Patch(patch.finish, *(array[is_high == is_roof] for array in patch[1:]))
            for patch, is_high in zip(patches, are_high, strict=True)
        ]
        return dataclasses.replace(shape, likeness=(shape.likeness, is_roof, len(roof)), patches=lambda: chosen)

    outline = roof.reshape(-1, 3) * (1, 1, 0) + (0, 0, roof[is_over, :, 2].min())
    return part(False), Screen([part(True)], _box_about(outline, np.eye(3), 0.0))

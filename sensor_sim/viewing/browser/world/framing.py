"""Where the camera starts."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.viewing.browser.poses import IDENTITY, WORLD, PoseTree
from sensor_sim.viewing.browser.world.cutaway import OrientedBoxes
from sensor_sim.viewing.browser.world.look import RigidShape

FIELD_OF_VIEW = np.radians(50)
_DISTANCE_IN_RADII = 5.0
_BARE_RADIUS = 0.7  # What has no shape, such as a rig, is framed as if it had this radius [m].
_LARGEST_RADIUS = 4.0  # m
_LEAST_RADIUS_OF_MOBILE = 0.6  # A robot that drives about is shown with some of its surroundings [m].
# These are in degrees, the best first. An azimuth of 0 is straight ahead of the robot.
_ELEVATIONS, _AZIMUTHS = (27, 45, 70), (-50, 50, -130, 130, -90, 90, 0, 180)
_AZIMUTHS_OF_MOBILE = (-145, 145, *_AZIMUTHS)  # From behind, one sees what it sees, and its left is left.
_SIDEWAYS = np.linspace(-0.7, 0.7, 15)  # These are tangents of angles across the picture.


class Viewpoint(NamedTuple):
    """In the world."""

    target: Array
    eye: Array
    radius: float
    """Of what is framed [m]."""


def frame_subject(subject: str | None, shapes: Sequence[RigidShape], poses: PoseTree, is_mobile: bool) -> Viewpoint:
    """A view of the subject from a side on which nothing stands in the way. With no subject, of the world's middle."""
    corners = [np.zeros((0, 3))]
    for frame in {shape.frame for shape in shapes}:
        if subject in (None, *poses.ancestors(frame)) and (pose := poses.pose(frame)) is not None:
            local = OrientedBoxes.around([shape for shape in shapes if shape.frame == frame]).corners.reshape(-1, 3)
            corners.append(local @ rotation_matrices(pose[3:]).T + pose[:3])
    base = poses.pose(subject or WORLD)
    base = IDENTITY if base is None else base
    if np.size(points := np.concatenate(corners)) and np.ptp(points, axis=0).any():
        low, high = points.min(axis=0), points.max(axis=0)
        target, radius = (low + high) / 2, min(float(np.linalg.norm(high - low)) / 2, _LARGEST_RADIUS)
    else:
        target, radius = base[:3], _BARE_RADIUS
    radius = max(radius, _LEAST_RADIUS_OF_MOBILE * is_mobile)
    ahead = rotation_matrices(base[3:])[:, 0]
    azimuths = _AZIMUTHS_OF_MOBILE if is_mobile else _AZIMUTHS
    eyes = [
        target + _DISTANCE_IN_RADII * radius * _direction(np.arctan2(ahead[1], ahead[0]) + azimuth, elevation)
        for elevation, azimuth in itertools.product(np.radians(_ELEVATIONS), np.radians(azimuths))
    ]
    obstacles = OrientedBoxes.around([shape for shape in shapes if shape.frame == WORLD])
    return Viewpoint(target, min(eyes, key=lambda eye: _obstruction(obstacles, eye, target)), radius)


def _obstruction(obstacles: OrientedBoxes, eye: Array, target: Array) -> tuple[int, int]:
    """How many of them hide the target, and how many lines of sight beside it end close to the camera."""
    sight = target - eye
    ends = (eye + (sight + share * np.cross(sight, (0, 0, 1))) / 2 for share in _SIDEWAYS)
    return obstacles.between(eye, target).sum(), sum(int(obstacles.between(eye, end).any()) for end in ends)


def _direction(azimuth: float, elevation: float) -> Array:
    return np.array([np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)])

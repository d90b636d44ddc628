"""Where navigation satellites stand in the sky, and how well those in sight fix a position."""

import math

import numpy as np

from sensor_sim.compute.spatial import Array

# GPS's nominal orbits: circles in six planes, each flown twice in a sidereal day.
_PLANES, _INCLINATION, _ORBIT_RADIUS = 6, math.radians(55), 26_559_700.0
_SIDEREAL_DAY, _EARTH_RADIUS = 86_164.1, 6_371_000.0
_UNKNOWNS = 4  # east, north, up and the receiver's clock


def satellite_directions(count: int, seconds: float, latitude: float, longitude: float) -> Array:
    """(count, 3) unit vectors east, north and up, to satellites that are spread evenly, in Walker's delta pattern."""
    numbers, earth_angle = np.arange(count), math.tau * seconds / _SIDEREAL_DAY
    along_orbit = math.tau * numbers / count + 2 * earth_angle
    node = math.tau * (numbers % _PLANES) / _PLANES - earth_angle - longitude  # east of the receiver's meridian
    to_node, across = np.cos(along_orbit), np.sin(along_orbit) * math.cos(_INCLINATION)
    outward, east = to_node * np.cos(node) - across * np.sin(node), to_node * np.sin(node) + across * np.cos(node)
    polar, sine, cosine = np.sin(along_orbit) * math.sin(_INCLINATION), math.sin(latitude), math.cos(latitude)
    up = outward * cosine + polar * sine - _EARTH_RADIUS / _ORBIT_RADIUS
    offsets = np.column_stack([east, polar * cosine - outward * sine, up])
    return offsets / np.linalg.norm(offsets, axis=1, keepdims=True)


def dilutions(directions: Array, is_used: Array) -> Array:
    """(..., 3): the dilution of precision east, north and up, which is the position's error over a range's.

    `directions` are (..., satellites, 3). With fewer than four in use, or with all in one plane, it is huge.
    """
    rows = np.concatenate([directions, np.ones_like(directions[..., :1])], axis=-1) * is_used[..., None]
    information = rows.swapaxes(-1, -2) @ rows + 1e-12 * np.eye(_UNKNOWNS)
    return np.sqrt(np.abs(np.linalg.inv(information).diagonal(axis1=-2, axis2=-1)[..., :3]))

"""Debug markers: simple shapes that a sensor describes, for rviz2 and for debug cameras.

Each function returns a list, so that shapes can be added up. `RED`, `GREEN`, `BLUE` and `YELLOW` are ready colours.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sensor_sim.compute.arrays import Points, Pose
from sensor_sim.compute.spatial import rotation_matrices
from sensor_sim.messages import common
from sensor_sim.messages.cdr import Message, build, typestore

__all__ = [
    "BLUE",
    "GREEN",
    "RED",
    "YELLOW",
    "Color",
    "Marker",
    "arrows",
    "box",
    "frame",
    "frustum",
    "lines",
    "mesh",
    "points",
    "spheres",
]

Color = tuple[float, float, float, float]
"""Red, green, blue and opacity, each from 0 to 1."""
RED: Color = (1.0, 0.15, 0.15, 1.0)
GREEN: Color = (0.15, 0.85, 0.15, 1.0)
BLUE: Color = (0.2, 0.35, 1.0, 1.0)
YELLOW: Color = (1.0, 0.85, 0.1, 1.0)

_MARKER = "visualization_msgs/msg/Marker"
_LIST_TYPES = {"lines": "LINE_LIST", "points": "POINTS", "spheres": "SPHERE_LIST", "triangles": "TRIANGLE_LIST"}
_HEAD_LENGTH, _HEAD_RADIUS = 0.25, 0.1  # These are shares of an arrow's length.
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_BOX_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


@dataclasses.dataclass(frozen=True, eq=False)
class Marker:
    """Shapes of one kind, size and colour. Make them with this module's functions, which return lists to add up."""

    kind: Literal["points", "spheres", "lines", "triangles"]
    """What the vertices stand for."""
    vertices: Points
    """In metres: one for a point or sphere, two for a line, three for a triangle."""
    size: float
    """A point's or line's width, or a sphere's diameter [m]."""
    color: Color
    """The colour of all its shapes."""

    def moved(self, pose: Pose) -> "Marker":
        """This marker, given in the frame at `pose`, in that frame's parent."""
        return dataclasses.replace(self, vertices=self.vertices @ rotation_matrices(pose[3:7]).T + pose[:3])


def _vertices(values: ArrayLike) -> Points:
    return np.asarray(values, np.float64).reshape(-1, 3)


def points(positions: ArrayLike, size: float = 0.01, color: Color = YELLOW) -> list[Marker]:
    """A dot at each position. Those that are not finite are left out."""
    vertices = _vertices(positions)
    return [Marker("points", vertices[np.isfinite(vertices).all(axis=1)], size, color)]


def spheres(centres: ArrayLike, radius: float, color: Color = YELLOW) -> list[Marker]:
    """A sphere round each centre."""
    return [Marker("spheres", _vertices(centres), 2 * radius, color)]


def lines(starts: ArrayLike, ends: ArrayLike, width: float = 0.004, color: Color = YELLOW) -> list[Marker]:
    """A line from each start to its end. Those that are not finite are left out."""
    pairs = np.stack(np.broadcast_arrays(_vertices(starts), _vertices(ends)), axis=1)
    return [Marker("lines", _vertices(pairs[np.isfinite(pairs).all(axis=(1, 2))]), width, color)]


def arrows(starts: ArrayLike, vectors: ArrayLike, width: float = 0.004, color: Color = RED) -> list[Marker]:
    """Arrows drawn as lines, so that a pad's hundreds are one marker. Those of no length are left out."""
    tails, shafts = np.broadcast_arrays(_vertices(starts), _vertices(vectors))
    tails, shafts = tails[shafts.any(axis=1)], shafts[shafts.any(axis=1)]
    lengths = np.linalg.norm(shafts, axis=1, keepdims=True)
    across = np.cross(shafts, np.eye(3)[np.abs(shafts).argmin(axis=1)])
    across *= lengths / np.linalg.norm(across, axis=1, keepdims=True)
    upward = np.cross(shafts, across) / lengths
    necks = tails + (1 - _HEAD_LENGTH) * shafts
    barbs = [necks + _HEAD_RADIUS * side for side in (across, -across, upward, -upward)]
    return lines(np.tile(tails + shafts, (5, 1)), np.concatenate([tails, *barbs]), width, color)


def mesh(vertices: ArrayLike, faces: ArrayLike, color: Color = YELLOW) -> list[Marker]:
    """Triangles, each of which is three indices into `vertices`."""
    return [Marker("triangles", _vertices(_vertices(vertices)[np.asarray(faces)]), 1.0, color)]


def box(centre: ArrayLike, size: ArrayLike, color: Color = YELLOW) -> list[Marker]:
    """A box along the axes. `size` is the full length of each side."""
    faces = [triangle for a, b, c, d in _BOX_FACES for triangle in ((a, b, c), (a, c, d))]
    return mesh(_CORNERS * np.asarray(size) + np.asarray(centre), faces, color)


def frame(length: float = 0.1) -> list[Marker]:
    """The x, y and z axes, in red, green and blue."""
    axes = zip(np.eye(3) * length, (RED, GREEN, BLUE), strict=True)
    return [marker for axis, color in axes for marker in lines((0, 0, 0), axis, length / 20, color)]


def frustum(corners: ArrayLike, width: float = 0.004, color: Color = YELLOW) -> list[Marker]:
    """A pyramid from the origin to the corners of its base, given in order round it."""
    base = _vertices(corners)
    return lines(np.tile(base, (2, 1)), np.concatenate([np.roll(base, 1, axis=0), 0 * base]), width, color)


def marker_array(markers: Iterable[Marker], header: Message, namespace: str) -> Message:
    """A MarkerArray that replaces all that its topic showed before."""
    clear = build(_MARKER, header=header, ns=namespace, action=_constant("DELETEALL"))
    return build("visualization_msgs/msg/MarkerArray", markers=[clear, *_messages(markers, header, namespace)])


def _messages(markers: Iterable[Marker], header: Message, namespace: str) -> Iterator[Message]:
    for index, marker in enumerate(markers, start=1):
        if len(marker.vertices):  # rviz2 reports an empty list as an error.
            yield build(
                _MARKER,
                header=header,
                ns=namespace,
                id=index,
                type=_constant(_LIST_TYPES[marker.kind]),
                scale=common.vector([marker.size] * 3),
                color=typestore().types["std_msgs/msg/ColorRGBA"](*marker.color),
                points=[common.point(vertex) for vertex in marker.vertices.tolist()],
            )


def _constant(name: str) -> int:
    return int(getattr(typestore().types[_MARKER], name))

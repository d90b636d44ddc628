"""Vectors, quaternions and poses, as kernels on tuples so that they allocate nothing.

A quaternion is (x, y, z, w), as in ROS. A pose is a position and then a quaternion. A body state is a pose, then the
linear velocity of its origin and its angular velocity, both in the world frame.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensor_sim.compute.kernel import kernel

Array = NDArray[Any]
Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

# Where each part starts in a pose or a body state.
POSITION, ORIENTATION, LINEAR_VELOCITY, ANGULAR_VELOCITY = 0, 3, 7, 10
POSE_SIZE, STATE_SIZE = 7, 13


@kernel
def vector_at(values: Array, start: int) -> Vector:
    return values[start], values[start + 1], values[start + 2]


@kernel
def quaternion_at(values: Array, start: int) -> Quaternion:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@kernel
def store(values: Array, start: int, parts: tuple[float, ...]) -> None:
    for index in range(len(parts)):
        values[start + index] = parts[index]


@kernel
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@kernel
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@kernel
def lerp(a: Vector, b: Vector, fraction: float) -> Vector:
    return add(a, scale(subtract(b, a), fraction))


@kernel
def conjugate(q: Quaternion) -> Quaternion:
    return -q[0], -q[1], -q[2], q[3]


@kernel
def multiply(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation `b`, then `a`."""
    return (
        a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1],
        a[3] * b[1] - a[0] * b[2] + a[1] * b[3] + a[2] * b[0],
        a[3] * b[2] + a[0] * b[1] - a[1] * b[0] + a[2] * b[3],
        a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
    )


@kernel
def rotate(q: Quaternion, v: Vector) -> Vector:
    axis = (q[0], q[1], q[2])
    half = cross(axis, v)
    twice = add(half, half)
    return add(add(v, scale(twice, q[3])), cross(axis, twice))


@kernel
def unrotate(q: Quaternion, v: Vector) -> Vector:
    return rotate(conjugate(q), v)


@kernel
def normalized(q: Quaternion) -> Quaternion:
    length = math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    return q[0] / length, q[1] / length, q[2] / length, q[3] / length


@kernel
def from_rotation_vector(v: Vector) -> Quaternion:
    half_angle = norm(v) / 2
    x, y, z = scale(v, math.sin(half_angle) / (2 * half_angle) if half_angle else 0.5)
    return x, y, z, math.cos(half_angle)


@kernel
def slerp(a: Quaternion, b: Quaternion, fraction: float) -> Quaternion:
    """The rotation `fraction` of the short way from `a` to `b`, at constant angular speed."""
    cosine = a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
    weight_a, weight_b = 1.0 - fraction, fraction
    if abs(cosine) < 1.0 - 1e-8:  # closer than this, the chord is the arc to within rounding
        angle = math.acos(abs(cosine))
        weight_a, weight_b = math.sin(weight_a * angle), math.sin(weight_b * angle)
    if cosine < 0.0:
        weight_b = -weight_b
    x, y = weight_a * a[0] + weight_b * b[0], weight_a * a[1] + weight_b * b[1]
    z, w = weight_a * a[2] + weight_b * b[2], weight_a * a[3] + weight_b * b[3]
    return normalized((x, y, z, w))


@kernel
def to_parent(pose: Array, point: Vector) -> Vector:
    """A point given in the frame at `pose`, in that frame's parent."""
    return add(vector_at(pose, POSITION), rotate(quaternion_at(pose, ORIENTATION), point))


@kernel
def to_local(pose: Array, point: Vector) -> Vector:
    """The inverse of `to_parent`."""
    return unrotate(quaternion_at(pose, ORIENTATION), subtract(point, vector_at(pose, POSITION)))


@kernel
def point_velocity(state: Array, point_in_world: Vector) -> Vector:
    """The world velocity of a point that moves with the body."""
    lever = subtract(point_in_world, vector_at(state, POSITION))
    return add(vector_at(state, LINEAR_VELOCITY), cross(vector_at(state, ANGULAR_VELOCITY), lever))


def pose_from_rpy(xyz: Sequence[float], rpy: Sequence[float]) -> Array:
    """The pose of a URDF `<origin>`: R = Rz(yaw) Ry(pitch) Rx(roll)."""
    (sr, sp, sy), (cr, cp, cy) = np.sin(np.divide(rpy, 2)), np.cos(np.divide(rpy, 2))
    x, y = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy
    z, w = cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy
    return np.array([*xyz, x, y, z, w], dtype=np.float64)


OPTICAL_IN_MOUNT = pose_from_rpy((0, 0, 0), (-math.pi / 2, 0, -math.pi / 2))
"""A camera's optical frame: z forward, x right, y down."""


def compose(parent: Array, local: Array) -> Array:
    """The pose `local`, given in the frame at `parent`, in the frame that `parent` is given in."""
    outer, inner = tuple(parent.tolist()), tuple(local.tolist())  # Kernels take Python's own numbers twice as fast.
    return np.array([*to_parent(parent, inner[:3]), *multiply(outer[3:], inner[3:])])


def relative_pose(parent: Array, pose: Array) -> Array:
    """The inverse of `compose`: `pose` as seen from `parent`."""
    return np.array([*to_local(parent, tuple(pose[:3])), *multiply(conjugate(tuple(parent[3:])), tuple(pose[3:]))])


def is_same_pose(first: Array, second: Array) -> bool:
    """To 0.1 mm and 5 mrad, since people write 1.57 for a right angle."""
    return math.dist(first[:3], second[:3]) < 1e-4 and abs(float(first[3:] @ second[3:])) > math.cos(0.005 / 2)


def rotation_matrices(quaternions: Array) -> Array:
    """(..., 4) unit quaternions as (..., 3, 3) matrices."""
    x, y, z, w = np.moveaxis(quaternions, -1, 0)
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)),
        *(2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)),
        *(2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)),
    ]
    return np.stack(entries, axis=-1).reshape(*quaternions.shape[:-1], 3, 3)

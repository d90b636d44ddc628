"""Vectors, quaternions and poses, for use in kernels and in Python.

A `Vector` is a tuple of x, y and z, and a `Quaternion` one of x, y, z and w, as in ROS. A pose is an `Array` of
`POSE_SIZE` (7) numbers: a position, then a quaternion. A body's state is an array of `STATE_SIZE` (13): a pose, then
the linear and the angular velocity in the world frame. `POSITION`, `ORIENTATION`, `LINEAR_VELOCITY` and
`ANGULAR_VELOCITY` are the indices at which those parts start.

- `vector_at` and `quaternion_at` read a tuple from an array at an index, and `store` writes one there.
- `add`, `subtract`, `scale`, `dot`, `cross` and `norm` are the usual operations on vectors, and `lerp` interpolates
  linearly between two.
- `rotate` turns a vector by a quaternion, and `unrotate` by its inverse, which `conjugate` gives. `normalized` scales a
  quaternion to length 1, and `from_rotation_vector` makes one from an axis times an angle in radians.
- `OPTICAL_IN_MOUNT` is the pose of a camera's optical frame (z forward, x right) in its mount (x forward, z up).
"""

# The star tells the cache of kernels to follow this import, so that a plug-in's are compiled anew after an upgrade.
# ruff: noqa: F403, F405
from sensor_sim.compute.spatial import *

__all__ = [
    "ANGULAR_VELOCITY",
    "LINEAR_VELOCITY",
    "OPTICAL_IN_MOUNT",
    "ORIENTATION",
    "POSE_SIZE",
    "POSITION",
    "STATE_SIZE",
    "Array",
    "Quaternion",
    "Vector",
    "add",
    "compose",
    "conjugate",
    "cross",
    "dot",
    "from_rotation_vector",
    "is_same_pose",
    "lerp",
    "multiply",
    "norm",
    "normalized",
    "point_velocity",
    "pose_from_rpy",
    "quaternion_at",
    "relative_pose",
    "rotate",
    "rotation_matrices",
    "scale",
    "slerp",
    "store",
    "subtract",
    "to_local",
    "to_parent",
    "unrotate",
    "vector_at",
]

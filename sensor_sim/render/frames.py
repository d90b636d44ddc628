"""Arrays of rigid frames, each (4, 3): its x, y and z axes and its origin, in its parent."""

import numpy as np

from sensor_sim.compute.spatial import Array, rotation_matrices


def frames_of(poses: Array) -> Array:
    """Of (..., 7 or more) poses."""
    return np.concatenate([rotation_matrices(poses[..., 3:7]).swapaxes(-1, -2), poses[..., None, :3]], axis=-2)


def composed(parents: Array, child: Array) -> Array:
    """A frame given in each of `parents`, in their own parent."""
    frames = child @ parents[..., :3, :]
    frames[..., 3, :] += parents[..., 3, :]
    return frames


def inverted(frame: Array) -> Array:
    return np.vstack([frame[:3].T, -frame[:3] @ frame[3]])


def matrix_of(frame: Array) -> Array:
    """The 4 by 4 matrix that takes points from the frame to its parent."""
    return np.vstack([frame.T, (0, 0, 0, 1)])

"""Images as another lens would have taken them."""

import math

import numpy as np
from scipy.ndimage import map_coordinates

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, vector_at
from sensor_sim.render.lens import Lens, Projection, project

_FOOTPRINT = 0.55  # This is half a depth pixel's side, and a little more so that slanted surfaces get no cracks.


class Rectifier:
    """To an ideal pinhole camera at the same place."""

    def __init__(self, lens: Lens, pinhole: Lens, turn: Array) -> None:
        """`turn` takes directions from the real camera's axes to the pinhole's."""
        self.lens, self.pinhole, self.turn = lens, pinhole, turn
        self.is_idle = lens.is_pinhole and np.allclose(lens.matrix, pinhole.matrix) and lens.shape == pinhole.shape
        self.is_idle &= np.allclose(turn, np.eye(3), atol=1e-7)
        if not self.is_idle:
            rows, columns = np.indices(pinhole.shape).reshape(2, -1)
            rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(pinhole.matrix).T @ turn
            found = np.nan_to_num(_project_all(lens.projection, rays), nan=-1.0)
            self._sources = found.T[::-1].reshape(2, *pinhole.shape)

    def image(self, levels: Array) -> Array:
        """Black where the real camera saw nothing."""
        if self.is_idle:
            return levels
        planes = [map_coordinates(plane, self._sources, order=1) for plane in np.atleast_3d(levels).transpose(2, 0, 1)]
        return np.dstack(planes) if levels.ndim == 3 else planes[0]

    def box(self, box: Array) -> Array:
        """Left, top, right and bottom pixel of what holds that box of the real image, within the new one."""
        if self.is_idle:
            return box
        left, top, right, bottom = np.rint(box).astype(int).clip(0)
        patch = self.lens.rays[top : bottom + 1, left : right + 1, :3]
        rays = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]) @ self.turn.T
        rays = rays[rays.any(axis=1)]
        seen = rays[:, :2] / np.maximum(rays[:, 2:], 1e-6) * (self.pinhole.fx, self.pinhole.fy)
        seen = (seen + self.pinhole.matrix[:2, 2]).clip(0, (self.pinhole.width - 1, self.pinhole.height - 1))
        return np.concatenate([seen.min(axis=0), seen.max(axis=0)]) if len(seen) else np.zeros(4)


def registered(depth: Array, lens: Lens, color_lens: Lens, pose_in_color: Array) -> Array:
    """A depth image [m] as the colour camera would have measured it. It is infinite where that has no value."""
    is_valid = np.isfinite(depth) & (depth > 0) & (lens.rays[..., 2] > 0)
    rays, depths = lens.rays[is_valid][:, :3].astype(float), depth[is_valid]
    points = rays * (depths / rays[:, 2])[:, None] @ pose_in_color[:3, :3].T + pose_in_color[:3, 3]
    reaches = _FOOTPRINT * depths * max(color_lens.fx / lens.fx, color_lens.fy / lens.fy)
    result = np.full(color_lens.shape, np.inf)
    _splat(
        _project_all(color_lens.projection, points), np.ascontiguousarray(points[:, 2]), reaches.astype(float), result
    )
    return result


@kernel
def _project_all(projection: Projection, points: Array) -> Array:
    seen = np.empty((len(points), 2))
    for index in range(len(points)):
        seen[index, 0], seen[index, 1] = project(projection, vector_at(points[index], 0))
    return seen


@kernel
def _splat(seen: Array, depths: Array, reaches: Array, image: Array) -> None:
    """Each point covers the pixels within its reach over its depth, and the nearest point wins."""
    for index in range(len(seen)):
        x, y, depth = seen[index, 0], seen[index, 1], depths[index]
        if depth > 0 and not math.isnan(x):
            reach = reaches[index] / depth
            for row in range(max(math.ceil(y - reach), 0), min(math.floor(y + reach) + 1, image.shape[0])):
                for column in range(max(math.ceil(x - reach), 0), min(math.floor(x + reach) + 1, image.shape[1])):
                    image[row, column] = min(image[row, column], depth)

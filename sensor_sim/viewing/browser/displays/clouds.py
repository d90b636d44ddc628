"""Point clouds and laser scans."""

import functools

import numpy as np
from matplotlib import colormaps

from sensor_sim.analysis.report.lidar_map import timed_points
from sensor_sim.analysis.report.ranging import DOPPLER_COLORS, full_doppler
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.messages import Message
from sensor_sim.messages.point_cloud import cloud_points
from sensor_sim.messages.radar import is_radar_cloud
from sensor_sim.viewing.browser.displays.display import TRUTH_COLOR, Display
from sensor_sim.viewing.browser.poses import blend

_MOST_POINTS = 40_000
_SLICES = 64  # A sweep is placed in this many parts, each at its own time.
_RAMP = colormaps["turbo"](np.linspace(0.92, 0.12, 256), bytes=True)[:, :3]
_SCAN_COLOR = (255, 60, 60)


class CloudDots(Display):
    """Each point is placed by where the sensor was at the point's own time.

    A LiDAR's are red near it, and blue far. A radar's are red where they approach, and blue where they go away.
    """

    is_in_scene = True
    _farthest = 0.0

    def _draw(self, message: Message, time_ns: int, is_truth: bool) -> None:
        offsets, points, colors = _contents(message)
        kept = np.flatnonzero(np.isfinite(points).all(axis=1) & points.any(axis=1))
        kept = kept[:: 1 + len(kept) // _MOST_POINTS]
        if not len(kept):
            return self.hide(is_truth)
        offsets, points = offsets[kept], points[kept]
        first, last = (self._pose_at_stamp(message, offset) for offset in (offsets.min(), offsets.max()))
        if first is None or last is None:
            return self.hide(is_truth)
        poses = blend(first, last, np.linspace(0, 1, _SLICES))
        slices = np.rint((offsets - offsets.min()) / (np.ptp(offsets) or 1) * (_SLICES - 1)).astype(int)
        # They are sent as seen from the sensor's place, since single precision is coarse far from the world's origin.
        placed = (
            np.einsum("pij,pj->pi", rotation_matrices(poses[:, 3:])[slices], points) + poses[slices, :3] - first[:3]
        )
        is_scan, stage = hasattr(message, "ranges"), self._easel.stage
        if is_truth or is_scan:
            colors = np.array(TRUTH_COLOR if is_truth else _SCAN_COLOR, np.uint8)
        else:
            colors = self._by_range(points) if colors is None else colors[kept]
        size = stage.radius * (0.035 if is_scan else 0.1 if is_radar_cloud(message) else 0.014)
        add = functools.partial(
            stage.scene.add_point_cloud,
            stage.new_name(),
            point_size=size,
            point_shape="circle",
            point_shading="flat",
            precision="float32",
        )
        self._put("dots", is_truth, add, points=placed.astype(np.float32), colors=colors, position=first[:3])

    def _by_range(self, points: Array) -> Array:
        ranges = np.linalg.norm(points, axis=1)
        self._farthest = self._farthest or float(np.percentile(ranges, 90))
        return _RAMP[(255 * ranges / self._farthest).clip(0, 255).astype(np.uint8)]


def _contents(message: Message) -> tuple[Array, Array, Array | None]:
    """Each point's seconds after the stamp, its position, and its colour if it has one."""
    offsets, points = timed_points(message)
    if len(points) or hasattr(message, "ranges"):
        return offsets, points, None
    records = cloud_points(message)  # This is a radar's cloud, or a camera's, which has very many points.
    records = records[:: 1 + 2 * (len(records) // (2 * _MOST_POINTS))]
    colors = None
    if "rgb" in (records.dtype.names or ()):
        colors = np.ascontiguousarray(records["rgb"]).view(np.uint8).reshape(-1, 4)[:, 2::-1]
    elif is_radar_cloud(message):
        velocities = np.nan_to_num(records["range_rate"])
        colors = DOPPLER_COLORS(0.5 + 0.45 * velocities / full_doppler(velocities), bytes=True)[:, :3]
    return np.zeros(len(records)), np.column_stack([records[axis] for axis in "xyz"]), colors

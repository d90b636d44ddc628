"""A LiDAR's scans, put together by TF."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from scipy.spatial.transform import Rotation

from sensor_sim.analysis.report.panel import Card, Panel, figure_address, new_figure
from sensor_sim.analysis.report.transforms import Transforms
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.messages.point_cloud import cloud_points
from sensor_sim.recording.reading import stamp_ns

_MOST_POINTS_A_SCAN = 12_000
_HEADROOM = 1.0  # Points more metres than this above the sensor are left out, since a ceiling would hide the room.
_STILL_FRAMES = ("world", "map", "odom")
OBLIQUE = Rotation.from_euler("zx", (25, -52), degrees=True)


def timed_points(message: Message) -> tuple[Array, Array]:
    """Seconds after the stamp, and positions, for a LaserScan or any driver's cloud."""
    if hasattr(message, "ranges"):
        rays = np.arange(len(message.ranges))
        angles = message.angle_min + message.angle_increment * rays
        is_valid = (message.range_min <= message.ranges) & (message.ranges <= message.range_max)
        ranges = np.where(is_valid, message.ranges, np.nan)
        return rays * message.time_increment, (ranges * [np.cos(angles), np.sin(angles), 0 * angles]).T
    records = cloud_points(message)
    fields = records.dtype.names or ()
    if "intensity" not in fields:  # Such a cloud is a camera's.
        return np.zeros(0), np.zeros((0, 3))
    offsets = np.zeros(len(records))
    for field, unit in (("time", 1.0), ("t", 1e-9)):
        if field in fields:
            offsets = records[field].astype(np.float64) * unit
    if "timestamp" in fields:  # It is a date: in nanoseconds from Livox, and in seconds from Hesai and RoboSense.
        dates, start_ns = records["timestamp"].astype(np.float64), stamp_ns(message)
        offsets = min((dates - start_ns) * 1e-9, dates - start_ns / 1e9, key=lambda each: np.nansum(np.abs(each)))
    return offsets, np.column_stack([records[axis] for axis in "xyz"]).astype(np.float64)


def draw_map(axes: Axes, points: Array, path: Array, view: Rotation, scale: ScalarMappable) -> None:
    """Coloured by height, the nearer points over the further. The few that are far away are cut off."""
    seen, route = view.apply(points), view.apply(path)
    order = np.argsort(seen[:, 2])
    size = np.clip(1e5 / len(points), 0.4, 6)
    axes.scatter(seen[order, 0], seen[order, 1], s=size, c=scale.to_rgba(points[order, 2]), linewidths=0, marker="s")
    axes.plot(*route[:, :2].T, color="#e8590c", linewidth=2, marker="o", markersize=5, markevery=[-1])
    low, high = np.percentile(seen[:, :2], [0.5, 99.5], axis=0)
    low, high = np.minimum(low, route[:, :2].min(0)), np.maximum(high, route[:, :2].max(0))
    margin = 0.08 * (high - low).max() + 0.01
    axes.set(xlim=(low[0] - margin, high[0] + margin), ylim=(low[1] - margin, high[1] + margin), aspect="equal")


class LidarMap(Panel):
    heading, most_messages = "LiDAR", 25

    def __init__(self, topic: str, start_ns: int, transforms: Transforms) -> None:
        super().__init__(topic, start_ns)
        self._transforms = transforms
        self.scans: list[Array] = []
        self.path: list[Array] = []
        """The sensor's position at each scan."""

    def add(self, message: Message) -> None:
        offsets, points = timed_points(message)
        kept = np.flatnonzero(np.isfinite(points).all(axis=1) & points.any(axis=1))
        if len(kept):
            kept = np.random.default_rng(len(self.scans)).permutation(kept)[:_MOST_POINTS_A_SCAN]
            with_origin = np.r_[0, offsets[kept]], np.r_[np.zeros((1, 3)), points[kept]]
            self._root, placed = self._transforms.to_root(message.header.frame_id, stamp_ns(message), *with_origin)
            if self._root.rpartition("/")[2] not in _STILL_FRAMES:  # Scans do not add up in a frame that moves.
                self.scans, self.path = [], []
            self.scans.append(placed[1:])
            self.path.append(placed[0])

    def card(self) -> Card | None:
        if not self.scans:
            return None
        points, path = np.concatenate(self.scans), np.array(self.path)
        is_low = points[:, 2] < path[:, 2].max() + _HEADROOM
        caption = f"{len(self.scans)} of its scans in the frame {self._root}, each point placed at its own time"
        if 0.5 < is_low.mean() < 1:
            points, caption = points[is_low], f"{caption}, up to {_HEADROOM:g} m above the sensor"
        low, high = np.percentile(points[:, 2], [0.5, 99.5])
        figure, scale = new_figure(4.6), ScalarMappable(Normalize(low, max(high, low + 0.1)), "viridis")
        above, oblique = figure.subplots(1, 2, width_ratios=(2, 3))
        draw_map(above, points, path, Rotation.identity(), scale)
        draw_map(oblique, points, path, OBLIQUE, scale)
        above.set(xlabel="x [m]", ylabel="y [m]", axisbelow=True)
        oblique.set_axis_off()
        figure.colorbar(scale, ax=oblique, label="z [m]", shrink=0.7)
        return Card(self.topic, f"{caption}. The line is the sensor's path.", [figure_address(figure)])

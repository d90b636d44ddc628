"""Any driver's LaserScan or cloud as the echoes of one scan, ring by ring."""

from typing import NamedTuple

import numpy as np

from sensor_sim.analysis.report.lidar_map import timed_points
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.messages.point_cloud import cloud_points

_RING_FIELDS = ("ring", "line", "channel", "laser_id")
_TIME_FIELDS = {"time", "t", "timestamp"}
_RINGS_APART = np.radians(0.05)


class RecordedEchoes(NamedTuple):
    """Those of a ring stand together, in the order in which they fired."""

    rings: Array
    points: Array
    ranges: Array
    times: Array | None
    """Seconds after the stamp."""
    columns: Array | None
    """In a message that has a place for every ray: where along its ring each one stands."""
    shape: tuple[int, int] | None
    """Such a message's numbers of rings and columns."""
    second_share: float = 0.0
    """The share of the rays that had a second echo, which is not among these."""

    @property
    def azimuths(self) -> Array:
        return np.arctan2(self.points[:, 1], self.points[:, 0])

    def turns(self) -> Array:
        """From each echo's azimuth to the next one's [rad]; NaN at the end of a ring."""
        return np.where(np.diff(self.rings) == 0, wrapped(np.diff(self.azimuths)), np.nan)

    def usual_turn(self) -> float:
        """From one column to the next, with its sign; 0 if there are no neighbours."""
        turns = self.turns()
        if not len(turns := turns[np.abs(turns) > 1e-6]):
            return 0.0
        least = np.sign(np.median(turns)) * np.quantile(np.abs(turns), 0.25, method="lower")
        if not len(near := turns[np.abs(turns / least - 1) < 0.5]):
            return 0.0
        steps = np.rint(
            turns / np.median(near)
        )  # Where a driver's azimuths are uneven, a long step makes up for a short.
        is_short = (steps >= 0) & (steps <= 3)
        return float(turns[is_short].sum() / steps[is_short].sum())


def wrapped(angles: Array) -> Array:
    return np.asarray((angles + np.pi) % (2 * np.pi) - np.pi)


def read_echoes(message: Message) -> RecordedEchoes:
    if hasattr(message, "ranges"):
        points = timed_points(message)[1]
        kept = np.flatnonzero(np.isfinite(points).all(axis=1) & (message.ranges > 0))
        ranges = message.ranges[kept].astype(float)
        return RecordedEchoes(0 * kept, points[kept], ranges, None, kept, (1, len(message.ranges)))
    if hasattr(message, "timebase"):  # Livox's CustomMsg
        rows = np.reshape(
            [(each.line, each.offset_time / 1e9, each.x, each.y, each.z) for each in message.points], (-1, 5)
        )
        return _in_order(rows[:, 0].astype(int), rows[:, 2:], None, rows[:, 1], None, None)
    records = cloud_points(message)
    fields = set(records.dtype.names or ())
    points = np.column_stack([records[axis] for axis in "xyz"]).astype(float)
    times = timed_points(message)[0] if fields & _TIME_FIELDS and "intensity" in fields else None
    rings = next((records[name].astype(int) for name in _RING_FIELDS if name in fields), None)
    columns = shape = None
    if message.height > 1 and message.width > 1:
        rows, places = np.divmod(np.arange(len(points)), message.width)
        is_row_a_ring = message.width > message.height if rings is None else rings[0] == rings[1]
        columns, shape = (
            (places, (message.height, message.width)) if is_row_a_ring else (rows, (message.width, message.height))
        )
        rings = (rows if is_row_a_ring else places) if rings is None else rings
    ranges = records["range"] / 1000 if {"range", "t"} <= fields and records["range"].dtype.kind == "u" else None
    return _in_order(rings, points, ranges, times, columns, shape)


def _in_order(
    rings: Array | None,
    points: Array,
    ranges: Array | None,
    times: Array | None,
    columns: Array | None,
    shape: tuple[int, int] | None,
) -> RecordedEchoes:
    lengths = np.linalg.norm(points, axis=1)
    ranges = lengths if ranges is None else ranges
    kept = np.flatnonzero((lengths > 0) & (lengths < 1e6) & (ranges > 0) & np.isfinite(0 if times is None else times))
    if rings is None:
        rings = np.zeros(len(points), int)
        rings[kept] = _rings_by_elevation(np.arcsin(points[kept, 2] / lengths[kept]))
    kept = kept[np.lexsort((kept if times is None else times[kept], rings[kept]))]
    directions = points[kept] / lengths[kept, None]
    is_second = np.zeros(len(kept), bool)
    is_second[1:] = (np.diff(rings[kept]) == 0) & (np.abs(np.diff(directions, axis=0)).max(axis=1, initial=0) < 1e-6)
    if times is not None and len(kept) and np.ptp(times[kept]):
        is_second[1:] |= (np.diff(rings[kept]) == 0) & (np.diff(times[kept]) == 0)
    kept = kept[~is_second]
    times, columns = (None if each is None else each[kept] for each in (times, columns))
    return RecordedEchoes(
        rings[kept], points[kept], ranges[kept], times, columns, shape, is_second.sum() / max(len(kept), 1)
    )


def _rings_by_elevation(elevations: Array) -> Array:
    """For a cloud that does not number its rings: the gaps between the elevations part them."""
    ordered = np.sort(elevations)
    return np.searchsorted(ordered[1:][np.diff(ordered) > _RINGS_APART], elevations, "right")

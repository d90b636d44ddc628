"""A scan as the PointCloud2 of a Velodyne, Ouster or Livox driver."""

import math
from typing import Any, Literal

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message
from sensor_sim.messages.point_cloud import point_cloud
from sensor_sim.sensors.lidar.echoes import ray_point
from sensor_sim.sensors.lidar.patterns import Pattern

Layout = Literal["velodyne", "ouster", "livox"]
MOST_RINGS = {"velodyne": 2**16, "ouster": 2**16, "livox": 2**8}


def _point_type(step: int, **fields: tuple[Any, int]) -> np.dtype[Any]:
    fields = {"x": ("f4", 0), "y": ("f4", 4), "z": ("f4", 8), **fields}
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": step})


POINT_TYPES = {
    "velodyne": _point_type(22, intensity=("f4", 12), ring=("u2", 16), time=("f4", 18)),
    "ouster": _point_type(
        48,
        intensity=("f4", 16),
        t=("u4", 20),
        reflectivity=("u2", 24),
        ring=("u2", 26),
        ambient=("u2", 28),
        range=("u4", 32),
    ),
    "livox": _point_type(26, intensity=("f4", 12), tag=("u1", 16), line=("u1", 17), timestamp=("f8", 18)),
}
_LIVOX_AS_VELODYNE = _point_type(26, intensity=("f4", 12), ring=("u1", 17), time=("f8", 18))


def scan_cloud(
    header: Message,
    layout: Layout,
    organized: bool,
    pattern: Pattern,
    ranges: Array,
    intensities: Array,
    times: Array,
    labels: Array | None = None,
) -> Message:
    """`times` are the columns' seconds after the header's stamp. A dense cloud is in time order."""
    points = np.zeros(ranges.size, POINT_TYPES[layout])
    if layout == "velodyne":
        returns = _pack_firings(pattern, ranges, intensities, times, organized, points)
    elif layout == "ouster":
        returns = _pack_ouster(pattern, ranges, intensities, np.round(times * 1e9), organized, points)
    else:
        times_ns = header.stamp.sec * 1e9 + (header.stamp.nanosec + np.round(times * 1e9))
        returns = _pack_firings(pattern, ranges, intensities, times_ns, organized, points.view(_LIVOX_AS_VELODYNE))
    if labels is not None:
        points = _labelled(points, _in_cloud_order(labels, ranges, layout, organized, pattern))
    if not organized:
        return point_cloud(header, points[:returns], is_dense=True)
    shape = ranges.shape if layout == "ouster" else ranges.shape[::-1]
    return point_cloud(header, points.reshape(shape), is_dense=returns == ranges.size)


def _in_cloud_order(values: Array, ranges: Array, layout: Layout, organized: bool, pattern: Pattern) -> Array:
    """The (rings, columns) values of the rays that have a point, as the two kernels below order those."""
    if layout == "ouster" and pattern.directions[0, 0, 2] <= pattern.directions[-1, 0, 2]:
        values, ranges = values[::-1], ranges[::-1]
    if not organized:
        return values.T[np.isfinite(ranges).T]
    return (values if layout == "ouster" else values.T).ravel()


def _labelled(points: Array, labels: Array) -> Array:
    """As many points as there are labels, each with its label after the driver's own bytes, as PCL's uint32 `label`."""
    size, fields = points.itemsize, {name: field[:2] for name, field in (points.dtype.fields or {}).items()}
    joined = np.empty(len(labels), [("point", f"V{size}"), ("label", "u4")])
    joined["point"], joined["label"] = points[: len(labels)].view(f"V{size}"), labels
    return joined.view(_point_type(size + 4, **fields, label=("u4", size)))


@kernel(_nrt=False)
def _pack_firings(
    pattern: Pattern, ranges: Array, intensities: Array, times: Array, organized: bool, points: Array
) -> int:
    """Organised, it has a row for each firing. Returns the number of rays that came back."""
    returns, (rings, columns) = 0, ranges.shape
    for column in range(columns):
        for ring in range(rings):
            point = points[column * rings + ring if organized else returns]
            returns += _place(point, pattern, ranges, intensities, ring, column)
            point.ring, point.time = ring, times[column]
    return returns


@kernel(_nrt=False)
def _pack_ouster(
    pattern: Pattern, ranges: Array, intensities: Array, times_ns: Array, organized: bool, points: Array
) -> int:
    """Organised, it has a row for each beam. Ouster counts them from the top."""
    returns, (rings, columns) = 0, ranges.shape
    is_top_first = pattern.directions[0, 0, 2] > pattern.directions[-1, 0, 2]
    for column in range(columns):
        for row in range(rings):
            ring = row if is_top_first else rings - 1 - row
            point = points[row * columns + column if organized else returns]
            has_returned = _place(point, pattern, ranges, intensities, ring, column)
            point.t, point.ring, point.reflectivity = times_ns[column], row, point.intensity + 0.5
            point.range = ranges[ring, column] * 1000.0 + 0.5 if has_returned else 0.0
            returns += has_returned
    return returns


@kernel(**INLINE)
def _place(point: Any, pattern: Pattern, ranges: Array, intensities: Array, ring: int, column: int) -> bool:
    """Write the fields that every layout has, and say whether the ray came back."""
    point.x, point.y, point.z = ray_point(pattern, ranges, ring, column)
    point.intensity = intensities[ring, column]
    return math.isfinite(ranges[ring, column])

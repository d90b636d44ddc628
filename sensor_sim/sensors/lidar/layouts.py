"""A scan as the PointCloud2 of a Velodyne, Ouster or Livox driver."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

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


class Scan(NamedTuple):
    """One echo of each ray."""

    ranges: Array
    intensities: Array
    labels: Array | None


class CloudStyle(NamedTuple):
    layout: Layout
    organized: bool
    shifts: Array  # for the ouster layout: by how many columns each ring of an organised cloud is moved on
    range_offset: float  # what the ouster layout's `range` has beyond the distance along the ray [m]


def scan_cloud(header: Message, style: CloudStyle, pattern: Pattern, scans: Sequence[Scan], times: Array) -> Message:
    """`times` are the columns' seconds after the header's stamp. A dense cloud is in time order."""
    if style.layout == "livox":
        times = header.stamp.sec * 1e9 + (header.stamp.nanosec + np.round(times * 1e9))
    elif times[0] < 0:  # Single precision must not round a time to before the sweep, for which there may be no pose.
        single = times.astype(np.float32)
        times = np.where(single < times, np.nextafter(single, np.float32(0)), single).astype(float)
    points, returns = scan_points(style, pattern, scans, times)
    return point_cloud(header, points, is_dense=returns == points.size)


def scan_points(style: CloudStyle, pattern: Pattern, scans: Sequence[Scan], times: Array) -> tuple[Array, int]:
    """The points, in rows if organised, and how many have a range. Two echoes of a column become two firings."""
    ranges, intensities, labels = scans[0] if len(scans) == 1 else map(_interleaved, *scans)
    points = np.zeros(ranges.size, POINT_TYPES[style.layout])
    if style.layout == "ouster":
        beams = style.organized, style.shifts, style.range_offset
        returns = _pack_ouster(pattern, ranges, intensities, np.round(times * 1e9), *beams, points)
    else:
        if len(scans) > 1:
            pattern, times = Pattern(*(each.repeat(2, min(1, each.ndim - 1)) for each in pattern)), times.repeat(2)
        records = points.view(_LIVOX_AS_VELODYNE) if style.layout == "livox" else points
        returns = _pack_firings(pattern, ranges, intensities, times, style.organized, records)
    if labels is not None:
        points = _labelled(points, _in_cloud_order(labels, ranges, style, pattern))
    if not style.organized:
        return points[:returns], returns
    return points.reshape(ranges.shape if style.layout == "ouster" else ranges.shape[::-1]), returns


def _interleaved(first: Any, second: Any) -> Any:
    return None if first is None else np.stack([first, second], axis=-1).reshape(len(first), -1)


def _in_cloud_order(values: Array, ranges: Array, style: CloudStyle, pattern: Pattern) -> Array:
    """The (rings, columns) values of the rays that have a point, as the two kernels below order those."""
    if style.layout == "ouster" and style.organized:
        values = np.stack([np.roll(ring, shift) for ring, shift in zip(values, style.shifts, strict=True)])
    if style.layout == "ouster" and pattern.directions[0, 0, 2] <= pattern.directions[-1, 0, 2]:
        values, ranges = values[::-1], ranges[::-1]
    if not style.organized:
        return values.T[np.isfinite(ranges).T]
    return (values if style.layout == "ouster" else values.T).ravel()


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
    pattern: Pattern,
    ranges: Array,
    intensities: Array,
    times_ns: Array,
    organized: bool,
    shifts: Array,
    range_offset: float,
    points: Array,
) -> int:
    """Organised, it has a row for each beam. Ouster counts them from the top."""
    returns, (rings, columns) = 0, ranges.shape
    is_top_first = pattern.directions[0, 0, 2] > pattern.directions[-1, 0, 2]
    for column in range(columns):
        for row in range(rings):
            ring = row if is_top_first else rings - 1 - row
            place = column + shifts[ring]
            place -= columns if place >= columns else 0
            point = points[row * columns + place if organized else returns]
            has_returned = _place(point, pattern, ranges, intensities, ring, column)
            point.t, point.ring, point.reflectivity = times_ns[column], row, min(point.intensity + 0.5, 255.0)
            point.range = (ranges[ring, column] + range_offset) * 1000.0 + 0.5 if has_returned else 0.0
            returns += has_returned
    return returns


@kernel(**INLINE)
def _place(point: Any, pattern: Pattern, ranges: Array, intensities: Array, ring: int, column: int) -> bool:
    """Write the fields that every layout has, and say whether the ray came back."""
    point.x, point.y, point.z = ray_point(pattern, ranges, ring, column)
    point.intensity = intensities[ring, column]
    return math.isfinite(ranges[ring, column])

"""Where and when a LiDAR's rays fire."""

import math
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import pydantic
from pydantic import Field

from sensor_sim.compute.spatial import Array
from sensor_sim.plugin import OneOrMany, Options, Vector3

MOST_RAYS = 4_194_304

Count = Annotated[int, Field(ge=1, le=MOST_RAYS)]
Elevation = Annotated[float, Field(ge=-90, le=90)]
Azimuth = Annotated[float, Field(ge=-360, le=360)]
Resolution = Annotated[float, Field(ge=1e-4, le=360)]
Length = Annotated[float, Field(ge=0, le=1e4)]
FocalLength = Annotated[float, Field(ge=1e-3, le=1e9)]
Offset = Annotated[float, Field(ge=-10, le=10)]
PixelPosition = Annotated[float, Field(ge=-1e7, le=1e7)]

_DEFAULT_SHAPES = {"spherical": (16, 1024), "non_repeating": (4, 5000), "grid": (11, 11), "camera": (96, 128)}
_ANGLE_KEYS = ("elevation_resolution_deg", "azimuth_resolution_deg", "elevation_angles_deg", "azimuth_angles_deg")
_RING_KEYS = ("azimuth_offsets_deg", "vertical_offsets", "horizontal_offsets")
_PATTERN_KEYS = {
    "spherical": ("elevation_deg", "azimuth_deg", *_ANGLE_KEYS, "clockwise", *_RING_KEYS, "beam_origin_offset"),
    "non_repeating": ("elevation_deg", "azimuth_deg"),
    "grid": ("spacing", "size", "direction"),
    "camera": ("vertical_fov_deg", "fx", "fy", "cx", "cy", "distance"),
}
_RIVAL_KEYS = (
    ("rings", "elevation_resolution_deg", "elevation_angles_deg", "size"),
    ("columns", "azimuth_resolution_deg", "azimuth_angles_deg", "size"),
    ("elevation_deg", "elevation_angles_deg"),
    ("azimuth_deg", "azimuth_angles_deg"),
    ("vertical_fov_deg", "fx"),
    ("vertical_fov_deg", "fy"),
)
# Cycles a scan. Their ratio ends in the golden ratio's digits, so each turn falls in the widest gap left by the others.
_AZIMUTH_CYCLES = 17 + math.sqrt(2)
_ELEVATION_CYCLES = _AZIMUTH_CYCLES / (12 + (1 + math.sqrt(5)) / 2)


class Pattern(NamedTuple):
    """One scan's rays in the mount's frame. A column's rays fire together, and columns fire in order."""

    directions: Array  # (rings, columns, 3) float32; a ray's range is in lengths of its direction
    origins: Array  # the same, or empty where every ray starts at the mount
    phases: Array  # (columns,): when each fires, as a fraction of the period


class PatternOptions(Options):
    pattern: Literal["spherical", "non_repeating", "grid", "camera"] = "spherical"
    """A spinning head, a Livox-style scan, parallel rays, or the pixels of a pinhole camera."""
    rings: Count | None = None
    """Beams that fire together: the rows of a scan. Default 16; 4 for `non_repeating`, 11 `grid`, 96 `camera`."""
    columns: Count | None = None
    """Firings in a scan. Default 1024; 5000 for `non_repeating`, 11 `grid`, 128 `camera`."""
    elevation_deg: tuple[Elevation, Elevation] = (-15.0, 15.0)
    """[low, high] [°]. Rings are evenly spaced, ends included; a single one lies in the middle."""
    azimuth_deg: tuple[Azimuth, Azimuth] = (-180.0, 180.0)
    """[low, high], anticlockwise from +x [°]. An arc includes both ends; a full turn only its start."""
    elevation_resolution_deg: Resolution | None = None
    """Instead of `rings`: the largest step between rings [°]."""
    azimuth_resolution_deg: Resolution | None = None
    """Instead of `columns`: the largest step between columns [°]."""
    elevation_angles_deg: OneOrMany[Elevation] = ()
    """Instead of `rings` and `elevation_deg`: each ring's elevation, in any order [°]."""
    azimuth_angles_deg: OneOrMany[Azimuth] = ()
    """Instead of `columns` and `azimuth_deg`: each column's azimuth, in any order [°]."""
    clockwise: bool = False
    """Spin clockwise seen from above, from the high azimuth to the low."""
    azimuth_offsets_deg: OneOrMany[Azimuth] = ()
    """How far each ring points anticlockwise of its column [°]: in the order of `elevation_angles_deg`, or else from
    the lowest ring. A shorter list repeats."""
    vertical_offsets: OneOrMany[Offset] = ()
    """How far above the mount each ring's beam starts, at right angles to the beam [m]; listed in the same way."""
    horizontal_offsets: OneOrMany[Offset] = ()
    """How far to the left of the mount each ring's beam starts [m]; listed in the same way."""
    beam_origin_offset: Annotated[OneOrMany[Offset], Field(max_length=2)] = ()
    """How far from the axis all beams start, along their column's azimuth, and if wanted how far up [m]."""
    spacing: Annotated[float, Field(ge=1e-4, le=1e4)] = 0.1
    """`grid`: the distance between rays [m]. Columns run along x and rings along y, centred on the mount."""
    size: tuple[Length, Length] | None = None
    """`grid`, instead of `columns` and `rings`: its extent along x and y [m]."""
    direction: Vector3 = (0.0, 0.0, -1.0)
    """`grid`: the rays' direction in the mount's frame."""
    vertical_fov_deg: Annotated[float, Field(ge=1e-3, le=179.9)] | None = None
    """`camera`, instead of `fx` and `fy`: the field of view from top to bottom [°]. Default 60."""
    fx: FocalLength | None = None
    """`camera`: the horizontal focal length [pixels]. Default `fy`."""
    fy: FocalLength | None = None
    """`camera`: the vertical focal length [pixels]. Default `fx`."""
    cx: PixelPosition | None = None
    """`camera`: the principal point's column [pixels]. Default (columns - 1) / 2."""
    cy: PixelPosition | None = None
    """`camera`: the principal point's row [pixels]. Default (rings - 1) / 2."""
    distance: Literal["range", "z"] = "range"
    """`camera`: measure along each ray, or along the optical axis as a depth image does."""

    @pydantic.model_validator(mode="after")
    def _check_pattern(self) -> Self:
        given = {key for key, field in PatternOptions.model_fields.items() if getattr(self, key) != field.default}
        if idle := given - {"pattern", "rings", "columns", *_PATTERN_KEYS[self.pattern]}:
            key = min(idle)
            valid = ", ".join(_PATTERN_KEYS[self.pattern])
            raise ValueError(f"{key} does nothing with pattern {self.pattern!r}, which takes rings, columns, {valid}")
        for rivals in _RIVAL_KEYS:
            if len(both := [key for key in rivals if key in given]) > 1:
                raise ValueError(f"{' and '.join(both)} say the same thing: give only one")
        for key, (low, high) in (("elevation_deg", self.elevation_deg), ("azimuth_deg", self.azimuth_deg)):
            if not 0 <= high - low <= 360:
                raise ValueError(f"{key} is {[low, high]}: give [low, high], at most 360 apart")
        if self.azimuth_angles_deg and np.ptp(self.azimuth_angles_deg) >= 360:
            raise ValueError(f"azimuth_angles_deg spans {np.ptp(self.azimuth_angles_deg)}°: it must be less than 360")
        if not 1e-9 < math.hypot(*self.direction) < math.inf:
            raise ValueError(f"direction is {list(self.direction)}, which points nowhere")
        rings, columns = scan_shape(self)
        for key in _RING_KEYS:
            if (count := len(getattr(self, key))) and rings % count:
                raise ValueError(f"{key} has {count} values, but there are {rings} rings: give one for each")
        if rings * columns > MOST_RAYS:
            raise ValueError(f"{rings} rings by {columns} columns is {rings * columns} rays; the limit is {MOST_RAYS}")
        return self


def scan_shape(options: PatternOptions) -> tuple[int, int]:
    """The numbers of rings and columns."""
    if options.size:
        columns, rings = (int(extent / options.spacing + 1e-6) + 1 for extent in options.size)
        return rings, columns
    rings = len(options.elevation_angles_deg) or _count(options.elevation_deg, options.elevation_resolution_deg)
    columns = len(options.azimuth_angles_deg) or _count(options.azimuth_deg, options.azimuth_resolution_deg)
    default_rings, default_columns = _DEFAULT_SHAPES[options.pattern]
    return rings or options.rings or default_rings, columns or options.columns or default_columns


def make_pattern(options: PatternOptions, scans_before: float = 0.0) -> Pattern:
    """The rays of a scan; only a `non_repeating` one depends on how many periods have passed."""
    rings, columns = scan_shape(options)
    origins, phases = np.empty((0, 0, 3)), np.arange(columns) / columns
    if options.pattern == "spherical":
        azimuths = column_azimuths(options)
        elevations, turned = _ring_elevations(options)[:, None], azimuths + by_ring(options, "azimuth_offsets_deg")
        directions = _directions(elevations, turned)
        if any((*options.vertical_offsets, *options.horizontal_offsets, *options.beam_origin_offset)):
            outward, upward = (*options.beam_origin_offset, 0, 0)[:2]
            origins = outward * _directions(0 * elevations, azimuths) + (0, 0, upward)
            origins += by_ring(options, "vertical_offsets")[..., None] * _directions(elevations + 90, turned)
            origins += by_ring(options, "horizontal_offsets")[..., None] * _directions(0 * elevations, turned + 90)
        phases = abs(azimuths - azimuths[0]) / 360
    elif options.pattern == "non_repeating":
        directions = _non_repeating(options, rings, scans_before + phases)
    elif options.pattern == "grid":
        x, y = np.meshgrid(np.arange(columns) - (columns - 1) / 2, np.arange(rings) - (rings - 1) / 2)
        origins = np.stack([x, y, 0 * x], axis=-1) * options.spacing
        directions = np.broadcast_to(np.divide(options.direction, math.hypot(*options.direction)), origins.shape)
    else:
        directions = _pinhole(options, rings, columns)
    return Pattern(directions.astype(np.float32, order="C"), origins.astype(np.float32), phases)


def column_azimuths(options: PatternOptions) -> Array:
    """A spinning head's azimuths in the order in which they fire [°]."""
    step = -1 if options.clockwise else 1
    if options.azimuth_angles_deg:
        return np.sort(options.azimuth_angles_deg)[::step]
    return _spread(options.azimuth_deg[::step], scan_shape(options)[1])


def by_ring(options: PatternOptions, key: str) -> Array:
    """One of the lists of offsets, as a column with the lowest ring first."""
    values = np.resize(getattr(options, key) or 0.0, (scan_shape(options)[0], 1))
    return values[np.argsort(options.elevation_angles_deg, kind="stable")] if options.elevation_angles_deg else values


def column_shifts(options: PatternOptions) -> Array:
    """For each ring, by how many columns it must be moved on for each column of a full turn to look one way."""
    is_even_turn = _is_full_turn(options.azimuth_deg) and not options.azimuth_angles_deg
    step = (-360 if options.clockwise else 360) / scan_shape(options)[1]
    shifts = np.round(by_ring(options, "azimuth_offsets_deg")[:, 0] / step).astype(np.int64)
    return shifts % scan_shape(options)[1] * is_even_turn


def _ring_elevations(options: PatternOptions) -> Array:
    if options.elevation_angles_deg:
        return np.sort(options.elevation_angles_deg)
    return _spread(options.elevation_deg, scan_shape(options)[0])


def _is_full_turn(limits: tuple[float, ...]) -> bool:
    return math.isclose(abs(limits[1] - limits[0]), 360)


def _count(limits: tuple[float, float], resolution: float | None) -> int:
    if resolution is None:
        return 0
    return math.ceil((limits[1] - limits[0]) / resolution - 1e-6) + (not _is_full_turn(limits))


def _spread(limits: tuple[float, ...], count: int) -> Array:
    if count == 1:
        return np.array([sum(limits) / 2])
    return np.linspace(limits[0], limits[1], count, endpoint=not _is_full_turn(limits))


def _directions(elevations_deg: Array, azimuths_deg: Array) -> Array:
    elevations, azimuths = np.radians(elevations_deg), np.radians(azimuths_deg)
    parts = np.cos(elevations) * np.cos(azimuths), np.cos(elevations) * np.sin(azimuths), np.sin(elevations)
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def _non_repeating(options: PatternOptions, rings: int, scans: Array) -> Array:
    """The beams circle fast, or swing across an arc, while each nods slowly within a band of its own."""
    turns, nods = _AZIMUTH_CYCLES * scans % 1, _ELEVATION_CYCLES * scans % 1
    across = turns if _is_full_turn(options.azimuth_deg) else abs(2 * turns - 1)
    upward = (np.arange(rings)[:, None] + abs(2 * nods - 1)) / rings
    return _directions(np.interp(upward, (0, 1), options.elevation_deg), np.interp(across, (0, 1), options.azimuth_deg))


def _pinhole(options: PatternOptions, rows: int, columns: int) -> Array:
    """Row 0 is the top and column 0 the left, as in an image."""
    fy = options.fy or options.fx or rows / 2 / math.tan(math.radians(options.vertical_fov_deg or 60.0) / 2)
    cx = (columns - 1) / 2 if options.cx is None else options.cx
    cy = (rows - 1) / 2 if options.cy is None else options.cy
    left, up = np.meshgrid((cx - np.arange(columns)) / (options.fx or fy), (cy - np.arange(rows)) / fy)
    directions = np.stack([np.ones_like(left), left, up], axis=-1)
    return directions if options.distance == "z" else directions / np.linalg.norm(directions, axis=-1, keepdims=True)

"""Where a LiDAR's rays point: its beam table and its turn."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sensor_sim.analysis.fit.findings import Findings
from sensor_sim.analysis.fit.scans import RecordedEchoes, wrapped
from sensor_sim.analysis.fit.scatter import mean_and_sigma
from sensor_sim.compute.spatial import Array

_MOST_POINTS = 8000  # of each scan
_FEWEST_IN_RING = 5
_WIDEST_RING = math.radians(0.3)  # A ring whose elevations scatter more than this is no cone.
_LEAST_DEPTH = 0.05  # A ring's ranges must vary by this many metres to show where its beam starts.
_LEAST_OFFSET = 5e-4  # m
_USUAL_OFFSET = 0.01  # Beams commonly start so many metres above or below the origin.
_LEAST_ECHOED = 0.7  # If a smaller share of the rays has echoes, a part of the field of view may have none.
_SAME_ANGLE = 0.01  # °
_FULL_TURN = 350.0  # °


class Sweep(NamedTuple):
    """What one scan says of the pattern. The arrays are those of a selection of its echoes."""

    rings: Array
    points: Array
    clock: Array | None
    """What the azimuth grows with: each echo's time [s] or, in a scan that takes none, its column."""
    turn: float
    """From one column to the next [rad]."""
    tick: float
    """The same on the `clock`."""
    ends: tuple[float, float]
    """The `clock` of its first and its last echo."""
    azimuths: Array
    """All that have an echo, to a hundredth of a degree."""
    echo_count: int

    @classmethod
    def of(cls, echoes: RecordedEchoes, is_rolling: bool) -> "Sweep":
        chosen = np.random.default_rng(0).permutation(len(echoes.rings))[:_MOST_POINTS]
        clock, turn, tick = echoes.times if is_rolling else echoes.columns, echoes.usual_turn(), 0.0
        if clock is not None and turn:
            is_short = np.abs((turns := echoes.turns()) / turn - 1.5) < 2
            tick = float(np.diff(clock)[is_short].sum() * turn / turns[is_short].sum())
        ends = (0.0, 0.0) if clock is None else (float(clock.min()), float(clock.max()))
        azimuths = np.unique(np.degrees(echoes.azimuths).round(2).astype(np.float32))
        clock = None if clock is None else clock[chosen]
        return cls(echoes.rings[chosen], echoes.points[chosen], clock, turn, tick, ends, azimuths, len(echoes.rings))


class BeamTable(NamedTuple):
    """For the rings that had echoes, by their numbers in the cloud."""

    numbers: Array
    elevations: Array
    """[rad]"""
    heights: Array
    """Where each beam's line crosses the axis [m]."""
    scatters: Array
    """Of the echoes' elevations around those lines [rad]."""
    doubts: Array
    """How far an elevation may be off because the echoes do not show where the beam starts [rad]."""


def beam_table(sweeps: Sequence[Sweep]) -> BeamTable:
    rings, points = (np.concatenate([sweep[field] for sweep in sweeps]) for field in range(2))
    numbers = [
        ring for ring, count in zip(*np.unique(rings, return_counts=True), strict=True) if count >= _FEWEST_IN_RING
    ]
    sides = [(np.hypot(*points[rings == ring, :2].T), points[rings == ring, 2]) for ring in numbers]
    # Each ring is a line in the plane of distance from the axis and height. One that met a level floor is only a point.
    is_line = np.array(
        [np.hypot(across, up).std() > _LEAST_DEPTH and across.std() > 1e-3 for across, up in sides], bool
    )
    heights = np.array([np.polyfit(*side, 1)[1] if known else 0.0 for side, known in zip(sides, is_line, strict=True)])
    if is_line.any():
        slopes = np.array(
            [
                np.median((up - height) / np.maximum(across, 1e-9))
                for (across, up), height in zip(sides, heights, strict=True)
            ]
        )
        trend = np.polyfit(slopes[is_line], heights[is_line], int(np.ptp(slopes[is_line]) > 0.02))
        heights[~is_line] = np.polyval(trend, slopes[~is_line])
    angles = [np.arctan2(up - height, across) for (across, up), height in zip(sides, heights, strict=True)]
    distances = np.array([np.hypot(*side).mean() for side in sides])
    return BeamTable(
        np.array(numbers),
        np.array([each.mean() for each in angles]),
        heights,
        np.array([each.std() for each in angles]),
        np.where(is_line | (2 * is_line.sum() > len(numbers)), 0, _USUAL_OFFSET / distances),
    )


def is_spinning(table: BeamTable, is_livox: bool) -> bool:
    if not len(table.numbers) or np.median(table.scatters) >= _WIDEST_RING:
        return False
    # A wandering beam that meets only the floor also draws a line, but one that passes the origin by.
    return not is_livox or bool(np.abs(table.heights).max() < 2 * _USUAL_OFFSET)


def fit_spinning(found: Findings, sweeps: Sequence[Sweep], table: BeamTable, shape: tuple[int, int] | None) -> None:
    """`shape` is that of an organised cloud. `found` has the keys `rate`, `rolling` and `stamp` by now."""
    sweeps = [sweep for sweep in sweeps if sweep.turn]
    offsets = np.zeros(len(table.numbers))
    if not sweeps:
        found.untold["columns, azimuth_deg"] = "no two echoes are neighbours"
    elif sweeps[0].clock is None or not sweeps[0].tick:
        _write_turn(found, sweeps, shape, None)
    else:
        start, offsets = _start_and_offsets(sweeps, table.numbers)
        _write_turn(found, sweeps, shape, start)
    _write_table(found, table, np.degrees(offsets), shape[0] if shape else int(table.numbers.max()) + 1)
    if not shape and table.elevations.max() < 0:
        found.untold["any rings that look up"] = "all echoes are from below, and a dense cloud lacks rings with none"


def _start_and_offsets(sweeps: Sequence[Sweep], numbers: Array) -> tuple[Array, Array]:
    """Each scan's azimuth when its clock reads 0, and how far each ring is ahead of that [rad]."""
    rings = np.concatenate([sweep.rings for sweep in sweeps])
    phases = [np.arctan2(s.points[:, 1], s.points[:, 0]) - s.clock * s.turn / s.tick for s in sweeps]  # type: ignore[operator]
    starts = np.array([np.angle(np.exp(1j * each).mean()) for each in phases])
    aheads = np.concatenate([wrapped(each - start) for each, start in zip(phases, starts, strict=True)])
    offsets = np.array([np.median(aheads[rings == ring]) if (rings == ring).any() else 0.0 for ring in numbers])
    return starts + offsets.mean(), offsets - offsets.mean()


def _write_turn(found: Findings, sweeps: Sequence[Sweep], shape: tuple[int, int] | None, starts: Array | None) -> None:
    turn, turn_sigma = mean_and_sigma([math.degrees(sweep.turn) for sweep in sweeps], 0)
    step, sign = abs(turn), math.copysign(1, turn)
    found.state("clockwise", turn < 0, "by the order of its echoes")
    start_sigma, source = step / 2, "as far as there are echoes; a sector with none looks the same"
    if starts is None:
        seen = np.unique(np.concatenate([sweep.azimuths for sweep in sweeps])).astype(float)
        gaps = np.diff(seen, append=seen[0] + 360)
        swept, start = 360 - gaps.max(), seen[(gaps.argmax() + (turn > 0)) % len(seen)]
    else:
        speed = np.mean([math.degrees(abs(sweep.turn / sweep.tick)) for sweep in sweeps])
        first = -360 / speed if found.value("stamp") == "end" else 0.0
        swept = (shape[1] - 1) * step if shape else (max(sweep.ends[1] for sweep in sweeps) - first) * speed
        middle = np.angle(np.exp(1j * starts).mean())
        start, start_sigma = math.degrees(middle), max(math.degrees(wrapped(starts - middle).std()), 1e-3)
        source = "from the echoes' azimuths" if shape else source
    is_full = swept + step > (360 - step / 2 if shape and starts is not None else _FULL_TURN)
    if shape:
        found.state("columns", shape[1], "from the cloud's size")
    else:
        columns = 360 / step if is_full else swept / step + 1
        sigma = math.hypot(columns * (turn_sigma / step if len(sweeps) > 1 else 0.005), 0.3)
        found.estimate("columns", columns, sigma, "", "from the step between neighbours")
        found.told["columns"] = found.told["columns"]._replace(value=max(round(columns), 1))
    if is_full and (starts is None or start_sigma > 5):
        found.untold["azimuth_deg"] = "it turns fully, and its scans show no one place at which they start"
        return
    start, swept = round(start, 3), 360 if is_full else swept
    low = start if sign > 0 else start - swept
    low = (low + swept / 2 + 180 - 1e-3 * sign) % 360 - 180 + 1e-3 * sign - swept / 2
    found.estimate("azimuth_deg", [low, low + swept], start_sigma, "°", "where its turn starts" if is_full else source)


def _write_table(found: Findings, table: BeamTable, offsets: Array, count: int) -> None:
    """`count` is how many rings there are, with those that never had an echo."""
    order = np.argsort(table.elevations)
    numbers, elevations, heights, scatters, doubts = (each[order] for each in table)
    degrees, sigma = np.degrees(elevations), max(math.degrees(np.median(scatters)), 1e-3)
    # A beam that starts away from the axis would cross it below its start if it rises, and above if it falls.
    slope, height = np.polyfit(np.tan(elevations), heights, 1) if np.ptp(elevations) > 0.02 else (0.0, heights.mean())
    is_shared = np.abs(heights - slope * np.tan(elevations) - height).max() < _LEAST_OFFSET
    has_offsets = np.abs(offsets).max() > max(_SAME_ANGLE, 3 * sigma)
    has_heights = np.abs(heights).max() > _LEAST_OFFSET + 5 * np.median(scatters)
    line = np.polyfit(numbers, degrees, 1) if len(numbers) > 1 else np.array([0, degrees[0]])
    is_even = np.abs(np.polyval(line, numbers) - degrees).max() < _SAME_ANGLE and (
        len(numbers) > 2 or count == len(numbers)
    )
    elevation_sigma = max(sigma, math.degrees(doubts.max()))
    if is_even and (count == len(numbers) or not (has_offsets or has_heights)):
        found.state("rings", count, "by the cloud's size or its highest ring number")
        ends = np.sort(np.polyval(line, [0, count - 1])).clip(-90, 90)
        found.estimate("elevation_deg", ends, elevation_sigma, "°", "its rings are evenly spaced")
    else:
        found.estimate("elevation_angles_deg", degrees, elevation_sigma, "°", "from each ring's echoes")
        if count > len(numbers):
            found.untold[f"{count - len(numbers)} of its {count} rings"] = "they have next to no echoes"
    if has_offsets:
        found.estimate("azimuth_offsets_deg", offsets[order], max(sigma, _SAME_ANGLE), "°", "against each echo's time")
    length_sigma = max(1e-4, float(np.median(scatters)))
    if doubts.any():
        found.untold["vertical_offsets"] = "most rings meet things at one distance only, as on a level floor"
    elif has_heights and is_shared:
        found.estimate("beam_origin_offset", [-slope, height], length_sigma, "m", "where the rings' lines meet")
    elif has_heights:
        source = "where each ring's line passes the axis"
        found.estimate("vertical_offsets", heights * np.cos(elevations), length_sigma, "m", source)


def fit_non_repeating(found: Findings, sweeps: Sequence[Sweep], ticks: Sequence[float]) -> None:
    """`ticks` are the seconds between a line's echoes, in each scan."""
    rings, points = (np.concatenate([sweep[field] for sweep in sweeps]) for field in range(2))
    found.state("pattern", "non_repeating", "its rings are no cones. The simulated path is not the device's")
    if len(ticks) and (rate := found.value("rate")):
        columns, sigma = mean_and_sigma(1 / (rate * np.array(ticks)), 0.3)
        found.estimate("columns", columns, sigma, "", "from the time between a line's echoes")
        found.told["columns"] = found.told["columns"]._replace(value=max(round(columns), 1))
    else:
        found.untold["columns"] = "it takes a rate, and a time for each point"
    source = "as far as there are echoes"
    elevations = np.degrees(np.arctan2(points[:, 2], np.hypot(*points[:, :2].T)))
    lines, echo_count = int(rings.max()) + 1, np.median([sweep.echo_count for sweep in sweeps])
    if echo_count < _LEAST_ECHOED * lines * found.value("columns", 0):
        found.untold["rings, elevation_deg, azimuth_deg"] = (
            f"many rays meet nothing. Lines 0 to {lines - 1} have echoes, "
            f"from {elevations.min():.1f}° to {elevations.max():.1f}° of elevation"
        )
        return
    found.state("rings", lines, "by its highest line number")
    found.estimate("elevation_deg", [elevations.min(), elevations.max()], 0.1, "°", source)
    azimuths = np.concatenate([sweep.azimuths for sweep in sweeps])
    if np.ptp(azimuths) < _FULL_TURN:
        found.estimate("azimuth_deg", [azimuths.min(), azimuths.max()], 0.1, "°", source)

"""A smooth curve through poses, which keeps near the straight line wherever they leave its course open.

A pose is a row of seven: a position, then a quaternion with w last.
"""

import dataclasses
import logging
import math
from pathlib import Path

import numpy as np
import scipy

from sensor_sim.compute.spatial import Array
from sensor_sim.control.pose_file import LEAST_INTERVAL, Poses

_log = logging.getLogger(__name__)

_DEGREE = 5  # acceleration is then smooth too
_TOLERANCE = 0.03  # m or rad by which the curve may leave the straight line beside a pose
_GAP_TOLERANCE = 0.002  # m or rad, further into a gap
_FEWEST_SMOOTH_POSES = 9  # fewer are taken for typed waypoints
_MOST_UNEVEN = 3.5  # times its neighbours that an interval may last, as after two dropped poses, and be no gap
_LONGEST_BURST = 0.005  # s
_SHORTEST_PIECE = 0.002  # s
_DAMPING = 1e-10  # the weight of the straight lines in a smoothed fit, where a pose has 1
_LONGEST_STOP = 0.1  # s
_FRACTIONS = np.linspace(0, 1, 6)  # where in each interval the curve is checked

_LARGEST_MISS = (0.05, 0.1)  # m, rad
_IMU_RANGE = (160.0, 35.0)  # m/s², rad/s: 16 g and 2000°/s
_LARGEST_JITTER = (1.0, 0.2)  # m/s², rad/s
_JITTER_WINDOW = 0.05  # s; jitter is what a mean over this time removes


@dataclasses.dataclass(frozen=True)
class Course:
    curve: "scipy.interpolate.PPoly"
    """Over time: a position, a quaternion with w last, and for a person the phase and the vigour of the stride."""
    period: float | None = None
    """After how many seconds it starts over."""
    lap_start: float = 0.0
    """The curve's time at which the course starts."""
    is_closed: bool = False
    """Whether each lap runs smoothly into the next."""

    def sample(self, times: Array) -> tuple[Array, Array]:
        """The curve's values and their rates of change, at these seconds after the start."""
        if self.period:
            times = times % self.period + self.lap_start
        return self.curve(times), self.curve(times, 1)


def fit_curve(path: Path | None, recorded: Poses, smoothing: float = 0.0) -> "scipy.interpolate.PPoly":
    """Poses from time 0 on, with quaternions of about unit length. The last piece stays at the last pose for ever.

    `path` is the file of a rig, which is warned of what would spoil its IMU's readings.
    """
    poses = np.hstack([recorded.positions, recorded.rotations.as_quat()])
    kept = _without_bursts(recorded.times)
    times, distinct = recorded.times[kept], poses[kept]
    # q and -q are one rotation: take whichever continues the curve.
    distinct[1:, 3:] *= np.cumprod(np.where(np.sum(distinct[1:, 3:] * distinct[:-1, 3:], axis=1) < 0, -1, 1))[:, None]
    if len(times) <= 2 * (_DEGREE + 1) or np.diff(times).min() > 2 * smoothing:
        smoothing = 0.0  # there is nothing to average, and a fit would only miss the poses
    spline = _fit_near_lines(times, distinct, smoothing)
    if path:
        _warn_of_misses(path, spline, recorded.times, poses, smoothing)
        _warn_of_jitter(path, spline, times, smoothing)
    return _with_stop(spline)


def _without_bursts(times: Array) -> Array:
    """The indices of the poses to fit. Of those that were stamped almost at once, only the middle one is kept."""
    intervals = np.diff(times)
    least = np.clip(np.percentile(intervals[intervals > 0], 75) / 2, LEAST_INTERVAL, _LONGEST_BURST)
    # A run of close poses may be a stretch at a higher rate, so it is thinned and not taken for one burst.
    run_starts = np.maximum.accumulate(np.where(np.r_[True, intervals >= least], times, 0))
    firsts = np.flatnonzero(np.r_[True, (intervals >= least) | (np.diff((times - run_starts) // least) > 0)])
    kept = (firsts + np.r_[firsts[1:], len(times)]) // 2
    return np.r_[0, kept[1:-1], len(times) - 1]


def _fit_near_lines(times: Array, poses: Array, smoothing: float) -> "scipy.interpolate.BSpline":
    """Fit a spline, add two poses on the straight line in each interval where it strays, and repeat."""
    # These two hold for the interval that starts at each pose. Poses closer than `smoothing` are there to be averaged.
    is_open = np.r_[(np.diff(times) >= 0.99 * smoothing) & ~_is_resolved(times, poses), False]
    is_added = np.zeros(len(times), bool)
    shortest = max(_SHORTEST_PIECE, smoothing / 8)
    while True:
        lengths = np.diff(times)
        if len(times) <= _DEGREE:
            split = np.arange(len(lengths))
        else:
            spline = _spline(times, poses, is_added, smoothing)
            rows = np.flatnonzero(is_open[:-1] & (lengths >= 3 * shortest))
            strays = np.zeros(len(lengths))
            for fraction in _FRACTIONS if smoothing else _FRACTIONS[1:-1]:
                line = _between(poses[rows], poses[rows + 1], fraction)
                errors = _errors(spline(times[rows] + fraction * lengths[rows]), line)
                strays[rows] = np.maximum(strays[rows], errors.max(axis=0))
            strays[strays < np.where(is_added[:-1] & is_added[1:], _GAP_TOLERANCE, _TOLERANCE)] = 0
            # One bad interval makes its neighbours ring, so they wait until it has been mended.
            split = np.flatnonzero(strays > scipy.ndimage.maximum_filter1d(strays, 5) / 2)
            if not len(split):
                return spline
        # Adding poses in pairs leaves the knots of a smoothed spline, which are at even poses, where they were.
        at, thirds = np.tile(split + 1, 2), (1 / 3, 2 / 3)
        times = np.insert(times, at, np.concatenate([times[split] + share * lengths[split] for share in thirds]))
        poses = np.insert(
            poses, at, np.vstack([_between(poses[split], poses[split + 1], share) for share in thirds]), 0
        )
        is_open, is_added = np.insert(is_open, at, is_open[at - 1]), np.insert(is_added, at, True)


def _spline(times: Array, poses: Array, is_added: Array, smoothing: float) -> "scipy.interpolate.BSpline":
    if not smoothing:
        return scipy.interpolate.make_interp_spline(times, poses, k=_DEGREE)
    # Knots at poses, and never at neighbouring ones, leave every coefficient enough data.
    _, firsts = np.unique(times // smoothing, return_index=True)
    inner = np.unique(np.r_[firsts, np.flatnonzero(is_added)] // 2 * 2)
    inner = inner[(inner > _DEGREE) & (inner < len(times) - 1 - _DEGREE)]
    knots = np.r_[np.zeros(_DEGREE + 1), times[inner], np.full(_DEGREE + 1, times[-1])]
    # SciPy's own least-squares fit takes quadratic time. The normal equations are solved for the change from the
    # straight lines, so a coefficient that the poses barely settle stays on them.
    centres = np.convolve(knots[1:-1], np.full(_DEGREE, 1 / _DEGREE), "valid")
    on_lines = np.column_stack([np.interp(centres, times, column) for column in poses.T])
    basis = scipy.interpolate.BSpline.design_matrix(times, knots, _DEGREE)
    normal = (basis.T @ basis + _DAMPING * scipy.sparse.identity(len(centres))).tocsc()
    changes = scipy.sparse.linalg.spsolve(normal, basis.T @ (poses - basis @ on_lines), permc_spec="NATURAL")
    return scipy.interpolate.BSpline(knots, on_lines + changes, _DEGREE)


def _is_resolved(times: Array, poses: Array) -> Array:
    """For each interval, whether no gap is near, and the poses round it sample a smooth motion closely enough.

    The spline is then right to bend away from the straight line. Its error is about the sixth divided difference of
    the poses, times the product of the distances in time to the six nearest.
    """
    lengths, order = np.diff(times), _DEGREE + 1
    if len(times) < _FEWEST_SMOOTH_POSES:
        return np.zeros(len(lengths), bool)
    differences = poses
    for width in range(1, order + 1):
        differences = np.diff(differences, axis=0) / (times[width:] - times[:-width])[:, None]
    roughness = np.maximum(np.linalg.norm(differences[:, :3], axis=1), 2 * np.linalg.norm(differences[:, 3:], axis=1))
    first = np.clip(np.arange(len(lengths)) - 2, 0, len(times) - order)
    reach = np.abs((times[:-1] + lengths / 2)[:, None] - times[first[:, None] + np.arange(order)]).prod(axis=1)
    errors = reach * scipy.ndimage.maximum_filter1d(roughness, 7)[np.minimum(first, len(roughness) - 1)]
    # With poses on one side only, the same motion gives larger errors at the ends, and is not to be cut off there.
    errors[[0, 1, -2, -1]] /= (4.2, 1.4, 1.4, 4.2)
    is_even = scipy.ndimage.maximum_filter1d(lengths, 7) < _MOST_UNEVEN * scipy.ndimage.minimum_filter1d(lengths, 7)
    return (errors < _TOLERANCE / 3) & is_even


def _between(first: Array, second: Array, fraction: float) -> Array:
    """The poses this far along a straight line and a steady turn."""
    angles = np.arccos(np.clip(np.sum(first[:, 3:] * second[:, 3:], axis=1, keepdims=True), -1, 1))
    start, end = (share * np.sinc(share * angles / np.pi) for share in (1 - fraction, fraction))
    quaternions = (start * first[:, 3:] + end * second[:, 3:]) / np.sinc(angles / np.pi)
    return np.hstack([first[:, :3] + fraction * (second[:, :3] - first[:, :3]), quaternions])


def _errors(poses: Array, targets: Array) -> Array:
    """(2, poses): distances [m] and angles [rad]. Only the targets' quaternions need be of unit length."""
    cosines = np.abs(np.sum(poses[:, 3:] * targets[:, 3:], axis=1)) / np.linalg.norm(poses[:, 3:], axis=1)
    return np.array([np.linalg.norm(poses[:, :3] - targets[:, :3], axis=1), 2 * np.arccos(np.minimum(cosines, 1))])


def _with_stop(spline: "scipy.interpolate.BSpline") -> "scipy.interpolate.PPoly":
    """Add a piece in which a rig that is still moving brakes and returns to the last pose, and one where it rests."""
    interpolate, breaks = scipy.interpolate, np.unique(spline.t)
    pieces = [spline(breaks[:-1], order) / math.factorial(order) for order in range(_DEGREE, -1, -1)]
    curve = interpolate.PPoly(np.array(pieces), breaks)
    last, rate, change = (spline(breaks[-1], order) for order in range(3))
    # A quintic that returns in the time T overshoots by less than vT/5 + aT²/50. A quaternion moves by half its angle.
    speed, acceleration = (max(np.linalg.norm(each[:3]), 2 * np.linalg.norm(each[3:]), 1e-9) for each in (rate, change))
    duration = max(min(_LONGEST_STOP, 5 * _TOLERANCE / speed, np.sqrt(10 * _TOLERANCE / acceleration)), _SHORTEST_PIECE)
    rest = [last, 0 * rate, 0 * change]
    stop = interpolate.BPoly.from_derivatives([0, duration], [[last, rate, change], rest])
    ending = np.concatenate([interpolate.PPoly.from_bernstein_basis(stop).c, np.zeros((_DEGREE + 1, 1, 7))], axis=1)
    ending[-1, -1] = last
    curve.extend(ending, breaks[-1] + duration + np.arange(2))
    return curve


def _warn_of_misses(
    path: Path, spline: "scipy.interpolate.BSpline", times: Array, poses: Array, smoothing: float
) -> None:
    errors = _errors(spline(times), poses)
    excess = (errors.T / _LARGEST_MISS).max(axis=1)
    if excess.max() > 1:
        row = excess.argmax()
        _log.warning(
            "%s: the rig misses %d of the poses, by %.2f m and %.2f rad at %.3f s from the first, since %s",
            *(path, np.sum(excess > 1), *errors[:, row], times[row]),
            "they change faster than `smoothing` lets it" if smoothing else "others have almost the same stamp",
        )


def _warn_of_jitter(path: Path, spline: "scipy.interpolate.BSpline", times: Array, smoothing: float) -> None:
    def sizes(accelerations: Array, rates: Array) -> Array:
        """(times, 2): of the acceleration and the angular velocity, which is twice the quaternion's rate."""
        return np.column_stack([np.linalg.norm(accelerations[:, :3], axis=1), 2 * np.linalg.norm(rates[:, 3:], axis=1)])

    half = min(_JITTER_WINDOW, times[-1]) / 2
    probes = np.clip(times[:-1] + np.diff(times) / 3, half, times[-1] - half)
    changes = [(spline(probes + half, order) - spline(probes - half, order)) / (2 * half) for order in (1, 0)]
    jitter = np.median(sizes(spline(probes, 2) - changes[0], spline(probes, 1) - changes[1]), axis=0)
    breaks = np.unique(spline.t)
    probes = np.r_[breaks, breaks[:-1] + np.diff(breaks) / 2]
    peaks = sizes(spline(probes, 2), spline(probes, 1))
    excess = (peaks / _IMU_RANGE).max(axis=1)
    advice = "raise `smoothing`" if smoothing else "set `smoothing` to about 0.1 s"
    if (jitter > _LARGEST_JITTER).any():
        message = "%s: jitter in the poses shakes an IMU by about %.2g m/s² and %.2g rad/s. Unless that is meant, %s"
        _log.warning(message, path, *jitter, advice)
    elif excess.max() > 1:
        _log.warning(
            "%s: at %.3f s from the first pose the rig reaches %.0f m/s² and %.1f rad/s, beyond a usual IMU's range. "
            "Unless that is meant, mend the poses there or %s",
            *(path, probes[excess.argmax()], *peaks[excess.argmax()], advice),
        )

"""Finding the stretches in which an IMU lay at rest."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from sensor_sim.analysis.fit.allan import AllanWindow
from sensor_sim.compute.spatial import Array

GYROSCOPE, ACCELEROMETER = slice(0, 3), slice(3, 6)
_MOST_NOISE = np.repeat([0.1, 0.5], 3)  # No IMU's σ at rest is larger [rad/s, m/s²].
_LEAST_NOISE = np.repeat([1e-6, 1e-5], 3)  # Less than this is rounding, as in a simulator with no noise.
_MOST_BIAS = 0.1  # rad/s
_BIASES_DIFFER_BY = 0.01  # A stretch whose turn rate is this far from the slowest one's is a steady turn [rad/s].
_MOST_OVER_QUIETEST = 2.5  # in variance
_MOST_SLOW_SHARE = 0.5  # Motion is smooth, so the means of a window's quarters hold most of its variance.
_FEWEST_WINDOWS = 3


def stretches_at_rest(windows: Sequence[AllanWindow], follows: Array, is_driven: Array) -> list[range]:
    """`follows` says which windows start where the one before ended, and `is_driven` in which the wheels turned."""
    if len(windows) < _FEWEST_WINDOWS:
        return []
    means, variances, inner = (np.array([window[field] for window in windows]) for field in range(3))
    floors = variances + _LEAST_NOISE**2
    is_still = ~is_driven & (floors < _MOST_NOISE**2).all(axis=1)
    is_still &= np.linalg.norm(means[:, GYROSCOPE], axis=1) < _MOST_BIAS
    size = 2 ** inner.shape[1]
    # The step between the two halves shows a ramp, and those between the quarters a swing.
    is_still &= (inner[:, -1] / 4 < _MOST_SLOW_SHARE * floors).all(axis=1)
    is_still &= (inner[:, -2] / 6 < max(_MOST_SLOW_SHARE, 24 / size) * floors).all(axis=1)
    for triad in (GYROSCOPE, ACCELEROMETER):
        level = floors[:, triad].sum(axis=1)
        is_live = variances[:, triad].sum(axis=1) > (_LEAST_NOISE[triad] ** 2).sum()
        if (is_still & is_live).sum() >= _FEWEST_WINDOWS:  # Then the others are a driver's repeats of one sample.
            is_still &= is_live
        if is_still.any():
            is_still &= level <= _MOST_OVER_QUIETEST * median_filter(level[is_still], 3, mode="mirror").min()
    steps = np.abs(np.diff(means, axis=0))
    is_joined = np.r_[False, is_still[1:] & is_still[:-1] & follows[1:]]
    is_joined[1:] &= (steps < 2 * np.sqrt(np.minimum(floors[1:], floors[:-1]))).all(axis=1)
    starts = np.flatnonzero(~is_joined)
    stretches = []
    for start, end in zip(starts, [*starts[1:], len(windows)], strict=True):
        # Motion sets in and dies down gently, so the window beside it goes too.
        start += start > 0 and follows[start]
        end -= end < len(windows) and follows[end]
        if end - start >= _FEWEST_WINDOWS - 1:
            stretches.append(range(start, end))
    if not stretches:
        return []
    rates = np.array([means[each, GYROSCOPE].mean(axis=0) for each in stretches])
    slowest = rates[np.linalg.norm(rates, axis=1).argmin()]
    margin = _BIASES_DIFFER_BY + 4 * np.sqrt(floors[stretches[0], GYROSCOPE].mean() / size)
    return [each for each, rate in zip(stretches, rates, strict=True) if np.abs(rate - slowest).max() < margin]

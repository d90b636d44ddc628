"""The noise of depth and colour images, from how they change over four frames in a row."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sensor_sim.analysis.fit.findings import Excerpts
from sensor_sim.analysis.fit.scatter import clipped_variance, differences, mean_and_sigma, split_variance
from sensor_sim.compute.spatial import Array

FRAMES = Excerpts(4, 24)
TOO_RESTLESS = "no four frames in a row show a scene that stands still or moves smoothly"
_FEWEST_IN_BIN = 200
_MOST_MOTION = 1.15  # Noise gives second and third differences the same variance, and motion gives the second more.
_MOST_FAR_CORRELATION = 0.25  # A camera that shakes changes pixels together that are a quarter of the image apart.
_LEAST_RELATIVE_SIGMA = 0.02
_MOST_OVER_EXPECTED = 3.0


class NoiseByLevel(NamedTuple):
    """One run's noise, for each bin of the pixels' depth or brightness."""

    levels: Array
    variances: Array
    counts: Array


def measure_run(
    frames: Sequence[Array], edges: Array, step_of: Callable[[Array], float]
) -> tuple[NoiseByLevel, Array] | None:
    """With each pixel's noise in its own σ, or NaN. None if motion hides it. `step_of` gives some values' rounding."""
    levels, third, second = np.mean(frames, axis=0), differences(frames, 3), differences(frames, 2)
    bins, rows, motions = np.searchsorted(edges, levels), [], []
    normalized = np.full(levels.shape, np.nan, np.float32)
    for index in 1 + np.flatnonzero(np.bincount(bins.ravel(), minlength=len(edges))[1 : len(edges)] >= _FEWEST_IN_BIN):
        inside = bins == index
        step = step_of(np.concatenate([frame[inside] for frame in frames]))
        variance = clipped_variance(third[inside], step)
        least = (1e-6 * edges[index]) ** 2
        motions.append((clipped_variance(second[inside], step) + least) / (variance + least))
        rows.append((np.sqrt(np.mean(levels[inside] ** 2)), variance, inside.sum()))
        normalized[inside] = third[inside] / math.sqrt(variance + least)
    if not rows:
        return None
    noise = NoiseByLevel(*np.transpose(rows))
    normalized[np.abs(normalized) > 4] = np.nan
    is_calm = np.log(motions) @ noise.counts / noise.counts.sum() < math.log(_MOST_MOTION)
    if not is_calm or correlation(normalized, max(levels.shape[1] // 4, 1)) > _MOST_FAR_CORRELATION:
        return None
    return noise, normalized


def correlation(normalized: Array, lag: int) -> float:
    """Between pixels that are so far apart along a row."""
    rows = normalized[:: len(normalized) // 128 + 1]
    left, right = rows[:, :-lag], rows[:, lag:]
    both = np.isfinite(left + right)
    power = float(np.sum(left[both] ** 2 + right[both] ** 2)) / 2
    return float(left[both] @ right[both]) / power if power else 0.0


def fit_runs(
    runs: Sequence[NoiseByLevel], bases: Callable[[Array], Array], rounding: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """The weights of the `bases` that give the variance beyond `rounding`, and their uncertainties."""

    def solve(chosen: Sequence[NoiseByLevel]) -> Array:
        levels, variances, counts = np.concatenate(chosen, axis=1)
        weights = split_variance(bases(levels), variances - rounding(levels), variances, counts)
        expected = bases(levels) @ weights + rounding(levels)
        # A bin can hold nothing but the pixels that an edge has passed over.
        counts = np.where(variances > _MOST_OVER_EXPECTED * expected, 1e-9, counts)
        return split_variance(bases(levels), variances - rounding(levels), expected, counts)

    weights = solve(runs)
    if len(runs) < 2:
        return weights, 0.2 * weights
    # The jackknife: how far the result moves without each run shows how uncertain it is.
    others = np.array([solve([*runs[:index], *runs[index + 1 :]]) for index in range(len(runs))])
    sigmas = np.array([mean_and_sigma(each * (len(runs) - 1), 0)[1] for each in others.T])
    return weights, np.hypot(sigmas, _LEAST_RELATIVE_SIGMA * weights)


def pooled(runs: Sequence[NoiseByLevel], edges: Array) -> NoiseByLevel:
    levels, variances, counts = np.concatenate(runs, axis=1)
    bins = np.unique(np.searchsorted(edges, levels), return_inverse=True)[1]
    totals = np.bincount(bins, counts)
    return NoiseByLevel(
        np.bincount(bins, levels * counts) / totals, np.bincount(bins, variances * counts) / totals, totals
    )

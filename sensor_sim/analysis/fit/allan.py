"""The Allan variance of a stream of samples, and the error keys that explain it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar, nnls
from scipy.stats import chi2

from sensor_sim.compute.spatial import Array

_FREEDOM = 0.6  # Each step between two means gives about this many degrees of freedom.
_WIDENING = np.array([1.3, 1.5, 1.8])
"""How much more each term scatters over simulated runs than if the octaves, which share data, were independent."""
_FEWEST_DIFFERENCES = 3
_LONGEST_FILTER = 0.5  # A device's low-pass filter may shape the curve up to this many seconds.
_LEAST_CORRELATION_TIME = 1.0  # s
_SEARCH_STEP = 0.4  # in the logarithm of the correlation time
_LEAST_GAIN = 20.0  # in deviance, for which a bounded bias is taken to be there


def squared_steps(values: Array, levels: int) -> Array:
    """(levels, channels): the summed squares of the steps between the means of 1, 2, 4, … samples."""
    sums = np.zeros((levels, values.shape[1]))
    for level in range(levels):
        sums[level] = np.square(np.diff(values, axis=0)).sum(axis=0)
        values = (values[: len(values) // 2 * 2 : 2] + values[1::2]) / 2
    return sums


class AllanWindow(NamedTuple):
    """All that the Allan variance needs of 2ⁿ consecutive samples."""

    mean: Array
    variance: Array
    inner: Array
    """Its `squared_steps`."""
    first: Array
    """(levels, channels): the means of its first 1, 2, 4, … samples."""
    last: Array

    @classmethod
    def of(cls, values: Array) -> "AllanWindow":
        sizes = 2 ** np.arange(len(values).bit_length() - 1)
        first, last = (each.cumsum(axis=0)[sizes - 1] / sizes[:, None] for each in (values, values[::-1]))
        return cls(values.mean(axis=0), values.var(axis=0, ddof=1), squared_steps(values, len(sizes)), first, last)


def allan_variance(stretches: Sequence[Sequence[AllanWindow]]) -> tuple[Array, Array, Array]:
    """Cluster sizes, the (sizes, channels) non-overlapping variance, and the number of steps behind each.

    A stretch is a run of windows with no gap. No step leads from one stretch to another.
    """
    inner_levels, channels = stretches[0][0].inner.shape
    outer_levels = max(map(len, stretches)).bit_length()
    sizes = 2 ** np.arange(inner_levels + outer_levels)
    sums, counts = np.zeros((len(sizes), channels)), np.zeros(len(sizes))
    for stretch in stretches:
        means, _, inner, first, last = map(np.array, zip(*stretch, strict=True))
        sums[:inner_levels] += inner.sum(axis=0) + np.square(first[1:] - last[:-1]).sum(axis=0)
        sums[inner_levels:] += squared_steps(means, outer_levels)
        counts += np.maximum((len(stretch) << inner_levels) // sizes - 1, 0)
    kept = counts >= _FEWEST_DIFFERENCES
    return sizes[kept], sums[kept] / (2 * counts[kept, None]), counts[kept]


class AllanTerms(NamedTuple):
    squares: Array
    """(terms, axes): the squares of the noise density, the random walk and, if there is one, the bounded bias's σ."""
    sigmas: Array
    """Their uncertainties."""
    correlation_time: tuple[float, float] | None
    """Of the bounded bias, and its uncertainty [s]."""
    shortest: float
    """The least averaging time that was used [s]."""
    misfit: float
    """The deviance over its degrees of freedom, which is near 1 if the terms explain the curve."""


def fit_terms(times: Array, variances: Array, counts: Array, kept_share: float = 1.0) -> AllanTerms:
    """`times` are cluster sizes over the rate. If only a share of the samples was kept, a cluster lasts longer."""
    fits = []
    for start in range(max(1, min(int((times <= _LONGEST_FILTER).sum()), len(times) - 2))):
        fits.append(fit := _best_fit(times[start:], variances[start:], _FREEDOM * counts[start:], kept_share))
        freedom = max(variances[start:].size - fit.squares.size, 1)
        if fit.misfit * freedom < chi2.isf(0.01, freedom):
            return fit
    return min(fits, key=lambda fit: fit.misfit)


def _best_fit(times: Array, variances: Array, freedom: Array, kept_share: float) -> AllanTerms:
    spans = times / kept_share
    plain = np.column_stack([1 / times, spans / 3])
    best, bounded = _solve(plain, variances, freedom), None
    if len(times) > 5 and times[-1] > 8 * _LEAST_CORRELATION_TIME:

        def with_hump(log_time: float) -> tuple[Array, Array, float]:
            return _solve(np.c_[plain, _gauss_markov(spans, math.exp(log_time))], variances, freedom)

        choices = np.arange(math.log(_LEAST_CORRELATION_TIME / 2), math.log(times[-1]), _SEARCH_STEP)
        rough = min(choices, key=lambda each: with_hump(each)[2])
        bounds = rough - _SEARCH_STEP, rough + _SEARCH_STEP
        log_time = minimize_scalar(lambda each: with_hump(each)[2], bounds=bounds, options={"xatol": 0.005}).x
        if (hump := with_hump(log_time))[2] < best[2] - _LEAST_GAIN and math.exp(log_time) < times[-1] / 4:
            best, bounded = hump, math.exp(log_time)
    squares, expected, deviance = best
    misfit = deviance / max(variances.size - squares.size, 1)
    # The information matrix has each axis's terms, then the logarithm of the correlation time that all share.
    bases = plain if bounded is None else np.c_[plain, _gauss_markov(spans, bounded)]
    slopes = np.kron(np.eye(variances.shape[1]), bases)
    if bounded is not None:
        change = (_gauss_markov(spans, 1.01 * bounded) - bases[:, 2]) / 0.01
        slopes = np.c_[slopes, np.outer(squares[2], change).ravel()]
    slopes = slopes * (np.sqrt(freedom[:, None] / 2) / expected).T.reshape(-1, 1)
    scales = np.linalg.norm(slopes, axis=0)
    covariance = np.linalg.pinv((slopes / scales).T @ (slopes / scales))
    sigmas = np.sqrt(np.diag(covariance) * max(1, misfit)) / scales
    time = None if bounded is None else (bounded, bounded * sigmas[-1] * _WIDENING[-1])
    sigmas = (sigmas[: squares.size].reshape(squares.T.shape) * _WIDENING[: len(squares)]).T
    return AllanTerms(squares, sigmas, time, float(times[0]), misfit)


def _gauss_markov(times: Array, correlation_time: float) -> Array:
    """The Allan variance of a first-order Gauss-Markov process whose σ is 1."""
    x = times / correlation_time
    return np.where(x < 1e-3, 2 * x / 3, (2 * x + 4 * np.expm1(-x) - np.expm1(-2 * x)) / x**2)


def _solve(bases: Array, variances: Array, freedom: Array) -> tuple[Array, Array, float]:
    """Each axis's likeliest weights for the bases, the variances that they give, and the deviance."""
    variances = np.maximum(variances, 1e-30)
    weights, expected = np.zeros((bases.shape[1], variances.shape[1])), variances.copy()
    for axis in range(variances.shape[1]):
        for turn in range(8):
            scale = np.sqrt(freedom) / expected[:, axis]
            matrix = bases * scale[:, None]
            norms = np.linalg.norm(matrix, axis=0)
            solved = nnls(matrix / norms, variances[:, axis] * scale)[0] / norms
            weights[:, axis] = (weights[:, axis] + solved) / 2 if turn > 2 else solved  # Halving stops an oscillation.
            expected[:, axis] = bases @ weights[:, axis]
    ratios = variances / expected
    return weights, expected, float(freedom @ (ratios - 1 - np.log(ratios)).sum(axis=1))

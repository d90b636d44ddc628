"""The noise in values among which edges and moving things stand out."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from sensor_sim.compute.spatial import Array

_CLIP = 3.0  # in σ
_CLIPPED_VARIANCE = 0.97334  # of a normal distribution that is cut there
_MOST_VALUES = 20_000


def clipped_variance(values: Array, step: float = 0.0) -> float:
    """Of values around 0, less the outliers. A flip by one `step` of the readings' rounding is no outlier."""
    squares = np.square(values[:: len(values) // _MOST_VALUES + 1], dtype=float)
    variance = float(np.quantile(squares, 0.3)) / 0.1485  # That quantile of χ² is found even if most are outliers.
    for _ in range(8):
        variance = float(squares[squares <= _CLIP**2 * max(variance, step**2 / 9)].mean()) / _CLIPPED_VARIANCE
    return variance


def differences(series: Sequence[Array], order: int) -> Array:
    """Of the first `order` + 1 items, scaled to keep the σ of independent noise. What changes smoothly cancels."""
    return np.diff(series[: order + 1], order, axis=0)[0] / math.sqrt(math.comb(2 * order, order))


def mean_and_sigma(values: Sequence[float] | Array, least_sigma: float) -> tuple[float, float]:
    """The uncertainty is that of the mean of independent values, widened as Student's t is for a few."""
    count = len(values)
    spread = float(np.std(values, ddof=1)) * math.sqrt((count - 1) / max(count - 3, 0.5) / count) if count > 1 else 0
    return float(np.mean(values)), max(spread, least_sigma)


def root_and_sigma(variance: float, sigma: float) -> tuple[float, float]:
    variance = max(variance, 0)
    return math.sqrt(variance), (math.sqrt(variance + sigma) - math.sqrt(max(variance - sigma, 0))) / 2


def split_variance(bases: Array, variances: Array, totals: Array, counts: Array) -> Array:
    """The weights of the bases that add up to `variances`. Each is as uncertain as its `totals`, in proportion."""
    scale = np.sqrt(counts) / np.maximum(totals, 1e-4 * totals.max() + 1e-20)
    norms = np.linalg.norm(matrix := bases * scale[:, None], axis=0)
    return np.array(nnls(matrix / norms, variances * scale)[0] / norms)

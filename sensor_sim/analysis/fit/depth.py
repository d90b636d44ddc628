"""A depth camera's noise, the window over which it spreads, and its holes."""

import math

import numpy as np
from scipy import ndimage

from sensor_sim.analysis.fit.findings import Curve, Findings, Runs
from sensor_sim.analysis.fit.frame_noise import (
    FRAMES,
    TOO_RESTLESS,
    NoiseByLevel,
    correlation,
    fit_runs,
    measure_run,
    pooled,
)
from sensor_sim.analysis.fit.scatter import mean_and_sigma, root_and_sigma
from sensor_sim.compute.spatial import Array

_EDGES = 2.0 ** np.arange(-4, 7, 0.25)  # of the bins of depth [m]
_MOST_LAG = 64
_MOST_RELATIVE_NOISE = 0.1  # What changes by more than this share of its depth is another surface.
_FEWEST_PIXELS = 200
_JUMP = 0.15  # between neighbouring pixels, as a share of the depth
_JUMP_DISPARITY = 3.5  # A matcher follows a smaller jump than this many pixels.
_MOST_EXTRA_FLICKER = 0.02  # as a share of the pixels
_MILLIMETRE = 1e-3


class DepthFit:
    def __init__(self, is_in_millimetres: bool) -> None:
        self._rounding = _MILLIMETRE if is_in_millimetres else 0.0
        self._runs = Runs(FRAMES.length)
        self._noise: list[NoiseByLevel] = []
        self._correlations: list[list[float]] = []
        self._inverse_steps: list[float] = []
        self._blind_bands: list[tuple[float, float]] = []
        self._empty_shares: list[float] = []
        self._losses: dict[str, list[tuple[float, int]]] = {"surfaces": [], "jumps": []}

    def add(self, number: int, image: Array) -> None:
        depth = np.where((image > 0) & (image < np.inf), image, np.nan).astype(np.float32)
        self._empty_shares.append(float(np.isnan(depth).mean()))
        if band := _blind_band(depth):
            self._blind_bands.append(band)
        for frames in self._runs.add(number, depth):
            steps: list[float] = []
            if not (measured := measure_run(frames, _EDGES, lambda values: self._step(values, steps))):  # noqa: B023
                continue
            noise, normalized = measured
            if np.average(np.sqrt(noise.variances) / noise.levels, weights=noise.counts) > _MOST_RELATIVE_NOISE:
                continue
            self._noise.append(noise)
            self._inverse_steps += steps if np.median(noise.variances) > 1e-12 else []
            lags = range(1, min(_MOST_LAG, depth.shape[1] // 4) + 1)
            self._correlations.append([correlation(normalized, lag) for lag in lags])
            self._note_losses(frames)

    def _step(self, values: Array, inverse_steps: list[float]) -> float:
        """What these depths are rounded to. A matcher's steps are even in disparity, and are noted."""
        distinct = np.unique(values).astype(float)
        if len(distinct) < 6 or len(distinct) > len(values) / 20:
            return self._rounding
        gaps, step = -np.diff(1 / distinct), float(np.median(np.diff(distinct)))
        is_even = np.abs(gaps / np.median(gaps) - 1) < 0.5
        if is_even.mean() < 0.8 or step < max(2.5 * self._rounding, 1e-5):
            return self._rounding
        inverse_steps.append(float(gaps[is_even].mean()))
        return step

    def fit(self, found: Findings) -> None:
        if self._empty_shares:
            found.observe("share of pixels with no depth", *mean_and_sigma(self._empty_shares, 1e-4))
        self._fit_baseline(found)
        found.untold["depth.min_range, max_range, glass_holes and the holes that last"] = (
            "they depend on what was in view"
        )
        if not self._noise:
            found.untold["depth.noise, noise_window, hole_probability, edge_holes"] = TOO_RESTLESS
            return
        self._fit_noise(found)
        self._fit_holes(found)

    def _note_losses(self, frames: list[Array]) -> None:
        """A hole that is the sensor's own has a depth in the frames before and after it."""
        focal_baseline = self._blind_bands[-1][0] if self._blind_bands else math.inf
        is_inside, jumps = _is_far_from_edges(frames), [_is_at_jump(each, focal_baseline) for each in frames]
        for index in (1, 2):
            is_steady = np.isfinite(frames[index - 1] + frames[index + 1])
            is_plain = _has_usual_holes(frames[index - 1], frames[index + 1], is_inside)
            for place, chosen in (("surfaces", is_steady & is_inside), ("jumps", jumps[index - 1] & jumps[index + 1])):
                if len(depths := frames[index][chosen & is_plain]):
                    self._losses[place].append((float(np.isnan(depths).mean()), len(depths)))

    def _fit_holes(self, found: Findings) -> None:
        anywhere = 0.0
        for place, key in (("surfaces", "depth.hole_probability"), ("jumps", "depth.edge_holes")):
            shares, counts = np.reshape(self._losses[place], (-1, 2)).T
            if counts.sum() < _FEWEST_PIXELS:
                found.untold[key] = f"too few pixels stay on {place}"
                continue
            mean = shares @ counts / counts.sum()
            sigma = mean_and_sigma((shares - mean) * counts / counts.mean(), 1 / counts.sum())[1]
            source = f"of the pixels on {place} that have a depth in the frames before and after"
            found.estimate(key, max(mean - anywhere, 0) / (1 - anywhere), sigma / (1 - anywhere), "", source)
            anywhere = min(mean, 0.99)

    def _fit_baseline(self, found: Findings) -> None:
        if len(self._blind_bands) > len(self._empty_shares) / 2 and (fx := found.value("fx")):
            products, sigmas = np.transpose(self._blind_bands) / fx
            source = "from the band at the left that the second imager cannot see"
            found.estimate("depth.baseline", *mean_and_sigma(products, np.median(sigmas)), "m", source)
        else:
            found.untold["depth.baseline"] = "it takes a focal length, and a stereo camera's empty band at the left"

    def _fit_noise(self, found: Findings) -> None:
        levels, variances, counts = pooled(self._noise, _EDGES)
        found.curves["Depth noise"] = Curve(levels, np.sqrt(variances) * 1e3, "depth [m]", "σ [mm]")
        baseline = found.told.get("depth.baseline")
        focal_baseline = found.value("fx") * baseline.value if baseline else 0.0
        doubt = float(baseline.sigma / baseline.value) if baseline else 0.0
        step = 0.0
        if baseline and len(self._inverse_steps) >= len(self._noise):
            step, sigma = mean_and_sigma(self._inverse_steps, 0)
            sigma = math.hypot(sigma, doubt * step) * focal_baseline
            found.estimate(
                "depth.disparity_step", step * focal_baseline, sigma, "pixels", "between the depths that occur"
            )

        def rounding(depths: Array) -> Array:
            return (self._rounding**2 + (step * depths**2) ** 2) / 12

        middle = int(np.searchsorted(counts.cumsum(), counts.sum() / 2))
        if variances[middle] < max(1.5 * rounding(levels)[middle], 1e-12):
            found.untold["depth.noise, noise_window"] = "the depths change by no more than their rounding"
            return
        source = f"from frame to frame, at {levels[0]:.2g} to {levels[-1]:.2g} m"
        powers = [0, 4] if levels[-1] > 1.5 * levels[0] else [4 if baseline else 0]
        weights, sigmas = fit_runs(self._noise, lambda depths: depths[:, None] ** powers, rounding)
        terms = {
            power: root_and_sigma(weight, sigma)
            for power, weight, sigma in zip(powers, weights, sigmas, strict=True)
            if (weight * levels**power / variances).max() > 0.15 or len(powers) == 1
        }
        if 4 in terms:
            found.observe("σ of depth over its square", *terms[4], "1/m")
        if 4 in terms and baseline:
            growth, sigma = np.multiply(terms[4], focal_baseline)
            found.estimate("depth.disparity_noise", growth, math.hypot(sigma, doubt * growth), "pixels", source)
        elif 4 in terms:
            factor = f"{terms[4][0] * found.value('fx'):.3g}" if "fx" in found.told else f"{terms[4][0]:.3g} · fx"
            found.untold["depth.disparity_noise"] = (
                f"it is {factor} times the baseline [m]. If you know that, give both in place of `noise`"
            )
            at_middle = levels[middle] ** np.array(powers)
            terms[0] = root_and_sigma(weights @ at_middle, sigmas @ at_middle)
            source = f"from frame to frame, and true only at {levels[middle]:.2g} m"
        if 0 in terms:
            found.estimate("depth.noise", *terms[0], "m", source)
        self._fit_window(found)

    def _fit_window(self, found: Findings) -> None:
        curves = np.array(self._correlations)
        if curves.shape[1] < 2:
            return
        lags, mean = np.arange(curves.shape[1] + 1), np.r_[1, curves.mean(axis=0)]
        found.curves["Depth noise between pixels"] = Curve(lags, mean, "distance along a row [pixels]", "correlation")
        window, windows = _window(mean[1:]), [each for each in map(_window, curves) if each]
        if window and windows:
            sigma = math.hypot(mean_and_sigma(windows, 0.1 * window * (len(windows) < 2))[1], 0.02 * window)
            found.estimate(
                "depth.noise_window", window, sigma, "pixels", "twice as far as its correlation takes to halve"
            )
        else:
            found.untold["depth.noise_window"] = f"the noise is still correlated {lags[-1]} pixels apart"


def _window(correlations: Array) -> float | None:
    """They are those of pixels 1, 2, … apart. Rounding adds noise that no neighbour shares, so the peak is below 1."""
    if correlations[0] < 0.2:
        return 1.0
    logs = np.log(np.maximum(correlations, 1e-3))
    logs = np.r_[min((4 * logs[0] - logs[1]) / 3, 0), logs]
    if not len(below := np.flatnonzero(logs < (half := logs[0] - math.log(2)))):
        return None
    around = np.array([below[0], below[0] - 1])
    return max(2 * math.sqrt(np.interp(half, logs[around], around**2)), 1.0)


def _blind_band(depth: Array) -> tuple[float, float] | None:
    """The focal length times the baseline, and its uncertainty. A row's first depth is at its own disparity."""
    is_valid = np.isfinite(depth)
    rows = np.flatnonzero(is_valid[:, : depth.shape[1] // 3].any(axis=1))
    columns = is_valid[rows].argmax(axis=1)
    if len(rows) < len(depth) / 4 or np.median(columns) < 3:
        return None
    depths = depth[rows, columns]
    product = float(np.quantile(columns * depths, 0.3))  # A hole beside the band widens it, and nothing narrows it.
    for _ in range(3):
        agrees = np.abs(columns - product / depths) < 0.7 + 0.02 * columns
        if agrees.mean() < 0.5:
            return None
        product = float(columns[agrees].sum() / (1 / depths[agrees]).sum())
    # A margin that is cropped has one width at all depths, so a band must be seen to narrow with the distance.
    widths = np.unique(columns[agrees])
    if len(widths) < 2 or np.ptp(np.quantile(product / depths[agrees], [0.05, 0.95])) < 1:
        return None
    return product, 0.29 * product / columns[agrees].mean() / math.sqrt(len(widths))


def _is_at_jump(depth: Array, focal_baseline: float) -> Array:
    """On a plane the inverse of the depth is linear along a row, however slanted the plane is."""
    is_at_jump = np.zeros(depth.shape, bool)
    is_at_jump[:, 1:-1] = np.abs(np.diff(1 / depth, 2)) > np.maximum(
        _JUMP / depth[:, 1:-1], _JUMP_DISPARITY / focal_baseline
    )
    return is_at_jump


def _has_usual_holes(before: Array, after: Array, is_inside: Array) -> Array:
    """Where the surfaces flicker no more than most do, which glass and dark ones do not.

    The frame in between has no say, so the share of the sensor's own holes in it stays as it is.
    """
    if not is_inside.any():
        return np.ones(is_inside.shape, bool)
    flickers, inside = (
        ndimage.uniform_filter(each.astype(np.float32), max(len(before) // 6, 9))
        for each in (is_inside & (np.isnan(before) != np.isnan(after)), is_inside)
    )
    shares = flickers / np.maximum(inside, 0.05)
    return np.array(shares <= 2 * np.quantile(shares[is_inside], 0.25) + _MOST_EXTRA_FLICKER)


def _is_far_from_edges(frames: list[Array]) -> Array:
    """From the jumps in depth, and from the holes that last."""
    low = ndimage.minimum_filter(np.nan_to_num(np.fmin.reduce(frames), nan=np.inf), 3)
    high = ndimage.maximum_filter(np.nan_to_num(np.fmax.reduce(frames)), 3)
    is_edge = (high > (1 + _JUMP) * low) | np.isinf(low)
    return np.array(~ndimage.maximum_filter(is_edge, 2 * max(len(low) // 50, 4) + 1))

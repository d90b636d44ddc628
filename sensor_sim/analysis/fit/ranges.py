"""A LiDAR's range noise, rounding and limits."""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d

from sensor_sim.analysis.fit.findings import Curve, Findings, Runs
from sensor_sim.analysis.fit.scans import RecordedEchoes, wrapped
from sensor_sim.analysis.fit.scatter import clipped_variance, differences, mean_and_sigma, root_and_sigma
from sensor_sim.compute.spatial import Array

_FEWEST = 50
_FLOAT_ERROR = 3e-5  # m
_MOST_MOTION = 1.15  # Noise gives first and third differences the same variance, and motion gives the first more.
_MOST_OVER_NEIGHBOURS = 9.0  # What changes so much more in time than along a ring is fast motion, in variance.
_LEAST_EDGE, _AROUND_EDGE = 3.5, 13  # in σ, and in rays
_EDGES = 2.0 ** np.arange(-2, 8, 0.5)  # of the bins of range [m]
_LEAST_GAP = 4.5  # in columns
_AT_LIMIT = 0.02  # as a share of the range
_FEWEST_COLUMNS, _LEAST_APART = 5, math.radians(20)
_DEFAULT_MAX_RANGE = 100.0


class RangeFit:
    def __init__(self) -> None:
        self._runs = Runs(4)
        self._steps: list[float] = []
        self._by_method: dict[str, list[tuple[float, int, Array]]] = {"time": [], "ring": []}
        self._extremes: list[tuple[float, float]] = []
        self._borders: list[Array] = []

    def add(self, number: int, echoes: RecordedEchoes) -> None:
        ranges, turn = echoes.ranges, echoes.usual_turn()
        self._steps.append(step := _rounding(ranges))
        self._extremes.append((ranges.min(), ranges.max()))
        self._borders.append(_borders(echoes, turn))
        middles, noise = _along_rings(echoes, turn)
        if len(noise) < _FEWEST:
            return
        along_ring, is_clear = clipped_variance(noise, step), _is_clear_of_edges(noise, step)
        self._note("ring", middles[is_clear], noise[is_clear], step)
        if echoes.shape is None or echoes.columns is None or echoes.rings.max() >= echoes.shape[0]:
            return
        image = np.full(echoes.shape, np.nan, np.float32)
        image[echoes.rings, echoes.columns] = ranges
        for scans in self._runs.add(number, image):
            if len({scan.shape for scan in scans}) == 1 and (seen := np.isfinite(sum(scans))).sum() >= _FEWEST:
                first, third = (differences(scans[::gap], order)[seen] for gap, order in ((3, 1), (1, 3)))
                variance = clipped_variance(third, step) + 1e-12
                slack = 1 + 6 / math.sqrt(len(third))
                is_still = clipped_variance(first, step) <= max(_MOST_MOTION, slack) * variance
                if is_still and variance < _MOST_OVER_NEIGHBOURS * along_ring + 1e-10:
                    self._note("time", image[seen], third, step)

    def _note(self, method: str, ranges: Array, noise: Array, step: float) -> None:
        if len(noise) < _FEWEST:
            return
        bins = np.searchsorted(_EDGES, ranges)
        by_bin = np.full(len(_EDGES) + 1, np.nan)
        for index in np.flatnonzero(np.bincount(bins) >= _FEWEST):
            by_bin[index] = clipped_variance(noise[bins == index], step)
        self._by_method[method].append((clipped_variance(noise, step), len(noise), by_bin))

    def fit_noise(self, found: Findings) -> None:
        if step := float(np.median(self._steps or [0])):
            found.estimate("quantization", step, 5e-5, "m", "the step between the ranges that occur")
        if rows := self._by_method["time"]:
            source, doubt = "from scan to scan, where nothing moved", 0.02
        elif rows := self._by_method["ring"]:
            source, doubt = "between neighbouring rays, so the surfaces' roughness is in it", 0.08
        else:
            found.untold["noise"] = "too few neighbouring rays meet one smooth surface"
            return
        variances, counts, by_bin = map(np.array, zip(*rows, strict=True))
        variance, sigma = mean_and_sigma(variances, variances.mean() * math.sqrt(6 / counts.sum()))
        sigma = max(math.hypot(sigma, doubt * variance), 1e-10)
        found.estimate("noise", *root_and_sigma(variance - step**2 / 12, sigma), "m", source)
        if len(bins := np.flatnonzero(np.isfinite(by_bin[:, :-1]).any(axis=0))):
            deviations = np.sqrt(np.nanmean(by_bin[:, bins], axis=0)) * 1e3
            found.curves["Range noise"] = Curve(_EDGES[bins] / 2**0.25, deviations, "range [m]", "σ [mm]")

    def fit_limits(self, found: Findings) -> None:
        extremes, noise = np.array(self._extremes), found.value("noise", 0)
        for key, extreme in (("min_range", extremes[:, 0].min()), ("max_range", extremes[:, 1].max())):
            near = [each[np.abs(each[:, 0] - extreme) < _AT_LIMIT * extreme + 3 * noise] for each in self._borders]
            if any(map(_is_cut_off, near)) and np.ptp(extremes) > extreme / 5:
                sigma = max(np.quantile(np.abs(np.concatenate(near)[:, 0] - extreme), 0.25), noise, 1e-3)
                found.estimate(key, extreme, sigma, "m", "where its rings break off")
            elif key == "max_range" and extreme > _DEFAULT_MAX_RANGE:
                found.state(key, float(math.ceil(extreme)), "as its furthest echo. The device may reach further")
            else:
                which = "nearest" if key == "min_range" else "furthest"
                found.untold[key] = f"the scene does not show it. The {which} echo is at {extreme:.3g} m"


def _rounding(ranges: Array) -> float:
    """The step of which all ranges are multiples, or 0."""
    gaps = np.diff(np.sort(ranges))
    if len(gaps := gaps[gaps > _FLOAT_ERROR]) < 10 or not (step := round(float(np.quantile(gaps, 0.02)), 4)):
        return 0.0
    return step if step > 2e-4 and np.cos(2 * np.pi * gaps / step).mean() > 0.9 else 0.0


def _along_rings(echoes: RecordedEchoes, turn: float) -> tuple[Array, Array]:
    """Ranges and their noise, from each four neighbours. On a plane the inverse of the range is all but a parabola."""
    if len(echoes.ranges) < 4:
        return np.zeros(0), np.zeros(0)
    directions = echoes.points / np.linalg.norm(echoes.points, axis=1, keepdims=True)
    steps = np.where(np.diff(echoes.rings) == 0, np.linalg.norm(np.diff(directions, axis=0), axis=1), np.nan)
    three = np.array([steps[:-2], steps[1:-1], steps[2:]])
    is_even = (np.ptp(three, axis=0) < 0.2 * three[1]) & (
        three[1] < 1.5 * max(abs(turn), np.nanmedian(np.r_[steps, 0]))
    )
    fours = [echoes.ranges[start : len(echoes.ranges) - 3 + start][is_even] for start in range(4)]
    middles = (fours[1] + fours[2]) / 2
    return middles, differences([1 / each for each in fours], 3) * middles**2


def _is_clear_of_edges(noise: Array, step: float) -> Array:
    """Around an edge that stands out there are others that do not, such as corners, and they would pass for noise."""
    is_clear = np.ones(len(noise), bool)
    for _ in range(2):
        if is_clear.any():
            variance = max(clipped_variance(noise[is_clear], step), step**2 / 9, _FLOAT_ERROR**2)
            is_clear = ~maximum_filter1d(noise**2 > _LEAST_EDGE**2 * variance, _AROUND_EDGE)
    return is_clear


def _borders(echoes: RecordedEchoes, turn: float) -> Array:
    """The range, azimuth and column of the echoes beside a gap in their ring: the nearest and the furthest."""
    before = np.flatnonzero(np.abs(echoes.turns()) > _LEAST_GAP * abs(turn))
    firsts = np.flatnonzero(np.diff(echoes.rings, prepend=np.nan))
    lasts = np.r_[firsts[1:], len(echoes.rings)] - 1
    is_open = np.abs(wrapped(echoes.azimuths[firsts] - echoes.azimuths[lasts])) > _LEAST_GAP * abs(turn)
    beside = np.r_[before, before + 1, firsts[is_open], lasts[is_open]]
    beside = beside[np.argsort(echoes.ranges[beside])]
    beside = np.unique(np.r_[beside[:100], beside[-100:]])
    azimuths = echoes.azimuths[beside]
    return np.c_[echoes.ranges[beside], azimuths, np.rint(azimuths / (turn or 1))]


def _is_cut_off(borders: Array) -> bool:
    """Whether rings break off at one range in several directions. At a wall's end they would in one column."""
    _, azimuths, columns = borders.T
    return len(np.unique(columns)) >= _FEWEST_COLUMNS and np.abs(wrapped(azimuths - azimuths[0])).max() > _LEAST_APART

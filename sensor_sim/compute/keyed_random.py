"""Counter-based random numbers: a value depends on its seed and index alone, never on what else was drawn.

Seeds are `np.uint64`. Numba hands them back to Python as `int`, so wrap them again before passing them in.
"""

import functools
import hashlib
import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_BINS, _COARSE_BINS = 1024, 65536
_TAIL_BINS = 8  # at each end, where the quantile bends too much to interpolate
_QUANTILES = np.array([0.0, *(NormalDist().inv_cdf(edge / _BINS) for edge in range(1, _BINS)), 0.0])
_LINES = np.column_stack([_QUANTILES[:-1] - np.diff(_QUANTILES) * np.arange(_BINS), np.diff(_QUANTILES)])  # of each bin


@functools.lru_cache(maxsize=4096)
def text_seed(*parts: object) -> np.uint64:
    """A seed made of the run's seed, a sensor's name, a stage's name and the like; the same in every process."""
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def env_seeds(seed: int, names: Sequence[str], n_envs: int) -> Array:
    """(envs, sensors) seeds."""
    seeds = np.tile(np.array([text_seed(seed, name) for name in names]), (n_envs, 1))
    return derive_all(seeds, text_seed("env"), np.arange(n_envs))


@kernel(forceinline=True)
def derive(seed: np.uint64, index: int) -> np.uint64:
    """64 random bits, which also serve as a further seed: output `index` of SplitMix64."""
    bits = np.uint64(seed) + (np.uint64(index) + np.uint64(1)) * _GOLDEN_RATIO
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel(forceinline=True)
def uniform(seed: np.uint64, index: int) -> float:
    """Uniform in [0, 1)."""
    return float(np.int64(derive(seed, index) >> np.uint64(11))) * 2.0**-53


@kernel
def normal(seed: np.uint64, index: int) -> float:
    """Standard normal, from a table of quantiles, since image noise needs tens of millions a second."""
    return _quantile(uniform(seed, index) * _BINS)


@kernel(_nrt=False)
def fill_normal(seed: np.uint64, first: int, out: Array) -> None:
    """Set float64 `out` to `normal(seed, first)` and those that follow, several times as fast as one by one."""
    for index in range(len(out)):  # the hashes vectorise, and the look-ups do not
        out[index] = uniform(seed, first + index) * _BINS
    for index in range(len(out)):
        out[index] = _quantile(out[index])


@kernel(**INLINE)
def coarse_normal(seed: np.uint64, index: int) -> float:
    """Standard normal from 16 bits, so within ±4.4: enough for an 8-bit value, and four share a hash."""
    return _coarse_quantile(_quarter(derive(seed, index // 4), index % 4))


@kernel(_nrt=False)
def fill_coarse_normal(seed: np.uint64, first: int, quantiles: Array, out: Array) -> None:
    """As `fill_normal`, given `coarse_quantiles()`. `first` and the length of `out` are multiples of four."""
    for index in range(len(out) // 4):
        bits = derive(seed, first // 4 + index)
        for part in range(4):
            out[4 * index + part] = quantiles[_quarter(bits, part)]


@functools.cache
def coarse_quantiles() -> Array:
    return _tabulate_coarse()


@kernel
def _tabulate_coarse() -> Array:
    quantiles = np.empty(_COARSE_BINS, np.float32)
    for cell in range(_COARSE_BINS):
        quantiles[cell] = _coarse_quantile(np.uint64(cell))
    return quantiles


@kernel(**INLINE)
def _quarter(bits: np.uint64, part: int) -> np.uint64:
    return (bits >> np.uint64(16 * part)) & np.uint64(_COARSE_BINS - 1)


@kernel(**INLINE)
def _coarse_quantile(cell: np.uint64) -> Any:
    return np.float32(_quantile((float(cell) + 0.5) * (_BINS / _COARSE_BINS)))


@kernel(**INLINE)
def _quantile(place: float) -> float:
    cell = int(place)
    if _TAIL_BINS <= cell < _BINS - _TAIL_BINS:
        return _LINES[cell, 0] + _LINES[cell, 1] * place
    if cell < _TAIL_BINS:
        return -_tail_quantile(place / _BINS + 2.0**-54)
    return _tail_quantile(1.0 - place / _BINS)


@kernel
def _tail_quantile(probability: float) -> float:
    """The z above which `probability` lies, within 4.5e-4 (Abramowitz and Stegun, 26.2.23)."""
    t = math.sqrt(-2.0 * math.log(probability))
    return t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))


@kernel
def derive_all(seeds: Array, stage: np.uint64, counters: Array) -> Array:
    """The (envs, sensors) `seeds` narrowed to one stage, and to each environment's counter."""
    derived = np.empty_like(seeds)
    for env in range(seeds.shape[0]):
        for sensor in range(seeds.shape[1]):
            derived[env, sensor] = derive(derive(seeds[env, sensor], stage), counters[env])
    return derived


@kernel
def draw(seeds: Array, count: int, is_normal: bool) -> Array:
    """`count` normal or uniform values from each of the (envs, sensors) seeds."""
    values = np.empty((seeds.shape[0], seeds.shape[1], count))
    for env in range(seeds.shape[0]):
        for sensor in range(seeds.shape[1]):
            seed = seeds[env, sensor]
            for index in range(count):
                values[env, sensor, index] = normal(seed, index) if is_normal else uniform(seed, index)
    return values

"""The near echoes of fog and rain. docs/materials.md gives the models and their sources."""

import math
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.kernel import INLINE, kernel
from sensor_sim.compute.spatial import Array

_NEAREST = 1.0  # m; nearer than this the beam is not yet in the receiver's view
_FOG_BACKSCATTER = 0.046  # per steradian, over the visibility
_PULSE_LENGTH = 1.0  # m of fog whose light comes back at once
_WATER_REFLECTIVITY = 2.0  # %
_EXIT_DIAMETER, _USUAL_DIVERGENCE = 0.01, 0.003  # m and rad
_STEPS, _FURTHEST_DROP = 256, 60.0  # m


class Air(NamedTuple):
    extinction: float  # of fog and rain together [1/m]
    nearest: float
    weakest: float  # the least intensity over range squared of an echo of the air
    fog_extinction: float
    fog_reflectivity: float
    divergence: float
    drop_diameter: float
    drop_step: float  # between the entries of the table below [m]
    drop_counts: Array  # how many drops that give an echo lie in a beam, on average, up to each range


def describe_air(weather: Any, min_range: float, weakest: float, divergence: float) -> Air:
    """`weather` is the blueprint's."""
    nearest, divergence = max(min_range, _NEAREST), divergence or _USUAL_DIVERGENCE
    fog = 100 * math.pi * _FOG_BACKSCATTER / (weather.visibility or math.inf) * _PULSE_LENGTH
    step, counts = _FURTHEST_DROP / _STEPS, np.zeros(0)
    if weather.rain_rate:
        middles = nearest + (np.arange(_STEPS) + 0.5) * step
        widths = _EXIT_DIAMETER + divergence * middles
        with np.errstate(over="ignore"):
            smallest = widths * middles * np.exp(weather.extinction * middles)
        smallest *= math.sqrt(weakest / _WATER_REFLECTIVITY)
        density = weather.drops_per_cubic_metre * np.exp(-smallest / weather.drop_diameter)
        counts = np.append(0, np.cumsum(density * np.pi / 4 * widths**2 * step))
    rain = divergence, weather.drop_diameter, step, counts.astype(np.float32)
    return Air(weather.extinction, nearest, weakest, weather.fog_extinction, fog, *rain)


@kernel(**INLINE)
def fog_echo(air: Air, chance: float) -> tuple[float, float]:
    """Its range and intensity, for a uniform random number. The range is a free path, and +inf if there is no echo."""
    distance = -math.log(1.0 - chance) / air.fog_extinction
    intensity = air.fog_reflectivity * math.exp(-2.0 * air.extinction * distance)
    is_seen = distance >= air.nearest and intensity >= air.weakest * distance * distance
    return (distance, intensity) if is_seen else (math.inf, 0.0)


@kernel(**INLINE)
def drop_echo(air: Air, place_chance: float, size_chance: float) -> tuple[float, float]:
    """The same for the nearest raindrop that is large enough, which is the first event of a Poisson process."""
    count, counts = -math.log(1.0 - place_chance), air.drop_counts
    low, high = 0, len(counts) - 1
    if count >= counts[high]:
        return math.inf, 0.0
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if counts[middle] <= count else (low, middle)
    distance = air.nearest + air.drop_step * (np.float32(low) + (count - counts[low]) / (counts[high] - counts[low]))
    # The sizes are exponential, so a drop exceeds the smallest that is seen by a size from the same distribution.
    excess = -math.log(1.0 - size_chance) * air.drop_diameter / (_EXIT_DIAMETER + air.divergence * distance)
    dimmed = _WATER_REFLECTIVITY * math.exp(-2.0 * air.extinction * distance)
    root = math.sqrt(air.weakest) * distance + excess * math.sqrt(dimmed)
    return distance, min(root * root, dimmed)

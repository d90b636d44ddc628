"""Where the copies of a <population> stand, by the rules of Gazebo Classic."""

import zlib
from xml.etree.ElementTree import Element

import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.sdf.values import numbers_of, text_of

_DISTRIBUTIONS = ("random", "uniform", "grid", "linear-x", "linear-y", "linear-z")


def population_size(population: Element) -> int:
    if text_of(population, "distribution/type") == "grid":
        return _count(population, "distribution/rows") * _count(population, "distribution/cols")
    return _count(population, "model_count")


def population_offsets(population: Element) -> Array:
    """(copies, 3), from the population's pose. Random ones depend on its name alone, so every run has the same."""
    kind, count = text_of(population, "distribution/type") or "random", population_size(population)
    if kind not in _DISTRIBUTIONS:
        raise ConfigError(unknown_name("distribution", kind, _DISTRIBUTIONS))
    if kind == "grid":
        cells = np.array(np.divmod(np.arange(count), _count(population, "distribution/cols") or 1))[::-1].T
        centered = cells - cells.max(0, initial=0) / 2
        return np.column_stack([centered * numbers_of(population, "distribution/step", 0.5, 0.5, 0)[:2], [0] * count])
    is_box = population.find("box") is not None
    if not is_box and (population.find("cylinder") is None or kind.startswith("linear")):
        raise ConfigError(f"a {kind} <population> needs a <box>{'' if kind.startswith('linear') else ' or <cylinder>'}")
    fractions = np.full((count, 3), 0.5)
    if kind == "random":
        fractions = np.random.default_rng(zlib.crc32(population.get("name", "").encode())).random((count, 3))
    elif kind == "uniform":  # Steps of the golden ratio spread any number of points evenly.
        fractions[:, 0], fractions[:, 1] = (np.arange(count) + 0.5) / count, (0.5 + np.arange(count) * 0.618034) % 1
    else:
        fractions[:, "xyz".index(kind[-1])] = np.arange(count) / count
    if is_box:
        return (fractions - 0.5) * numbers_of(population, "box/size", 1, 1, 1)
    radii, angles = np.sqrt(fractions[:, 0]) * numbers_of(population, "cylinder/radius", 1), 2 * np.pi * fractions[:, 1]
    heights = fractions[:, 2] * numbers_of(population, "cylinder/length", 1)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])


def _count(population: Element, path: str) -> int:
    return max(int(numbers_of(population, path, 1)[0]), 0)

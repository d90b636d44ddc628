"""What a bag tells of one sensor, and what it does not."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.spatial import Array

SIGNIFICANT = 3.0
"""A figure or a difference is beyond chance if it has this many standard uncertainties."""
_MOST_DIGITS = 7


class Finding(NamedTuple):
    value: Any
    sigma: Any
    """The standard uncertainty, of all values or of each. It is None for what the bag states outright."""
    unit: str
    source: str

    @property
    def margin(self) -> str:
        """Such as `± 0.002 Hz`."""
        if self.sigma is None:
            return "exact"
        sigmas = dict.fromkeys(f"{each:.2g}" for each in np.ravel(self.sigma))
        shown = [f"{each:.2g}" for each in np.ravel(self.sigma)] if len(sigmas) > 1 else sigmas
        return f"± {', '.join(shown)} {self.unit}".rstrip()


class Curve(NamedTuple):
    """What `compare` draws for each bag."""

    x: Array
    y: Array
    x_label: str
    y_label: str
    is_logarithmic: bool = False


@dataclasses.dataclass
class Findings:
    """Each is by its dotted key under the sensor."""

    told: dict[str, Finding] = dataclasses.field(default_factory=dict)
    untold: dict[str, str] = dataclasses.field(default_factory=dict)
    """Why not, by a key or a list of keys."""
    observed: dict[str, Finding] = dataclasses.field(default_factory=dict)
    """Figures that no key takes, by what they are."""
    remarks: list[str] = dataclasses.field(default_factory=list)
    curves: dict[str, Curve] = dataclasses.field(default_factory=dict)

    def state(self, key: str, value: Any, source: str) -> None:
        self.told[key] = Finding(value, None, "", source)

    def estimate(self, key: str, value: Any, sigma: Any, unit: str, source: str) -> None:
        self.told[key] = _rounded(value, sigma, unit, source)

    def observe(self, label: str, value: Any, sigma: Any, unit: str = "") -> None:
        self.observed[label] = _rounded(value, sigma, unit, "")

    def value(self, key: str, default: Any = None) -> Any:
        return self.told[key].value if key in self.told else default


def _rounded(value: Any, sigma: Any, unit: str, source: str) -> Finding:
    """The value keeps the digits that its uncertainty warrants."""
    least = max(float(np.min(sigma)), float(np.max(np.abs(value))) * 10.0 ** (1 - _MOST_DIGITS), 1e-12)
    digits = 1 - math.floor(math.log10(least))
    rounded = [round(each, digits) + 0.0 for each in np.ravel(value).astype(float).tolist()]
    return Finding(rounded if np.ndim(value) else rounded[0], np.maximum(sigma, least), unit, source)


class Excerpts(NamedTuple):
    """Runs of consecutive messages, spread evenly over a topic. So neither memory nor work grows with the bag."""

    length: int
    most: int

    def has(self, number: int, count: int) -> bool:
        return number % max(self.length, math.ceil(count / self.most)) < self.length


class Runs:
    """Gathers the items of consecutive messages into runs of one length."""

    def __init__(self, length: int) -> None:
        self._length, self._next = length, 0
        self._items: list[Any] = []

    def add(self, number: int, item: Any) -> Iterator[list[Any]]:
        """The run that this item completes, if any."""
        self._items = [*self._items, item] if number == self._next else [item]
        self._next = number + 1
        if len(self._items) == self._length:
            run, self._items = self._items, []
            yield run

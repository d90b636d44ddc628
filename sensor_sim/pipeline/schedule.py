"""When a sensor captures, in integer nanoseconds.

    capture_k = start + round((capture_offset + k / rate) * 1e9)

`delivery.py` goes on from there, to the stamp and the time of delivery.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from sensor_sim.base.errors import ConfigError
from sensor_sim.plugin.model import SensorModel
from sensor_sim.plugin.options import SensorOptions

NS_PER_S = 1_000_000_000
NEVER_NS = 2**63 - 1
_LOWEST_RATE = 1e-6  # Hz; keeps a period within a stamp's range


def to_ns(seconds: float) -> int:
    """Through the decimal that the user wrote, which a float near 1e9 s holds only to 100 ns."""
    return round(Fraction(repr(float(seconds))) * NS_PER_S)


@dataclasses.dataclass(frozen=True)
class Schedule:
    """Capture times. The period is kept as an exact fraction, so that they never drift."""

    first_ns: int
    period_ns: Fraction
    """One step for a sensor that samples on demand."""
    span_ns: int = 0
    """How long a capture lasts."""
    is_on_demand: bool = False
    """Whether there are no scheduled captures at all."""

    @classmethod
    def of(cls, model_type: type[SensorModel[Any]], options: SensorOptions, start_ns: int, step_ns: int) -> "Schedule":
        rate = model_type.default_rate if options.rate is None else options.rate
        if rate == 0:
            for key in ("capture_offset", "delay", "jitter", "drop_probability"):
                if getattr(options, key):
                    raise ConfigError(f"{key} does nothing with rate: 0, which samples on demand and at once")
            return cls(start_ns, Fraction(step_ns), is_on_demand=True)
        period_ns = Fraction(step_ns) if rate is None else NS_PER_S / Fraction(repr(float(rate)))
        if round(period_ns) < step_ns:
            raise ConfigError(
                f"rate: {rate:g} Hz is above the physics rate of {NS_PER_S / step_ns:g} Hz: lower it or world.timestep"
            )
        if period_ns > NS_PER_S / _LOWEST_RATE:
            raise ConfigError(f"rate: {rate:g} Hz is below {_LOWEST_RATE:g} Hz; 0 samples on demand")
        span_ns = round(model_type.span(options, float(period_ns / NS_PER_S)) * NS_PER_S)
        return cls(start_ns + to_ns(options.capture_offset), period_ns, span_ns)

    @functools.cached_property
    def period(self) -> float:
        """[s]"""
        return float(self.period_ns / NS_PER_S)

    @functools.cached_property
    def _period_ratio(self) -> tuple[int, int]:
        return self.period_ns.as_integer_ratio()

    def capture_ns(self, index: int) -> int:
        numerator, denominator = self._period_ratio
        if denominator == 1:
            return self.first_ns + index * numerator
        whole, rest = divmod(index * numerator, denominator)
        return self.first_ns + whole + (2 * rest + (whole & 1) > denominator)  # a tie goes to even, as in `round`

    def ends_ns(self, first_index: int) -> Iterator[int]:
        """When each capture ends, from that one on."""
        if self.period_ns.denominator == 1:
            return itertools.count(self.capture_ns(first_index) + self.span_ns, self.period_ns.numerator)
        return (self.capture_ns(index) + self.span_ns for index in itertools.count(first_index))

    def count_until(self, time_ns: int) -> int:
        """How many captures start at or before a time."""
        if self.is_on_demand or time_ns < self.first_ns:
            return 0
        count = int((time_ns - self.first_ns) / self.period_ns) + 1
        return count + (self.capture_ns(count) <= time_ns)

"""When a sensor captures, stamps and delivers, in integer nanoseconds.

    capture_k   = start + round((capture_offset + k / rate) * 1e9)
    available_k = max(capture_k + span + delay + jitter_k, available_(k-1))
    stamp_k     = capture_k + clock_offset + clock_drift * (capture_k - start)

With `rate: 20`, `capture_offset: 0.01` and `delay: 0.02`:

    k           0      1      2
    capture     0.01   0.06   0.11 s
    available   0.03   0.08   0.13 s    so a read at 0.07 s gives the sample of 0.01 s
"""

import dataclasses
import functools
from fractions import Fraction

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute import keyed_random
from sensor_sim.plugin.options import SensorOptions

NS_PER_S = 1_000_000_000
_LOWEST_RATE = 1e-6  # Hz; keeps a period within a stamp's range


def to_ns(seconds: float) -> int:
    """Through the decimal that the user wrote, which a float near 1e9 s holds only to 100 ns."""
    return round(Fraction(repr(float(seconds))) * NS_PER_S)


@dataclasses.dataclass(frozen=True)
class Schedule:
    """Capture times. The period is kept as an exact fraction, so that they never drift."""

    first_ns: int
    period_ns: Fraction | None
    """None for a sensor that samples only on demand."""

    @classmethod
    def of(cls, options: SensorOptions, default_rate: float | None, start_ns: int, step_ns: int) -> "Schedule":
        rate = default_rate if options.rate is None else options.rate
        if rate == 0:
            for key in ("capture_offset", "delay", "jitter", "drop_probability"):
                if getattr(options, key):
                    raise ConfigError(f"{key} does nothing with rate: 0, which samples on demand and at once")
            return cls(start_ns, None)
        period_ns = Fraction(step_ns) if rate is None else NS_PER_S / Fraction(repr(float(rate)))
        if round(period_ns) < step_ns:
            raise ConfigError(
                f"rate: {rate:g} Hz is above the physics rate of {NS_PER_S / step_ns:g} Hz: lower it or world.timestep"
            )
        if period_ns > NS_PER_S / _LOWEST_RATE:
            raise ConfigError(f"rate: {rate:g} Hz is below {_LOWEST_RATE:g} Hz; 0 samples on demand")
        return cls(start_ns + to_ns(options.capture_offset), period_ns)

    @functools.cached_property
    def _period_ratio(self) -> tuple[int, int]:
        assert self.period_ns is not None
        return self.period_ns.as_integer_ratio()

    def capture_ns(self, index: int) -> int:
        numerator, denominator = self._period_ratio
        if denominator == 1:
            return self.first_ns + index * numerator
        whole, rest = divmod(index * numerator, denominator)
        return self.first_ns + whole + (2 * rest + (whole & 1) > denominator)  # a tie goes to even, as in `round`

    def count_until(self, time_ns: int) -> int:
        """How many captures start at or before a time."""
        if self.period_ns is None or time_ns < self.first_ns:
            return 0
        count = int((time_ns - self.first_ns) / self.period_ns) + 1
        return count + (self.capture_ns(count) <= time_ns)


class Latency:
    """One sensor's availability times, losses and stamps."""

    def __init__(self, seed: int, name: str, n_envs: int, start_ns: int) -> None:
        self._jitter_key = keyed_random.text_key(seed, name, "jitter")
        self._drop_keys = keyed_random.env_keys(seed, [name], n_envs)
        self._start_ns = start_ns
        self.last_available_ns = start_ns

    def configure(self, options: SensorOptions) -> None:
        self._delay_ns, self._jitter_ns = to_ns(options.delay), to_ns(options.jitter)
        self._drop_probability = options.drop_probability
        self._clock_offset_ns, self._clock_drift = to_ns(options.clock_offset), options.clock_drift

    def fate(self, index: int, capture_end_ns: int) -> tuple[int, np.ndarray | None]:
        """When a sample is available, and which environments lose it, if any can.

        Call once for each sample in turn, lost ones too, so that a loss moves no other.
        """
        time_ns = capture_end_ns + self._delay_ns
        if self._jitter_ns:
            time_ns += round(keyed_random.uniform(self._jitter_key, index) * self._jitter_ns)
        if time_ns > self.last_available_ns:
            self.last_available_ns = time_ns
        return self.last_available_ns, self._dropped(index) if self._drop_probability else None

    def _dropped(self, index: int) -> np.ndarray:
        counters = np.full(len(self._drop_keys), index)
        keys = keyed_random.derive_all(self._drop_keys, keyed_random.text_key("drop"), counters)
        return keyed_random.draw(keys, 1, False)[:, 0, 0] < self._drop_probability

    def stamp_ns(self, time_ns: int) -> int:
        """What the sensor's own clock reads at a time."""
        drift_ns = round(self._clock_drift * (time_ns - self._start_ns)) if self._clock_drift else 0
        return time_ns + self._clock_offset_ns + drift_ns

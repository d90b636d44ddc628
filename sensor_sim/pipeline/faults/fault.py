"""One fault on the clock, and the values that a `set` gives a sensor's keys as time passes."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from sensor_sim.base.errors import ConfigError
from sensor_sim.pipeline.admission import changed_options
from sensor_sim.pipeline.faults.options import FaultOptions
from sensor_sim.pipeline.schedule import NEVER_NS, to_ns
from sensor_sim.plugin.options import SensorOptions

Key = tuple[str, ...]
"""A key with the sections that it lies in."""


class Fault:
    def __init__(self, name: str, options: FaultOptions, origin_ns: int, owner: object) -> None:
        """`origin_ns` is the run's start, and `owner` the spawned robot that its sensor came with, if it did."""
        self.name, self.options, self.owner = name, options, owner
        self.start_ns = origin_ns + to_ns(options.start or 0)
        self.end_ns = NEVER_NS if options.end is None else origin_ns + to_ns(options.end)
        self._ramp_ns = to_ns(options.ramp or 0)
        self.values = dict(_leaves(options.values or {}, ()))

    def overlaps(self, other: "Fault") -> bool:
        return self.start_ns < other.end_ns and other.start_ns < self.end_ns

    def share(self, time_ns: int) -> float:
        """How much of the ramp lies behind."""
        return min((time_ns - self.start_ns) / self._ramp_ns, 1.0) if self._ramp_ns else 1.0

    def lasted_ns(self, time_ns: int) -> float:
        """The integral of `share` from the start."""
        ramped_ns = min(time_ns - self.start_ns, self._ramp_ns)
        return time_ns - self.start_ns - ramped_ns + ramped_ns * self.share(time_ns) / 2

    def values_at(self, share: float, usual: SensorOptions) -> dict[Key, Any]:
        if share == 1:
            return self.values
        return {key: _between(key, usual, target, share) for key, target in self.values.items()}


def _leaves(values: Mapping[str, Any], sections: Key) -> Iterator[tuple[Key, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, (*sections, key))
        else:
            yield (*sections, key), value


def _between(key: Key, usual: SensorOptions, target: Any, share: float) -> Any:
    first: Any = usual
    for name in key:
        first = getattr(first, name, None)
    try:
        ends = np.broadcast_arrays(np.asarray(first), np.asarray(target))
        if any(end.dtype.kind not in "if" for end in ends):
            raise ValueError
    except ValueError:
        raise ConfigError(f"{'.'.join(key)} cannot ramp from {first!r} to {target!r}: leave `ramp` out") from None
    values = ends[0] + share * (ends[1] - ends[0])
    return (np.rint(values).astype(int) if ends[0].dtype.kind == ends[1].dtype.kind == "i" else values).tolist()


def nested(values: Mapping[Key, Any]) -> dict[str, Any]:
    """As `Sensor.configure` takes them."""
    changes: dict[str, Any] = {}
    for (*sections, key), value in values.items():
        functools.reduce(lambda inner, section: inner.setdefault(section, {}), sections, changes)[key] = value
    return changes


def values_of(faults: Iterable[Fault], time_ns: int, usual: SensorOptions) -> dict[Key, Any]:
    """What those faults, all under way, make of the keys that they set."""
    return {key: value for fault in faults for key, value in fault.values_at(fault.share(time_ns), usual).items()}


def with_values(sensor: str, usual: SensorOptions, values: Mapping[Key, Any]) -> SensorOptions:
    return changed_options(sensor, usual, nested(values)) if values else usual

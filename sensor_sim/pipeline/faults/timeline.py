"""All the faults of a run, and the checks that a new one must pass."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sensor_sim.base.errors import ConfigError, errors_about, unknown_name
from sensor_sim.base.options import validate
from sensor_sim.pipeline import admission
from sensor_sim.pipeline.faults import damage
from sensor_sim.pipeline.faults.course import FaultCourse
from sensor_sim.pipeline.faults.fault import Fault, nested, with_values
from sensor_sim.pipeline.faults.options import FaultOptions
from sensor_sim.pipeline.group import Group
from sensor_sim.pipeline.schedule import NS_PER_S
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.world import World


class FaultTimeline:
    def __init__(
        self, sensors: Mapping[str, Sensor], seed: int, memory_limit: float, try_out: Callable[[dict[str, Any]], None]
    ) -> None:
        """`sensors` follows spawns and deletions. `try_out` refuses what `configure` would, and changes nothing."""
        self._sensors, self._seed, self._memory_limit, self._try_out = sensors, seed, memory_limit, try_out
        self.faults: dict[str, Fault] = {}

    def add(self, name: str, options: FaultOptions, world: World) -> None:
        """Put a fault on the timeline or, if it is refused, change nothing."""
        with errors_about(f"faults.{name}"):
            admission.check_name(name)
            if name in self.faults and self._can_act(self.faults[name]):
                raise ConfigError("there is already a fault of this name")
            if options.sensor not in self._sensors:
                raise ConfigError(unknown_name("sensor", options.sensor, self._sensors))
            sensor = self._sensors[options.sensor]
            fault = Fault(name, _from_now_on(options, world), world.start_ns, sensor.owner)
            if not sensor.rate:
                raise ConfigError(f"{sensor.name} has rate: 0, and a fault acts on scheduled samples")
            damage.check(fault.options, sensor)
            if options.type == "stall":
                self._check_stall(fault, sensor, world)
            if options.type == "set":
                self._check_set(fault, sensor)
        self.faults[name] = fault

    def _check_stall(self, fault: Fault, sensor: Sensor, world: World) -> None:
        held = math.ceil((fault.end_ns - fault.start_ns) / sensor.schedule.period_ns)
        if (size := held * admission.bytes_per_sample(sensor, world)) > self._memory_limit:
            raise ConfigError(
                f"the stall would hold {held} samples of {sensor.name}, about {size / 1e9:.3g} GB, above the"
                f" memory_limit of {self._memory_limit / 1e9:.3g} GB: shorten it, or raise the limit"
            )

    def _check_set(self, fault: Fault, sensor: Sensor) -> None:
        others = self.of_sensor(sensor)
        for other in filter(fault.overlaps, others):
            if shared := fault.values.keys() & other.values.keys():
                raise ConfigError(f"the fault {other.name!r} sets {'.'.join(min(shared))} at the same time")
        self._try_out({sensor.name: nested(fault.values)})
        _check_values([*others, fault], sensor.name, sensor.options)
        offset = with_values(sensor.name, sensor.options, fault.values).clock_offset
        if fault.start_ns + offset * NS_PER_S < 0:
            raise ConfigError(f"clock_offset: {offset} s would give stamps before 0: raise start_time")

    def check_options(self, sensor: Sensor, options: SensorOptions) -> None:
        """Refuse new options of a sensor on top of which one of its faults could not be set."""
        if faults := self.of_sensor(sensor):
            with errors_about(f"beside the faults {', '.join(fault.name for fault in faults if fault.values)}"):
                _check_values(faults, sensor.name, options)

    def _can_act(self, fault: Fault) -> bool:
        """A reset brings a deleted sensor of the parameter file back, but not a spawned one."""
        sensor = self._sensors.get(fault.options.sensor)
        return fault.owner is None or (sensor is not None and sensor.owner is fault.owner)

    def of_sensor(self, sensor: Sensor) -> list[Fault]:
        """In an order that does not depend on how they were listed."""
        own = (
            each for each in self.faults.values() if each.options.sensor == sensor.name and each.owner is sensor.owner
        )
        return sorted(own, key=lambda fault: (fault.start_ns, fault.name))

    def course(self, group: Group) -> FaultCourse | None:
        """What takes the group's captures near a fault; None if its sensors have none."""
        if not self.faults:
            return None
        sensors = [self._sensors[name] for name in group.model.names]
        faults = [self.of_sensor(sensor) for sensor in sensors]
        return FaultCourse(group, sensors, faults, self._seed) if any(faults) else None

    def settings(self) -> dict[str, FaultOptions]:
        """Those that a parameter file could hold: all but the faults of spawned sensors."""
        return {name: fault.options for name, fault in self.faults.items() if fault.owner is None}

    def rewind(self) -> None:
        self.faults = {name: fault for name, fault in self.faults.items() if self._can_act(fault)}

    def snapshot(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "options": fault.options.model_dump(mode="json"), "is_spawned": fault.owner is not None}
            for name, fault in self.faults.items()
            if self._can_act(fault)
        ]

    def restore(self, saved: Iterable[Mapping[str, Any]], world: World) -> None:
        self.faults = {}
        for entry in saved:
            options = validate(FaultOptions, entry["options"])
            owner = self._sensors[options.sensor].owner if entry["is_spawned"] else None
            self.faults[entry["name"]] = Fault(entry["name"], options, world.start_ns, owner)


def _from_now_on(options: FaultOptions, world: World) -> FaultOptions:
    """With a start that a parameter file repeats. After a step, the samples of this very instant have been taken."""
    now = (world.time_ns - world.start_ns) / NS_PER_S
    earliest = (world.time_ns - world.start_ns + 1) / NS_PER_S if world.steps else 0.0
    if options.start is not None and round(options.start, 9) < now:
        raise ConfigError(f"it starts at {options.start:g} s, but the run is at {now:g} s: leave `start` out for now")
    return validate(FaultOptions, options.model_dump(exclude_none=True) | {"start": max(options.start or 0, earliest)})


def _check_values(faults: list[Fault], sensor: str, usual: SensorOptions) -> None:
    """The keys must go together halfway up the ramps and at their ends, whenever a further fault sets in."""
    for latest in (fault for fault in faults if fault.values):
        together = [fault for fault in faults if fault.start_ns <= latest.start_ns < fault.end_ns]
        for share in (1.0, 0.5):
            values = [fault.values_at(share if fault.options.ramp else 1.0, usual) for fault in together]
            with_values(sensor, usual, {key: value for each in values for key, value in each.items()})

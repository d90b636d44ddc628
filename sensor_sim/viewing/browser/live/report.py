"""The figures of a run that no message carries. They are read on the stepping thread, a few times a second."""

import math
import time
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sensor_sim.model.blueprint import JointKind
from sensor_sim.pipeline.delivery import Sample
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.viewing.browser.live.run import Run

_AVERAGED_OVER = 1.0  # s of wall time
_LEAST_FOR_COST = 0.1  # Fewer simulated seconds than this may hold no capture at all.


class SensorFigures(NamedTuple):
    rate: float
    delay_ns: int | None
    """From the last delivered sample's capture to its delivery."""
    dropped: int
    cost: float | None
    """Seconds of computing for each simulated second."""
    settings: Mapping[str, tuple[float, ...]]
    """Its delay and its noise, by their dotted keys."""


class JointFigures(NamedTuple):
    position: float
    low: float
    high: float


class RunReport(NamedTuple):
    is_paused: bool
    asked_factor: float
    reached_factor: float | None
    env: int
    sensors: Mapping[str, SensorFigures]
    joints: Mapping[str, JointFigures]
    """Those that take a position, but for the joints of drives."""
    drives: Mapping[str, bool]
    """For each robot that has one, whether it can move sideways."""


class Reporter:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._factor: float | None = None
        self._costs: dict[str, float] = {}
        self._mark()

    def _mark(self) -> None:
        simulation = self._run.stream.simulation
        self._wall, self._time_ns = time.monotonic(), simulation.time_ns
        self._spent = {name: sensor.cost for name, sensor in simulation.sensors.items()}

    def _average(self) -> None:
        simulation = self._run.stream.simulation
        elapsed, simulated = time.monotonic() - self._wall, (simulation.time_ns - self._time_ns) / 1e9
        if self._run.is_paused or simulated < 0 or elapsed >= _AVERAGED_OVER:
            self._factor = None if self._run.is_paused or simulated < 0 else simulated / elapsed
            for name, sensor in simulation.sensors.items():
                if simulated >= _LEAST_FOR_COST and sensor.cost >= self._spent.get(name, math.inf):
                    self._costs[name] = (sensor.cost - self._spent[name]) / simulated
            self._mark()

    def report(self) -> RunReport:
        self._average()
        run, env, simulation = self._run, self._run.stream.env, self._run.stream.simulation
        world, joints = simulation.world, simulation.world.blueprint.joints
        drives = {name: robot.drive for name, robot in world.robots.items() if robot.drive}
        wheels = {wheel for drive in drives.values() for wheel in drive.wheels}
        wheels.update(joint for drive in drives.values() if drive.steering for joint in drive.steering.joints)
        sliders = {}
        for name, limits in world.actuation.position_limits().items():
            if name in world.names.joints and name not in wheels:
                joint = world.names.joint(name)
                position = float(np.nan_to_num(world.qpos[env, joints.position_column[joint]]))
                # A joint with no limits gets a range about where it is.
                reach = math.pi if joints.kind[joint] == JointKind.HINGE else 1.0
                middle = reach * round(position / reach)
                low, high = np.nan_to_num(limits, neginf=middle - reach, posinf=middle + reach).tolist()
                sliders[name] = JointFigures(position, low, high)
        sensors = {name: self._figures(sensor, env) for name, sensor in simulation.sensors.items()}
        slides = {name: drive.options.is_holonomic for name, drive in drives.items()}
        return RunReport(run.is_paused, run.pacer.real_time_factor, self._factor, env, sensors, sliders, slides)

    def _figures(self, sensor: Sensor, env: int) -> SensorFigures:
        last, dropped = last_delivered(sensor, env), int(sensor.delivery.counts()["dropped"][env])
        delay_ns = None if last is None else last.available_ns - last.capture_ns
        return SensorFigures(sensor.rate, delay_ns, dropped, self._costs.get(sensor.name), _settings(sensor))


def last_delivered(sensor: Sensor, env: int) -> Sample | None:
    return next((sample for sample, _, _ in sensor.delivery.delivered.places(np.array([env]), 1)), None)


def _settings(sensor: Sensor) -> dict[str, tuple[float, ...]]:
    """Each section has its noise in one of two keys, of which this gives the one in use."""
    options, sections = sensor.options, sensor.model_type.error_sections
    fields = [name for name, _, _ in sensor.internal_layout.fields]
    settings: dict[str, tuple[float, ...]] = {"delay": (options.delay,)}
    for section in [""] if sections is None else [sections[field] for field in sections if field in fields]:
        errors = getattr(options, section) if section else options
        key = "noise_density" if any(errors.noise_density) else "noise"
        settings[f"{section}.{key}".lstrip(".")] = tuple(getattr(errors, key))
    return settings

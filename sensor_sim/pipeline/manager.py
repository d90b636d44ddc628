"""All of a simulation's sensors: adding them, changing their options, and starting them over."""

import contextlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.workers import Workers
from sensor_sim.messages.markers import Marker
from sensor_sim.pipeline import admission
from sensor_sim.pipeline.contexts import Contexts
from sensor_sim.pipeline.delivery import Timetable
from sensor_sim.pipeline.group import Group
from sensor_sim.pipeline.guard import Guard
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.plugin import registry
from sensor_sim.plugin.model import Change, SensorModel
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.world import World


class Manager:
    def __init__(self, world: World, workers: Workers, seed: int, memory_limit: float, gpu: Gpu | None) -> None:
        self._world, self._workers, self._memory_limit, self._gpu = world, workers, memory_limit, gpu
        self.seed = seed
        self.sensors: dict[str, Sensor] = {}
        self.groups: dict[Hashable, Group] = {}
        """By the likeness of their sensors."""
        self.episodes = np.zeros(world.n_envs, np.int64)
        """How often each environment has been reset."""
        self.reconfigurations = 0
        self.guard = Guard(self._has_threads)
        self._options: dict[str, SensorOptions] = {}
        self._contexts = Contexts(world)
        self.requeue()

    def _has_threads(self) -> bool:
        return self._world.physics.has_threads or any(group.has_used_thread for group in self.groups.values())

    def requeue(self) -> None:
        """Make the timetable anew, from the groups' and the sensors' own progress."""
        self.timetable = Timetable(self._world, self.groups.values(), self.sensors)

    def add(self, options_by_name: Mapping[str, SensorOptions]) -> None:
        """Add all of these sensors or, if one is refused, none."""
        if (count := len(self.sensors) + len(options_by_name)) > admission.MOST_SENSORS:
            raise ConfigError(f"sensors: {count} are more than {admission.MOST_SENSORS}")
        sensors, resolved = dict(self.sensors), dict[str, SensorOptions]()
        for name, options in options_by_name.items():
            with _blame(name):
                if name in sensors:
                    raise ConfigError("there is already a sensor of this name")
                admission.check_name(name)
                self._world.names.body(options.link)
                model_type = registry.find_for(options)
                resolved[name] = model_type.resolve(options, self._world)
                sensors[name] = self._lay_out(name, model_type, resolved[name])
                admission.check_clock(options, sensors[name].schedule)
        admission.check_memory(sensors.values(), self._options | resolved, self._world, self._memory_limit)

        self._options.update(resolved)
        built: dict[Hashable, Group] = {}
        try:
            built = self._build({sensors[name].likeness: None for name in resolved}, sensors, self._contexts)
            self._join(sensors, built)
            admission.check_clashes(sensors.values(), self._world)
        except BaseException:
            for name in resolved:
                del self._options[name]
            _close(built.values())
            self._join(self.sensors, self.groups)
            raise
        _close(self.groups[likeness] for likeness in built.keys() & self.groups.keys())
        self.sensors.update(sensors)
        self.groups.update(built)
        self.requeue()
        for name, options in resolved.items():
            admission.warn_of_idle_keys(name, options)

    def _lay_out(self, name: str, model_type: type[SensorModel[Any]], options: SensorOptions) -> Sensor:
        return Sensor(name, model_type, options, self._world, self._gpu, self.guard, self.configure)

    def _build(
        self, likenesses: Iterable[Hashable], sensors: Mapping[str, Sensor], contexts: Contexts
    ) -> dict[Hashable, Group]:
        """A new group for each likeness or, if one is refused, none."""
        members: dict[Hashable, list[Sensor]] = {likeness: [] for likeness in likenesses}
        for sensor in sensors.values():
            members.get(sensor.likeness, []).append(sensor)
        groups: dict[Hashable, Group] = {}
        try:
            for likeness, alike in members.items():
                with _blame(" or ".join(sensor.name for sensor in alike)):
                    groups[likeness] = Group(
                        alike, self._options, self._world, self._workers, contexts, self.seed, self.episodes,
                        self._markers,
                    )  # fmt: skip
        except BaseException:
            _close(groups.values())
            raise
        return groups

    def _join(self, sensors: Mapping[str, Sensor], groups: Mapping[Hashable, Group]) -> None:
        for group in groups.values():
            for name in group.model.names:
                sensors[name].join(group, self.seed)

    def rebuild(self) -> None:
        """Make every model and context anew from the changed world or, if one refuses it, none.

        This is the one way in which sensors learn of a change. They then stand at their start, until restored.
        """
        contexts = Contexts(self._world)
        try:
            groups = self._build(self.groups, self.sensors, contexts)
        except BaseException:
            contexts.close()
            raise
        self.close()
        self._contexts, self.groups = contexts, groups
        self._join(self.sensors, groups)

    def configure(self, changes_by_name: Mapping[str, Mapping[str, Any]]) -> None:
        """Make all of these changes or, if one is refused, none."""
        before, after = dict(self._options), dict[str, SensorOptions]()
        for name, changes in changes_by_name.items():
            if name not in before:
                raise ConfigError(unknown_name("sensor", name, before))
            sensor, after[name] = self.sensors[name], admission.changed_options(name, before[name], changes)
            with _blame(name):
                looks_further_back = sensor.lookback_ns(after[name]) > sensor.lookback_ns(before[name])
                if (
                    self._lay_out(name, sensor.model_type, after[name]).likeness != sensor.likeness
                    or looks_further_back
                ):
                    raise ConfigError(
                        "this change would alter the sensor's shape or timing, which are laid out at the start"
                    )
        admission.check_memory(self.sensors.values(), before | after, self._world, self._memory_limit)
        try:
            for name, options in after.items():
                with _blame(name):
                    self.set_options({name: options})
            admission.check_clashes(self.sensors.values(), self._world)
        except BaseException:
            self.set_options({name: before[name] for name in after})
            raise
        for name, options in after.items():
            admission.warn_of_idle_keys(name, options, before[name])

    def set_options(self, options_by_name: Mapping[str, SensorOptions]) -> None:
        """Put options in force with none of the checks of `configure`, for those that have been in force before."""
        self._options.update(options_by_name)
        for group in dict.fromkeys(self.sensors[name].group for name in options_by_name):
            group.configure([self._options[name] for name in group.model.names])
        for name in options_by_name:
            self.sensors[name].delivery.configure()
        self.reconfigurations += 1

    def reset(self, envs: EnvIndices) -> None:
        self.episodes[envs] += 1
        mask = np.isin(np.arange(self._world.n_envs), envs)
        for sensor in self.sensors.values():
            sensor.delivery.reset(mask)
        self.restart_models(envs)

    def rewind(self) -> None:
        self.episodes[:] = 0
        for group in self.groups.values():
            group.rewind()
        self.restart_models(np.arange(self._world.n_envs))
        for sensor in self.sensors.values():
            sensor.delivery.rewind()
        self.requeue()

    def restart_models(self, envs: EnvIndices) -> None:
        for group in self.groups.values():
            group.reset(envs)
        self._contexts.reset(envs)

    def invalidate(self, envs: EnvIndices, change: Change) -> None:
        for group in self.groups.values():
            group.invalidate(envs, change)

    def _markers(self, env: int) -> list[Marker]:
        return [
            marker for sensor in self.sensors.values() if sensor.options.draw_debug for marker in sensor.markers(env)
        ]

    def close(self) -> None:
        _close([self._contexts, *self.groups.values()])


def _close(parts: Iterable[Group | Contexts]) -> None:
    """Close all of them, the last first, whatever one of them raises."""
    with contextlib.ExitStack() as stack:
        for part in parts:
            stack.callback(part.close)


@contextlib.contextmanager
def _blame(name: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        if str(error).startswith("sensors."):
            raise
        raise ConfigError(f"sensors.{name}: {error}") from error.__cause__

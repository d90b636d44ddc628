"""All of a simulation's sensors: adding them, changing their options, starting them over, and changing worlds."""

import contextlib
import copy
import functools
import operator
import weakref
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.workers import Workers
from sensor_sim.messages.markers import Marker
from sensor_sim.model.correspondence import Correspondence
from sensor_sim.pipeline import admission
from sensor_sim.pipeline.contexts import Contexts
from sensor_sim.pipeline.delivery import Timetable
from sensor_sim.pipeline.faults.timeline import FaultTimeline
from sensor_sim.pipeline.group import Group, Ingredients
from sensor_sim.pipeline.guard import Guard
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.pipeline.variety.variety import Variety
from sensor_sim.plugin import registry
from sensor_sim.plugin.model import Change, SensorModel
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.world import World


class Installation(NamedTuple):
    """A world, and sensors that are made for it."""

    world: World
    contexts: Contexts
    options: dict[str, SensorOptions]
    sensors: dict[str, Sensor]
    groups: dict[Hashable, Group]


class Manager:
    def __init__(self, world: World, workers: Workers, seed: int, memory_limit: float, gpu: Gpu | None) -> None:
        self.world, self._workers, self._memory_limit, self._gpu = world, workers, memory_limit, gpu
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
        self._handles = weakref.WeakValueDictionary[str, Sensor]()
        """The deleted sensors that a program still holds."""
        self.variety = Variety(self)
        self.timeline = FaultTimeline(
            self.sensors, seed, memory_limit, functools.partial(self.configure, is_trial=True)
        )
        self.requeue()

    def _has_threads(self) -> bool:
        return self.world.physics.has_threads or any(group.has_used_thread for group in self.groups.values())

    def requeue(self) -> None:
        """Make the timetable anew, from the groups' and the sensors' own progress."""
        self.timetable = Timetable(self.world, self.groups.values(), self.sensors, self.timeline.course)

    def add(self, options_by_name: Mapping[str, SensorOptions]) -> None:
        """Add all of these sensors or, if one is refused, none."""
        installation = Installation(self.world, self._contexts, self._options, dict(self.sensors), {})
        try:
            self._fill(installation, options_by_name, {})
        except BaseException:
            for name in self._options.keys() - self.sensors.keys():
                del self._options[name]
            _join(self.sensors, self.groups, self.seed)
            raise
        close_all(self.groups[likeness] for likeness in installation.groups.keys() & self.groups.keys())
        self.sensors.update(installation.sensors)
        self.groups.update(installation.groups)
        self.requeue()
        for name in options_by_name:
            admission.warn_of_idle_keys(name, self._options[name])

    def _fill(
        self, installation: Installation, options_by_name: Mapping[str, SensorOptions], owners: Mapping[str, object]
    ) -> None:
        """Add sensors to an installation, and give it new groups for all that are like them."""
        world, sensors = installation.world, installation.sensors
        if (count := len(sensors) + len(options_by_name)) > admission.MOST_SENSORS:
            raise ConfigError(f"sensors: {count} are more than {admission.MOST_SENSORS}")
        for name, options in options_by_name.items():
            with _blame(name):
                if name in sensors:
                    raise ConfigError("there is already a sensor of this name")
                admission.check_name(name)
                world.names.body(options.link)
                model_type = registry.find_for(options)
                installation.options[name] = model_type.resolve(options, world)
                sensors[name] = self._lay_out(name, model_type, installation.options[name], world, owners.get(name))
                admission.check_clock(options, sensors[name].schedule)
        admission.check_memory(sensors.values(), installation.options, world, self._memory_limit)
        installation.groups.update(
            self._build({sensors[name].likeness: None for name in options_by_name}, installation)
        )
        try:
            _join(sensors, installation.groups, self.seed)
            admission.check_clashes(sensors.values(), world)
        except BaseException:
            close_all(installation.groups.values())
            raise

    def _lay_out(
        self, name: str, model_type: type[SensorModel[Any]], options: SensorOptions, world: World, owner: object
    ) -> Sensor:
        return Sensor(name, model_type, options, world, self._gpu, self.guard, self.variety.configure, owner)

    def _build(self, likenesses: Iterable[Hashable], installation: Installation) -> dict[Hashable, Group]:
        """A new group for each likeness or, if one is refused, none."""
        members: dict[Hashable, list[Sensor]] = {likeness: [] for likeness in likenesses}
        for sensor in installation.sensors.values():
            members.get(sensor.likeness, []).append(sensor)
        groups: dict[Hashable, Group] = {}
        try:
            for likeness, alike in members.items():
                with _blame(" or ".join(sensor.name for sensor in alike)):
                    ingredients = self._ingredients(alike, installation)
                    groups[likeness] = Group(ingredients)
                    self.variety.fit(groups[likeness], ingredients)
        except BaseException:
            close_all(groups.values())
            raise
        return groups

    def _ingredients(self, members: list[Sensor], installation: Installation) -> Ingredients:
        world, contexts, options, *_ = installation
        return Ingredients(members, options, world, self._workers, contexts, self.seed, self.episodes, self._markers)

    def ingredients(self, group: Group) -> Ingredients:
        """Those of a running group."""
        running = Installation(self.world, self._contexts, self._options, self.sensors, self.groups)
        return self._ingredients([self.sensors[name] for name in group.model.names], running)

    def rebuild(self) -> None:
        """Make every model and context anew from the edited world or, if one refuses it, none.

        Being made anew is the one way in which sensors learn of a change. They stand at their start, until restored.
        """
        contexts = Contexts(self.world)
        try:
            groups = self._build(self.groups, Installation(self.world, contexts, self._options, self.sensors, {}))
        except BaseException:
            contexts.close()
            raise
        self.close()
        self._contexts, self.groups = contexts, groups
        _join(self.sensors, groups, self.seed)

    def install(
        self, world: World, options_by_name: Mapping[str, SensorOptions], owners: Mapping[str, object]
    ) -> Installation:
        """Make these sensors for another world, at their start. The present ones stay as they are."""
        installation = Installation(world, Contexts(world), {}, {}, {})
        self.variety.keep_only({*world.carried_sensors, *(self.sensors.keys() - options_by_name.keys())})
        try:
            self._fill(installation, options_by_name, owners)
        except BaseException:
            installation.contexts.close()
            raise
        return installation

    def hand_over(self, installation: Installation, match: Correspondence) -> None:
        """Let its sensors go on from where the present ones are. A new one starts with its next capture due."""
        for group in installation.groups.values():
            members = [installation.sensors[name] for name in group.model.names]
            elders = {each.name: self.sensors[each.name] for each in members if self.runs(each.name, each.owner)}
            if elders:
                earlier = next(iter(elders.values())).group
                with _blame(" or ".join(elders)):
                    columns = group.take_over(earlier, match)
                adapted = functools.cache(operator.methodcaller("of_sensors", columns))
            elif installation.world.steps:
                group.restore(None)
            for sensor in members:
                if sensor.name in elders:
                    sensor.delivery.take_over(elders[sensor.name].delivery, adapted)
                else:
                    sensor.delivery.restore(None)

    def runs(self, name: str, owner: object) -> bool:
        """Whether it has this very sensor, and not just another entity's of the same name."""
        return name in self.sensors and self.sensors[name].owner is owner

    def switch(self, installation: Installation) -> Installation:
        """Run another installation from now on. Returns the present one, to be closed or to be switched back to."""
        copies = {name: copy.copy(sensor) for name, sensor in self.sensors.items()}
        former = Installation(self.world, self._contexts, self._options, copies, self.groups)
        self.world, self._contexts, self._options, _, self.groups = installation
        for name, sensor in self.sensors.items():
            sensor.is_deleted, self._handles[name] = True, sensor
        handles = dict(installation.sensors)
        for name, sensor in installation.sensors.items():
            if (handle := self._handles.pop(name, None)) and handle.model_type is sensor.model_type:
                handles[name] = handle
        for name, handle in handles.items():
            handle.become(installation.sensors[name])
        self.sensors.clear()
        self.sensors.update(handles)
        self.requeue()
        return former

    def twin(self, group: Group, world: World, contexts: Contexts) -> Group:
        """A group of the same sensors in an earlier world, at its start."""
        options = {name: each for name, each in self._options.items() if each.link in world.names.links}
        members = {name: self.sensors[name] for name in group.model.names}
        (twin,) = self._build(
            [members[group.model.names[0]].likeness], Installation(world, contexts, options, members, {})
        ).values()
        return twin

    def configure(self, changes_by_name: Mapping[str, Mapping[str, Any]], is_trial: bool = False) -> None:
        """Make all of these changes or, if one is refused, none. A trial, of a fault's values, takes them back."""
        before, after = dict(self._options), dict[str, SensorOptions]()
        for name, changes in changes_by_name.items():
            if name not in before:
                raise ConfigError(unknown_name("sensor", name, before))
            sensor, after[name] = self.sensors[name], admission.changed_options(name, before[name], changes)
            self.check_change(name, after[name])
            with _blame(name):
                if not is_trial:
                    admission.check_clock(after[name], sensor.schedule)
                    self.timeline.check_options(sensor, after[name])
        admission.check_memory(self.sensors.values(), before | after, self.world, self._memory_limit)
        try:
            for name, options in after.items():
                with _blame(name):
                    self.set_options({name: options})
            if not is_trial:  # A fault leaves the frames as they are.
                admission.check_clashes(self.sensors.values(), self.world)
        except BaseException:
            self.set_options({name: before[name] for name in after})
            raise
        if is_trial:
            self.set_options({name: before[name] for name in after})
        for name, options in after.items():
            admission.warn_of_idle_keys(name, options, before[name])

    def check_split(self, names: Container[str]) -> None:
        """Refuse to give these sensors a model for each environment, if those would not fit."""
        admission.check_memory(self.sensors.values(), self._options, self.world, self._memory_limit, names)

    def check_change(self, name: str, options: SensorOptions) -> None:
        """Refuse options that would not fit the sensor's group."""
        sensor = self.sensors[name]
        with _blame(name):
            looks_further_back = sensor.lookback_ns(options) > sensor.lookback_ns(sensor.options)
            changed = self._lay_out(name, sensor.model_type, options, self.world, sensor.owner)
            if changed.likeness != sensor.likeness or looks_further_back:
                raise ConfigError(
                    "this change would alter the sensor's shape or timing, which are laid out at the start"
                )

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
        mask = np.isin(np.arange(self.world.n_envs), envs)
        for sensor in self.sensors.values():
            sensor.delivery.reset(mask)
        self.restart_models(envs)

    def rewind(self) -> None:
        self.episodes[:] = 0
        for group in self.groups.values():
            group.rewind()
        self.restart_models(np.arange(self.world.n_envs))
        for sensor in self.sensors.values():
            sensor.delivery.rewind()
        self.timeline.rewind()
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
        close_all([self._contexts, *self.groups.values()])


def _join(sensors: Mapping[str, Sensor], groups: Mapping[Hashable, Group], seed: int) -> None:
    for group in groups.values():
        for name in group.model.names:
            sensors[name].join(group, seed)


def close_all(parts: Iterable[Group | Contexts]) -> None:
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

"""All of a simulation's sensors: which capture is due, and which sample."""

import contextlib
import dataclasses
import heapq
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.gpu import Gpu
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.workers import Workers
from sensor_sim.messages.markers import Marker
from sensor_sim.pipeline import admission
from sensor_sim.pipeline.group import Group, Kind, Surroundings
from sensor_sim.pipeline.guard import Guard
from sensor_sim.pipeline.samples import Sample
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.plugin import registry
from sensor_sim.plugin.context import Contexts
from sensor_sim.plugin.model import Change
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.world import World


class Manager:
    def __init__(self, world: World, workers: Workers, seed: int, memory_limit: float, gpu: Gpu | None) -> None:
        self._world, self._memory_limit, self._gpu = world, memory_limit, gpu
        self.sensors: dict[str, Sensor] = {}
        self.groups: dict[Kind, Group] = {}
        self.episodes = np.zeros(world.n_envs, np.int64)
        self.reconfigurations = 0
        self._kinds: dict[str, Kind] = {}
        self._shared = Surroundings(world, workers, Contexts(world), seed, {}, self.episodes, self._markers)
        self.guard = Guard(self._has_threads)
        self.requeue()

    def _has_threads(self) -> bool:
        return self._world.physics.has_threads or any(group.has_thread for group in self.groups.values())

    def add(self, options_by_name: Mapping[str, SensorOptions]) -> None:
        """Add all of these sensors or, if one is refused, none."""
        rig, kinds = dict(self._shared.rig), dict(self._kinds)
        if len(rig) + len(options_by_name) > admission.MOST_SENSORS:
            raise ConfigError(f"sensors: {len(rig) + len(options_by_name)} are more than {admission.MOST_SENSORS}")
        for name, options in options_by_name.items():
            with _blame(name):
                if name in rig:
                    raise ConfigError("there is already a sensor of this name")
                admission.check_name(name)
                self._world.names.body(options.link)
                model_type = registry.find_for(options)
                rig[name] = model_type.resolve(options, self._world)
                kinds[name] = Kind.of(model_type, name, rig[name], self._world, self._gpu)
                admission.check_clock(options, kinds[name])
        admission.check_memory(kinds, rig, self._world, self._memory_limit)
        self._shared.rig.update(rig)
        built: dict[Kind, Group] = {}
        sensors = self.sensors | {name: Sensor(name, self.configure, self.guard) for name in options_by_name}
        try:
            for kind in dict.fromkeys(kinds[name] for name in options_by_name):
                members = {name: rig[name] for name in rig if kinds[name] == kind}
                with _blame(" or ".join(members)):
                    built[kind] = Group(kind, members, self._shared)
            self._join(sensors, built)
            admission.check_clashes(sensors.values(), self._world)
        except BaseException:
            for name in options_by_name:
                del self._shared.rig[name]
            for group in built.values():
                group.close()
            self._join(self.sensors, self.groups)
            raise
        for kind in built.keys() & self.groups.keys():
            self.groups[kind].close()
        self.sensors.update(sensors)
        self.groups.update(built)
        self._kinds = kinds
        self.requeue()
        for name in options_by_name:
            admission.warn_of_idle_keys(name, rig[name])

    def rebuild(self) -> None:
        """Make every model anew from the edited world or, if one refuses it, none. They start as after a rewind."""
        shared, groups = dataclasses.replace(self._shared, contexts=Contexts(self._world)), dict[Kind, Group]()
        try:
            for kind, group in self.groups.items():
                with _blame(" or ".join(group.model.names)):
                    groups[kind] = Group(kind, {name: shared.rig[name] for name in group.model.names}, shared)
        except BaseException:
            _close(groups, shared.contexts)
            raise
        self.close()
        self._shared, self.groups = shared, groups
        self._join(self.sensors, groups)

    def _join(self, sensors: Mapping[str, Sensor], groups: Mapping[Kind, Group]) -> None:
        for group in groups.values():
            for name in group.model.names:
                sensors[name]._join(group, self._shared.seed)

    def requeue(self) -> None:
        """Rebuild the two queues from the groups' and the sensors' own progress."""
        ranks = {name: rank for rank, name in enumerate(self.sensors)}
        self._ranked = list(self.sensors.values())
        # A debug view goes last, to show the markers of its own instant.
        groups = sorted(self.groups.values(), key=lambda group: group.model.shows_markers)
        self._members = [[(ranks[name], self.sensors[name]) for name in group.model.names] for group in groups]
        self._captures = [
            (group.kind.schedule.capture_ns(group.next_index) + group.kind.span_ns, order, group)
            for order, group in enumerate(groups)
            if group.kind.schedule.period_ns
        ]
        self._deliveries = [
            (entry.available_ns, rank) for rank, sensor in enumerate(self._ranked) for entry in sensor._ledger.pending
        ]
        heapq.heapify(self._captures)
        heapq.heapify(self._deliveries)

    def advance(self, with_truth: bool) -> list[Sample]:
        """After a step: start the captures that have ended, and return the samples that have become available."""
        now_ns, captures, deliveries = self._world.time_ns, self._captures, self._deliveries
        samples = []
        while captures and captures[0][0] <= now_ns:
            end_ns, order, group = captures[0]
            members, span_ns = self._members[order], group.kind.span_ns
            wanted = [_is_wanted(sensor) for _, sensor in members] if group.model.skippable else ()
            capture = group.capture_next(end_ns - span_ns, wanted)
            heapq.heapreplace(captures, (group.kind.schedule.capture_ns(group.next_index) + span_ns, order, group))
            for column, (rank, sensor) in enumerate(members):
                available_ns = sensor._ledger.accept(capture, not wanted[column] if wanted else False)
                heapq.heappush(deliveries, (available_ns, rank))
                if with_truth and sensor.options.truth and (truth := sensor._ledger.accepted_truth()):
                    samples.append(truth)
        has_truth = bool(samples)
        while deliveries and deliveries[0][0] <= now_ns:
            if (sample := self._ranked[heapq.heappop(deliveries)[1]]._ledger.deliver()) is not None:
                samples.append(sample)
        if has_truth:
            samples.sort(key=lambda sample: sample.available_ns)
        return samples

    def configure(self, changes_by_name: Mapping[str, Mapping[str, Any]]) -> None:
        """Make all of these changes or, if one is refused, none."""
        before, after = dict(self._shared.rig), dict[str, SensorOptions]()
        for name, changes in changes_by_name.items():
            if name not in before:
                raise ConfigError(unknown_name("sensor", name, before))
            kind, after[name] = self._kinds[name], admission.changed_options(name, before[name], changes)
            with _blame(name):
                looks_further_back = kind.lookback_ns([after[name]]) > kind.lookback_ns([before[name]])
                if Kind.of(kind.model_type, name, after[name], self._world, self._gpu) != kind or looks_further_back:
                    raise ConfigError(
                        "this change would alter the sensor's shape or timing, which are laid out at the start"
                    )
        admission.check_memory(self._kinds, before | after, self._world, self._memory_limit)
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
        """Unchecked."""
        self._shared.rig.update(options_by_name)
        for kind in dict.fromkeys(self._kinds[name] for name in options_by_name):
            self.groups[kind].configure([self._shared.rig[name] for name in self.groups[kind].model.names])
        for name in options_by_name:
            self.sensors[name]._ledger.configure()
        self.reconfigurations += 1

    def reset(self, envs: Array) -> None:
        self.episodes[envs] += 1
        mask = np.isin(np.arange(self._world.n_envs), envs)
        for sensor in self.sensors.values():
            sensor._ledger.reset(mask)
        self.restart_models(envs)

    def rewind(self) -> None:
        self.episodes[:] = 0
        for group in self.groups.values():
            group.rewind()
        self.restart_models(np.arange(self._world.n_envs))
        for sensor in self.sensors.values():
            sensor._ledger.rewind()
        self.requeue()

    def restart_models(self, envs: Array) -> None:
        for group in self.groups.values():
            group.reset(envs)
        self._shared.contexts.reset(envs)

    def invalidate(self, envs: Array, change: Change) -> None:
        for group in self.groups.values():
            group.invalidate(envs, change)

    def _markers(self, env: int) -> list[Marker]:
        return [
            marker for sensor in self.sensors.values() if sensor.options.draw_debug for marker in sensor.markers(env)
        ]

    def close(self) -> None:
        _close(self.groups, self._shared.contexts)


def _close(groups: Mapping[Kind, Group], contexts: Contexts) -> None:
    with contextlib.ExitStack() as stack:
        stack.callback(contexts.close)
        for group in groups.values():
            stack.callback(group.close)


def _is_wanted(sensor: Sensor) -> bool:
    return sensor.wanted or sensor.options.draw_debug  # a debug camera may be reading its markers


@contextlib.contextmanager
def _blame(name: str) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        if str(error).startswith("sensors."):
            raise
        raise ConfigError(f"sensors.{name}: {error}") from error.__cause__

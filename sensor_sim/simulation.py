"""The step loop: physics, then the sensors."""

import types
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from sensor_sim.base.errors import ConfigError, SimulationError, unknown_name
from sensor_sim.compute.gpu import open_gpu
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.workers import Workers
from sensor_sim.config.files import Files, blame_files, load_config
from sensor_sim.config.schema import Config, config_from_parameters, sensor_options
from sensor_sim.model.names import Envs, env_indices
from sensor_sim.pipeline.delivery import Sample
from sensor_sim.pipeline.manager import Manager
from sensor_sim.pipeline.reading import Packed, pack
from sensor_sim.pipeline.schedule import to_ns
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.pipeline.snapshots import Snapshot, put_back, take
from sensor_sim.plugin.model import Change
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.world import World

Targets = Mapping[str, Any] | None
"""By joint name: one value, or one for each chosen environment."""
StepCallback = Callable[["Simulation"], bool | None]


_LONGEST_STRETCH = 64  # steps, for which a Ctrl-C may have to wait
_STEPS_BETWEEN_LOOKS = 2000  # for edits of the model; a look costs as much as ten small steps


def _check_targets(*given: Targets) -> None:
    for targets in given:
        if targets is not None and not hasattr(targets, "items"):
            raise ConfigError(f"{targets!r} names no joints: give a mapping, as in {{'joint1': 0.4}}")


class Simulation:
    """`n_envs` copies of a world and its sensors, on one simulated clock."""

    def __init__(self, config: Config, n_envs: int = 1) -> None:
        if not isinstance(n_envs, int | np.integer) or n_envs < 1:
            raise ConfigError(f"n_envs is {n_envs!r}: give a whole number from 1")
        n_envs = int(n_envs)
        self._config, self.n_envs = config, n_envs
        gpu = open_gpu() if config.device == "cuda" else None
        self._workers = Workers(config.threads)
        self.world = World(config.world, n_envs, to_ns(config.start_time), self._workers.threads, config.plan_robots())
        self._manager = Manager(self.world, self._workers, config.seed, config.memory_limit, gpu)
        self.sensors: Mapping[str, Sensor] = types.MappingProxyType(self._manager.sensors)
        self._callbacks: list[StepCallback] = []
        self._guard, self._has_stepped = self._manager.guard, False
        self._unreturned: list[Sample] = []
        self._steps_to_look = 0
        self._warn_of_edits = weakref.finalize(self, self.world.edits.warn, thorough=True)
        try:
            self._manager.add(config.sensors)
        except BaseException:
            self.close()
            raise

    @classmethod
    def from_file(cls, path: Files, n_envs: int = 1, overrides: Mapping[str, Any] | None = None) -> Self:
        """From one parameter file or several. `overrides` are parameters by nested or dotted name."""
        config = load_config(path, overrides)
        with blame_files(path):
            return cls(config, n_envs)

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any], n_envs: int = 1) -> Self:
        """From what would stand under `ros__parameters`. Relative paths start from the working directory."""
        return cls(config_from_parameters(parameters, Path.cwd()), n_envs)

    def step(self, n: int = 1, truth: bool = False) -> list[Sample]:
        """Take `n` steps, and return the samples that became available, in that order.

        With `truth`, the error-free samples of the sensors with `truth: true` are among them. If the call raises, as
        at Ctrl-C, the steps that it took are whole, and the next call returns their samples.
        """
        if not isinstance(n, (int, np.integer)) or n < 0:
            raise ConfigError(f"n is {n!r}: give a whole number of steps, from 0")
        world, guard = self.world, self._guard
        self._check_running()
        self._has_stepped = True
        self._steps_to_look -= n
        if self._steps_to_look < 0:
            self._steps_to_look = _STEPS_BETWEEN_LOOKS
            world.edits.warn(thorough=False)
        while n > 0:
            # Physics runs by itself up to the next thing that anyone could see.
            count = 1 if n == 1 or self._callbacks else self._manager.steps_until_due(min(n, _LONGEST_STRETCH))
            n -= count
            if self._callbacks and self._is_vetoed():
                continue
            with guard:
                try:
                    world.step(count)
                    self._unreturned += self._manager.advance(truth)
                except Exception as error:
                    guard.failure = str(error) or repr(error)
                    raise
            if world.failures:
                world.check_failures()
        samples, self._unreturned = self._unreturned, []
        return samples

    def _check_running(self) -> None:
        if self._guard.failure is not None:
            raise SimulationError(f"the simulation has stopped: {self._guard.failure}")
        if self.world.failures:
            self.world.check_failures("the simulation has stopped: ")

    def before_step(self, callback: StepCallback) -> Callable[[], None]:
        """Call `callback(simulation)` before each step. Returns a function that removes it.

        If it returns False the step is vetoed: the clock stands still and nothing is sampled.
        """
        self._callbacks.append(callback)
        return lambda: self._callbacks.remove(callback)

    def _is_vetoed(self) -> bool:
        answers = [callback(self) for callback in tuple(self._callbacks)]
        return any(answer is not None and not answer for answer in answers)

    @property
    def time_ns(self) -> int:
        return self.world.time_ns

    @property
    def step_ns(self) -> int:
        return self.world.step_ns

    @property
    def config(self) -> Config:
        """The settings as they are now, added sensors and live changes included."""
        sensors = {
            name: sensor.options.model_copy(update={"type": sensor.options.type or sensor.model.type_name})
            for name, sensor in self.sensors.items()
        }
        return self._config.model_copy(update={"sensors": sensors})

    @property
    def revision(self) -> int:
        """Rises whenever the state or a sensor's options change other than by a step."""
        return self.world.jumps + self._manager.reconfigurations

    def add_sensor(self, name: str, options: SensorOptions | Mapping[str, Any]) -> Sensor:
        """Before the first step. The options' class, or their `type`, selects the model."""
        if self._has_stepped:
            raise ConfigError(f"cannot add the sensor {name!r}: sensors are added before the first step")
        with self._guard:
            self._manager.add({name: sensor_options(name, options)})
        return self.sensors[name]

    def configure_sensors(self, changes: Mapping[str, Mapping[str, Any]]) -> None:
        """`Sensor.configure` for several sensors, by name. If any key is refused, no sensor changes."""
        with self._guard:
            self._manager.configure(changes)

    def command(
        self, position: Targets = None, velocity: Targets = None, effort: Targets = None, envs: Envs = None
    ) -> None:
        """Set joint targets, held until changed or reset. If any is refused, none is applied."""
        _check_targets(position, velocity, effort)
        self.world.actuation.command(self._indices(envs), position=position, velocity=velocity, effort=effort)

    def drive(self, linear: Any = 0.0, angular: Any = 0.0, robot: str | None = None, envs: Envs = None) -> None:
        """Give a differential drive a forward speed [m/s] and a turn rate [rad/s], held until its `timeout`."""
        self.world.actuation.drive(self._indices(envs), self.time_ns, linear, angular, robot)

    def follow(
        self,
        joints: Sequence[str],
        times: Any,
        positions: Any,
        velocities: Any = None,
        accelerations: Any = None,
        *,
        start_ns: int | None = None,
        envs: Envs = None,
    ) -> None:
        """Move joints through (points, joints) positions, at `times` [s] after `start_ns`, by default after now."""
        start_ns = self.time_ns if start_ns is None else start_ns
        derivatives = (positions, velocities, accelerations)
        self.world.actuation.follow(self._indices(envs), self.time_ns, joints, times, derivatives, start_ns)

    def set_pose(self, link: str, position: Any = None, orientation: Any = None, envs: Envs = None) -> None:
        """Move a free-floating or mocap link in the world. `orientation` is a quaternion, as x, y, z, w."""
        indices = self._indices(envs)
        with self._guard:
            self.world.set_pose(link, position, orientation, indices)
            self._manager.invalidate(indices, Change.POSE)

    def set_velocity(self, link: str, linear: Any = None, angular: Any = None, envs: Envs = None) -> None:
        """Set a free-floating link's velocity, in the world frame."""
        indices = self._indices(envs)
        with self._guard:
            self.world.set_velocity(link, linear, angular, indices)
            self._manager.invalidate(indices, Change.VELOCITY)

    def set_joint_state(self, position: Targets = None, velocity: Targets = None, envs: Envs = None) -> None:
        """Put joints at once where they are told. Their commands stay as they were."""
        _check_targets(position, velocity)
        indices = self._indices(envs)
        change = (Change.POSE if position else Change(0)) | (Change.VELOCITY if velocity else Change(0))
        with self._guard:
            self.world.set_joint_state(position or {}, velocity or {}, indices)
            self._manager.invalidate(indices, change)

    def link_state(self, link: str) -> torch.Tensor:
        """(envs, 13), now and in the world frame: position, quaternion, linear and angular velocity."""
        return torch.from_numpy(self.world.motion.bodies_at([self.time_ns])[:, 0, self.world.names.body(link)].copy())

    def joint_state(self, joint: str) -> torch.Tensor:
        """(envs, 2): position and velocity, now."""
        world, index = self.world, self.world.names.joint(joint)
        columns = world.qpos[:, world.model.jnt_qposadr[index]], world.qvel[:, world.model.jnt_dofadr[index]]
        return torch.from_numpy(np.stack(columns, axis=1))

    def read_all(self, envs: Envs = None, robot: str | None = None) -> Packed:
        """The held readings of all sensors, or of one robot's, in one tensor."""
        if robot is not None and robot not in self.world.names.robots:
            raise ConfigError(unknown_name("robot", robot, set(self.world.names.robots)))
        indices = self._indices(envs)
        readings = {
            name: sensor.read_history(indices) if sensor.options.history else sensor.read(indices)
            for name, sensor in self.sensors.items()
            if robot in (None, sensor.robot)
        }
        return pack(readings, len(indices))

    def reset(self, envs: Envs = None, rewind: bool = False) -> None:
        """Return environments to their initial state, and discard their pending samples.

        The clock and the schedule go on, unless all are reset with `rewind`; the first run then repeats exactly.
        """
        indices = np.unique(self._indices(envs))
        if rewind and len(indices) < self.n_envs:
            raise ConfigError("the environments share one clock, so only a reset of all of them can rewind it")
        with self._guard:
            if rewind:
                self.world.rewind()
                self._manager.rewind()
                self._recover()
            else:
                self.world.reset(indices)
                self._manager.reset(indices)

    def refresh(self) -> None:
        """Apply the edits of `world.model` to physics and sensors, in every environment. The run goes on from here."""
        self._check_running()
        if not self.world.edits.fields():
            return
        with self._guard:
            saved = take(self.world, self._manager)
            self.world.check_edits()
            self._manager.rebuild()
            self.world.refresh()
            put_back(saved, self.world, self._manager, with_world=False)
            self._manager.invalidate(np.arange(self.n_envs), Change.POSE | Change.VELOCITY)

    def snapshot(self) -> Snapshot:
        """Physics, commands and sensors, with their pending samples. Callbacks are not part of it."""
        self._guard.check_process()
        return take(self.world, self._manager)

    def restore(self, saved: Snapshot) -> None:
        """Go back or forward to a snapshot, from which the run continues bit for bit as it did."""
        if not isinstance(saved, Snapshot):
            raise ConfigError(f"{saved!r} is not a Snapshot: take one with snapshot(), or read one with Snapshot.load")
        with self._guard:
            put_back(saved, self.world, self._manager)
            self._has_stepped = True
            self._recover()

    def _recover(self) -> None:
        self._guard.failure, self._unreturned = None, []

    def _indices(self, envs: Envs) -> Array:
        return env_indices(envs, self.n_envs)

    def close(self) -> None:
        if self._guard.is_closed:
            return
        self._guard.is_closed, self._guard.failure = True, "it is closed"
        self._warn_of_edits()
        if not self._guard.has_lost_threads:
            try:
                self._manager.close()
            finally:
                self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

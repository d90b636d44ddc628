"""The step loop: physics, then the sensors."""

import contextlib
import copy
import types
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import methodcaller
from pathlib import Path
from typing import Annotated, Any, Protocol, Self, Union

import numpy as np
from numpy.typing import NDArray

from sensor_sim.base.errors import ConfigError, SimulationError, errors_about, unknown_name
from sensor_sim.compute.arrays import CountTensor, EnvIndices
from sensor_sim.compute.gpu import open_gpu
from sensor_sim.compute.tensors import torch
from sensor_sim.compute.workers import Workers
from sensor_sim.config.files import Files, blame_files, load_config
from sensor_sim.config.robot_sensors import with_world_defaults
from sensor_sim.config.schema import Config, config_from_parameters, fault_options, sensor_options
from sensor_sim.config.unfit_drives import without_unfit_drives
from sensor_sim.loading.objects.plan import plan_objects
from sensor_sim.model.names import Envs, env_indices
from sensor_sim.physics.callbacks import refuse_python_callback
from sensor_sim.pipeline.delivery import Sample
from sensor_sim.pipeline.manager import Manager
from sensor_sim.pipeline.reading import Packed, pack
from sensor_sim.pipeline.schedule import to_ns
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.pipeline.snapshots import Snapshot, put_back, spawning_of, take
from sensor_sim.plugin.model import Change
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.plugin.registry import find_for
from sensor_sim.spawning.spawner import Spawner
from sensor_sim.world import World

NumberList = Union[Sequence[Union[float, np.number[Any], "torch.Tensor"]], NDArray[Any], "torch.Tensor"]
"""Numbers in a list, a tuple, an array, or a tensor on any device."""
ScalarPerEnv = Annotated[float | np.number[Any] | NumberList, "one number for all, or (chosen envs,)"]
VectorPerEnv = Annotated[NumberList | Sequence[NumberList], "(3,) for all, or (chosen envs, 3)"]
QuaternionPerEnv = Annotated[NumberList | Sequence[NumberList], "(4,) for all, or (chosen envs, 4): x, y, z, w"]
Waypoints = Annotated[NumberList | Sequence[NumberList], "(points, joints)"]
Targets = Mapping[str, ScalarPerEnv] | None
"""Values by the names of joints."""
Parameters = Mapping[str, object]
"""Keys and values as in a parameter file, nested or with dotted names."""
StepCallback = Callable[["Simulation"], bool | None]
"""A function that is given the simulation before a step, and may return False to prevent that step."""
LinkStateTensor = Annotated["torch.Tensor", "(envs, 13) float64: position, quaternion, linear and angular velocity"]
JointStateTensor = Annotated["torch.Tensor", "(envs, 2) float64: position and velocity"]

# Looking for edits of the model costs as much as ten small steps, so it is done only this often.
_STEPS_BETWEEN_LOOKS = 2000


class Listener(Protocol):
    """What follows a run that a program steps, as a recording does. It changes nothing in the run."""

    def before_change(self) -> None:
        """Steps, a spawn, a deletion, a rewind or a restore are about to replace the present state."""

    def after_steps(self, samples: Sequence[Sample]) -> None:
        """A stretch of steps has ended, and these samples became available, the error-free ones among them."""

    def after_clock_set(self) -> None:
        """A rewind or a restore has set the clock."""

    def close(self) -> None:
        """The simulation is about to close."""


def _check_targets(*given: Targets) -> None:
    for targets in given:
        if targets is not None and not hasattr(targets, "items"):
            raise ConfigError(f"{targets!r} names no joints: give a mapping, as in {{'joint1': 0.4}}")


class Simulation:
    """`n_envs` copies of a world and its sensors, on one simulated clock."""

    def __init__(self, config: Config, n_envs: int = 1) -> None:
        """Make a simulation from checked settings, such as the `config` of another."""
        if not isinstance(n_envs, int | np.integer) or n_envs < 1:
            raise ConfigError(f"n_envs is {n_envs!r}: give a whole number from 1")
        n_envs = int(n_envs)
        self.n_envs: int = n_envs
        """How many environments it has."""
        gpu = open_gpu() if config.device == "cuda" else None
        self._workers = Workers(config.threads)
        start_ns = to_ns(config.start_time)
        objects = plan_objects(config.objects, config.base_directory)
        config, world = without_unfit_drives(
            config,
            lambda each: World(
                each.world, n_envs, start_ns, self._workers.threads, each.plan_robots(), objects, each.materials
            ),
        )
        self._config = config
        self.world: World = world
        """The physics. Its `model` is MuJoCo's, in which `names.body(link)` and `names.joint(name)` give ids."""
        self._sensor_options = with_world_defaults(sensor_options, config.world)
        self._manager = Manager(self.world, self._workers, config.seed, config.memory_limit, gpu)
        self.sensors: Mapping[str, Sensor] = types.MappingProxyType(self._manager.sensors)
        """Its sensors, by name."""
        self.timeline = self._manager.timeline
        self.listeners: tuple[Listener, ...] = ()
        self.jumps = np.zeros(n_envs, np.int64)
        """How often the state of each environment has changed other than by a step."""
        self.world_hooks: list[Callable[[], None]] = []
        """Each is called when a spawn or a deletion has replaced `world`. A ConfigError from it takes that back."""
        self._spawner = Spawner(config, self._sensor_options, self._manager, self._take_up_world)
        self._callbacks: list[StepCallback] = []
        self._guard, self._has_stepped = self._manager.guard, False
        self._unreturned: list[Sample] = []
        self._steps_to_look = 0
        self._warn_of_edits = weakref.finalize(self, self.world.edits.warn, thorough=True)
        try:
            self._manager.add(config.sensors)
            if config.randomize:
                self._manager.variety.begin(config.randomize)
            for name, options in config.faults.items():
                self.timeline.add(name, options, self.world)
            self._manager.requeue()
        except BaseException:
            self.close()
            raise

    @classmethod
    def from_file(cls, path: Files, n_envs: int = 1, overrides: Parameters | None = None) -> Self:
        """Make a simulation from one parameter file or several. `overrides` replace the files' values."""
        config = load_config(path, overrides)
        with blame_files(path):
            return cls(config, n_envs)

    @classmethod
    def from_parameters(cls, parameters: Parameters, n_envs: int = 1) -> Self:
        """Make one from what would stand under `ros__parameters`. Relative paths start from the working directory."""
        return cls(config_from_parameters(parameters, Path.cwd()), n_envs)

    def step(self, n: int = 1, truth: bool = False) -> list[Sample]:
        """Take `n` steps, and return the samples that became available, in that order.

        With `truth`, the error-free samples of the sensors with `truth: true` are among them. If the call raises, as
        at Ctrl-C, the steps that it took are whole, and the next call returns their samples.
        """
        if not isinstance(n, (int, np.integer)) or n < 0:
            raise ConfigError(f"n is {n!r}: give a whole number of steps, from 0")
        world, guard = self.world, self._guard
        if guard.failure or world.failures:
            self.check_running()
        self._has_stepped = True
        self._steps_to_look -= n
        if self._steps_to_look < 0:
            self._steps_to_look = _STEPS_BETWEEN_LOOKS
            world.edits.warn(thorough=False)
        while n > 0:
            if self._callbacks:
                if self._is_vetoed():
                    n -= 1
                    continue
                world, count = self.world, 1  # A callback may have spawned something.
            else:
                count = 1 if n == 1 else self.steps_until_due(n)
            with guard:
                for listener in (listeners := self.listeners):
                    listener.before_change()
                timetable = self._manager.timetable
                try:
                    n -= world.take_stretch(count)
                    timetable.capture(True if listeners else truth)
                    arrived = timetable.deliver(world.time_ns)
                except Exception as error:
                    guard.failure = str(error) or repr(error)
                    if count > 1:  # What came before the step that failed is still good.
                        with contextlib.suppress(Exception):
                            self._hand_on(timetable.deliver(world.time_ns - world.step_ns), truth)
                    raise
                if listeners:
                    self._hand_on(arrived, truth)
                else:
                    self._unreturned += arrived
            if world.failures:
                world.check_failures()
        return self.take_samples()

    def _hand_on(self, arrived: list[Sample], truth: bool) -> None:
        self._unreturned += [sample for sample in arrived if truth or not sample.is_truth]
        self._tell_listeners(methodcaller("after_steps", arrived))

    def take_samples(self) -> list[Sample]:
        # These are the samples that `step` has not returned, which it leaves only when it raises.
        samples, self._unreturned = self._unreturned, []
        return samples

    def steps_until_due(self, most: int, sees_all: bool = False) -> int:
        # This is the length of the next stretch, in which physics runs by itself. With `sees_all` it ends at any
        # sensor's capture or delivery, and otherwise only at those that cannot be made up for afterwards.
        if self._callbacks:
            return 1
        return self._manager.timetable.steps_until_due(min(most, self.world.longest_stretch), sees_all)

    def _tell_listeners(self, tell: Callable[[Listener], None]) -> None:
        """Tell all of them, whatever one of them raises."""
        with contextlib.ExitStack() as stack:
            for listener in self.listeners:
                stack.callback(tell, listener)

    def check_running(self) -> None:
        """Raise SimulationError if the simulation is closed, or has failed and has not been reset."""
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
        """The simulated time, in nanoseconds."""
        return self.world.time_ns

    @property
    def step_ns(self) -> int:
        """The length of one step, in nanoseconds."""
        return self.world.step_ns

    @property
    def config(self) -> Config:
        """The settings as they are now: with added sensors, faults and live changes, but with no spawn or deletion."""
        sensors = {
            name: options.model_copy(update={"type": options.type or find_for(options).type_name})
            for name, options in self._spawner.own_sensors().items()
        }
        return self._config.model_copy(update={"sensors": sensors, "faults": self.timeline.settings()})

    @property
    def reconfigurations(self) -> int:
        """Rises whenever a sensor's options change."""
        return self._manager.reconfigurations

    @property
    def revision(self) -> int:
        """Rises whenever the state or a sensor's options change other than by a step."""
        return self.world.jumps + self._manager.reconfigurations

    def add_sensor(self, name: str, options: SensorOptions | Parameters) -> Sensor:
        """Add a sensor before the first step. The options' class, or their `type`, selects the sensor's type."""
        if self._has_stepped:
            raise ConfigError(f"cannot add the sensor {name!r}: sensors are added before the first step")
        if self._spawner.has_changed:
            raise ConfigError(f"cannot add the sensor {name!r} after a spawn or a deletion: give it to spawn_robot")
        if self.listeners:
            raise ConfigError(f"cannot add the sensor {name!r} while recording: add it before the recording starts")
        with self._guard:
            self._manager.add({name: self._sensor_options(name, options)})
        return self.sensors[name]

    def add_fault(self, name: str, options: Parameters) -> None:
        """Schedule a fault in every environment. `options` are what would stand under `faults.NAME`.

        With no `start` it starts now. It stays on the timeline through resets and rewinds.
        """
        with self._guard:
            self.timeline.add(name, fault_options(name, options), self.world)
            self._manager.requeue()
            self._manager.reconfigurations += 1

    def spawn(self, name: str, options: Parameters) -> None:
        """Add an object to every environment. `options` are what would stand under `objects.NAME`."""
        with self._changing_entities(f"spawn {name!r}"):
            self._spawner.spawn(name, options)

    def spawn_robot(self, name: str, options: Parameters, sensors: Parameters | None = None) -> None:
        """Add a robot to every environment, with the sensors of its own files and with these.

        `options` are what would stand under `robots.NAME`, and `sensors` under `sensors`. Its namespace and frame
        prefix are by default its name, as for one of several robots.
        """
        with self._changing_entities(f"spawn {name!r}"):
            self._spawner.spawn_robot(name, options, {} if sensors is None else sensors)

    def delete(self, name: str) -> None:
        """Remove a robot, an object or a piece of scenery from every environment, with the sensors on it."""
        with self._changing_entities(f"delete {name!r}"):
            self._spawner.delete(name)

    @property
    def spawned(self) -> list[str]:
        """The names of the spawned entities that are still there, the oldest first."""
        return [newcomer.name for newcomer in self._spawner.roster.newcomers]

    @contextlib.contextmanager
    def _changing_entities(self, what: str) -> Iterator[None]:
        self.check_running()
        refuse_python_callback()
        with self._guard, errors_about(f"cannot {what}"):
            self._tell_listeners(methodcaller("before_change"))
            yield

    def _take_up_world(self) -> None:
        self.world = self._manager.world
        self._warn_of_edits.detach()
        self._warn_of_edits = weakref.finalize(self, self.world.edits.warn, thorough=True)
        for hook in self.world_hooks:
            hook()

    def configure_sensors(self, changes: Mapping[str, Parameters], envs: Envs = None) -> None:
        """`Sensor.configure` for several sensors, by name. If any key is refused, no sensor changes."""
        with self._guard:
            self._manager.variety.configure(changes, envs)

    @property
    def episodes(self) -> CountTensor:
        """(envs,): how often each environment has been reset since the start or the last rewind."""
        return torch.from_numpy(self.episode_counts)

    @property
    def episode_counts(self) -> NDArray[np.int64]:
        """The same as `episodes`, as a NumPy array."""
        return self._manager.episodes.copy()

    def draws(self, env: int = 0) -> dict[str, Any]:
        """What `randomize` has drawn for one environment's present episode, by key, as a parameter file has it."""
        self._indices(env)
        return {key: copy.deepcopy(values[env]) for key, values in self._manager.variety.values.items()}

    def command(
        self, position: Targets = None, velocity: Targets = None, effort: Targets = None, envs: Envs = None
    ) -> None:
        """Set joint targets, held until changed or reset. If any is refused, none is applied."""
        _check_targets(position, velocity, effort)
        with self._guard:
            self.world.actuation.command(self._indices(envs), position=position, velocity=velocity, effort=effort)

    def drive(
        self,
        linear: ScalarPerEnv = 0.0,
        angular: ScalarPerEnv = 0.0,
        robot: str | None = None,
        envs: Envs = None,
        *,
        lateral: ScalarPerEnv = 0.0,
    ) -> None:
        """Give a drive a forward speed [m/s], a turn rate [rad/s] and a speed to the left, held until its `timeout`."""
        with self._guard:
            self.world.actuation.drive(self._indices(envs), self.time_ns, linear, angular, robot, lateral)

    def follow(
        self,
        joints: Sequence[str],
        times: NumberList,
        positions: Waypoints,
        velocities: Waypoints | None = None,
        accelerations: Waypoints | None = None,
        *,
        start_ns: int | None = None,
        envs: Envs = None,
    ) -> None:
        """Move joints through (points, joints) positions, at `times` [s] after `start_ns`, by default after now."""
        start_ns = self.time_ns if start_ns is None else start_ns
        derivatives = (positions, velocities, accelerations)
        with self._guard:
            self.world.actuation.follow(self._indices(envs), self.time_ns, joints, times, derivatives, start_ns)

    def set_pose(
        self,
        link: str,
        position: VectorPerEnv | None = None,
        orientation: QuaternionPerEnv | None = None,
        envs: Envs = None,
    ) -> None:
        """Move a free-floating or mocap link in the world. `orientation` is a quaternion, as x, y, z, w."""
        indices = self._indices(envs)
        with self._guard:
            self.world.set_pose(link, position, orientation, indices)
            self._note_jump(indices, Change.POSE)

    def set_velocity(
        self, link: str, linear: VectorPerEnv | None = None, angular: VectorPerEnv | None = None, envs: Envs = None
    ) -> None:
        """Set a free-floating link's velocity, in the world frame."""
        indices = self._indices(envs)
        with self._guard:
            self.world.set_velocity(link, linear, angular, indices)
            self._note_jump(indices, Change.VELOCITY)

    def set_joint_state(self, position: Targets = None, velocity: Targets = None, envs: Envs = None) -> None:
        """Put joints at once where they are told. Their commands stay as they were."""
        _check_targets(position, velocity)
        indices = self._indices(envs)
        change = (Change.POSE if position else Change(0)) | (Change.VELOCITY if velocity else Change(0))
        with self._guard:
            self.world.set_joint_state(position or {}, velocity or {}, indices)
            self._note_jump(indices, change)

    def link_state(self, link: str) -> LinkStateTensor:
        """A link's true pose and velocity now, in the world frame."""
        return torch.from_numpy(self.world.link_state(link))

    def joint_state(self, joint: str) -> JointStateTensor:
        """A joint's true position and velocity now."""
        world, joints, index = self.world, self.world.blueprint.joints, self.world.names.joint(joint)
        columns = world.qpos[:, joints.position_column[index]], world.qvel[:, joints.velocity_column[index]]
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

    def reset(self, envs: Envs = None, rewind: bool = False, keep_entities: bool = False) -> None:
        """Return environments to their initial state, and discard their pending samples. `randomize` draws anew.

        The clock and the schedule go on, unless all are reset with `rewind`; the first run then repeats exactly.
        A rewind, or a reset that names no environments, also undoes spawns and deletions, unless `keep_entities`.
        """
        indices = np.unique(self._indices(envs))
        if rewind and len(indices) < self.n_envs:
            raise ConfigError("the environments share one clock, so only a reset of all of them can rewind it")
        with self._guard:
            if rewind or self._spawner.has_changed:
                self._tell_listeners(methodcaller("before_change"))
            if (rewind or envs is None) and not keep_entities:
                self._spawner.undo(carries_state=not rewind)
            self._manager.variety.draw(indices, (self._manager.episodes[indices] + 1) * (not rewind))
            if rewind:
                self.world.rewind()
                self._manager.rewind()
                self._spawner.forget_former_worlds()
                self._go_on_from_set_clock()
            else:
                self.world.reset(indices)
                self._manager.reset(indices)
                self.jumps[indices] += 1

    def refresh(self) -> None:
        """Apply the edits of `world.model` to physics and sensors, in every environment. The run goes on from here."""
        self.check_running()
        if not self.world.edits.fields():
            return
        with self._guard:
            saved = take(self.world, self._manager)
            self.world.refresh(self._manager.rebuild)
            put_back(saved, self.world, self._manager, with_world=False)
            self._spawner.follow_rebuild()
            self._note_jump(np.arange(self.n_envs), Change.POSE | Change.VELOCITY)

    def snapshot(self) -> Snapshot:
        """Save the state of physics, commands and sensors, with their pending samples. Callbacks are left out."""
        self._guard.check_process()
        return take(self.world, self._manager, self._spawner.snapshot())

    def restore(self, saved: Snapshot) -> None:
        """Go back or forward to a snapshot, from which the run continues bit for bit as it did."""
        if not isinstance(saved, Snapshot):
            raise ConfigError(f"{saved!r} is not a Snapshot: take one with snapshot(), or read one with Snapshot.load")
        with self._guard:
            self._tell_listeners(methodcaller("before_change"))
            manager = self._manager
            self._spawner.restore(spawning_of(saved), lambda: put_back(saved, manager.world, manager))
            self._has_stepped = True
            self._go_on_from_set_clock()

    def _go_on_from_set_clock(self) -> None:
        self._guard.failure, self._unreturned = None, []
        self.jumps += 1
        self._tell_listeners(methodcaller("after_clock_set"))

    def _note_jump(self, envs: EnvIndices, change: Change) -> None:
        self.jumps[envs] += 1
        self._manager.invalidate(envs, change)

    def _indices(self, envs: Envs) -> EnvIndices:
        return env_indices(envs, self.n_envs)

    def close(self) -> None:
        """End any recording, and free the threads and buffers. A `with` block does this at its end."""
        if not self._guard.is_closed:
            try:
                self._tell_listeners(methodcaller("close"))
            finally:
                self._shut_down()

    def _shut_down(self) -> None:
        self._guard.close()
        self._warn_of_edits()
        if not self._guard.has_lost_threads:
            try:
                self._spawner.close()
                self._manager.close()
            finally:
                self._workers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

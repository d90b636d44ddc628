"""The world as one capture sees it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sensor_sim.compute import keyed_random
from sensor_sim.compute.arrays import (
    BodyStates,
    BodyStatesInTime,
    Coordinates,
    EnvTimes,
    MountQuaternions,
    MountRotations,
    MountVectors,
    Seeds,
)
from sensor_sim.compute.spatial import (
    ANGULAR_VELOCITY,
    LINEAR_VELOCITY,
    ORIENTATION,
    POSITION,
    Array,
    rotation_matrices,
)
from sensor_sim.compute.tensors import torch
from sensor_sim.compute.workers import Workers
from sensor_sim.messages.markers import Marker
from sensor_sim.physics.forces import Contacts, StepForces
from sensor_sim.physics.motion import ARRIVED, DEPARTED
from sensor_sim.plugin.context import Context
from sensor_sim.world import World

_ROUNDING = 1e-9  # in a body's state; a smaller difference is not a jump


class Random:
    """The random numbers of one capture or one reset.

    They follow from the run's seed, the sensor's name, the environment, the sample's number and `stage`, so nothing
    else can change a value. `stage` is any text that names their purpose. Asking twice with it gives the same numbers.
    """

    def __init__(self, sensor_seeds: Array, occasion: str, counters: Array, dtype: np.dtype[Any]) -> None:
        self._sensor_seeds, self._occasion, self._counters, self._dtype = sensor_seeds, occasion, counters, dtype

    def seeds(self, stage: str) -> Seeds:
        """(envs, sensors) seeds, for a kernel to pass to `keyed_random.normal` or `keyed_random.uniform`."""
        return keyed_random.derive_all(
            self._sensor_seeds, keyed_random.text_seed(self._occasion, stage), self._counters
        )

    def normal(self, stage: str, shape: tuple[int, ...] = ()) -> torch.Tensor:
        """(envs, sensors, *shape) standard normal values."""
        return torch.from_numpy(self.normal_array(stage, shape))

    def uniform(self, stage: str, shape: tuple[int, ...] = ()) -> torch.Tensor:
        """(envs, sensors, *shape) values between 0 and 1."""
        return torch.from_numpy(self.uniform_array(stage, shape))

    def normal_array(self, stage: str, shape: tuple[int, ...] = ()) -> Array:
        """The same as `normal`, as a NumPy array."""
        return self._draw(stage, shape, is_normal=True)

    def uniform_array(self, stage: str, shape: tuple[int, ...] = ()) -> Array:
        """The same as `uniform`, as a NumPy array."""
        return self._draw(stage, shape, is_normal=False)

    def _draw(self, stage: str, shape: tuple[int, ...], is_normal: bool) -> Array:
        values = keyed_random.draw(self.seeds(stage), math.prod(shape), is_normal)
        return values.reshape(*values.shape[:2], *shape).astype(self._dtype, copy=False)


@dataclasses.dataclass(frozen=True, slots=True)
class Vantage:
    """What all the states of one group have in common."""

    world: World
    workers: Workers
    links: Array
    mounts_in_links: Array
    dtype: np.dtype[Any]
    lookback_ns: int


class State:
    """Tensors are (envs, sensors, ...) and describe the mounts, in the world frame unless said otherwise.

    The NumPy arrays, for kernels, are float64 and must not be written to. A state is good only during its hooks.
    """

    markers: Sequence[Sequence[Marker]] = ()
    """For each environment, the debug markers in the world frame; only for a model that `shows_markers`."""
    wanted: Sequence[bool] = ()
    """For each sensor of a `skippable` model, whether anyone reads it; the others' outputs need not be computed."""
    extras: Mapping[str, Array] = {}
    """A hook may set this to new (envs, sensors, ...) arrays that only messages need. `Outgoing.extras` has them."""
    contexts: Mapping[type[Context], Any] = {}
    """What `shared` looks up."""
    _bodies: Array | None = None
    _forces: StepForces | None = None
    _later_ns = np.zeros(1, np.int64)
    """How long after `time_ns` each of its captures is."""

    def __init__(self, view: Vantage, seeds: Array, index: int | None, time_ns: int, span_ns: int, dt: float) -> None:
        self._view, self._seeds = view, seeds
        self._past: Any = view.world
        """It tells of jumps and forces. A thread gets a copy in its place, and of `_motion`."""
        self._motion = view.world.motion
        self.index = index
        """The sample's number in the schedule; None on demand."""
        self.time_ns = time_ns
        """The capture time, at the start of its span."""
        self.span_ns = span_ns
        """How long the capture lasts; 0 on demand."""
        self.dt = dt
        """Seconds since the capture before."""
        self.mounts: BodyStates = self._motion.mounts_at(time_ns, view.links, view.mounts_in_links, self._later_ns)
        """(envs, sensors, 13): position, quaternion, linear and angular velocity."""

    @property
    def jump_ns(self) -> EnvTimes:
        """(envs,): when each environment's state was last set, which may be within the span."""
        return self._past.jump_ns

    @property
    def times_ns(self) -> Array:
        """(envs,): the capture time of each row. They differ only for a model that `stacks_captures`."""
        return (self.time_ns + self._later_ns).repeat(len(self._seeds))

    def _find_forces(self) -> StepForces | None:
        return self._past.forces_at(self.time_ns + self.span_ns)

    @cached_property
    def position(self) -> MountVectors:
        """Of the mounts [m]."""
        return self._tensor(self.mounts[..., POSITION:ORIENTATION])

    @cached_property
    def orientation(self) -> MountQuaternions:
        """Quaternions, as x, y, z, w."""
        return self._tensor(self.mounts[..., ORIENTATION:LINEAR_VELOCITY])

    @cached_property
    def rotation(self) -> MountRotations:
        """3×3 matrices from the mount's frame to the world's."""
        return self._tensor(rotation_matrices(self.mounts[..., ORIENTATION:LINEAR_VELOCITY]))

    @cached_property
    def linear_velocity(self) -> MountVectors:
        """Of the mounts [m/s]."""
        return self._tensor(self.mounts[..., LINEAR_VELOCITY:ANGULAR_VELOCITY])

    @cached_property
    def angular_velocity(self) -> MountVectors:
        """Of the mounts [rad/s]."""
        return self._tensor(self.mounts[..., ANGULAR_VELOCITY:])

    @cached_property
    def specific_force(self) -> MountVectors:
        """Acceleration less gravity, in the mount's frame, during the step that ends at or contains the capture."""
        force, spin = np.empty((2, *self.mounts.shape[:2], 3))
        self.mean_inertial(np.zeros(force.shape[1], np.int64), force, spin)
        return self._tensor(force)

    def mean_inertial(self, windows_ns: Array, specific_force: Array, angular_velocity: Array) -> None:
        """Fill two (envs, sensors, 3) arrays, in the mounts' frames, with means over each sensor's window.

        The windows end at the capture, and must lie within the model's `lookback`. Each stops at a reset, and where
        its own link was moved by setting the state.
        """
        view, past, mean = self._view, self._past, self._motion.mean_inertial
        if past.last_jump_ns <= self.time_ns - view.lookback_ns:
            mean(
                past.jump_ns, view.world.gravity, self.time_ns, self._later_ns, windows_ns, view.links,
                view.mounts_in_links, specific_force, angular_velocity,
            )  # fmt: skip
            return
        for sensor, body in enumerate(view.links):
            force, spin = np.empty((2, len(self.mounts), 1, 3), specific_force.dtype)
            column = slice(sensor, sensor + 1)
            one = windows_ns[column], view.links[column], view.mounts_in_links[column]
            mean(self._jumps_of(body), view.world.gravity, self.time_ns, self._later_ns, *one, force, spin)
            specific_force[:, sensor], angular_velocity[:, sensor] = force[:, 0], spin[:, 0]

    def _jumps_of(self, body: int) -> Array:
        """`jump_ns`, less the jumps within the lookback that left this body as it was."""
        motion = self._motion
        first = max(0, (self.time_ns - self._view.lookback_ns - motion.start_ns) // motion.step_ns)
        boundaries = np.arange(first, (self.time_ns - 1 - motion.start_ns) // motion.step_ns + 1)
        states = motion.sides_of(body, boundaries)
        has_moved = np.abs(states[:, DEPARTED] - states[:, ARRIVED]).max(axis=-1) > _ROUNDING
        moved_ns = (has_moved * (motion.start_ns + boundaries[:, None] * motion.step_ns)).max(axis=0, initial=0)
        return np.where(self.jump_ns < self.time_ns, np.maximum(moved_ns, self._past.reset_ns), self.jump_ns)

    @property
    def bodies(self) -> BodyStates:
        """(envs, bodies, 13), by MuJoCo's body id."""
        if self._bodies is None:
            self._bodies = self._motion.bodies_at_instant(self.time_ns)
        return self._bodies

    def bodies_at(self, offsets_ns: ArrayLike) -> BodyStatesInTime:
        """(envs, times, bodies, 13) at offsets from the capture time, between `-lookback` and the span.

        Looking back stops where the environment's state was last set.
        """
        times_ns = self._times_at(offsets_ns)
        states = self._motion.bodies_at(times_ns)
        for env in self._envs_set_since(times_ns.min()):
            states[env, times_ns < self.jump_ns[env]] = self._motion.bodies_at(self.jump_ns[env, None])[env]
        return states

    def mounts_at(self, offset_ns: int) -> BodyStates:
        """`mounts` at an offset from the capture time, with the same limits as `bodies_at`."""
        time_ns, mounts = int(self._times_at(offset_ns)), (self._view.links, self._view.mounts_in_links)
        states = self._motion.mounts_at(time_ns, *mounts)
        for env in self._envs_set_since(time_ns):
            states[env] = self._motion.mounts_at(int(self.jump_ns[env]), *mounts)[env]
        return states

    def _times_at(self, offsets_ns: ArrayLike) -> Array:
        offsets = np.asarray(offsets_ns, np.int64)
        if offsets.min() < -self._view.lookback_ns or offsets.max() > self.span_ns:
            raise IndexError(f"offsets must lie between -{self._view.lookback_ns} and {self.span_ns} ns")
        return self.time_ns + offsets

    def _envs_set_since(self, time_ns: int) -> Array:
        """The environments whose state was set after that time, and no later than the capture time."""
        return np.flatnonzero((self.jump_ns > time_ns) & (self.jump_ns <= self.time_ns))

    @cached_property
    def joints(self) -> tuple[Coordinates, Coordinates]:
        """MuJoCo's `qpos` and `qvel`, each with a leading environment axis."""
        return self._motion.joints_at(self.time_ns)

    def flex_vertices_at(self, offset_ns: int = 0) -> Array:
        """(envs, vertices, 3) of the deformable bodies."""
        return self._motion.flex_vertices_at(self.time_ns + offset_ns)

    @property
    def contacts(self) -> Contacts:
        """Those of the step that ends at or contains the capture's end."""
        forces = self._forces = self._forces or self._find_forces()
        if forces is None:
            raise AttributeError("contacts are kept only for a model with `needs_forces = True`")
        return forces.contacts

    @property
    def contact_age(self) -> Array:
        """(envs,) seconds from the poses at which the solver found `contacts` to the capture time."""
        return self._contact_age(self.time_ns)

    def _contact_age(self, time_ns: Any) -> Array:
        world = self._view.world
        end_ns = time_ns + self.span_ns
        step_end_ns = end_ns + (world.start_ns - end_ns) % world.step_ns + world.step_ns * (self.jump_ns == end_ns)
        return (time_ns - step_end_ns) * 1e-9 + world.blueprint.substep_s

    @property
    def wrenches(self) -> Array:
        """(envs, bodies, 6): force and torque that each body's subtree puts on its parent, in the body's frame."""
        return self._joint_forces().wrenches

    @property
    def efforts(self) -> Coordinates:
        """(envs, degrees of freedom): what each joint passes on to its link."""
        return self._joint_forces().efforts

    def _joint_forces(self) -> Any:
        forces = self._forces = self._forces or self._find_forces()
        if forces is None or not forces.wrenches.shape[1]:
            raise AttributeError("wrenches and efforts are kept only for a model with `needs_wrenches = True`")
        return forces

    @cached_property
    def random(self) -> Random:
        """This capture's random numbers."""
        occasion, counter = self._occasion()
        return Random(self._seeds, occasion, np.full(len(self.mounts), counter), self._view.dtype)

    def _occasion(self) -> tuple[str, int]:
        return ("on demand", self.time_ns) if self.index is None else ("sample", self.index)

    def seed_parts(self, stage: str) -> tuple[Seeds, np.uint64, int]:
        """What `random.seeds(stage)` is made of, for the error keys' kernels to join, which saves a call."""
        occasion, counter = self._occasion()
        return self._seeds, keyed_random.text_seed(occasion, stage), counter

    def shared(self, context_type: type[Context]) -> Any:
        """What the context's `update` returned for this instant."""
        return self.contexts[context_type]

    def parallel(self, function: Callable[[int], object], count: int) -> None:
        """Call `function(0)` to `function(count - 1)` on all cores, and wait. It should release the GIL."""
        self._view.workers.parallel(function, count)

    def _tensor(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array.astype(self._view.dtype))

    def detach(self, with_forces: bool) -> None:
        """Take copies of all that physics will overwrite, for a group's thread. A hook never calls this."""
        # One nanosecond more reaches the step that ends at the capture.
        self._motion = self._motion.excerpt(self.time_ns - self._view.lookback_ns - 1, self.time_ns + self.span_ns)
        world, forces = self._past, self._find_forces() if with_forces else None
        kept = forces.select(np.copy) if forces else None
        times_ns = {"jump_ns": world.jump_ns.copy(), "reset_ns": world.reset_ns.copy()}
        self._past = SimpleNamespace(**times_ns, last_jump_ns=world.last_jump_ns, forces_at=lambda _: kept)

"""A group whose environments differ runs as one group for each, in a world that shows that environment alone.

So no sensor type knows of the difference: its model is given one set of options and one blueprint, as always. The parts
keep their memory in the rows of the whole group's, where resets, snapshots, spawns and faults reach it.
"""

import contextlib
import copy
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from sensor_sim.compute.arrays import EnvIndices, Seeds
from sensor_sim.compute.spatial import Array
from sensor_sim.compute.tensors import torch
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.physics.forces import StepForces
from sensor_sim.physics.motion import Motion
from sensor_sim.pipeline.contexts import Contexts
from sensor_sim.pipeline.group import Capture, EnvOptions, Group, Ingredients
from sensor_sim.plugin.context import ContextT
from sensor_sim.plugin.layout import Fields, Shape
from sensor_sim.plugin.memory import BodyUse, Memory
from sensor_sim.plugin.model import Change
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.plugin.ray_context import RayContext
from sensor_sim.world import World

if TYPE_CHECKING:
    from sensor_sim.pipeline.variety.variety import Variety

_ONLY = np.zeros(1, np.int64)


class _EnvMotion(Motion):
    def __init__(self, whole: Motion, row: slice) -> None:
        """A view of one environment's ring, to take an excerpt of."""
        vars(self).update(vars(whole))
        self._ring, self.coordinates = self._ring[:, :, row], self.coordinates[:, :, row]


class EnvWorld:
    """One environment of a world, as if it were the only one."""

    n_envs = 1

    def __init__(self, world: World, env: int, blueprint: Blueprint, reach_ns: int = 0) -> None:
        """`motion` reaches that far back."""
        self._world, self._row, self._reach_ns, self.blueprint = world, slice(env, env + 1), reach_ns, blueprint

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._world, name)
        return value[self._row] if name in ("qpos", "qvel", "reset_ns", "jump_ns") else value

    @property
    def motion(self) -> Motion:
        world = self._world
        return _EnvMotion(world.motion, self._row).excerpt(
            world.time_ns - world.step_ns - self._reach_ns, world.time_ns
        )

    def forces_at(self, time_ns: int) -> StepForces | None:
        forces = self._world.forces_at(time_ns)
        return forces.select(operator.itemgetter(self._row)) if forces else None


class _EnvMemory(Memory):
    def __init__(self, whole: Memory, env: int, n_sensors: int) -> None:
        super().__init__(1, n_sensors)
        self._whole, self._row = whole, slice(env, env + 1)

    def array(self, name: str, shape: Shape, initial: ArrayLike, dtype: DTypeLike, bodies: BodyUse = None) -> Array:
        if name not in self._arrays:
            self._arrays[name] = self._whole.array(name, shape, initial, dtype, bodies)[self._row]
            self._initial[name] = np.array(initial)
        return self._arrays[name]


class _EnvContexts(Contexts):
    """An environment has contexts of its own, but for the scene's geometry."""

    def __init__(self, world: World, shared: Contexts) -> None:
        super().__init__(world)
        self._shared = shared

    def get(self, context_type: type[ContextT]) -> ContextT:
        if context_type is RayContext and context_type not in self._contexts:
            self._contexts[context_type] = borrowed = copy.copy(self._shared.get(context_type))
            borrowed.world = self._world
        return super().get(context_type)

    def close(self) -> None:
        self._contexts.pop(RayContext, None)
        super().close()


class _OptionsInEnv(Mapping[str, SensorOptions]):
    def __init__(self, shared: Mapping[str, SensorOptions], own: Callable[[str], SensorOptions]) -> None:
        self._shared, self._own = shared, own

    def __getitem__(self, name: str) -> SensorOptions:
        return self._own(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._shared)

    def __len__(self) -> int:
        return len(self._shared)


class _Part(Group):
    @property
    def blueprint(self) -> Blueprint:
        return self._world.blueprint

    def follow(self, options: list[SensorOptions], damages: Sequence[Any]) -> None:
        self.damages = damages
        if any(one is not other for one, other in zip(options, self.model.options, strict=True)):
            self.configure(options)
        else:
            self._choose_stages()

    def start(self, seeds: Seeds, *moment: Any) -> Capture:
        return self._start(seeds, *moment)

    def reset(self, envs: EnvIndices) -> None:
        super().reset(envs)
        self._contexts.reset(envs)

    def close(self) -> None:
        """The thread is the whole group's, and stays."""
        with contextlib.closing(self._contexts):
            if self._thread is None:
                self.model.close()
            else:
                self._thread.submit(self.model.close).result()


class Parts:
    """The parts of one group. The group has settled before it calls any method but `start`."""

    def __init__(self, group: Group, ingredients: Ingredients, variety: "Variety", has_own_blueprints: bool) -> None:
        self._group, self._ingredients, self._variety = group, ingredients, variety
        self._has_own_blueprints = has_own_blueprints
        self.groups: dict[int, _Part] = {}
        """By environment."""

    def follow(self, envs: EnvIndices | None = None) -> None:
        """Take up the present options and draws. A model learns of another blueprint only by being made anew."""
        whole, world = self._group, self._ingredients.world
        for env in range(world.n_envs) if envs is None else envs.tolist():
            blueprint = world.blueprint_of(env) if self._has_own_blueprints else world.blueprint
            if env not in self.groups or self.groups[env].blueprint is not blueprint:
                former, self.groups[env] = self.groups.get(env), self._new_part(env, blueprint)
                if former:
                    former.close()
            options = [
                self._options(name, env, own) for name, own in zip(whole.model.names, whole.model.options, strict=True)
            ]
            self.groups[env].follow(options, whole.damages)

    def _options(self, name: str, env: int, in_force: SensorOptions | None = None) -> SensorOptions:
        shared = self._ingredients.options_by_sensor[name]
        faulty_keys = self._group.faulty_keys.get(name, frozenset())
        return self._variety.changes.applied(name, env, shared, in_force or shared, faulty_keys)

    def _new_part(self, env: int, blueprint: Blueprint) -> _Part:
        whole, given = self._group, self._ingredients
        world = cast(World, EnvWorld(given.world, env, blueprint, whole.reach_ns))
        own = given._replace(
            options_by_sensor=_OptionsInEnv(given.options_by_sensor, lambda name: self._options(name, env)),
            world=world,
            contexts=_EnvContexts(world, given.contexts),
            episodes=given.episodes[env : env + 1],
            markers=lambda _: given.markers(env),
        )
        share = whole.share(env)
        with share.memory.kept(env):  # A new group starts with a reset.
            return _Part(own, share._replace(memory=_EnvMemory(share.memory, env, len(given.members))))

    def start(
        self, seeds: Seeds, index: int | None, time_ns: int, span_ns: int, *more: Any
    ) -> tuple[Capture, Callable[[], None]]:
        """Returns a capture with no values yet, and what fills it in once the parts' jobs are done."""
        whole, parts = self._group, self.groups
        pieces = [part.start(seeds[env : env + 1], index, time_ns, span_ns, *more) for env, part in parts.items()]
        options = EnvOptions(whole.model.options, [piece.options for piece in pieces])
        mounts = np.concatenate([piece.mounts for piece in pieces])
        capture = Capture(whole.layout, options, whole.next_index, time_ns, span_ns, mounts)

        def join() -> None:
            for piece in pieces:
                piece.wait()
            for part in parts.values():
                whole.cost, part.cost = whole.cost + part.cost, 0.0
            if hasattr(pieces[0], "truth"):  # A skipped one has no values.
                capture.truth = capture.measured = _joined([piece.truth for piece in pieces])
                if any(piece.measured is not piece.truth for piece in pieces):
                    capture.measured = _joined([piece.measured for piece in pieces])
                capture.extras = _joined_extras([piece.extras for piece in pieces])
            pieces.clear()

        return capture, join

    def reset(self, envs: EnvIndices) -> None:
        self.follow(envs)
        for env in envs.tolist():
            self.groups[env].reset(_ONLY)

    def invalidate(self, envs: EnvIndices, change: Change) -> None:
        for env in np.unique(envs).tolist():
            self.groups[env].invalidate(_ONLY, change)

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            while self.groups:
                stack.callback(self.groups.popitem()[1].close)


def _joined(rows: list[Fields]) -> Fields:
    if len(rows) == 1:
        return rows[0]
    return {
        name: (np.concatenate if isinstance(first, np.ndarray) else torch.cat)([row[name] for row in rows])
        for name, first in rows[0].items()
    }


def _joined_extras(rows: list[Mapping[str, Array]]) -> Mapping[str, Array]:
    """A stage that is idle in one environment leaves none there, which then count as zeros."""
    examples = {name: values for row in rows for name, values in row.items()}
    return _joined([{name: row.get(name, np.zeros_like(each)) for name, each in examples.items()} for row in rows])

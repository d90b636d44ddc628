"""The forces of each step of the last stretch: at the solver's contacts, and through the joints."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sensor_sim.compute.arrays import Coordinates, Ids
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.pinned import Floats2, Floats3, Pinned, unpinner
from sensor_sim.compute.spatial import Array
from sensor_sim.physics.contact_gathering import ContactGatherer
from sensor_sim.physics.engine import Physics
from sensor_sim.physics.routine import Operation, steps_that_fit
from sensor_sim.physics.wrench_gathering import WrenchGatherer

_FIRST_ROOM = 16


class Contacts(NamedTuple):
    """The solver's active contacts, in the world frame. Only the first `count[env]` of an environment are in use."""

    count: Array  # type: ignore[assignment]
    """(envs,)"""
    geoms: Array
    """(envs, contacts, 2); -1 for a flex."""
    bodies: Array
    """(envs, contacts, 2); -1 for a flex."""
    position: Array
    """(envs, contacts, 3) [m], midway between the two surfaces."""
    normal: Array
    """(envs, contacts, 3), from the first geom to the second."""
    force: Array
    """(envs, contacts, 3) [N], on the second geom."""
    torque: Array
    """(envs, contacts, 3) [N m] of torsional and rolling friction, on the second geom."""
    distance: Array
    """(envs, contacts) [m]; negative where the geoms overlap."""
    friction: Array
    """(envs, contacts): the coefficient of sliding friction, 0 for a frictionless contact."""

    @classmethod
    def zeros(cls, leading: tuple[int, ...], room: int) -> "Contacts":
        pairs = [np.zeros((*leading, room, 2), np.int32) for _ in range(2)]
        vectors = [np.zeros((*leading, room, 3)) for _ in range(4)]
        numbers = [np.zeros((*leading, room)) for _ in range(2)]
        return cls._make([np.zeros(leading, np.int32), *pairs, *vectors, *numbers])

    def copy(self) -> "Contacts":
        return Contacts(*(array.copy() for array in self))


class StepForces(NamedTuple):
    """Those of one step. The last two have no columns unless wrenches are tracked."""

    contacts: Contacts
    wrenches: Array
    """(envs, bodies, 6): what each body, with all below it, puts on its parent: in its frame, about its origin."""
    efforts: Array
    """(envs, degrees of freedom): what each passes on to its link, the end stops' share aside."""

    def select(self, choose: Callable[[Array], Array]) -> "StepForces":
        return StepForces(Contacts._make(map(choose, self.contacts)), choose(self.wrenches), choose(self.efforts))


class Forces:
    """A row for each step of a stretch, read out of MuJoCo before it turns to the new state."""

    def __init__(self, physics: Physics, tracks_wrenches: bool) -> None:
        self._physics, self.tracks_wrenches = physics, tracks_wrenches
        self._allocate(_FIRST_ROOM, 1)
        self._contact_gatherer = ContactGatherer(physics, self._ring.contacts)
        self._wrench_gatherer = WrenchGatherer(physics, *self._ring) if tracks_wrenches else None

    def _allocate(self, room: int, least_rows: int) -> None:
        def ring(rows: int) -> StepForces:
            leading, model, tracked = (rows, self._physics.n_envs), self._physics.model, self.tracks_wrenches
            wrenches, efforts = np.zeros((*leading, model.nbody * tracked, 6)), np.zeros((*leading, model.nv * tracked))
            return StepForces(Contacts.zeros(leading, room), wrenches, efforts)

        contacts, *others = ring(1)
        self.longest_stretch = steps_that_fit(sum(array.nbytes for array in (*contacts, *others)))
        self._ring = ring(max(self.longest_stretch, least_rows))
        self._first = self._ring.select(lambda array: array[0])

    def _make_room(self, count: int, rows: int) -> None:
        """For that many contacts, keeping so many rows."""
        former = self._ring
        self._allocate(count, rows)
        self._put(slice(rows), former.select(lambda array: array[:rows]))
        self._contact_gatherer.write_to(self._ring.contacts)
        if self._wrench_gatherer:
            self._wrench_gatherer.write_to(*self._ring)

    def _put(self, rows: slice, given: StepForces) -> None:
        """What is given may have less room, and may lack wrenches."""
        for own, values in zip((*self._ring.contacts, *self._ring[1:]), (*given.contacts, *given[1:]), strict=True):
            own[(rows, *map(slice, values.shape[1:]))] = values

    def operations(self) -> tuple[list[Operation], list[Operation]]:
        """Those before a step's last substep, and those after it."""
        gathering = self._contact_gatherer.operation(self._make_room)
        if self._wrench_gatherer is None:
            return [], [gathering]
        return [self._wrench_gatherer.preparation], [gathering, self._wrench_gatherer.operation]

    def of_step(self, row: int) -> StepForces:
        """Views, which the next stretch overwrites."""
        return self._ring.select(lambda array: array[row]) if row else self._first

    def of_steps(self, rows: Ids) -> StepForces:
        """With the environments of one step after those of the step before, along the first axis."""
        chosen = slice(rows[0], rows[-1] + 1) if (rows[1:] - rows[:-1] == 1).all() else rows
        count = len(rows) * self._physics.n_envs
        return self._ring.select(lambda array: array[chosen].reshape(count, *array.shape[2:]))

    def clear(self, row: int, envs: list[int]) -> None:
        self._ring.contacts.count[row, envs] = self._ring.wrenches[row, envs] = self._ring.efforts[row, envs] = 0

    def snapshot(self, row: int) -> dict[str, Any]:
        contacts, wrenches, efforts = self.of_step(row).select(np.copy)
        is_unused = np.arange(contacts.geoms.shape[1]) >= contacts.count[:, None]
        for values in contacts[1:]:  # What is left there depends on how the steps were grouped.
            values[is_unused] = 0
        if not self.tracks_wrenches:
            n_envs, model = self._physics.n_envs, self._physics.model
            wrenches, efforts = np.zeros((n_envs, model.nbody, 6)), np.zeros((n_envs, model.nv))
        return {"contacts": contacts._asdict(), "wrenches": wrenches, "efforts": efforts}

    def restore(self, saved: dict[str, Any]) -> None:
        """Into the first row."""
        columns = slice(None if self.tracks_wrenches else 0)
        given = StepForces(Contacts(**saved["contacts"]), saved["wrenches"][:, columns], saved["efforts"][:, columns])
        if (room := given.contacts.geoms.shape[1]) > self._first.contacts.geoms.shape[1]:
            self._make_room(room, 1)
        self._put(slice(1), given.select(lambda array: array[None]))


class _EffortRing(NamedTuple):
    of_actuators: Floats2
    applied: Floats2
    rows: Floats3
    step_ns: int


class DriveEfforts:
    """What the actuators and servos exerted in each of the last steps, however many stretches those were taken in."""

    def __init__(self, physics: Physics, longest_stretch: int, step_ns: int) -> None:
        rows = np.zeros((longest_stretch, physics.n_envs, physics.model.nv))
        self._ring = _EffortRing(physics.bind("qfrc_actuator"), physics.bind("qfrc_applied"), rows, step_ns)
        self.operation = Operation(_keep_efforts, Pinned(self._ring))

    def present(self) -> Coordinates:
        return self._ring.of_actuators + self._ring.applied

    def of_step(self, start_ns: int) -> Coordinates:
        return self._ring.rows[start_ns // self._ring.step_ns % len(self._ring.rows)]


_efforts_at = unpinner(_EffortRing)


@kernel(_nrt=False)
def _keep_efforts(address: int, time_ns: int, _row: int) -> bool:
    of_actuators, applied, rows, step_ns = _efforts_at(address)
    row = time_ns // step_ns % len(rows)
    for env in range(len(applied)):
        for dof in range(applied.shape[1]):
            rows[row, env, dof] = of_actuators[env, dof] + applied[env, dof]
    return False

"""The forces of the last step: at the solver's contacts, and through the joints."""

import copy
from typing import Any, NamedTuple

import mujoco
import numpy as np

from sensor_sim.compute.kernel import kernel, stack_allocator
from sensor_sim.compute.spatial import Array, Vector, add, cross, dot, scale, store, subtract, unrotate, vector_at
from sensor_sim.physics.contact_views import lasting_contact_views
from sensor_sim.physics.engine import Physics
from sensor_sim.physics.merged_wrenches import MergedWrenches

_new_wrench = stack_allocator(np.dtype([("values", "f8", 6)]))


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
    def zeros(cls, envs: int, room: int) -> "Contacts":
        pairs = [np.zeros((envs, room, 2), np.int32) for _ in range(2)]
        vectors = [np.zeros((envs, room, 3)) for _ in range(4)]
        return cls._make([np.zeros(envs, np.int32), *pairs, *vectors, np.zeros((envs, room)), np.zeros((envs, room))])

    def copy(self) -> "Contacts":
        return Contacts(*(array.copy() for array in self))


class Forces:
    """Reads a step's forces out of MuJoCo, which must be done before it turns to the new state."""

    def __init__(self, physics: Physics) -> None:
        self._physics, self._model = physics, physics.stepped.model
        self.contacts = Contacts.zeros(physics.n_envs, 16)
        self.wrenches = np.zeros((physics.n_envs, physics.model.nbody, 6))
        """Force and torque that each body, with all below it, puts on its parent: in its frame, about its origin."""
        self.efforts = np.zeros((physics.n_envs, self._model.nv))
        """What each degree of freedom passes on to its link, the end stops' share aside."""
        self.tracks_wrenches = False
        self._data = data = physics.data(0)
        self._qvel, self._qacc, self._timestep = data.qvel, data.qacc, self._model.opt.timestep
        self._wrench_sources = (
            *(self._model.body_rootid, self._model.dof_bodyid),
            *(data.xpos, data.xquat, data.subtree_com, data.cdof, data.cfrc_int),
        )
        self._geoms_and_bodies = physics.stepped.geoms, physics.model.geom_bodyid
        self._merged: MergedWrenches | None = None
        self._stepped_wrenches = np.zeros((self._model.nbody, 6))
        self._is_pyramidal = bool(self._model.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL)
        self._solver_contacts: list[Array] = []
        self._room = 0

    def gather(self, env: int, qvel_before: Array) -> None:
        data = self._physics.data(env)
        if count := data.ncon:
            if count > self._room:
                self._make_room(count)
            solved = (*self._solver_contacts, data.efc_force, self._is_pyramidal, *self._geoms_and_bodies)
            _gather_contacts(count, *solved, env, *self.contacts)
        else:
            self.contacts.count[env] = 0
        if self.tracks_wrenches:
            self._gather_wrenches(env, qvel_before[env])

    def _make_room(self, count: int) -> None:
        if not self._solver_contacts:
            self._solver_contacts = lasting_contact_views(self._data)
        if count > (room := self.contacts.geoms.shape[1]):
            larger = Contacts.zeros(self._physics.n_envs, 2 * count)
            larger.count[:] = self.contacts.count
            for new, old in zip(larger[1:], self.contacts[1:], strict=True):
                new[:, :room] = old
            self.contacts = larger
        self._room = self.contacts.geoms.shape[1]

    def _gather_wrenches(self, env: int, qvel_before: Array) -> None:
        model, data = self._model, self._data
        # The solver's `qacc` is not the acceleration that happened, if damping or the integrator is implicit.
        qvel = self._qvel.copy()
        self._qacc[:], self._qvel[:] = (qvel - qvel_before) / self._timestep, qvel_before
        mujoco.mj_rnePostConstraint(model, data)
        self._qvel[:] = qvel
        if self._physics.stepped.is_merged:
            _gather_wrenches(*self._wrench_sources, self._stepped_wrenches, self.efforts[env])
            self._merged = self._merged or MergedWrenches(self._physics.model, self._physics.stepped)
            found, count = self.contacts, self.contacts.count[env]
            in_use = tuple(values[env, :count] for values in (found.bodies, found.position, found.force, found.torque))
            self._merged.spread(self._stepped_wrenches, data, in_use, self.wrenches[env])
        else:
            _gather_wrenches(*self._wrench_sources, self.wrenches[env], self.efforts[env])
        for row in range(data.ne + data.nf, data.ne + data.nf + data.nl) if data.nl else ():
            joint = data.efc_id[row]
            if data.efc_type[row] == mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT:
                toward_middle = np.sign(model.jnt_range[joint].mean() - data.qpos[model.jnt_qposadr[joint]])
                self.efforts[env, model.jnt_dofadr[joint]] -= toward_middle * data.efc_force[row]

    def clear(self, envs: list[int]) -> None:
        self.contacts.count[envs] = self.wrenches[envs] = self.efforts[envs] = 0

    def copy(self) -> "Forces":
        """For a worker to read while physics goes on."""
        other = copy.copy(self)
        other.contacts, other.wrenches, other.efforts = self.contacts.copy(), self.wrenches.copy(), self.efforts.copy()
        return other

    def snapshot(self) -> dict[str, Any]:
        return {
            "contacts": self.contacts.copy()._asdict(),
            "wrenches": self.wrenches.copy(),
            "efforts": self.efforts.copy(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.contacts, self._room = Contacts(**saved["contacts"]).copy(), 0
        self.wrenches[:], self.efforts[:] = saved["wrenches"], saved["efforts"]


@kernel(_nrt=False)
def _from_contact_frame(frame: Array, values: Array, start: int) -> Vector:
    in_plane = add(scale(vector_at(frame, 3), values[start + 1]), scale(vector_at(frame, 6), values[start + 2]))
    return add(scale(vector_at(frame, 0), values[start]), in_plane)


@kernel(_nrt=False)
def _gather_contacts(
    solver_count: int,
    solver_geoms: Array,
    solver_position: Array,
    solver_frame: Array,
    solver_distance: Array,
    solver_friction: Array,
    solver_adhesion: Array,
    solver_dimension: Array,
    solver_row: Array,
    row_forces: Array,
    is_pyramidal: bool,
    whole_model_geoms: Array,
    geom_bodies: Array,
    env: int,
    count: Array,
    geoms: Array,
    bodies: Array,
    position: Array,
    normal: Array,
    force: Array,
    torque: Array,
    distance: Array,
    friction: Array,
) -> None:
    wrench, kept = _new_wrench().values, 0
    for contact in range(solver_count):
        row, dimension = solver_row[contact], solver_dimension[contact]
        if row < 0:  # The contact is within the gap, where no force acts.
            continue
        for axis in range(6):
            wrench[axis] = 0.0
        if is_pyramidal and dimension > 1:  # Each friction axis has two opposed edges of the pyramid.
            for axis in range(dimension - 1):
                plus, minus = row_forces[row + 2 * axis], row_forces[row + 2 * axis + 1]
                wrench[0] += plus + minus
                wrench[axis + 1] = (plus - minus) * solver_friction[contact, axis]
        else:
            for axis in range(dimension):
                wrench[axis] = row_forces[row + axis]
        wrench[0] -= solver_adhesion[contact]
        for side in range(2):
            geom = whole_model_geoms[solver_geoms[contact, side]] if solver_geoms[contact, side] >= 0 else -1
            geoms[env, kept, side], bodies[env, kept, side] = geom, geom_bodies[geom] if geom >= 0 else -1
        store(position[env, kept], 0, vector_at(solver_position[contact], 0))
        store(normal[env, kept], 0, vector_at(solver_frame[contact], 0))
        store(force[env, kept], 0, _from_contact_frame(solver_frame[contact], wrench, 0))
        store(torque[env, kept], 0, _from_contact_frame(solver_frame[contact], wrench, 3))
        distance[env, kept] = solver_distance[contact]
        friction[env, kept] = solver_friction[contact, 0] if dimension > 1 else 0.0
        kept += 1
    count[env] = kept


@kernel(_nrt=False)
def _gather_wrenches(
    roots: Array,
    dof_bodies: Array,
    positions: Array,
    quaternions_wxyz: Array,
    subtree_centres: Array,
    motion_axes: Array,
    parent_on_child: Array,
    wrenches: Array,
    efforts: Array,
) -> None:
    """MuJoCo's spatial vectors are angular part first, in world axes, about the centre of mass of the body's tree."""
    for body in range(len(roots)):
        force = scale(vector_at(parent_on_child[body], 3), -1.0)
        lever = subtract(vector_at(subtree_centres[roots[body]], 0), vector_at(positions[body], 0))
        torque = subtract(cross(lever, force), vector_at(parent_on_child[body], 0))
        w, x, y, z = quaternions_wxyz[body]
        store(wrenches[body], 0, unrotate((x, y, z, w), force))
        store(wrenches[body], 3, unrotate((x, y, z, w), torque))
    for dof, body in enumerate(dof_bodies):
        axis, wrench = motion_axes[dof], parent_on_child[body]
        efforts[dof] = dot(vector_at(axis, 0), vector_at(wrench, 0)) + dot(vector_at(axis, 3), vector_at(wrench, 3))

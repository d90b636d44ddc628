"""The wrenches through fixed bodies that physics has merged, and so no longer works out."""

import mujoco
import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    POSITION,
    Array,
    Vector,
    add,
    cross,
    quaternion_at,
    rotate,
    rotation_matrices,
    scale,
    store,
    subtract,
    unrotate,
    vector_at,
)
from sensor_sim.physics.merging import SteppedModel


class MergedWrenches:
    """A merged body bears its own weight and contacts, those of merged bodies below it, and all that hangs there."""

    def __init__(self, model: mujoco.MjModel, stepped: SteppedModel) -> None:
        self._bodies, parents = stepped.bodies, model.body_parentid
        self._tree = parents, stepped.columns, stepped.fixed_states
        self._hanging = stepped.bodies[stepped.columns[parents[stepped.bodies]] < 0]
        states, merged = stepped.fixed_states, np.flatnonzero(stepped.columns < 0)
        turns = rotation_matrices(states[:, ORIENTATION : ORIENTATION + 4])
        centres = states[:, :ORIENTATION] + np.einsum("bij,bj->bi", turns, model.body_ipos)
        has_gravity = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_GRAVITY.value
        self._weights = np.zeros((model.nbody, 6))
        _bear_weights(*self._tree, merged, centres, model.body_mass, model.opt.gravity * has_gravity, self._weights)

    def spread(
        self, stepped_wrenches: Array, data: mujoco.MjData, contacts: tuple[Array, ...], wrenches: Array
    ) -> None:
        """Fill `wrenches` for the whole model. `contacts` are their bodies, positions, forces and torques."""
        wrenches[:] = self._weights
        wrenches[self._bodies] = stepped_wrenches
        _bear_loads(*self._tree, self._hanging, data.xpos, data.xquat, *contacts, wrenches)


@kernel(_nrt=False)
def _bear(
    parents: Array,
    columns: Array,
    states: Array,
    body: int,
    point: Vector,
    force: Vector,
    torque: Vector,
    wrenches: Array,
) -> None:
    """Add a load, given in the world frame, to a merged body and to each merged body above it."""
    while columns[body] < 0:
        turn, wrench = quaternion_at(states[body], ORIENTATION), wrenches[body]
        moment = add(torque, cross(subtract(point, vector_at(states[body], POSITION)), force))
        store(wrench, 0, add(vector_at(wrench, 0), unrotate(turn, force)))
        store(wrench, 3, add(vector_at(wrench, 3), unrotate(turn, moment)))
        body = parents[body]


@kernel(_nrt=False)
def _bear_weights(
    parents: Array,
    columns: Array,
    states: Array,
    merged: Array,
    centres: Array,
    masses: Array,
    gravity: Array,
    wrenches: Array,
) -> None:
    for body in merged:
        weight = scale(vector_at(gravity, 0), masses[body])
        _bear(parents, columns, states, body, vector_at(centres[body], 0), weight, (0.0, 0.0, 0.0), wrenches)


@kernel(_nrt=False)
def _bear_loads(
    parents: Array,
    columns: Array,
    states: Array,
    hanging: Array,
    stepped_positions: Array,
    stepped_quaternions_wxyz: Array,
    contact_bodies: Array,
    contact_positions: Array,
    contact_forces: Array,
    contact_torques: Array,
    wrenches: Array,
) -> None:
    for link in hanging:
        w, x, y, z = quaternion_at(stepped_quaternions_wxyz[columns[link]], 0)
        force = rotate((x, y, z, w), vector_at(wrenches[link], 0))
        torque = rotate((x, y, z, w), vector_at(wrenches[link], 3))
        origin = vector_at(stepped_positions[columns[link]], 0)
        _bear(parents, columns, states, parents[link], origin, force, torque, wrenches)
    for contact in range(len(contact_bodies)):
        for side in range(2):
            body = contact_bodies[contact, side]
            if body >= 0:
                sign = 1.0 if side else -1.0  # A contact's force acts on its second geom.
                force = scale(vector_at(contact_forces[contact], 0), sign)
                torque = scale(vector_at(contact_torques[contact], 0), sign)
                _bear(parents, columns, states, body, vector_at(contact_positions[contact], 0), force, torque, wrenches)

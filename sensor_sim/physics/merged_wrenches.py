"""The wrenches through fixed bodies that physics has merged, and so no longer works out."""

from typing import NamedTuple

import mujoco
import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.pinned import Floats2, Integers1, Ints1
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
from sensor_sim.physics.contact_gathering import ContactRing
from sensor_sim.physics.merging import SteppedModel


class MergedBodies(NamedTuple):
    """A merged body bears its own weight and contacts, those of merged bodies below it, and all that hangs there."""

    ids: Integers1
    parents: Ints1
    columns: Integers1
    states: Floats2
    hanging: Integers1
    """The stepped bodies whose parents are merged."""
    weights: Floats2
    """(bodies, 6): the wrenches with no other load."""


def merged_bodies(model: mujoco.MjModel, stepped: SteppedModel) -> MergedBodies:
    parents, states, merged = model.body_parentid, stepped.fixed_states, np.flatnonzero(stepped.columns < 0)
    hanging = stepped.bodies[stepped.columns[parents[stepped.bodies]] < 0].astype(np.int64)
    weights = np.zeros((model.nbody, 6))
    if stepped.is_merged:
        turns = rotation_matrices(states[:, ORIENTATION : ORIENTATION + 4])
        centres = states[:, :ORIENTATION] + np.einsum("bij,bj->bi", turns, model.body_ipos)
        gravity = model.opt.gravity * (not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_GRAVITY.value)
        _bear_weights(parents, stepped.columns, states, merged, centres, model.body_mass, gravity, weights)
    return MergedBodies(merged, parents, stepped.columns, states, hanging, weights)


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
def bear_loads(
    merged: MergedBodies,
    stepped_positions: Array,
    stepped_quaternions_wxyz: Array,
    contacts: ContactRing,
    row: int,
    env: int,
    wrenches: Array,
) -> None:
    """Fill in the merged bodies' `wrenches`, given those of the others."""
    ids, parents, columns, states, hanging, weights = merged
    for body in ids:
        for axis in range(6):
            wrenches[body, axis] = weights[body, axis]
    for link in hanging:
        w, x, y, z = quaternion_at(stepped_quaternions_wxyz[columns[link]], 0)
        force = rotate((x, y, z, w), vector_at(wrenches[link], 0))
        torque = rotate((x, y, z, w), vector_at(wrenches[link], 3))
        origin = vector_at(stepped_positions[columns[link]], 0)
        _bear(parents, columns, states, parents[link], origin, force, torque, wrenches)
    for contact in range(contacts.counts[row, env]):
        for side in range(2):
            body = contacts.bodies[row, env, contact, side]
            if body >= 0:
                sign = 1.0 if side else -1.0  # A contact's force acts on its second geom.
                force = scale(vector_at(contacts.force[row, env, contact], 0), sign)
                torque = scale(vector_at(contacts.torque[row, env, contact], 0), sign)
                point = vector_at(contacts.position[row, env, contact], 0)
                _bear(parents, columns, states, body, point, force, torque, wrenches)

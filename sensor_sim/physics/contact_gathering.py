"""Reading the solver's contacts out of each environment's `MjData`, on the batch's threads."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import mujoco
import numba
import numpy as np

from sensor_sim.compute.kernel import kernel, stack_allocator
from sensor_sim.compute.numba_internals import c_entry_point
from sensor_sim.compute.pinned import Integers1, Ints1, Pinned, unpinner
from sensor_sim.compute.spatial import Array, Vector, add, scale, store, vector_at
from sensor_sim.model.c_structures import structure
from sensor_sim.physics.c_api import (
    APPLIED_FUNCTION,
    address_at,
    batch_apply,
    float_at,
    floats_at,
    int_at,
    ints_at,
    offsets,
)
from sensor_sim.physics.engine import BatchCall, Physics
from sensor_sim.physics.routine import Operation

_new_wrench = stack_allocator(np.dtype([("values", "f8", 6)]))
_Pairs = Annotated[Array, numba.int32[:, :, :, ::1]]
_Vectors = Annotated[Array, numba.float64[:, :, :, ::1]]
_Numbers = Annotated[Array, numba.float64[:, :, ::1]]


class ContactRing(NamedTuple):
    """`Contacts`, with a first axis of steps."""

    counts: Annotated[Array, numba.int32[:, ::1]]
    geoms: _Pairs
    bodies: _Pairs
    position: _Vectors
    normal: _Vectors
    force: _Vectors
    torque: _Vectors
    distance: _Numbers
    friction: _Numbers


class _InData(NamedTuple):
    ncon: int
    contact: int
    efc_force: int


class _InContact(NamedTuple):
    geom: int
    pos: int
    frame: int
    dist: int
    friction: int
    adhesion: int
    dim: int
    efc_address: int


class _ContactJob(NamedTuple):
    call: BatchCall
    entry: int
    """Of `_gather`."""
    row: Integers1
    """That of the step under way."""
    needed_room: Integers1
    """For each environment."""
    ring: ContactRing
    in_data: _InData
    in_contact: _InContact
    contact_bytes: int
    is_pyramidal: bool
    whole_model_geoms: Integers1
    geom_bodies: Ints1


class ContactGatherer:
    def __init__(self, physics: Physics, ring: Sequence[Array]) -> None:
        job = _ContactJob(
            physics.call,
            c_entry_point(_gather, APPLIED_FUNCTION),
            np.zeros(1, np.int64),
            np.zeros(physics.n_envs, np.int64),
            ContactRing(*ring),
            _InData(*offsets("mjData", _InData._fields)),
            _InContact(*offsets("mjContact", _InContact._fields)),
            ctypes.sizeof(structure("mjContact")),
            physics.stepped.model.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL,
            physics.stepped.geoms.astype(np.int64),
            physics.model.geom_bodyid,
        )
        self._job = Pinned(job)

    def operation(self, make_room: Callable[[int, int], None]) -> Operation:
        """`make_room` is told for how many contacts, and how many rows are in use. It must call `write_to`."""

        def grow() -> bool:
            make_room(2 * int(self._job.fields.needed_room.max()), int(self._job.fields.row[0]) + 1)
            return True

        return Operation(_gather_all, self._job, grow)

    def write_to(self, ring: Sequence[Array]) -> None:
        self._job.replace(ring=ContactRing(*ring))


_job_at = unpinner(_ContactJob)


@kernel(_nrt=False)
def _gather_all(address: int, _time_ns: int, row: int) -> bool:
    """Returns whether there is too little room."""
    job = _job_at(address)
    job.row[0], job.needed_room[:] = row, 0
    batch_apply(job.call.batch, job.call.envs.ctypes.data, job.call.env_count[0], job.entry, address, 0)
    most = 0
    for needed in job.needed_room:
        most = max(most, needed)
    return most > job.ring.geoms.shape[2]


@kernel(_nrt=False)
def _from_contact_frame(frame: Array, values: Array, start: int) -> Vector:
    in_plane = add(scale(vector_at(frame, 3), values[start + 1]), scale(vector_at(frame, 6), values[start + 2]))
    return add(scale(vector_at(frame, 0), values[start]), in_plane)


@kernel(_nrt=False)
def _gather(_model: int, data: int, env: int, address: int) -> None:
    job = _job_at(address)
    ring, at, row = job.ring, job.in_contact, job.row[0]
    count = job.needed_room[env] = 0 if job.call.has_failed[env] else int_at(data + job.in_data.ncon)
    if count > ring.geoms.shape[2]:
        return
    first, row_forces = address_at(data + job.in_data.contact), address_at(data + job.in_data.efc_force)
    wrench, kept = _new_wrench().values, 0
    for index in range(count):
        contact = first + index * job.contact_bytes
        first_row, dimension = int_at(contact + at.efc_address), int_at(contact + at.dim)
        if first_row < 0:  # The contact is within the gap, where no force acts.
            continue
        forces, friction = (
            floats_at(row_forces + 8 * first_row, (2 * dimension,)),
            floats_at(contact + at.friction, (5,)),
        )
        for axis in range(6):
            wrench[axis] = 0.0
        if job.is_pyramidal and dimension > 1:  # Each friction axis has two opposed edges of the pyramid.
            for axis in range(dimension - 1):
                plus, minus = forces[2 * axis], forces[2 * axis + 1]
                wrench[0] += plus + minus
                wrench[axis + 1] = (plus - minus) * friction[axis]
        else:
            for axis in range(dimension):
                wrench[axis] = forces[axis]
        wrench[0] -= float_at(contact + at.adhesion)
        place, frame = (row, np.int64(env), kept), floats_at(contact + at.frame, (9,))
        for side, stepped_geom in enumerate(ints_at(contact + at.geom, (2,))):
            geom = job.whole_model_geoms[stepped_geom] if stepped_geom >= 0 else -1
            ring.geoms[place][side], ring.bodies[place][side] = geom, job.geom_bodies[geom] if geom >= 0 else -1
        store(ring.position[place], 0, vector_at(floats_at(contact + at.pos, (3,)), 0))
        store(ring.normal[place], 0, vector_at(frame, 0))
        store(ring.force[place], 0, _from_contact_frame(frame, wrench, 0))
        store(ring.torque[place], 0, _from_contact_frame(frame, wrench, 3))
        ring.distance[place] = float_at(contact + at.dist)
        ring.friction[place] = friction[0] if dimension > 1 else 0.0
        kept += 1
    ring.counts[row, env] = kept

"""Working out what passes through each joint, from each environment's `MjData`, on the batch's threads."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import mujoco
import numba
import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.numba_internals import c_entry_point
from sensor_sim.compute.pinned import Floats1, Floats2, Floats3, Integers1, Ints1, Pinned, unpinner
from sensor_sim.compute.spatial import Array, cross, dot, scale, store, subtract, unrotate, vector_at
from sensor_sim.physics.c_api import (
    APPLIED_FUNCTION,
    address_at,
    batch_apply,
    float_at,
    floats_at,
    int_at,
    ints_at,
    offsets,
    work_out_body_forces,
)
from sensor_sim.physics.contact_gathering import ContactRing
from sensor_sim.physics.engine import BatchCall, Physics
from sensor_sim.physics.merged_wrenches import MergedBodies, bear_loads, merged_bodies
from sensor_sim.physics.routine import Operation

_JOINT_LIMIT = mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT.value


class _WrenchesInData(NamedTuple):
    qpos: int
    qvel: int
    qacc: int
    xpos: int
    xquat: int
    subtree_com: int
    cdof: int
    cfrc_int: int
    ne: int
    nf: int
    nl: int
    efc_id: int
    efc_type: int
    efc_force: int


class _WrenchJob(NamedTuple):
    call: BatchCall
    entry: int
    """Of `_gather`."""
    row: Integers1
    """That of the step under way."""
    contacts: ContactRing
    wrenches: Annotated[Array, numba.float64[:, :, :, ::1]]
    efforts: Floats3
    at: _WrenchesInData
    timestep: float
    qvel: Floats2
    qvel_before: Floats2
    solver_qacc: Floats2
    bodies: Integers1
    """For each stepped body, its id in the whole model."""
    roots: Ints1
    dof_bodies: Ints1
    joint_middles: Floats1
    joint_coordinates: Ints1
    joint_dofs: Ints1
    merged: MergedBodies


class WrenchGatherer:
    def __init__(self, physics: Physics, contacts: Sequence[Array], wrenches: Array, efforts: Array) -> None:
        """The arrays have a first axis of steps. The contacts are gathered first."""
        model, qvel = physics.stepped.model, physics.bind("qvel")
        job = _WrenchJob(
            *(physics.call, c_entry_point(_gather, APPLIED_FUNCTION), np.zeros(1, np.int64)),
            *(ContactRing(*contacts), wrenches, efforts),
            *(_WrenchesInData(*offsets("mjData", _WrenchesInData._fields)), model.opt.timestep),
            *(qvel, np.zeros(qvel.shape), np.zeros(qvel.shape)),
            *(physics.stepped.bodies.astype(np.int64), model.body_rootid, model.dof_bodyid),
            *(model.jnt_range.mean(axis=1), model.jnt_qposadr, model.jnt_dofadr),
            merged_bodies(physics.model, physics.stepped),
        )
        self._job = Pinned(job)
        self.preparation = Operation(_keep_velocities, self._job)
        self.operation = Operation(_gather_all, self._job, physics.note_failures)

    def write_to(self, contacts: Sequence[Array], wrenches: Array, efforts: Array) -> None:
        self._job.replace(contacts=ContactRing(*contacts), wrenches=wrenches, efforts=efforts)


_job_at = unpinner(_WrenchJob)


@kernel(_nrt=False)
def _keep_velocities(address: int, _time_ns: int, _row: int) -> bool:
    job = _job_at(address)
    for env in range(len(job.qvel)):
        for dof in range(job.qvel.shape[1]):
            job.qvel_before[env, dof] = job.qvel[env, dof]
    return False


@kernel(_nrt=False)
def _gather_all(address: int, _time_ns: int, row: int) -> bool:
    job = _job_at(address)
    job.row[0] = row
    return batch_apply(job.call.batch, job.call.envs.ctypes.data, job.call.env_count[0], job.entry, address, 0) > 0


@kernel(_nrt=False)
def _gather(model: int, data: int, env: int, address: int) -> None:
    job = _job_at(address)
    if job.call.has_failed[env]:
        return
    at, row, dofs, count = job.at, job.row[0], len(job.dof_bodies), len(job.bodies)
    qvel, qacc = floats_at(address_at(data + at.qvel), (dofs,)), floats_at(address_at(data + at.qacc), (dofs,))
    # The solver's `qacc` is not the acceleration that happened, if damping or the integrator is implicit.
    for dof in range(dofs):
        before, job.solver_qacc[env, dof] = job.qvel_before[env, dof], qacc[dof]
        qacc[dof], qvel[dof] = (qvel[dof] - before) / job.timestep, before
    work_out_body_forces(model, data)
    for dof in range(dofs):
        qacc[dof], qvel[dof] = job.solver_qacc[env, dof], job.qvel[env, dof]

    # MuJoCo's spatial vectors are angular part first, in world axes, about the centre of mass of the body's tree.
    wrenches, efforts = job.wrenches[row, env], job.efforts[row, env]
    positions, quaternions_wxyz = (
        floats_at(address_at(data + at.xpos), (count, 3)),
        floats_at(address_at(data + at.xquat), (count, 4)),
    )
    centres, parent_on_child = (
        floats_at(address_at(data + at.subtree_com), (count, 3)),
        floats_at(address_at(data + at.cfrc_int), (count, 6)),
    )
    for body in range(count):
        force = scale(vector_at(parent_on_child[body], 3), -1.0)
        lever = subtract(vector_at(centres[job.roots[body]], 0), vector_at(positions[body], 0))
        torque = subtract(cross(lever, force), vector_at(parent_on_child[body], 0))
        w, x, y, z = quaternions_wxyz[body]
        store(wrenches[job.bodies[body]], 0, unrotate((x, y, z, w), force))
        store(wrenches[job.bodies[body]], 3, unrotate((x, y, z, w), torque))
    motion_axes = floats_at(address_at(data + at.cdof), (dofs, 6))
    for dof, body in enumerate(job.dof_bodies):
        axis, wrench = motion_axes[dof], parent_on_child[body]
        efforts[dof] = dot(vector_at(axis, 0), vector_at(wrench, 0)) + dot(vector_at(axis, 3), vector_at(wrench, 3))
    _leave_out_end_stops(job, data, efforts)
    if len(job.merged.ids):
        bear_loads(job.merged, positions, quaternions_wxyz, job.contacts, row, env, wrenches)


@kernel(_nrt=False)
def _leave_out_end_stops(job: _WrenchJob, data: int, efforts: Array) -> None:
    at = job.at
    first = int_at(data + at.ne) + int_at(data + at.nf)
    end = first + int_at(data + at.nl)
    kinds, joints = ints_at(address_at(data + at.efc_type), (end,)), ints_at(address_at(data + at.efc_id), (end,))
    for row in range(first, end):
        if kinds[row] == _JOINT_LIMIT:
            joint = joints[row]
            position = float_at(address_at(data + at.qpos) + 8 * job.joint_coordinates[joint])
            force = floats_at(address_at(data + at.efc_force), (end,))[row]
            efforts[job.joint_dofs[joint]] -= np.sign(job.joint_middles[joint] - position) * force

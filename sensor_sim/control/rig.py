"""A body that is carried along a course: a sensor rig with no robot, or an object on a path."""

from typing import Annotated, NamedTuple

import numba
import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.pinned import Floats1, Floats2, Floats3, Integers1, Pinned, unpinner
from sensor_sim.compute.spatial import Array, conjugate, multiply, norm, quaternion_at, scale, store, vector_at
from sensor_sim.control.gait import limb_motion, stride_series
from sensor_sim.control.pose_curve import Course
from sensor_sim.physics.engine import Physics
from sensor_sim.physics.routine import Operation


class _Carrying(NamedTuple):
    breaks: Floats1
    coefficients: Floats3
    """(powers from the highest, pieces, values) of the course's curve."""
    period: float
    """0 if it never starts over."""
    lap_start: float
    limb_series: Annotated[Array, numba.complex128[:, :, :]]
    start_ns: Integers1
    step_ns: int
    substeps: int
    qpos: Floats2
    qvel: Floats2
    forces: Floats2
    inertias: Floats1


class Follower:
    """Gives the body the course's exact pose and velocity at every step, so that an IMU on it needs no special case."""

    def __init__(
        self, course: Course, physics: Physics, body: int, step_ns: int, substeps: int, is_person: bool = False
    ) -> None:
        """A person's limbs are steered too. Their joints come right after the body's free joint."""
        self._course, model = course, physics.model
        self._series = stride_series() if is_person else np.zeros((0, 2, 0), np.complex128)
        qpos, dof = model.jnt_qposadr[model.body_jntadr[body]], model.body_dofadr[body]
        freedoms = slice(dof, dof + 6 + len(self._series))
        self._qpos = physics.bind("qpos")[:, qpos : qpos + 7 + len(self._series)]
        self._qvel, self._start_ns = physics.bind("qvel")[:, freedoms], np.zeros(physics.n_envs, np.int64)
        carrying = _Carrying(
            *(course.curve.x, course.curve.c, course.period or 0.0, course.lap_start, self._series),
            *(self._start_ns, step_ns, substeps, self._qpos, self._qvel),
            *(physics.bind("qfrc_applied")[:, freedoms], model.dof_M0[freedoms].copy()),
        )
        self.operation = Operation(_carry, Pinned(carrying))

    def reset(self, envs: Array, time_ns: int) -> None:
        self._start_ns[envs] = time_ns
        (pose,), (rate,) = poses, rates = self._course.sample(np.zeros(1))
        self._qpos[envs, :7] = (*pose[:3], *np.roll(pose[3:7], 1) / np.linalg.norm(pose[3:7]))
        self._qvel[envs, :6] = (*rate[:3], *_angular_velocity(pose, rate))
        if len(self._series):
            self._qpos[envs, 7:], self._qvel[envs, 6:] = limb_motion(self._series, poses, rates)

    def snapshot(self) -> dict[str, Array]:
        return {"start_ns": self._start_ns.copy()}

    def restore(self, saved: dict[str, Array]) -> None:
        self._start_ns[:] = saved["start_ns"]


_carrying_at = unpinner(_Carrying)


@kernel
def _carry(address: int, time_ns: int, _row: int) -> bool:
    carrying = _carrying_at(address)
    step, state = carrying.step_ns / 1e9, (carrying.substeps, carrying.qpos, carrying.qvel, carrying.forces)
    poses, rates = _sample(carrying, time_ns + carrying.step_ns)
    _steer(poses, rates, step, *state)  # These two leave accelerations in place of the forces.
    if len(carrying.limb_series):
        positions, velocities = limb_motion(carrying.limb_series, poses, rates)
        _steer_limbs(positions, velocities, step, *state)
    for env in range(len(poses)):
        for dof, inertia in enumerate(carrying.inertias):
            carrying.forces[env, dof] *= inertia
    return False


@kernel
def _sample(carrying: _Carrying, time_ns: int) -> tuple[Array, Array]:
    """`Course.sample`, at each environment's own time."""
    breaks, coefficients = carrying.breaks, carrying.coefficients
    shape = len(carrying.start_ns), coefficients.shape[2]
    values, rates = np.zeros(shape), np.zeros(shape)
    for env in range(len(values)):
        time = (time_ns - carrying.start_ns[env]) / 1e9
        if carrying.period:
            time = time % carrying.period + carrying.lap_start
        piece = min(max(np.searchsorted(breaks, time, side="right") - 1, 0), len(breaks) - 2)
        lower_power, power = 0.0, 1.0
        for exponent in range(len(coefficients)):
            for column in range(shape[1]):
                coefficient = coefficients[-1 - exponent, piece, column]
                values[env, column] += coefficient * power
                rates[env, column] += coefficient * lower_power * exponent
            lower_power, power = power, power * (time - breaks[piece])
    return values, rates


@kernel
def _angular_velocity(pose: Array, rate: Array) -> tuple[float, float, float]:
    """In the body's frame, from a quaternion of any length and its rate of change."""
    x, y, z, _ = multiply(conjugate(quaternion_at(pose, 3)), quaternion_at(rate, 3))
    return scale((x, y, z), 2 / (pose[3] ** 2 + pose[4] ** 2 + pose[5] ** 2 + pose[6] ** 2))


@kernel
def _travel(velocity: float, change: float, step: float, substeps: int) -> float:
    """How far MuJoCo's integration moves a coordinate during a step in which its velocity changes evenly."""
    return step * (velocity + change * (substeps + 1) / (2 * substeps))


@kernel
def _steer(poses: Array, rates: Array, step: float, substeps: int, qpos: Array, qvel: Array, forces: Array) -> None:
    """Push the body to its next velocity, from the pose that MuJoCo's integration will carry to its next pose."""
    target, travel = np.empty(6), np.empty(6)
    for env in range(len(poses)):
        store(target, 0, vector_at(rates[env], 0))
        store(target, 3, _angular_velocity(poses[env], rates[env]))
        for axis in range(6):
            change = target[axis] - qvel[env, axis]
            forces[env, axis] = change / step
            travel[axis] = _travel(qvel[env, axis], change, step, substeps)
        angle = norm(vector_at(travel, 3))
        x, y, z = scale(vector_at(travel, 3), -np.sin(angle / 2) / angle if angle else 0.0)
        x, y, z, w = multiply(quaternion_at(poses[env], 3), (x, y, z, np.cos(angle / 2)))
        length = np.sqrt(x * x + y * y + z * z + w * w)
        for axis in range(3):
            qpos[env, axis] = poses[env, axis] - travel[axis]
        store(qpos[env], 3, (w / length, x / length, y / length, z / length))


@kernel
def _steer_limbs(
    positions: Array, velocities: Array, step: float, substeps: int, qpos: Array, qvel: Array, forces: Array
) -> None:
    for env in range(len(positions)):
        for limb in range(positions.shape[1]):
            change = velocities[env, limb] - qvel[env, 6 + limb]
            forces[env, 6 + limb] = change / step
            qpos[env, 7 + limb] = positions[env, limb] - _travel(qvel[env, 6 + limb], change, step, substeps)

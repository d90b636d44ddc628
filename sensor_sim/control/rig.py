"""A body that is carried along a course: a sensor rig with no robot, or an object on a path."""

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, conjugate, multiply, norm, quaternion_at, scale, store, vector_at
from sensor_sim.control.gait import limb_motion, stride_series
from sensor_sim.control.pose_curve import Course
from sensor_sim.physics.engine import Physics


class Follower:
    """Gives the body the course's exact pose and velocity at every step, so that an IMU on it needs no special case."""

    def __init__(self, course: Course, physics: Physics, body: int, substeps: int, limb_count: int = 0) -> None:
        """The joints of any limbs come right after the body's free joint."""
        self._course, self._substeps, model = course, substeps, physics.model
        qpos, dof = model.jnt_qposadr[model.body_jntadr[body]], model.body_dofadr[body]
        freedoms = slice(dof, dof + 6 + limb_count)
        self._qpos = physics.bind("qpos")[:, qpos : qpos + 7 + limb_count]
        self._qvel, self._forces = physics.bind("qvel")[:, freedoms], physics.bind("qfrc_applied")[:, freedoms]
        self._inertias = model.dof_M0[freedoms].copy()
        self._start_ns = np.zeros(physics.n_envs, np.int64)

    def apply(self, time_ns: int, step_ns: int) -> None:
        self._accelerate(*self._course.sample((time_ns + step_ns - self._start_ns) / 1e9), step_ns / 1e9)
        self._forces *= self._inertias

    def reset(self, envs: Array, time_ns: int) -> None:
        self._start_ns[envs] = time_ns
        self._place(envs, *self._course.sample(np.zeros(1)))

    def snapshot(self) -> dict[str, Array]:
        return {"start_ns": self._start_ns.copy()}

    def restore(self, saved: dict[str, Array]) -> None:
        self._start_ns[:] = saved["start_ns"]

    def _accelerate(self, poses: Array, rates: Array, step: float) -> None:
        """Write in place of the forces the accelerations that lead to these poses and rates."""
        _steer(poses, rates, step, self._substeps, self._qpos, self._qvel, self._forces)

    def _place(self, envs: Array, poses: Array, rates: Array) -> None:
        (pose,), (rate,) = poses, rates
        self._qpos[envs, :7] = (*pose[:3], *np.roll(pose[3:7], 1) / np.linalg.norm(pose[3:7]))
        self._qvel[envs, :6] = (*rate[:3], *_angular_velocity(pose, rate))


class Walker(Follower):
    """A person, whose limbs are steered too."""

    def __init__(self, course: Course, physics: Physics, body: int, substeps: int) -> None:
        self._series = stride_series()
        super().__init__(course, physics, body, substeps, len(self._series))

    def _accelerate(self, poses: Array, rates: Array, step: float) -> None:
        super()._accelerate(poses, rates, step)
        targets = limb_motion(self._series, poses, rates)
        _steer_limbs(*targets, step, self._substeps, self._qpos, self._qvel, self._forces)

    def _place(self, envs: Array, poses: Array, rates: Array) -> None:
        super()._place(envs, poses, rates)
        self._qpos[envs, 7:], self._qvel[envs, 6:] = limb_motion(self._series, poses, rates)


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

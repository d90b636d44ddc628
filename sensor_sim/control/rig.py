"""A sensor rig with no robot, carried along a recorded trajectory."""

import numpy as np
from scipy.spatial.transform import Rotation

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import Array, conjugate, multiply, norm, quaternion_at, scale, store, vector_at
from sensor_sim.control.pose_curve import fit_curve
from sensor_sim.control.pose_file import Poses, read_poses
from sensor_sim.model.options import RobotOptions, TrajectoryOptions
from sensor_sim.physics.engine import Physics


class Rig:
    """Gives the body the curve's exact pose and velocity at every step, so that an IMU on it needs no special case."""

    def __init__(
        self, robot: RobotOptions, options: TrajectoryOptions, physics: Physics, body: int, substeps: int
    ) -> None:
        times, positions, rotations = read_poses(options.file)
        turn = Rotation.from_euler("xyz", robot.rpy)
        placed = Poses(times, turn.apply(positions) + (robot.xyz or 0.0), turn * rotations)
        self._curve = fit_curve(options.file, placed, options.smoothing)
        self._substeps = substeps
        qpos, dof = physics.model.jnt_qposadr[physics.model.body_jntadr[body]], physics.model.body_dofadr[body]
        self._qpos, self._qvel = physics.bind("qpos")[:, qpos : qpos + 7], physics.bind("qvel")[:, dof : dof + 6]
        self._forces = physics.bind("qfrc_applied")[:, dof : dof + 6]
        self._start_ns = np.zeros(physics.n_envs, np.int64)

    def apply(self, time_ns: int, step_ns: int) -> None:
        poses, rates = self._sample((time_ns + step_ns - self._start_ns) / 1e9)
        _steer(poses, rates, step_ns / 1e9, self._substeps, self._qpos, self._qvel, self._forces)

    def reset(self, envs: Array, time_ns: int) -> None:
        self._start_ns[envs] = time_ns
        (pose,), (rate,) = self._sample(np.zeros(1))
        self._qpos[envs] = (*pose[:3], *np.roll(pose[3:], 1) / np.linalg.norm(pose[3:]))
        self._qvel[envs] = (*rate[:3], *_angular_velocity(pose, rate))

    def snapshot(self) -> dict[str, Array]:
        return {"start_ns": self._start_ns.copy()}

    def restore(self, saved: dict[str, Array]) -> None:
        self._start_ns[:] = saved["start_ns"]

    def _sample(self, times: Array) -> tuple[Array, Array]:
        """Poses and their rates of change."""
        return self._curve(times), self._curve(times, 1)


@kernel
def _angular_velocity(pose: Array, rate: Array) -> tuple[float, float, float]:
    """In the body's frame, from a quaternion of any length and its rate of change."""
    x, y, z, _ = multiply(conjugate(quaternion_at(pose, 3)), quaternion_at(rate, 3))
    return scale((x, y, z), 2 / (pose[3] ** 2 + pose[4] ** 2 + pose[5] ** 2 + pose[6] ** 2))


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
            travel[axis] = step * (qvel[env, axis] + change * (substeps + 1) / (2 * substeps))
        angle = norm(vector_at(travel, 3))
        x, y, z = scale(vector_at(travel, 3), -np.sin(angle / 2) / angle if angle else 0.0)
        x, y, z, w = multiply(quaternion_at(poses[env], 3), (x, y, z, np.cos(angle / 2)))
        length = np.sqrt(x * x + y * y + z * z + w * w)
        for axis in range(3):
            qpos[env, axis] = poses[env, axis] - travel[axis]
        store(qpos[env], 3, (w / length, x / length, y / length, z / length))

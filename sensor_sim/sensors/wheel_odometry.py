"""Dead reckoning from the wheels of a differential drive."""

import math
from typing import Any, ClassVar, Literal

import numpy as np

from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    POSE_SIZE,
    POSITION,
    Array,
    add,
    compose,
    cross,
    from_rotation_vector,
    multiply,
    normalized,
    quaternion_at,
    relative_pose,
    rotate,
    rotation_matrices,
    scale,
    store,
    subtract,
    to_parent,
    vector_at,
)
from sensor_sim.plugin import ConfigError, NonNegative, Outgoing, Random, ReadOnlyWorld, State, unknown_name
from sensor_sim.sensors.odometry import DeadReckoning, OdometryOptions

_FORWARD, _UP, _LEVER = 0, 3, 6


class WheelOdometryOptions(OdometryOptions):
    live_keys: ClassVar[frozenset[str]] = frozenset({"slip_noise"})

    robot: str | None = None
    """The robot whose drive is read; by default the only one with a drive. Its base carries the sensor by default."""
    origin: Literal["world", "start"] = "start"
    """What the pose is measured from: where the mount was at the start or the last reset, or the world's frame."""
    slip_noise: NonNegative = 0.0
    """The error of the distance that each side has rolled, beyond the slip of the physics [m/√m]."""


class WheelOdometry(DeadReckoning[WheelOdometryOptions], name="wheel_odometry"):
    """Where the wheels' angles put the mount, on a level floor. The truth is where it really is."""

    @classmethod
    def resolve(cls, options: WheelOdometryOptions, world: ReadOnlyWorld) -> WheelOdometryOptions:
        driven = [name for name, robot in world.robots.items() if robot.drive]
        name = options.robot or (driven[0] if len(driven) == 1 else None)
        if name not in driven:
            raise ConfigError(f"robot: {unknown_name('robot with a drive', name, driven)}")
        root = world.robots[name].root
        link = world.names.links[root] if options.link == "world" else options.link
        assemblies = world.blueprint.bodies.assembly
        if assemblies[world.names.body(link)] != assemblies[root]:
            raise ConfigError(f"link: {link!r} is not fixed to the base {world.names.links[root]!r}")
        frame_id = options.frame_id or (None if any(options.xyz + options.rpy) else link)
        return options.model_copy(update={"robot": name, "link": link, "frame_id": frame_id})

    def build(self) -> None:
        super().build()
        all_joints = self.world.blueprint.joints
        self._robots = [self.world.robots[str(options.robot)] for options in self.options]
        self._drives = [robot.drive for robot in self._robots if robot.drive]
        # (sensors, side, column): the distance that the left and the right side roll per unit of qpos and of qvel.
        self._from_positions, self._from_velocities = (
            np.zeros((len(self.options), 2, n)) for n in (all_joints.position_count, all_joints.velocity_count)
        )
        for index, drive in enumerate(self._drives):
            joints = [self.world.names.joint(wheel) for wheel in drive.wheels]
            sides = (np.arange(len(joints)) >= len(drive.options.left)).astype(int)
            weights = 1 / drive.twist_to_wheels[:, 0] / np.bincount(sides)[sides]
            self._from_positions[index, sides, all_joints.position_column[joints]] = weights
            self._from_velocities[index, sides, all_joints.velocity_column[joints]] = weights
        self._tracks = np.array([drive.wheel_separation for drive in self._drives])
        self._rolled, self._believed = self.memory("rolled", (2,)).numpy(), self.memory("pose", (POSE_SIZE,)).numpy()
        self._mounts = [options.mount() for options in self.options]
        self.reconfigure()

    def reconfigure(self) -> None:
        self._slip_noise = np.array([[options.slip_noise] for options in self.options])
        for sensor, options in enumerate(self.options):
            if not np.array_equal(mount := options.mount(), self._mounts[sensor]):  # the belief moves with the mount
                move, self._mounts[sensor] = relative_pose(self._mounts[sensor], mount), mount
                self._believed[:, sensor] = [compose(pose, move) for pose in self._believed[:, sensor]]
        bodies, axles = self.world.blueprint.bodies, []
        for robot, drive, options, body in zip(self._robots, self._drives, self.options, self.bodies, strict=True):
            # From the blueprint, since poses in the world would round differently wherever the robot is.
            mount_in_root = options.mount()
            while body != robot.root and body:
                mount_in_root, body = compose(bodies.pose[body].copy(), mount_in_root), bodies.parent[body]
            x, y, heading = drive.axle
            in_root = [(math.cos(heading), math.sin(heading), 0), (0, 0, 1), mount_in_root[:3] - (x, y, 0)]
            axles.append((np.array(in_root) @ rotation_matrices(mount_in_root[3:])).ravel())
        # In each mount's frame: the forward and upward directions, and the way from the axle to the mount.
        self._axles = np.array(axles)

    def reset(self, envs: EnvIndices, random: Random) -> None:
        super().reset(envs, random)
        self._rolled[envs] = np.einsum("sdq,eq->esd", self._from_positions, self.world.qpos[envs])
        mounts = self._mount_poses()
        for env in envs:
            self._believed[env] = list(map(relative_pose, self._origins[env], mounts[env]))

    def skips(self, stage: str) -> bool:
        return stage != "measure_both" and super().skips(stage)

    def measure_both(self, state: State, truth: Any, measured: Any) -> None:
        self.measure(state, truth)
        positions, velocities = state.joints
        rolled = np.einsum("sdq,eq->esd", self._from_positions, positions)
        advances, speeds = rolled - self._rolled, np.einsum("sdq,eq->esd", self._from_velocities, velocities)
        self._rolled[:] = rolled
        if self._slip_noise.any():
            slips = self._slip_noise * np.sqrt(np.abs(advances)) * state.random.normal("slip", (2,)).numpy()
            advances, speeds = advances + slips, speeds + slips / (state.dt or self.period)
        out = measured.numpy()
        _roll(advances, speeds, self._tracks, self._axles, self._believed, out.linear_velocity, out.angular_velocity)
        out.position[:], out.orientation[:] = self._believed[..., :ORIENTATION], self._believed[..., ORIENTATION:]

    def _twist_covariance(self, sample: Outgoing) -> Array:
        axle, track = self._axles[sample.sensor_index], self._tracks[sample.sensor_index]
        forward, up, lever = axle.reshape(3, 3)
        per_speed, per_turn = np.r_[forward, 0, 0, 0], np.r_[np.cross(up, lever), up]
        per_side = np.array([per_speed / 2 - per_turn / track, per_speed / 2 + per_turn / track])
        speeds = np.linalg.lstsq(
            per_side.T, np.r_[sample.data.linear_velocity, sample.data.angular_velocity], rcond=None
        )[0]
        variances = sample.options.slip_noise**2 * np.abs(speeds) / self.period
        return super()._twist_covariance(sample) + per_side.T * variances @ per_side


@kernel
def _roll(
    advances: Array, speeds: Array, tracks: Array, axles: Array, poses: Array, linear: Array, angular: Array
) -> None:
    """Move each pose along the arc that its left and right side have advanced by, and give its twist."""
    for env in range(poses.shape[0]):
        for sensor in range(poses.shape[1]):
            axle, pose = axles[sensor], poses[env, sensor]
            forward, up, lever = vector_at(axle, _FORWARD), vector_at(axle, _UP), vector_at(axle, _LEVER)
            left, right = advances[env, sensor]
            half_turn = (right - left) / tracks[sensor] / 2
            chord = (left + right) / 2 * (math.sin(half_turn) / half_turn if half_turn else 1.0)
            turn = from_rotation_vector(scale(up, 2 * half_turn))
            axle_step = rotate(from_rotation_vector(scale(up, half_turn)), scale(forward, chord))
            store(pose, POSITION, to_parent(pose, add(axle_step, subtract(rotate(turn, lever), lever))))
            store(pose, ORIENTATION, normalized(multiply(quaternion_at(pose, ORIENTATION), turn)))
            left, right = speeds[env, sensor]
            spin = scale(up, (right - left) / tracks[sensor])
            store(linear[env, sensor], 0, add(scale(forward, (left + right) / 2), cross(spin, lever)))
            store(angular[env, sensor], 0, spin)

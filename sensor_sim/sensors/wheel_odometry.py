"""Dead reckoning from the wheels of a drive."""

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
from sensor_sim.plugin import ConfigError, NonNegative, Random, ReadOnlyWorld, State, unknown_name
from sensor_sim.sensors.odometry import DeadReckoning, OdometryOptions, add_outer

_FORWARD, _UP, _LEVER = 0, 3, 6
_AHEAD, _ASIDE, _TURN = range(3)
_ENCODERS = 16  # as many as any drive has; a fixed number lets all kinds share one group
_LEAST_DEVIATION = 1e-3  # m, rad, m/s and rad/s; a filter would take a variance of 0 for the whole truth


class WheelOdometryOptions(OdometryOptions):
    live_keys: ClassVar[frozenset[str]] = frozenset({"slip_noise", "assumed_slip"})

    robot: str | None = None
    """The robot whose drive is read; by default the only one with a drive. Its base carries the sensor by default."""
    origin: Literal["world", "start"] = "start"
    """What the pose is measured from: where the mount was at the start or the last reset, or the world's frame."""
    slip_noise: NonNegative = 0.0
    """The error of the distance that each wheel has rolled, beyond the slip of the physics [m/√m]. The wheels on
    one side of a differential drive count as one."""
    assumed_slip: NonNegative = 0.005
    """The covariances allow for this much slip, or for `slip_noise` if that is more [m/√m]. It adds no error."""


class WheelOdometry(DeadReckoning[WheelOdometryOptions], name="wheel_odometry"):
    """Where the wheels' angles put the mount, on a level floor. The truth is where it really is."""

    least_covariance = _LEAST_DEVIATION**2 * np.eye(6)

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
        # (sensors, encoder, column): what each encoder reads per unit of qpos and of qvel. Those of a drive are the
        # distances that its wheels or its two sides have rolled, and then the angles of its steering joints.
        self._from_positions, self._from_velocities = (
            np.zeros((len(self.options), _ENCODERS, n)) for n in (all_joints.position_count, all_joints.velocity_count)
        )
        # For the pose and for the twist: how far the axle goes ahead, aside and round for each metre of an encoder.
        self._gains = np.zeros((2, self.world.n_envs, len(self.options), 3, _ENCODERS))
        # The variance of the slip that no encoder shows, over that of a wheel's.
        self._unseen = np.zeros((len(self.options), 3))
        for index, drive in enumerate(self._drives):
            steering = drive.steering
            joints = [self.world.names.joint(name) for name in (*drive.wheels, *(steering.joints if steering else ()))]
            encoders, weights = np.arange(len(joints)), np.ones(len(joints))
            weights[: len(drive.wheels)] = drive.wheel_radius
            if drive.options.type == "differential":
                encoders = (encoders >= len(drive.options.left)).astype(int)
                weights = 1 / drive.twist_to_wheels[:, 0] / np.bincount(encoders)[encoders]
                self._gains[:, :, index, :, :2] = np.array([[1, 1], [0, 0], [-1, 1]]) / [
                    [2],
                    [1],
                    [drive.wheel_separation],
                ]
            elif steering is None:
                self._gains[:, :, index, :, : len(joints)] = np.linalg.pinv(drive.motion_to_wheels * drive.wheel_radius)
            self._unseen[index] = 0, not drive.options.is_holonomic, steering.wheelbase**-2 if steering else 0
            self._from_positions[index, encoders, all_joints.position_column[joints]] = weights
            self._from_velocities[index, encoders, all_joints.velocity_column[joints]] = weights
        self._scale_errors = np.array([drive.scale_errors for drive in self._drives])
        # The first two have a memory of their own, which is all that the snapshots of earlier releases hold.
        self._rolled, self._others = (
            self.memory_array("rolled", (2,)),
            self.memory_array("others", (_ENCODERS - 2,)),
        )
        self._believed = self.memory_array("pose", (POSE_SIZE,))
        self._mounts = [options.mount() for options in self.options]
        self.reconfigure()

    def reconfigure(self) -> None:
        self._slip_noise = np.array([[options.slip_noise] for options in self.options])
        self._slip_variances = np.array([max(each.slip_noise, each.assumed_slip) ** 2 for each in self.options])
        self._unseen_variances = self._unseen * [[options.assumed_slip**2] for options in self.options]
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
            mount_in_root = compose(np.r_[0, 0, 0, drive.tilt], mount_in_root)
            x, y, heading = drive.axle
            in_root = [(math.cos(heading), math.sin(heading), 0), (0, 0, 1), mount_in_root[:3] - (x, y, 0)]
            axles.append((np.array(in_root) @ rotation_matrices(mount_in_root[3:])).ravel())
        # In each mount's frame: the forward and upward directions, and the way from the axle to the mount.
        self._axles = np.array(axles)
        forward, up, lever = self._axles.reshape(-1, 3, 3).transpose(1, 0, 2)
        # (sensors, 3, 6): the mount's twist for each of the axle's three velocities.
        self._twists = np.stack(
            [
                np.hstack(each)
                for each in ((forward, 0 * up), (np.cross(up, forward), 0 * up), (np.cross(up, lever), up))
            ],
            1,
        )

    def reset(self, envs: EnvIndices, random: Random) -> None:
        super().reset(envs, random)
        readings = np.einsum("sdq,eq->esd", self._from_positions, self.world.qpos[envs])
        self._rolled[envs], self._others[envs] = readings[..., :2], readings[..., 2:]
        mounts = self._mount_poses()
        for env in envs:
            self._believed[env] = list(map(relative_pose, self._origins[env], mounts[env]))

    def skips(self, stage: str) -> bool:
        return stage not in ("measure_both", "readout") and super().skips(stage)

    def measure_both(self, state: State, truth: Any, measured: Any) -> None:
        self.measure(state, truth)
        positions, velocities = state.joints
        readings = np.einsum("sdq,eq->esd", self._from_positions, positions)
        advances = readings - np.concatenate([self._rolled, self._others], axis=2)
        speeds = np.einsum("sdq,eq->esd", self._from_velocities, velocities)
        self._rolled[:], self._others[:] = readings[..., :2], readings[..., 2:]
        self._steer(readings, advances)
        rolled, period = np.abs(advances), state.dt or self.period
        if self._slip_noise.any():
            slips = self._slip_noise * np.sqrt(rolled) * state.random.normal_array("slip", (_ENCODERS,))
            advances, speeds = advances + slips, speeds + slips / period
        steps, motions = np.einsum("tesik,tesk->tesi", self._gains, np.array([advances, speeds]))
        out = measured.numpy()
        _roll(steps, motions, self._axles, self._twists, self._believed, out.linear_velocity, out.angular_velocity)
        out.position[:], out.orientation[:] = self._believed[..., :ORIENTATION], self._believed[..., ORIENTATION:]
        self._errors_of_twist = super()._twist_errors()
        variances = self._slip_variances, self._unseen_variances, self._scale_errors
        _expect_slip(rolled, motions, period, self._gains[0], self._twists, *variances, *self._errors_of_twist)

    def _steer(self, readings: Array, advances: Array) -> None:
        """Set the gains of the steered drives: the steering gives the curve, and the wheels the way along it."""
        for index, drive in enumerate(self._drives):
            if steering := drive.steering:
                count = len(drive.wheels)
                own = slice(count, count + len(steering.joints))
                now, turned = readings[:, index, own], advances[:, index, own]
                for gains, joint_angles in zip(self._gains, (now - turned / 2, now), strict=True):
                    angle = steering.angles(joint_angles).mean(axis=1)
                    rims = steering.wheel_velocities(angle) * drive.wheel_radius
                    shares = rims / (rims**2).sum(axis=1, keepdims=True)
                    for axis, per_metre in zip((_AHEAD, _TURN), steering.twist(angle), strict=True):
                        gains[:, index, axis, :count] = per_metre[:, None] * shares

    def _twist_errors(self) -> tuple[Array, Array]:
        return self._errors_of_twist


@kernel
def _roll(
    steps: Array, motions: Array, axles: Array, twists: Array, poses: Array, linear: Array, angular: Array
) -> None:
    """Move each pose along the arc of its axle's step, and give the twist that goes with the axle's motion."""
    for env in range(poses.shape[0]):
        for sensor in range(poses.shape[1]):
            axle, pose, step = axles[sensor], poses[env, sensor], steps[env, sensor]
            forward, up, lever = vector_at(axle, _FORWARD), vector_at(axle, _UP), vector_at(axle, _LEVER)
            half_turn = step[_TURN] / 2
            arc = add(scale(forward, step[_AHEAD]), scale(cross(up, forward), step[_ASIDE]))
            chord = scale(arc, math.sin(half_turn) / half_turn if half_turn else 1.0)
            turn = from_rotation_vector(scale(up, 2 * half_turn))
            axle_step = rotate(from_rotation_vector(scale(up, half_turn)), chord)
            store(pose, POSITION, to_parent(pose, add(axle_step, subtract(rotate(turn, lever), lever))))
            store(pose, ORIENTATION, normalized(multiply(quaternion_at(pose, ORIENTATION), turn)))
            ahead, aside, turning = motions[env, sensor]
            for axis in range(3):
                own = twists[sensor, :, axis]
                linear[env, sensor, axis] = ahead * own[_AHEAD] + aside * own[_ASIDE] + turning * own[_TURN]
            store(angular[env, sensor], 0, scale(up, turning))


@kernel
def _expect_slip(
    rolled: Array,
    motions: Array,
    period: float,
    gains: Array,
    twists: Array,
    slip_variances: Array,
    unseen_variances: Array,
    scale_errors: Array,
    white: Array,
    lasting: Array,
) -> None:
    """Fill in the errors of the mount's twist. A slip's variance grows with the distance that its wheel has rolled."""
    for env in range(rolled.shape[0]):
        for sensor in range(rolled.shape[1]):
            own, gain, twist, motion = rolled[env, sensor], gains[env, sensor], twists[sensor], motions[env, sensor]
            farthest = 0.0
            for encoder in range(_ENCODERS):
                if gain[_AHEAD, encoder] or gain[_TURN, encoder]:
                    farthest = max(farthest, own[encoder])
            for row in range(3):
                for column in range(3):
                    variance = unseen_variances[sensor, row] * farthest if row == column else 0.0
                    for encoder in range(_ENCODERS):
                        variance += slip_variances[sensor] * own[encoder] * gain[row, encoder] * gain[column, encoder]
                    add_outer(white[env, sensor], twist[row], twist[column], variance / period**2)
                source = int(row == _TURN)
                for axis in range(6):
                    lasting[env, sensor, source, axis] += scale_errors[sensor, source] * motion[row] * twist[row, axis]

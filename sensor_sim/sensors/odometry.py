"""A pose and twist that drift as dead reckoning does."""

from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field

from sensor_sim import messages
from sensor_sim.compute.arrays import EnvIndices
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import (
    ANGULAR_VELOCITY,
    LINEAR_VELOCITY,
    ORIENTATION,
    POSE_SIZE,
    POSITION,
    Array,
    add,
    conjugate,
    cross,
    from_rotation_vector,
    multiply,
    normalized,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    to_local,
    to_parent,
    unrotate,
    vector_at,
)
from sensor_sim.compute.tensors import TensorDtype
from sensor_sim.messages import markers
from sensor_sim.plugin import ErrorOptions, Outgoing, Random, SensorModel, SensorOptions, State

_IDENTITY = (0, 0, 0, 0, 0, 0, 1.0)
_ZERO = (0.0, 0.0, 0.0)
# The errors of a twist that are not drawn anew for each sample: two of a sensor type's own, then each axis's bias.
_OWN_ERRORS, _LASTING_ERRORS = 2, 8
_WALK_SHARE = 3 / 4  # A lasting error with this share of a random walk's variance adds up to as much as the walk does.
_TWIST = ("linear_velocity", "angular_velocity")


class OdometryOptions(SensorOptions):
    linear_velocity: ErrorOptions = ErrorOptions()
    """[m/s]; these errors add up in the pose."""
    angular_velocity: ErrorOptions = ErrorOptions()
    """[rad/s]; these errors add up in the pose."""
    origin: Literal["world", "start"] = "world"
    """What the pose is measured from: the world's frame, or where the mount was at the start or the last reset."""
    parent_frame_id: Annotated[str, Field(pattern=r"^[^/\s]\S*$")] | None = None
    """The header's frame; by default `world` or, with `origin: start`, `odom`."""


_OptionsT = TypeVar("_OptionsT", bound=OdometryOptions)


class DeadReckoning(SensorModel[_OptionsT]):
    """The mount's pose, and its twist in its own frame."""

    dtype = TensorDtype(np.float64)
    error_sections = {quantity: quantity for quantity in _TWIST}  # noqa: RUF012
    checks_every_capture = False
    least_covariance = np.zeros((6, 6))

    @classmethod
    def shape(cls, options: OdometryOptions) -> Any:
        return {"position": (3,), "orientation": (4,), **dict.fromkeys(_TWIST, (3,))}

    def build(self) -> None:
        self._origins = self.memory_array("origin", (POSE_SIZE,), _IDENTITY)
        # The pose of the true frame in the one that the sensor believes in.
        self._drift = self.memory_array("drift", (POSE_SIZE,), _IDENTITY)
        # The covariance of the pose's error, and what each lasting error has added up to. Both are of small motions
        # about the origin, which a pose does not have to carry along as it moves.
        self._spread = self.memory_array("spread", (6, 6))
        self._lasting = self.memory_array("lasting", (_LASTING_ERRORS, 6))

    def reset(self, envs: EnvIndices, random: Random) -> None:
        is_relative = np.array([options.origin == "start" for options in self.options])
        self._origins[envs] = np.where(is_relative[:, None], self._mount_poses()[envs], _IDENTITY)

    def _mount_poses(self) -> Array:
        """(envs, sensors, 7), now."""
        mounts = np.array([options.mount() for options in self.options])
        return self.world.motion.mounts_at(self.world.time_ns, self.bodies, mounts)[..., :POSE_SIZE]

    def skips(self, stage: str) -> bool:
        return self._is_exact()

    def _is_exact(self) -> bool:
        """Whether the error keys do nothing, and never have."""
        return self.errors.is_idle and bool((self._drift == _IDENTITY).all())

    def measure(self, state: State, out: Any) -> None:
        out = out.numpy()
        _measure(state.mounts, self._origins, out.position, out.orientation, out.linear_velocity, out.angular_velocity)

    def readout(self, state: State, value: Any) -> None:
        arrays = value.numpy()
        ages = (state.time_ns - self.world.reset_ns) * 1e-9
        elapsed = np.minimum(ages, state.dt)
        white, lasting = self._twist_errors()
        if not self._is_exact():
            true_linear, true_angular = arrays.linear_velocity.copy(), arrays.angular_velocity.copy()
            super().readout(state, value)
            errors = arrays.linear_velocity - true_linear, arrays.angular_velocity - true_angular
            _dead_reckon(*errors, elapsed, self._drift, arrays.position, arrays.orientation)
            for sensor, options in enumerate(self.options):
                for axes, name in zip((slice(3), slice(3, 6)), _TWIST, strict=True):
                    white[:, sensor, axes, axes] += self.errors.covariance(name, options)
                    biases = _bias_deviations(getattr(options, name), ages)
                    lasting[:, sensor, _OWN_ERRORS:][:, axes, axes] = biases[..., None] * np.eye(3)
        pose = np.empty_like(white)
        _propagate(white, lasting, elapsed, arrays.position, arrays.orientation, self._spread, self._lasting, pose)
        state.extras = {"pose_covariance": pose, "twist_covariance": white}

    def _twist_errors(self) -> tuple[Array, Array]:
        """Besides the error keys': the covariance of the twist's white noise, and each lasting error at 1 sigma."""
        return np.zeros_like(self._spread), np.zeros_like(self._lasting)

    @classmethod
    def topics(cls, options: OdometryOptions) -> dict[str, str]:
        return {"odom": "nav_msgs/msg/Odometry"}

    def encode(self, output: str, sample: Outgoing) -> messages.Message:
        data, options = sample.data, sample.options
        pose_covariance = twist_covariance = np.zeros((6, 6))
        if not sample.is_truth:
            pose_covariance, twist_covariance = (
                sample.extras.get(name, 0.0) + self.least_covariance for name in ("pose_covariance", "twist_covariance")
            )
        pose = messages.pose(np.concatenate([data.position, data.orientation]))
        linear, angular = messages.vector(data.linear_velocity), messages.vector(data.angular_velocity)
        twist = messages.build("geometry_msgs/msg/Twist", linear=linear, angular=angular)
        prefix = self.world.names.frame_prefixes[self.bodies[sample.sensor_index]]
        parent = options.parent_frame_id or ("world" if options.origin == "world" else f"{prefix}odom")
        return messages.build(
            "nav_msgs/msg/Odometry",
            header=messages.header(sample.stamp_ns, parent),
            child_frame_id=sample.frame_id,
            pose=messages.build("geometry_msgs/msg/PoseWithCovariance", pose=pose, covariance=pose_covariance),
            twist=messages.build("geometry_msgs/msg/TwistWithCovariance", twist=twist, covariance=twist_covariance),
        )

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        return markers.frame() + markers.arrows((0, 0, 0), sample.data.linear_velocity, color=markers.YELLOW)


class Odometry(DeadReckoning[OdometryOptions], name="odometry"):
    """The true motion, from which the error keys of the twist make the pose drift."""


def _bias_deviations(errors: ErrorOptions, ages: Array) -> Array:
    """(envs, 1 or 3): the size of the bias to expect, that many seconds after a reset."""
    walked = _WALK_SHARE * np.square(errors.random_walk) * np.maximum(ages, 0)[:, None]
    return np.sqrt(np.square(errors.bias) + np.square(errors.bias_sigma) + np.square(errors.bias_instability) + walked)


@kernel
def _measure(mounts: Array, origins: Array, position: Array, orientation: Array, linear: Array, angular: Array) -> None:
    for env in range(mounts.shape[0]):
        for sensor in range(mounts.shape[1]):
            mount, origin = mounts[env, sensor], origins[env, sensor]
            mount_to_world = quaternion_at(mount, ORIENTATION)
            store(position[env, sensor], 0, to_local(origin, vector_at(mount, POSITION)))
            store(orientation[env, sensor], 0, multiply(conjugate(quaternion_at(origin, ORIENTATION)), mount_to_world))
            store(linear[env, sensor], 0, unrotate(mount_to_world, vector_at(mount, LINEAR_VELOCITY)))
            store(angular[env, sensor], 0, unrotate(mount_to_world, vector_at(mount, ANGULAR_VELOCITY)))


@kernel
def _dead_reckon(
    linear_errors: Array, angular_errors: Array, elapsed: Array, drifts: Array, positions: Array, orientations: Array
) -> None:
    """Replace the true poses by the believed ones, which the twist's errors move a little further at each capture."""
    for env in range(drifts.shape[0]):
        for sensor in range(drifts.shape[1]):
            drift = drifts[env, sensor]
            has_drifted = vector_at(drift, POSITION) != _ZERO or vector_at(drift, ORIENTATION) != _ZERO
            errors = vector_at(linear_errors[env, sensor], 0), vector_at(angular_errors[env, sensor], 0)
            if not has_drifted and errors == (_ZERO, _ZERO):  # rounding would set it apart from a lone, exact sensor
                continue
            true_position, true_turn = vector_at(positions[env, sensor], 0), quaternion_at(orientations[env, sensor], 0)
            turn = multiply(quaternion_at(drift, ORIENTATION), true_turn)
            slip = rotate(turn, scale(errors[0], elapsed[env]))
            position = add(to_parent(drift, true_position), slip)
            turn = multiply(turn, from_rotation_vector(scale(errors[1], elapsed[env])))
            store(positions[env, sensor], 0, position)
            store(orientations[env, sensor], 0, turn)
            drift_turn = normalized(multiply(turn, conjugate(true_turn)))
            store(drift, ORIENTATION, drift_turn)
            store(drift, POSITION, subtract(position, rotate(drift_turn, true_position)))


@kernel
def add_outer(matrix: Array, first: Array, second: Array, weight: float) -> None:
    for row in range(6):
        for column in range(6):
            matrix[row, column] += weight * first[row] * second[column]


@kernel
def _add_transformed(total: Array, columns: Array, covariance: Array, weight: float) -> None:
    """Add the covariance that another has under the linear map with those columns."""
    for row in range(6):
        for column in range(6):
            if covariance[row, column]:
                add_outer(total, columns[row], columns[column], weight * covariance[row, column])


@kernel
def _propagate(
    white: Array,
    lasting: Array,
    elapsed: Array,
    positions: Array,
    orientations: Array,
    spreads: Array,
    summed: Array,
    pose_covariances: Array,
) -> None:
    """Add a capture's errors to the pose's. `white` becomes the covariance of the twist's whole error."""
    to_origin, to_pose, whole = np.zeros((6, 6)), np.eye(6), np.empty((6, 6))
    for env in range(spreads.shape[0]):
        for sensor in range(spreads.shape[1]):
            position, turn = vector_at(positions[env, sensor], 0), quaternion_at(orientations[env, sensor], 0)
            for axis in range(3):
                unit = vector_at(to_pose[axis], 0)
                store(to_origin[axis], 0, rotate(turn, unit))
                store(to_origin[axis + 3], 0, cross(position, rotate(turn, unit)))
                store(to_origin[axis + 3], 3, rotate(turn, unit))
                store(to_pose[axis + 3], 0, cross(unit, position))
            _add_transformed(spreads[env, sensor], to_origin, white[env, sensor], elapsed[env] ** 2)
            for row in range(6):
                for column in range(6):
                    whole[row, column], pose_covariances[env, sensor, row, column] = (
                        spreads[env, sensor, row, column],
                        0,
                    )
            for source in range(_LASTING_ERRORS):
                error, total = lasting[env, sensor, source], summed[env, sensor, source]
                if not (error.any() or total.any()):
                    continue
                for row in range(6):
                    for column in range(6):
                        total[column] += to_origin[row, column] * error[row] * elapsed[env]
                add_outer(whole, total, total, 1.0)
                add_outer(white[env, sensor], error, error, 1.0)
            _add_transformed(pose_covariances[env, sensor], to_pose, whole, 1.0)

"""An inertial measurement unit, with a magnetometer."""

import functools
import math
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, field_validator

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    Array,
    from_rotation_vector,
    multiply,
    quaternion_at,
    store,
    unrotate,
    vector_at,
)
from sensor_sim.messages import flat, markers
from sensor_sim.plugin import (
    Branch,
    ErrorOptions,
    OneOrMany,
    Outgoing,
    OutgoingStack,
    Positive,
    SensorModel,
    SensorOptions,
    State,
    Vector3,
)

_QUANTITIES = {
    "linear_acceleration": "accelerometer",
    "angular_velocity": "gyroscope",
    "magnetic_field": "magnetometer",
}
_BIASES = {"linear_acceleration": "accelerometer_bias", "angular_velocity": "gyroscope_bias"}
_EXACT = np.zeros(9)
_NO_ORIENTATION = np.array([0.0, 0.0, 0.0, 1.0, -1.0, *[0.0] * 8])  # a covariance that starts with -1 flags it


class TriadOptions(ErrorOptions):
    """The three axes of an accelerometer, a gyroscope or a magnetometer."""

    cross_axis: OneOrMany[float] = (0.0,)
    """The share of each axis that leaks into the other two: one number, one for each axis, or a whole 3×3 matrix, row
    by row."""
    bandwidth: Positive | None = None
    """The corner of a first-order low-pass filter [Hz]."""
    scale_error: OneOrMany[Annotated[float, Field(gt=-1, le=1)]] = (0.0,)
    """The share by which an axis reads too much, before the error keys; 1% is 0.01. One number, or three."""

    @field_validator("scale_error")
    @classmethod
    def _check_axes(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if len(values) not in (1, 3):
            raise ValueError(f"{list(values)} has {len(values)} values; give 1 or 3")
        return values

    @field_validator("cross_axis")
    @classmethod
    def _check_length(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if len(values) not in (1, 3, 9):
            raise ValueError(f"{list(values)} has {len(values)} values; give 1, 3 or 9")
        return values

    def matrix(self) -> Array:
        if len(self.cross_axis) == 9:
            return np.reshape(self.cross_axis, (3, 3))
        return np.where(np.eye(3), 1.0, self.cross_axis)


class ImuOptions(SensorOptions):
    accelerometer: TriadOptions = TriadOptions()
    """[m/s²]"""
    gyroscope: TriadOptions = TriadOptions()
    """[rad/s]"""
    magnetometer: TriadOptions = TriadOptions()
    """[T]"""
    averaging: bool = True
    """Report the mean over the period that ends at the stamp, as a device does; otherwise the value at the stamp."""
    magnetic_field: Vector3 = (0.0, 2.1e-5, -4.4e-5)
    """In the world frame, x east, y north and z up [T]; by default that of mid-northern latitudes."""
    orientation: bool = True
    """Whether the message has an orientation; without, it is flagged absent."""
    orientation_noise: OneOrMany[float] = (0.0,)
    """Standard deviation of the orientation's error, about all axes or about each of the sensor's [rad]."""
    publish_bias: bool = False
    """Publish the true biases on `/NAME/bias`: the accelerometer's as `linear`, the gyroscope's as `angular`."""

    live_keys: ClassVar[frozenset[str]] = frozenset(
        {"orientation", "orientation_noise", *(f"{section}.scale_error" for section in _QUANTITIES.values())}
    )

    def idle_keys(self) -> dict[str, str]:
        return {} if self.orientation else {"orientation_noise": "the message has no orientation"}

    @field_validator("orientation_noise")
    @classmethod
    def _check_noise(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        if len(values) not in (1, 3) or min(values) < 0:
            raise ValueError(f"{list(values)} must be 1 or 3 values, none negative")
        return values


class Imu(SensorModel[ImuOptions], name="imu"):
    """Specific force, angular velocity and magnetic field in the mount's frame, and the mount's orientation."""

    error_sections = _QUANTITIES
    timeline_length = 0
    checks_every_capture = False
    uses_numpy = True
    stacks_captures = True

    @classmethod
    def shape(cls, options: ImuOptions) -> Any:
        return dict.fromkeys([*_QUANTITIES, *_BIASES.values()], (3,)) | {"orientation": (4,)}

    @classmethod
    def lookback(cls, options: ImuOptions, period: float) -> float:
        return period if options.averaging else 0.0

    def build(self) -> None:
        self._windows_ns = np.array([round(self.lookback(options, self.period) * 1e9) for options in self.options])
        self._fields_in_world = np.array([options.magnetic_field for options in self.options])
        self._responses = {}
        for field, section in _QUANTITIES.items():
            triads = [getattr(options, section) for options in self.options]
            if any(triad.bandwidth or any(triad.cross_axis) for triad in triads):
                bandwidths = np.array([triad.bandwidth or math.inf for triad in triads])
                self._responses[field] = np.array([triad.matrix() for triad in triads]), bandwidths
        # Kept here and not in the timeline, which would hold every field: (envs, sensors, branch, quantity, axis).
        self._filtered = self.memory_array("filtered", (2, len(self._responses), 3), math.nan)
        self.reconfigure()

    def reconfigure(self) -> None:
        self._orientation_noise = np.array([np.broadcast_to(options.orientation_noise, 3) for options in self.options])
        self._perturbs = bool(self._orientation_noise.any())
        self._gains = {}
        for field, section in _QUANTITIES.items():
            errors = np.array([np.broadcast_to(getattr(options, section).scale_error, 3) for options in self.options])
            if errors.any():
                self._gains[field] = 1 + errors

    def skips(self, stage: str) -> bool:
        return not self._responses if stage == "respond" else not (self._perturbs or self._gains)

    def measure(self, state: State, out: Any) -> None:
        state.mean_inertial(self._windows_ns, out.linear_acceleration, out.angular_velocity)
        _orient(state.mounts, self._fields_in_world, out.orientation, out.magnetic_field)
        out.accelerometer_bias.fill(0)
        out.gyroscope_bias.fill(0)

    def respond(self, state: State, value: Any, branch: Branch) -> None:
        arrays = vars(value)
        for quantity, (field, (matrices, bandwidths)) in enumerate(self._responses.items()):
            _respond(arrays[field], matrices, bandwidths, state.dt, self._filtered, int(branch.is_truth), quantity)

    def readout(self, state: State, value: Any) -> None:
        arrays = vars(value)
        for field, gains in self._gains.items():
            arrays[field] *= gains
        self.errors.apply(state, value)
        for field, bias in _BIASES.items():
            self.errors.write_bias(field, arrays[bias])
        if self._perturbs:
            _perturb(arrays["orientation"], state.random.normal_array("orientation", (3,)) * self._orientation_noise)

    @classmethod
    def topics(cls, options: ImuOptions) -> dict[str, str]:
        topics = {"data": "sensor_msgs/msg/Imu", "mag": "sensor_msgs/msg/MagneticField"}
        return topics | ({"bias": "geometry_msgs/msg/TwistStamped"} if options.publish_bias else {})

    def encode_stack(self, output: str, samples: OutgoingStack) -> list[bytes]:
        data, options = samples.data, samples.options
        if output == "bias":
            fields = [data.accelerometer_bias, data.gyroscope_bias]
        elif output == "mag":
            fields = self._with_covariance("magnetic_field", samples)
        else:
            fields = [_NO_ORIENTATION]
            if options.orientation:
                fields = [data.orientation, _EXACT if samples.is_truth else _diagonal(options.orientation_noise)]
            fields += self._with_covariance("angular_velocity", samples)
            fields += self._with_covariance("linear_acceleration", samples)
        return flat.stamped_rows(samples.stamps_ns, samples.frame_id, *fields)

    def _with_covariance(self, field: str, samples: OutgoingStack) -> list[Array]:
        covariance = _EXACT if samples.is_truth else self.errors.covariance(field, samples.options).ravel()
        return [getattr(samples.data, field), covariance]

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        force = markers.arrows((0, 0, 0), 0.02 * sample.data.linear_acceleration, color=markers.YELLOW)
        return (
            markers.frame(0.05)
            + force
            + markers.arrows((0, 0, 0), 0.1 * sample.data.angular_velocity, color=markers.BLUE)
        )


@functools.lru_cache(maxsize=256)
def _diagonal(deviations: tuple[float, ...]) -> Array:
    return (np.eye(3) * np.square(deviations)).ravel()


@kernel(_nrt=False)
def _orient(mounts: Array, fields_in_world: Array, orientation: Array, magnetic_field: Array) -> None:
    for env in range(mounts.shape[0]):
        for sensor in range(mounts.shape[1]):
            mount_to_world = quaternion_at(mounts[env, sensor], ORIENTATION)
            store(orientation[env, sensor], 0, mount_to_world)
            store(magnetic_field[env, sensor], 0, unrotate(mount_to_world, vector_at(fields_in_world[sensor], 0)))


@kernel(_nrt=False)
def _respond(
    values: Array, matrices: Array, bandwidths: Array, dt: float, filtered: Array, branch: int, quantity: int
) -> None:
    """Mix the axes, then filter. `filtered` is NaN until the first capture, where the filter starts settled."""
    for row in range(values.shape[0]):
        env = row % len(filtered)
        for sensor in range(values.shape[1]):
            x, y, z = vector_at(values[row, sensor], 0)
            kept = math.exp(-2 * math.pi * bandwidths[sensor] * dt)
            for axis in range(3):
                value = matrices[sensor, axis, 0] * x + matrices[sensor, axis, 1] * y + matrices[sensor, axis, 2] * z
                previous = filtered[env, sensor, branch, quantity, axis]
                if not math.isnan(previous):
                    value += kept * (previous - value)
                values[row, sensor, axis] = filtered[env, sensor, branch, quantity, axis] = value


@kernel
def _perturb(orientation: Array, rotation_vectors: Array) -> None:
    for env in range(orientation.shape[0]):
        for sensor in range(orientation.shape[1]):
            error = from_rotation_vector(vector_at(rotation_vectors[env, sensor], 0))
            store(orientation[env, sensor], 0, multiply(quaternion_at(orientation[env, sensor], 0), error))

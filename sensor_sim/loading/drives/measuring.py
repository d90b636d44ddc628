"""A drive's geometry, measured on the compiled model and then bent to the dimensions that its keys give."""

import dataclasses
import math
import warnings
from collections.abc import Iterator, Mapping

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.compute.spatial import Array
from sensor_sim.loading.drives.chassis import Chassis
from sensor_sim.loading.drives.guessing import guess_drive
from sensor_sim.loading.robot_plan import RobotPlan
from sensor_sim.model.drive import Drive, DriveOptions, Steering
from sensor_sim.model.options import JointOptions

_ALIGNED = 0.9
_SUSPICIOUS = 0.2  # the share by which a dimension from the robot's own files may differ from the model's
_OTHER_SIZE = 0.1
_HARMLESS_DEPTH = 0.02  # m
_CAR_LOCK = math.pi / 3  # rad, for steering that has no limits


def with_wheels(options: DriveOptions, chassis: Chassis) -> DriveOptions:
    """A drive that names no wheels gets those of the model, and the type that they make."""
    if options.driven:
        return options
    guess = guess_drive(chassis, has_rollers=True)
    if not guess.keys:
        cause = guess.doubt or "the model has no wheels that turn"
        raise ConfigError(f"drive: no wheels are named, and {cause}: name them, or set `type: none`")
    found = {key: value if key == "type" else tuple(value) for key, value in guess.keys.items()}
    return options.model_copy(update=found)


def measure_drive(
    model: mujoco.MjModel, root: int, plan: RobotPlan, options: DriveOptions, servos: dict[str, JointOptions]
) -> Drive:
    """`servos` are changed so that the drive's joints are held, and a steered robot's other wheels roll freely."""
    chassis = Chassis(model, root, plan.frame_prefix, plan.sdf)
    wanted, options = options, with_wheels(options, chassis)
    with errors_about("drive"):
        layout = _Layout(chassis, options)
        drive = layout.drive(plan, servos)
    doubts = [*_doubts_of_files(plan.options.drive or DriveOptions(), drive, layout)]
    if wanted.is_holonomic and not options.is_holonomic:
        doubts.append(f"it cannot move sideways on its wheels: its drive is {options.type}")
    if plan.urdf is not None and plan.options.xyz is not None and model.body_dofnum[root] == 6:
        depths = [chassis.depth_in_floor(chassis.wheel(chassis.hinge(name))) for name in options.driven]
        if sunk := [depth for depth in depths if depth > _HARMLESS_DEPTH]:
            doubts.append(f"a wheel starts {max(sunk):.2f} m deep in the floor, which may throw it over: raise its xyz")
    for doubt in doubts:  # A drive is measured again at each spawn, and `warnings_logged` logs each of these once.
        warnings.warn(f"robot {plan.name!r}: {doubt}", stacklevel=1)
    idle = [wheel.name for wheel in chassis.ground_wheels()] if options.steering else []
    for name in {*idle, *options.joints}:
        is_chosen = name in plan.options.joints and plan.options.joints[name].passive is not None and not plan.sdf
        if (servo := servos.get(plan.frame_prefix + name)) and not is_chosen:
            servos[plan.frame_prefix + name] = servo.model_copy(update={"passive": name not in options.joints})
    return drive


def _doubts_of_files(given: DriveOptions, drive: Drive, layout: "_Layout") -> Iterator[str]:
    """Where the robot's own files and its model disagree, and the parameter file has not chosen."""
    for key, (believed, measured) in layout.dimensions().items():
        if abs(believed / measured - 1) > _SUSPICIOUS and getattr(given, key) is None:
            yield (
                f"its files give its drive a {key} of {believed:.3g} m, but the model's is {measured:.3g} m:"
                f" set drive.{key} to choose"
            )
    if math.cos(drive.axle[2]) < -_ALIGNED and not (given.left or given.right):
        yield (
            "it drives along the -x of its root link, since its files name as `left` the wheels on that link's right:"
            f" to go along +x, set drive.left to {list(drive.options.right)} and drive.right to"
            f" {list(drive.options.left)}"
        )


class _Layout:
    """Places are x and y in the drive's frame, whose origin is the point that the robot turns about."""

    def __init__(self, chassis: Chassis, options: DriveOptions) -> None:
        self._chassis, self._options = chassis, options
        self._wheels = wheels = [chassis.wheel(chassis.hinge(name)) for name in options.driven]
        self._steering = [chassis.hinge(name) for name in options.steering]
        if options.wheel_radius is None and wheels[0].radius is None:
            raise ConfigError(f"{wheels[0].name!r} has no collision shape to measure: give wheel_radius")
        self._radius = options.wheel_radius or wheels[0].radius or 0.0
        hubs = np.array([wheel.hub for wheel in wheels])
        self._sides = np.repeat([1.0, -1.0, 0.0], [len(options.left), len(options.right), len(options.wheels)])
        self._origin, self._heading, self._track = hubs.mean(axis=0), 0.0, float(np.ptp(hubs[:, 1]))
        if options.left and options.right and options.type != "omni":
            left, right = hubs[self._sides > 0].mean(0), hubs[self._sides < 0].mean(0)
            self._origin, self._track = (left + right) / 2, float(np.linalg.norm(left - right))
            if not self._track or any(abs(wheel.axis @ (left - right)) < _ALIGNED * self._track for wheel in wheels):
                raise ConfigError("the wheels must turn about the line from the right ones to the left ones")
            self._heading = np.arctan2(right[0] - left[0], left[1] - right[1])
        elif options.type != "omni" and any(abs(wheel.axis[1]) < _ALIGNED for wheel in wheels):
            raise ConfigError(
                "the wheels must roll along the x of the root link, unless they are named as left and right"
            )
        cos, sin = math.cos(self._heading), math.sin(self._heading)
        self._axes = np.array([[cos, -sin], [sin, cos], [0.0, 0.0]])
        if self._steering:
            self._origin = self._steered_origin()
        self._hubs = self._place(hubs)
        self._wheelbase = float(np.ptp(self._hubs[:, 0]))
        if self._steering:
            self._kingpins = self._place(np.array([self._kingpin(joint) for joint in self._steering]))
            self._wheelbase = float(np.abs(self._kingpins[:, 0]).max())
            if np.abs(self._kingpins[:, 0]).min() < 1e-3:
                raise ConfigError("a steering joint must be ahead of the wheels that are not steered, or behind them")
        if options.type == "omni":
            self._track = 2 * float(np.linalg.norm(self._hubs, axis=1).mean())
        # What the believed x and y are, over the true ones.
        dimensions = (options.wheelbase, self._wheelbase), (options.wheel_separation, self._track)
        self._stretch = np.array([given / true if given and true > 1e-3 else 1.0 for given, true in dimensions])
        if options.type == "omni":
            self._stretch[0] = self._stretch[1]

    def dimensions(self) -> dict[str, tuple[float, float]]:
        """By key, the believed value and the true one. A skid-steered robot's track is often widened on purpose."""
        found = {"wheel_radius": (self._radius, self._wheels[0].radius or self._radius)}
        length, width = self._stretch * (self._wheelbase, self._track)
        if self._options.type == "mecanum":  # Only the sum matters, so the track answers for both.
            return found | {"wheel_separation": (length + width - self._wheelbase, self._track)}
        if self._steering:
            return found | {"wheelbase": (length, self._wheelbase)}
        is_skid_steered = self._options.type == "differential" and len(self._wheels) > 2
        return found if is_skid_steered else found | {"wheel_separation": (width, self._track)}

    def drive(self, plan: RobotPlan, servos: Mapping[str, JointOptions]) -> Drive:
        options, prefix = self._options, plan.frame_prefix
        believed, true = self._rims(self._stretch), self._rims(np.ones(2))
        if options.is_holonomic and np.linalg.svd(true / (1, 1, self._track or 1), compute_uv=False)[2:].sum() < 0.02:
            raise ConfigError(
                f"these wheels cannot move a robot in every direction as {options.type} wheels, and turn it"
            )
        distance = (self._wheels[0].radius or self._radius) / self._radius
        turn = distance * (
            self._stretch[0] if self._steering else np.abs(believed[:, 2]).sum() / np.abs(true[:, 2]).sum()
        )
        if options.type == "differential":  # Wheels on several axles skid in a turn, by what makes the least friction.
            turn /= 1 + np.mean(self._hubs[:, 0] ** 2) / (self._track / 2) ** 2
        # A small difference in size is an error that the drive does not know of, and a large one is by design.
        first = self._wheels[0].radius
        sizes = np.array([wheel.radius / first if wheel.radius and first else 1.0 for wheel in self._wheels])
        motion_to_wheels = believed / (self._radius * np.where(np.abs(sizes - 1) > _OTHER_SIZE, sizes, 1.0))[:, None]
        return Drive(
            options=options,
            wheels=tuple(prefix + wheel.name for wheel in self._wheels),
            twist_to_wheels=motion_to_wheels[:, ::2],
            lateral_to_wheels=motion_to_wheels[:, 1],
            wheel_radius=self._radius,
            wheel_separation=options.wheel_separation or self._track,
            axle=np.array([*self._origin[:2], self._heading]),
            tilt=self._chassis.tilt.as_quat(),
            steering=self._steering_geometry(prefix, servos, motion_to_wheels[:, 0]) if self._steering else None,
            scale_errors=(abs(distance - 1), float(abs(turn - 1))),
            odometry=plan.odometry_sensor,
        )

    def _place(self, in_root: Array) -> Array:
        return (in_root - self._origin) @ self._axes

    def _rims(self, stretch: Array) -> Array:
        """(wheels, 3): the speed of each rim for each of forward, lateral and angular velocity."""
        rolling = np.array([wheel.rolling for wheel in self._wheels]) @ self._axes
        x, y = (self._hubs * stretch).T
        if not self._options.is_holonomic:
            if self._options.type == "differential":
                y = self._sides * self._track * stretch[1] / 2
            return np.sign(rolling[:, :1]) * np.column_stack([np.ones_like(y), np.zeros_like(y), -y])
        # A wheel slides freely across its roller, and so it only fixes its hub's velocity along that.
        grip = (
            np.array([wheel.rolling if wheel.roller is None else wheel.roller for wheel in self._wheels]) @ self._axes
        )
        grip /= (grip * rolling).sum(axis=1, keepdims=True)
        return np.column_stack([grip, x * grip[:, 1] - y * grip[:, 0]])

    def _kingpin(self, joint: int) -> Array:
        """A joint that others mimic steers for the middle of them all."""
        chassis = self._chassis
        joints, wheels = (joint, *chassis.followers(joint)), (*chassis.ground_wheels(), *self._wheels)
        carrying = {wheel.pivot: chassis.kingpin(wheel) for wheel in wheels if wheel.pivot in joints}
        if not carrying:
            raise ConfigError(f"steering: {chassis.names[joint]!r} is no upright hinge that carries a wheel")
        return np.mean(list(carrying.values()), axis=0)

    def _steered_origin(self) -> Array:
        """The middle of the wheels that are not steered, whether or not they are driven."""
        fixed = [wheel.hub for wheel in self._chassis.ground_wheels() or self._wheels if wheel.pivot is None]
        return np.mean(fixed or [self._kingpin(joint) for joint in self._steering], axis=0)

    def _steering_geometry(self, prefix: str, servos: Mapping[str, JointOptions], turns_per_metre: Array) -> Steering:
        chassis, options, model = self._chassis, self._options, self._chassis.model
        pivots = self._place(np.array([chassis.kingpin(wheel) for wheel in self._wheels]))
        steering = Steering(
            joints=tuple(prefix + name for name in options.steering),
            signs=np.sign([chassis.axis(joint)[2] for joint in self._steering]),
            kingpins=self._kingpins * self._stretch,
            wheelbase=self._wheelbase * self._stretch[0],
            max_angle=0.0,
            max_rate=0.0,
            pivots=pivots * self._stretch,
            is_steered=np.array([wheel.pivot is not None for wheel in self._wheels]),
            offsets=(self._hubs - pivots)[:, 1] * self._stretch[1],
            turns_per_metre=turns_per_metre,
        )
        is_limited = [not chassis.is_endless(joint) for joint in self._steering]
        ranges = np.where(is_limited, model.jnt_range[self._steering].T, [[-math.inf], [math.inf]])
        allowed = float(np.abs(steering.angles(ranges.clip(-math.pi * 0.99, math.pi * 0.99))).min())
        is_tricycle = len(self._steering) == 1 and not chassis.followers(self._steering[0])
        by_default = math.pi / 2 if any(is_limited) or is_tricycle else _CAR_LOCK
        max_angle = min(allowed, options.max_steering_angle or by_default, math.pi / 2)
        # The inner wheel turns faster than the middle one, and must keep up with it.
        angles = np.linspace(-max_angle, max_angle, 65)
        gains = np.abs(np.diff(steering.joint_angles(angles), axis=0)).max(axis=0) / (angles[1] - angles[0] or 1.0)
        rates = [servos.get(name, JointOptions()).max_velocity or math.inf for name in steering.joints]
        max_rate = min(
            options.max_steering_rate, *(rate / (gain or 1.0) for rate, gain in zip(rates, gains, strict=True))
        )
        return dataclasses.replace(steering, max_angle=max_angle, max_rate=max_rate)

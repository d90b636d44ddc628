"""The drive controllers of ros2_control, as keys of `drive`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sensor_sim.base.errors import ConfigError
from sensor_sim.model.entities import Controller

Keys = dict[str, Any]

_FLAG = TypeAdapter(bool)


class _Parameters:
    def __init__(self, controller: Controller) -> None:
        self._values = controller.parameters

    def number(self, *names: str, default: float = 0.0) -> float:
        """The first that is set. ros2_control writes NaN, and sometimes 0, for one that is not."""
        return next((value for name in names if (value := self.given(name))), default)

    def given(self, name: str) -> float | None:
        try:
            value = float(self._values.get(name, math.nan))
        except (TypeError, ValueError):
            raise ConfigError(f"{name} is {self._values[name]!r}, which is no number") from None
        return value if math.isfinite(value) else None

    def limit(self, axis: str, name: str) -> float | None:
        is_on = self.flag(f"{axis}.has_{name.partition('_')[2]}_limits", True)
        return self.given(f"{axis}.{name}") if is_on else None

    def joints(self, *names: str) -> list[str]:
        values = (self._values.get(name) or [] for name in names)
        return [str(joint) for value in values for joint in (value if isinstance(value, list) else [value])]

    def flag(self, name: str, default: bool) -> bool:
        try:
            return _FLAG.validate_python(self._values.get(name, default))
        except ValidationError:
            raise ConfigError(f"{name} is {self._values[name]!r}, which is neither true nor false") from None


def drive_controllers(controllers: Sequence[Controller]) -> list[Controller]:
    return [each for each in controllers if each.type.rpartition("/")[2] in _READERS]


def controller_keys(controller: Controller) -> Keys:
    parameters = _Parameters(controller)
    keys = {
        "max_linear_velocity": parameters.limit("linear.x", "max_velocity"),
        "max_lateral_velocity": parameters.limit("linear.y", "max_velocity"),
        "max_angular_velocity": parameters.limit("angular.z", "max_velocity"),
        "max_acceleration": parameters.limit("linear.x", "max_acceleration"),
        "max_angular_acceleration": parameters.limit("angular.z", "max_acceleration"),
        "timeout": parameters.number("cmd_vel_timeout", "reference_timeout"),
    }
    keys |= _READERS[controller.type.rpartition("/")[2]](parameters)
    keys = {key: value for key, value in keys.items() if value}
    lowest = parameters.limit("linear.x", "min_velocity")
    if lowest is not None and lowest <= 0 and -lowest != keys.get("max_linear_velocity"):
        keys["max_reverse_velocity"] = abs(lowest)
    return keys | ({"timeout": 0.0} if parameters.given("cmd_vel_timeout") == 0 else {})


def unheeded_parameters(controller: Controller) -> list[str]:
    """Those that would make the real controller move otherwise than our drive does."""
    parameters, found = _Parameters(controller), []
    for axis in ("linear.x", "linear.y", "angular.z", "traction", "steering"):
        found += [f"{axis}.{name}" for name in ("max_jerk", "min_jerk") if parameters.limit(axis, name)]
        for quantity, others in (
            ("acceleration", ("min_acceleration", "max_deceleration")),
            ("velocity", ("min_velocity",) if axis in ("linear.y", "angular.z") else ()),
        ):
            if most := parameters.limit(axis, f"max_{quantity}"):
                found += [
                    f"{axis}.{name}" for name in others if abs(parameters.number(f"{axis}.{name}")) not in (0, most)
                ]
    found += [name for name in ("linear.y.max_acceleration", "steering.max_acceleration") if parameters.number(name)]
    multipliers = [f"{side}_wheel_radius_multiplier" for side in ("left", "right")]
    if len({parameters.number(name, default=1.0) for name in multipliers}) > 1:
        found += multipliers
    return found


def odometry_keys(controller: Controller) -> tuple[float, str]:
    """The rate and the frame of its odometry; 0 and empty where it does not say."""
    return _Parameters(controller).number("publish_rate"), str(controller.parameters.get("odom_frame_id", ""))


def _differential(parameters: _Parameters) -> Keys:
    multipliers = [parameters.number(f"{side}_wheel_radius_multiplier", default=1.0) for side in ("left", "right")]
    widening = parameters.number("wheel_separation_multiplier", default=1.0)
    return {
        "type": "differential",
        "left": parameters.joints("left_wheel_names"),
        "right": parameters.joints("right_wheel_names"),
        "wheel_radius": parameters.number("wheel_radius") * sum(multipliers) / 2,
        "wheel_separation": parameters.number("wheel_separation") * widening,
    }


def _mecanum(parameters: _Parameters) -> Keys:
    # Only the sum of the track and the wheelbase matters to a mecanum drive, and the controller has half of that.
    half_sum = parameters.number("kinematics.sum_of_robot_center_projection_on_X_Y_axis")
    sides = {
        side: parameters.joints(*(f"{end}_{side}_wheel_command_joint_name" for end in ("front", "rear")))
        for side in ("left", "right")
    }
    radius = parameters.number("kinematics.wheels_radius")
    return {"type": "mecanum", "wheel_radius": radius, "wheel_separation": half_sum, "wheelbase": half_sum, **sides}


def _omni(parameters: _Parameters) -> Keys:
    return {
        "type": "omni",
        "wheels": parameters.joints("wheel_names"),
        "wheel_radius": parameters.number("wheel_radius"),
        "wheel_separation": 2 * parameters.number("robot_radius"),
    }


def _steered(parameters: _Parameters) -> Keys:
    """Files list the two sides in either order, so the model says which is which."""
    steered, driven = ("front", "rear") if parameters.flag("front_steering", True) else ("rear", "front")
    radii = (f"{end}_{word}_radius" for end in ("traction", driven) for word in ("wheels", "wheel"))
    return {
        "type": "ackermann",
        "wheels": parameters.joints("traction_joints_names") or parameters.joints(f"{driven}_wheels_names"),
        "steering": parameters.joints("steering_joints_names") or parameters.joints(f"{steered}_wheels_names"),
        "wheel_radius": parameters.number(*radii),
        "wheel_separation": parameters.number("traction_track_width", f"{driven}_wheel_track", "wheel_track"),
        "wheelbase": parameters.number("wheelbase"),
    }


def _tricycle(parameters: _Parameters) -> Keys:
    """Its limits of traction are the wheel's, in radians."""
    radius = parameters.number("wheel_radius")
    return {
        "type": "ackermann",
        "wheels": parameters.joints("traction_joint_name"),
        "steering": parameters.joints("steering_joint_name"),
        "wheel_radius": radius,
        "wheelbase": parameters.number("wheelbase"),
        "max_linear_velocity": radius * parameters.number("traction.max_velocity"),
        "max_acceleration": radius * parameters.number("traction.max_acceleration"),
        "max_steering_angle": parameters.number("steering.max_position"),
        "max_steering_rate": parameters.number("steering.max_velocity"),
        "timeout": parameters.number("cmd_vel_timeout") / 1000,
    }


_READERS: dict[str, Callable[[_Parameters], Keys]] = {  # by the controller's class
    "DiffDriveController": _differential,
    "MecanumDriveController": _mecanum,
    "OmniWheelDriveController": _omni,
    "AckermannSteeringController": _steered,
    "BicycleSteeringController": _steered,
    "TricycleSteeringController": _steered,
    "TricycleController": _tricycle,
}

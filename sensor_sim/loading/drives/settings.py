"""A robot's `drive` section, over what its Gazebo plug-in or its controllers file says."""

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

from sensor_sim.base.errors import ConfigError, errors_about, unknown_name
from sensor_sim.base.options import validate
from sensor_sim.loading.drives.controllers import controller_keys, drive_controllers, unheeded_parameters
from sensor_sim.loading.gazebo.drives import (
    drive_plugin,
    has_differential_plugin,
    plugin_keys,
    slides_on_floor,
    steers_by_angle,
)
from sensor_sim.loading.gazebo.tags import Tags
from sensor_sim.model.drive import MOST_DRIVE_JOINTS, DriveOptions
from sensor_sim.model.entities import Controller

_WHEEL_KEYS = ("left", "right", "wheels")
_JOINT_KEYS = (*_WHEEL_KEYS, "steering")


def plan_drive(
    section: DriveOptions | None, urdf: Element | None, controllers: Sequence[Controller], warnings: list[str]
) -> DriveOptions | None:
    """With its `type`. A holonomic one may name no wheels, which the model then shows."""
    given = section.model_dump(exclude_unset=True, exclude_none=True) if section else {}
    given = {key: value for key, value in given.items() if value != ()}
    if given.get("type") == "none":
        return None
    names_wheels = not given.keys().isdisjoint(_WHEEL_KEYS)
    imported = _imported(urdf, controllers, warnings, names_wheels)
    if not (section or imported):
        return None
    theirs = imported.get("type")
    kind = given.get("type") or ("differential" if names_wheels else theirs) or "differential"
    if theirs not in (None, kind):
        if "type" not in given:
            warnings.append(
                f"its own files describe no differential drive, but `drive` names wheels and no type, which makes one."
                f" For their {theirs} drive, take `left` and `right` out of `drive`"
            )
        imported = {key: value for key, value in imported.items() if key == "topic" and "type" in given}
    elif "wheels" in given or ("wheels" in imported and names_wheels):
        imported = {key: value for key, value in imported.items() if key not in _WHEEL_KEYS}
    drive = validate(DriveOptions, imported | given | {"type": kind}, "drive")
    with errors_about("drive"):
        _check(drive)
    if drive.steering and drive.angular_is_steering_angle is None and urdf is not None and steers_by_angle(urdf):
        warnings.append(
            "its plug-in takes cmd_vel's angular.z for the steering angle, but here that is the turn rate:"
            " set drive.angular_is_steering_angle to true or false"
        )
    return drive


def _imported(
    urdf: Element | None, controllers: Sequence[Controller], warnings: list[str], is_overridden: bool
) -> dict[str, Any]:
    """The keys of the plug-in or else of a controller. Where `is_overridden`, their joints need not exist."""
    joints = set() if urdf is None else {joint.get("name", "") for joint in urdf.iterfind("joint")}
    plugin, found = None if urdf is None else drive_plugin(urdf), drive_controllers(controllers)
    if urdf is not None and plugin is not None and has_differential_plugin(urdf):
        return plugin_keys(Tags(plugin))
    if plugin is None and not found:
        return {}
    source = f"its controller {found[0].name!r}" if plugin is None else "its drive plug-in"
    try:
        keys = _from_controllers(found, joints, warnings) if plugin is None else plugin_keys(Tags(plugin))
        drive = validate(DriveOptions, keys)
        if not is_overridden:
            _check(drive)
        if not is_overridden and urdf is not None:
            if unknown := set(drive.joints) - joints:
                raise ConfigError(unknown_name("joint", min(unknown), joints))
            if slides_on_floor(urdf) and len(urdf.findall("joint[@type='continuous']")) < 2:
                raise ConfigError("a robot moves by its wheels here, and it has none that turn")
    except ConfigError as error:
        warnings.append(f"{source} {'is left out' if is_overridden else 'gives it no drive'}: {error}")
        return {}
    return keys


def _from_controllers(controllers: Sequence[Controller], joints: set[str], warnings: list[str]) -> dict[str, Any]:
    first, *others = controllers
    if others:
        warnings.append(f"a robot has one drive, which is its controller {first.name!r}, and not {others[0].name!r}")
    keys = controller_keys(first)
    if unheeded := unheeded_parameters(first):
        warnings.append(f"these parameters of its controller {first.name!r} do nothing: {', '.join(unheeded)}")
    for key in keys.keys() & _JOINT_KEYS:  # A chained controller names a joint as CONTROLLER/JOINT.
        keys[key] = [name if name in (joints or [name]) else name.rpartition("/")[2] for name in keys[key]]
    return keys


def _check(drive: DriveOptions) -> None:
    if drive.steering and drive.type != "ackermann":
        raise ConfigError(f"a {drive.type} drive has no steering: set `type: ackermann`")
    if drive.angular_is_steering_angle and not drive.steering:
        raise ConfigError("angular_is_steering_angle needs `steering`")
    if drive.type == "differential":
        if drive.wheels or not (drive.left and drive.right) or set(drive.left) & set(drive.right):
            raise ConfigError("left and right must each name the wheel joints of their own side")
        return
    if drive.type == "ackermann" and not (drive.steering and drive.driven):
        raise ConfigError(
            "name the joints that steer as `steering`, and the driven wheels as left and right, or wheels"
        )
    if repeated := [name for name in drive.joints if drive.joints.count(name) > 1]:
        raise ConfigError(f"the joint {repeated[0]!r} is named twice")
    if len(drive.joints) > MOST_DRIVE_JOINTS:
        raise ConfigError(f"it has {len(drive.joints)} joints, and the most is {MOST_DRIVE_JOINTS}")

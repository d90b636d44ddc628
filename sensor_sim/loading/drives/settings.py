"""A robot's `drive` section, over what its Gazebo plug-in or its controllers file says."""

from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

from sensor_sim.base.errors import ConfigError, errors_about, unknown_name
from sensor_sim.base.options import validate
from sensor_sim.loading.drives.controllers import controller_keys, drive_controllers, unheeded_parameters
from sensor_sim.loading.gazebo.drives import drive_plugin, plugin_keys, slides_on_floor, steers_by_angle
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
    joints = None if urdf is None else {joint.get("name", ""): joint for joint in urdf.iterfind("joint")}
    if urdf is not None and (plugin := drive_plugin(urdf)) is not None:
        source, keys = "its drive plug-in", plugin_keys(Tags(plugin))
        if keys["type"] == "differential" or is_overridden:
            return keys
        if slides_on_floor(urdf) and len(urdf.findall("joint[@type='continuous']")) < 2:
            warnings.append(f"{source} is left out: a robot moves by its wheels here, and it has none that turn")
            return {}
    elif found := drive_controllers(controllers):
        source = f"its controller {found[0].name!r}"
        if len(found) > 1:
            warnings.append(f"a robot has one drive, which is {source}, and not {found[1].name!r}")
        try:
            keys, unheeded = controller_keys(found[0]), unheeded_parameters(found[0])
        except ConfigError as error:
            warnings.append(f"{source} gives it no drive: {error}")
            return {}
        if unheeded:
            warnings.append(f"these parameters of {source} do nothing: {', '.join(unheeded)}")
        for key in keys.keys() & _JOINT_KEYS:  # A chained controller names a joint as CONTROLLER/JOINT.
            keys[key] = [name if name in (joints or [name]) else name.rpartition("/")[2] for name in keys[key]]
    else:
        return {}
    try:
        if not is_overridden:
            _check(validate(DriveOptions, keys))
        named = (name for key in _JOINT_KEYS for name in keys.get(key, ()))
        if not is_overridden and joints is not None and (unknown := set(named) - joints.keys()):
            raise ConfigError(unknown_name("joint", min(unknown), joints))
    except ConfigError as error:
        warnings.append(f"{source} gives it no drive: {error}")
        return {}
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

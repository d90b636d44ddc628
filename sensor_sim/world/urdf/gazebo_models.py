"""Each kind of Gazebo sensor as the keys of ours. The topics are those of its ROS plug-in or, with none, of Gazebo."""

from collections.abc import Callable

from sensor_sim.world.urdf.gazebo_cameras import CAMERAS
from sensor_sim.world.urdf.gazebo_keys import Keys, axis_noises, error_keys, main_topic, plugin_noise
from sensor_sim.world.urdf.gazebo_lidars import LIDARS
from sensor_sim.world.urdf.gazebo_tags import Tags


def _imu(sensor: Tags, plugin: Tags) -> Keys:
    imu, keys = sensor.section("imu"), {"type": "imu", "topics": {"data": main_topic(sensor, plugin)}}
    imu.accept_if("noise/type", "gaussian")
    imu.accept_if("orientation_reference_frame/localization", "enu")
    plugin.accept_if("initial_orientation_as_reference", "false", "0")
    for section, tag, old_tag in (
        ("gyroscope", "angular_velocity", "rate"),
        ("accelerometer", "linear_acceleration", "accel"),
    ):
        errors = error_keys(*axis_noises(imu.section(tag))) or error_keys(imu.section(f"noise/{old_tag}"))
        keys[section] = errors or plugin_noise(plugin)
    return keys | {"orientation": imu.text("enable_orientation").lower() not in ("false", "0")}


def _force_torque(sensor: Tags, plugin: Tags) -> Keys:
    settings = sensor.section("force_torque")
    settings.accept_if("measure_direction", "child_to_parent")
    settings.accept_if("frame", "child", "sensor")
    # The torque is about the joint whatever the <pose>, which turns the axes only if <frame> says so.
    in_sensor_axes = (settings.section("frame").element.text or "").strip() == "sensor"
    keys = {"type": "force_torque", "xyz": [0, 0, 0], "topics": {"wrench": main_topic(sensor, plugin, "wrench")}}
    errors = {
        name: error_keys(*axis_noises(settings.section(name))) or plugin_noise(plugin) for name in ("force", "torque")
    }
    return keys | errors | ({} if in_sensor_axes else {"rpy": [0, 0, 0]})


def _contact(sensor: Tags, plugin: Tags) -> Keys:
    sensor.accept("contact/collision")  # all of the link's shapes feel
    topic = main_topic(sensor, plugin, "bumper_states") or sensor.text("contact/topic").strip("/")
    return {"type": "contact", "topics": {"contact": topic}}


def _gnss(sensor: Tags, plugin: Tags) -> Keys:
    position = sensor.section("navsat/position_sensing", "gps/position_sensing")
    noises = (position.section(f"{direction}/noise") for direction in ("horizontal", "horizontal", "vertical"))
    return {"type": "gnss", "topics": {"fix": main_topic(sensor, plugin)}, **error_keys(*noises)}


MODELS: dict[str, Callable[[Tags, Tags], Keys]] = {
    **CAMERAS,
    **LIDARS,
    **dict.fromkeys(("navsat", "gps"), _gnss),
    "imu": _imu,
    "force_torque": _force_torque,
    "contact": _contact,
}
"""By Gazebo's type: the keys, from the <sensor> and its ROS <plugin>. An empty topic means our own default."""

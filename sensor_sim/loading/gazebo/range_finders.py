"""Gazebo's sonars, and its ray sensors that publish one range, as the keys of our `range`."""

import math

from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import compose, pose_from_rpy
from sensor_sim.loading.gazebo.frames import mount_keys
from sensor_sim.loading.gazebo.keys import Keys, main_topic, plugin_noise
from sensor_sim.loading.gazebo.tags import Tags
from sensor_sim.loading.gazebo.unread import plugin_file

_ROS_1_TOPICS = {"gazeborosrange": "range", "gazeborossonar": "sonar"}  # The keys are parts of plug-ins' file names.
_RANGE_TYPES = ("sensor_msgs/range", "sensor_msgs/msg/range")
_LIDAR_KEYS = ("rings", "columns", "elevation_deg", "azimuth_deg", "rolling", "organized", "middle_ring_scan")
_ALONG_MINUS_Z = pose_from_rpy((0, 0, 0), (0, math.pi / 2, 0))


def plugin_range_keys(sensor: Tags, plugin: Tags, lidar: Keys) -> Keys | None:
    """The `radiation` and `topics` of a ray sensor whose plug-in publishes a Range; None for any other."""
    topic = next((topic for part, topic in _ROS_1_TOPICS.items() if part in plugin_file(plugin)), None)
    if topic is None and (plugin.section("output_type").element.text or "").strip().lower() not in _RANGE_TYPES:
        return None
    plugin.accept_if("output_type", *_RANGE_TYPES)
    # ROS 1's <fov> only fills in the message, where we give the angle that the rays span.
    span = math.radians(max(high - low for low, high in fans(lidar)))
    plugin.accept_if("fov", *(f"{span:.{digits}f}" for digits in range(1, 8)))
    radiation = plugin.choice("radiation", "ultrasound", "infrared") if topic else "infrared"
    radiation = plugin.choice("radiation_type", radiation, "ultrasound", "infrared")
    return {"radiation": radiation, "topics": {"range": main_topic(sensor, plugin, topic or "~/out")}}


def fans(lidar: Keys) -> list[list[float]]:
    """The least and greatest azimuth and elevation of its rays [°]."""
    counted = ("azimuth_deg", "columns"), ("elevation_deg", "rings")
    return [lidar[angles] if lidar[count] > 1 else [sum(lidar[angles]) / 2] * 2 for angles, count in counted]


def from_lidar_keys(lidar: Keys) -> Keys:
    """With a cone that is as wide and as high as the fan of rays."""
    kept = {key: value for key, value in lidar.items() if key not in _LIDAR_KEYS}
    return kept | {"type": "range", "field_of_view_deg": [high - low for low, high in fans(lidar)]}


def sonar_keys(sensor: Tags, plugin: Tags, mount: Keys) -> Keys:
    """Gazebo's cone lies along -z, from the sensor to a base of that radius, as long as from <min> to <max>."""
    sonar = sensor.section("sonar")
    least, most = sonar.number("min"), sonar.number("max", default=1.0)
    if least >= most:
        raise ConfigError(f"<min> is {least:g}, which is not below <max>, {most:g}")
    is_sphere = sonar.choice("geometry", "cone", "sphere") == "sphere"
    cone_deg = 2 * math.degrees(math.atan(sonar.number("radius", default=0.5) / (most - least)))
    return {
        "type": "range",
        "field_of_view_deg": 360 if is_sphere else cone_deg,
        "min_range": least,
        "max_range": most,
        "topics": {"range": main_topic(sensor, plugin)},
        **mount_keys(compose(pose_from_rpy(**mount), _ALONG_MINUS_Z)),
        **plugin_noise(plugin),
    }

"""Gazebo's ray sensors as the keys of our LiDAR."""

import math

from sensor_sim.loading.gazebo.extensions import plain
from sensor_sim.loading.gazebo.keys import Keys, error_keys, main_topic
from sensor_sim.loading.gazebo.sight import accept_full_visibility, range_limit
from sensor_sim.loading.gazebo.tags import Tags

_CLOUD_PLUGINS = ("raysensor", "velodyne", "blocklaser")  # parts of the file names of those that default to a cloud


def lidar_keys(sensor: Tags, plugin: Tags) -> Keys:
    lidar = sensor.section("lidar", "ray")
    lidar.accept("range/resolution")  # Gazebo stores it, and never rounds a range to it
    accept_full_visibility(lidar)
    columns, azimuths = _fan(lidar.section("scan/horizontal"), 640)
    rings, elevations = _fan(lidar.section("scan/vertical"), 1)
    if rings == 1 and sensor.element.get("type", "").startswith("gpu"):  # a rendered lone ring is at the least angle
        elevations = elevations[:1] * 2
    keys = {
        "type": "lidar",
        "rings": rings,
        "columns": columns,
        "elevation_deg": [min(max(angle, -90), 90) for angle in elevations],  # 1.571 rad is a little over 90°
        "azimuth_deg": azimuths,
        "rolling": False,
        **_ranges(lidar, plugin),
        **_errors(lidar, plugin),
        "topics": _topics(sensor, plugin, rings),
    }
    if plugin.text("organize_cloud").lower() in ("true", "1"):
        keys["organized"] = True
    return keys | ({"middle_ring_scan": True} if rings > 1 and "scan" in keys["topics"] else {})


def _fan(scan: Tags, default_samples: int) -> tuple[int, list[float]]:
    """The number of rays, and the angles that they span [°]."""
    count = scan.number("samples", default=default_samples) * (scan.number("resolution") or 1)
    low, high = sorted(math.degrees(scan.number(end)) for end in ("min_angle", "max_angle"))
    return max(int(min(count, 1e9) + 1e-9), int(count > 0)), [low, low + min(high - low, 360)]


def _ranges(lidar: Tags, plugin: Tags) -> Keys:
    """A plug-in may narrow the sensor's."""
    least, most = max(lidar.number("range/min"), plugin.number("min_range")), lidar.number("range/max", default=100)
    if least < (plugins_most := range_limit(plugin, "max_range", default=most)) < most:
        most = plugins_most
    return {"min_range": least, "max_range": most}


def _errors(lidar: Tags, plugin: Tags) -> Keys:
    """A plug-in adds its noise to the sensor's."""
    errors = error_keys(lidar.section("noise"))
    if added := plugin.number("gaussian_noise"):
        errors["noise"] = [math.hypot(added, *errors.get("noise", ()))]
    return errors


def _topics(sensor: Tags, plugin: Tags, rings: int) -> dict[str, str]:
    """Gazebo publishes a scan and a cloud; a plug-in of Gazebo Classic only one of them."""
    topic = main_topic(sensor, plugin)
    if not plugin:
        return {"scan": topic, "points": topic and f"{topic}/points"}
    if asked := (plugin.section("output_type").element.text or "").strip():
        is_scan = "LaserScan" in asked or (rings == 1 and "PointCloud" not in asked)
    else:
        is_scan = rings == 1 and not any(part in plain(plugin.element.get("filename", "")) for part in _CLOUD_PLUGINS)
    published = "laserscan" if is_scan else "pointcloud2"
    plugin.accept_if("output_type", f"sensor_msgs/{published}", f"sensor_msgs/msg/{published}")
    return {"scan" if is_scan else "points": topic}


LIDARS = dict.fromkeys(("lidar", "gpu_lidar", "ray", "gpu_ray"), lidar_keys)

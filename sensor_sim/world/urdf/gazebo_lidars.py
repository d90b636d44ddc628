"""Gazebo's ray sensors as the keys of our LiDAR."""

import math

from sensor_sim.world.urdf.gazebo_keys import Keys, error_keys, main_topic, plugin_noise
from sensor_sim.world.urdf.gazebo_tags import Tags


def _fan(scan: Tags, default_samples: int) -> tuple[int, list[float]]:
    """The number of rays, and the angles that they span [°]."""
    count = scan.number("samples", default=default_samples) * (scan.number("resolution") or 1)
    low, high = sorted(math.degrees(scan.number(end)) for end in ("min_angle", "max_angle"))
    return round(min(count, 1e9)), [low, low + min(high - low, 360)]


def lidar_keys(sensor: Tags, plugin: Tags) -> Keys:
    lidar = sensor.section("lidar", "ray")
    columns, azimuths = _fan(lidar.section("scan/horizontal"), 640)
    rings, elevations = _fan(lidar.section("scan/vertical"), 1)
    keys = {
        "type": "lidar",
        "rings": rings,
        "columns": columns,
        "elevation_deg": elevations,
        "azimuth_deg": azimuths,
        "min_range": max(lidar.number("range/min"), plugin.number("min_range")),
        "max_range": lidar.number("range/max", default=100),
        "quantization": lidar.number("range/resolution"),
        "rolling": False,
    }
    topic = main_topic(sensor, plugin)
    is_scan = rings == 1 and "PointCloud" not in (plugin.section("output_type").element.text or "")
    published = "laserscan" if is_scan else "pointcloud2"
    plugin.accept_if("output_type", f"sensor_msgs/{published}", f"sensor_msgs/msg/{published}")
    if not plugin:
        topics = {"scan": topic, "points": topic and f"{topic}/points"}
    else:
        topics = {"scan" if is_scan else "points": topic}
    return keys | (error_keys(lidar.section("noise")) or plugin_noise(plugin)) | {"topics": topics}


LIDARS = dict.fromkeys(("lidar", "gpu_lidar", "ray", "gpu_ray"), lidar_keys)

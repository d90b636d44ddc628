"""Each kind of Gazebo sensor as the keys of ours. The topics are those of its ROS plug-in or, with none, of Gazebo."""

import math
import posixpath
from collections.abc import Callable
from typing import Any

from sensor_sim.errors import ConfigError
from sensor_sim.world.urdf.gazebo import remapped
from sensor_sim.world.urdf.gazebo_tags import Tags

Keys = dict[str, Any]

_COLOR_ENCODINGS = {"r8g8b8": "rgb8", "rgb_int8": "rgb8", "b8g8r8": "bgr8", "bgr_int8": "bgr8"}
_COLOR_ENCODINGS |= {"l8": "mono8", "l_int8": "mono8"}
# For each output, its name in Gazebo Classic's ROS 2 plug-in, and the tag that names it in the ROS 1 plug-in.
_CLASSIC_CAMERA_TOPICS = {
    "color/image_raw": ("image_raw", "image_topic_name"),
    "color/camera_info": ("camera_info", "camera_info_topic_name"),
    "depth/image_raw": ("depth/image_raw", "depth_image_topic_name"),
    "depth/camera_info": ("depth/camera_info", "depth_image_camera_info_topic_name"),
    "points": ("points", "point_cloud_topic_name"),
}


def _errors(noise: Tags, unit: float = 1.0) -> dict[str, float]:
    """Gazebo's deviation is per sample, as our `noise` is."""
    if (noise.text("type") or noise.element.get("type")) == "none":
        noise.accept_whole()
        noise = noise.section()
    return {
        "noise": unit * noise.number("stddev"),
        "bias": unit * (noise.number("mean") + noise.number("bias_mean")),
        "bias_sigma": unit * noise.number("bias_stddev"),
        "random_walk": unit * noise.number("dynamic_bias_stddev"),
        "quantization": unit * noise.number("precision"),
    }


def _error_keys(*noises: Tags, unit: float = 1.0) -> Keys:
    """Those that are not zero, from one <noise> for each channel."""
    channels = [_errors(noise, unit) for noise in noises]
    return {key: [each[key] for each in channels] for key in channels[0] if any(each[key] for each in channels)}


def _axes(quantity: Tags) -> list[Tags]:
    return [quantity.section(f"{axis}/noise") for axis in "xyz"]


def _plugin_noise(plugin: Tags) -> Keys:
    return {"noise": noise} if (noise := plugin.number("gaussian_noise")) else {}


def _topic(sensor: Tags, plugin: Tags, classic_default: str = "~/out") -> str:
    own = sensor.text("topic").strip("/")
    return (
        remapped(plugin.element, plugin.text("topic_name", "bumper_topic_name") or classic_default) if plugin else own
    )


def _imu(sensor: Tags, plugin: Tags) -> Keys:
    imu, keys = sensor.section("imu"), {"type": "imu", "topics": {"data": _topic(sensor, plugin)}}
    imu.accept_if("noise/type", "gaussian")
    imu.accept_if("orientation_reference_frame/localization", "enu")
    plugin.accept_if("initial_orientation_as_reference", "false", "0")
    for section, tag, old_tag in (
        ("gyroscope", "angular_velocity", "rate"),
        ("accelerometer", "linear_acceleration", "accel"),
    ):
        errors = _error_keys(*_axes(imu.section(tag))) or _error_keys(imu.section(f"noise/{old_tag}"))
        keys[section] = errors or _plugin_noise(plugin)
    return keys | {"orientation": imu.text("enable_orientation").lower() not in ("false", "0")}


def _force_torque(sensor: Tags, plugin: Tags) -> Keys:
    settings = sensor.section("force_torque")
    settings.accept_if("measure_direction", "child_to_parent")
    settings.accept_if("frame", "child", "sensor")
    # The torque is about the joint whatever the <pose>, which turns the axes only if <frame> says so.
    in_sensor_axes = (settings.section("frame").element.text or "").strip() == "sensor"
    keys = {"type": "force_torque", "xyz": [0, 0, 0], "topics": {"wrench": _topic(sensor, plugin, "wrench")}}
    errors = {
        name: _error_keys(*_axes(settings.section(name))) or _plugin_noise(plugin) for name in ("force", "torque")
    }
    return keys | errors | ({} if in_sensor_axes else {"rpy": [0, 0, 0]})


def _contact(sensor: Tags, plugin: Tags) -> Keys:
    sensor.accept("contact/collision")  # all of the link's shapes feel
    topic = _topic(sensor, plugin, "bumper_states") or sensor.text("contact/topic").strip("/")
    return {"type": "contact", "topics": {"contact": topic}}


def _gnss(sensor: Tags, plugin: Tags) -> Keys:
    position = sensor.section("navsat/position_sensing", "gps/position_sensing")
    noises = (position.section(f"{direction}/noise") for direction in ("horizontal", "horizontal", "vertical"))
    return {"type": "gnss", "topics": {"fix": _topic(sensor, plugin)}, **_error_keys(*noises)}


def _fan(scan: Tags, default_samples: int) -> tuple[int, list[float]]:
    """The number of rays, and the angles that they span [°]."""
    count = scan.number("samples", default=default_samples) * (scan.number("resolution") or 1)
    low, high = sorted(math.degrees(scan.number(end)) for end in ("min_angle", "max_angle"))
    return round(min(count, 1e9)), [low, low + min(high - low, 360)]


def _lidar(sensor: Tags, plugin: Tags) -> Keys:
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
    topic = _topic(sensor, plugin)
    is_scan = rings == 1 and "PointCloud" not in (plugin.section("output_type").element.text or "")
    published = "laserscan" if is_scan else "pointcloud2"
    plugin.accept_if("output_type", f"sensor_msgs/{published}", f"sensor_msgs/msg/{published}")
    if not plugin:
        topics = {"scan": topic, "points": topic and f"{topic}/points"}
    else:
        topics = {"scan" if is_scan else "points": topic}
    return keys | (_error_keys(lidar.section("noise")) or _plugin_noise(plugin)) | {"topics": topics}


def _camera(sensor: Tags, plugin: Tags) -> Keys:
    camera, kind = sensor.section("camera"), sensor.element.get("type", "")
    has_depth = kind != "camera"
    has_color = "depth" not in kind or bool(plugin)
    keys: Keys = {
        "type": "camera",
        "channels": ["color"] * has_color + ["depth", "points"] * has_depth,
        "near": max(camera.number("clip/near", default=0.1), 1e-3),
        "far": camera.number("clip/far", default=100),
        "topics": _classic_camera_topics(sensor, plugin) if plugin else _camera_topics(sensor, has_color, has_depth),
        **_lens(camera),
    }
    camera.accept_if("image/format", "r_float32", *_COLOR_ENCODINGS)
    if has_color:
        encoding = _COLOR_ENCODINGS.get((camera.section("image/format").element.text or "").strip().lower(), "rgb8")
        keys["color"] = {"encoding": encoding, **_error_keys(camera.section("noise"), unit=255)}
    if has_depth and not plugin:
        keys["depth"] = _error_keys(camera.section("noise"))
    return keys


def _lens(camera: Tags) -> Keys:
    width, height = camera.number("image/width", default=320), camera.number("image/height", default=240)
    keys: Keys = {"width": width, "height": height}
    field_of_view = camera.number("horizontal_fov", default=1.047)
    if intrinsics := camera.section("lens/intrinsics"):
        intrinsics.accept_if("s", "0", "0.0")
        keys |= {name: intrinsics.number(name) for name in ("fx", "fy", "cx", "cy") if intrinsics.text(name)}
    elif width > 0 and 0 < field_of_view < math.pi:
        keys["vertical_fov_deg"] = math.degrees(2 * math.atan(math.tan(field_of_view / 2) * height / width))
    else:
        raise ConfigError(f"a camera cannot be {width:g} pixels and {field_of_view:g} rad wide")
    distortion = [camera.number(f"distortion/{name}") for name in ("k1", "k2", "p1", "p2", "k3")]
    camera.accept_if("distortion/center", "0.5 0.5")
    return keys | ({"distortion": distortion} if any(distortion) else {})


def _camera_topics(sensor: Tags, has_color: bool, has_depth: bool) -> dict[str, str]:
    topic, info = sensor.text("topic").strip("/"), sensor.text("camera/camera_info_topic").strip("/")
    first = "color" if has_color else "depth"
    if not topic:
        return {f"{first}/camera_info": info}
    images = {f"{first}/image_raw": topic}
    if has_color and has_depth:
        images = {"color/image_raw": f"{topic}/image", "depth/image_raw": f"{topic}/depth_image"}
    beside_image = posixpath.join(posixpath.dirname(images[f"{first}/image_raw"]), "camera_info")
    return images | {f"{first}/camera_info": info or beside_image, "points": f"{topic}/points"}


def _classic_camera_topics(sensor: Tags, plugin: Tags) -> dict[str, str]:
    camera_name = plugin.text("camera_name") or sensor.element.get("name", "")
    return {
        output: remapped(plugin.element, posixpath.join(camera_name, plugin.text(tag) or default))
        for output, (default, tag) in _CLASSIC_CAMERA_TOPICS.items()
    }


MODELS: dict[str, Callable[[Tags, Tags], Keys]] = {
    **dict.fromkeys(("camera", "depth", "depth_camera", "rgbd", "rgbd_camera"), _camera),
    **dict.fromkeys(("lidar", "gpu_lidar", "ray", "gpu_ray"), _lidar),
    **dict.fromkeys(("navsat", "gps"), _gnss),
    "imu": _imu,
    "force_torque": _force_torque,
    "contact": _contact,
}
"""By Gazebo's type: the keys, from the <sensor> and its ROS <plugin>. An empty topic means our own default."""

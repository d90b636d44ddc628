"""Gazebo's cameras as the keys of ours."""

import math
import posixpath

from sensor_sim.errors import ConfigError
from sensor_sim.world.urdf.gazebo import remapped
from sensor_sim.world.urdf.gazebo_keys import Keys, error_keys
from sensor_sim.world.urdf.gazebo_tags import Tags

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


def camera_keys(sensor: Tags, plugin: Tags) -> Keys:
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
        keys["color"] = {"encoding": encoding, **error_keys(camera.section("noise"), unit=255)}
    if has_depth and not plugin:
        keys["depth"] = error_keys(camera.section("noise"))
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


CAMERAS = dict.fromkeys(("camera", "depth", "depth_camera", "rgbd", "rgbd_camera"), camera_keys)

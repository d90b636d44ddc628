"""Gazebo's cameras as the keys of ours."""

import logging
import math
import posixpath

from sensor_sim.base.errors import ConfigError
from sensor_sim.loading.gazebo.extensions import plain, remapped
from sensor_sim.loading.gazebo.fisheyes import fisheye_keys
from sensor_sim.loading.gazebo.keys import Keys, error_keys
from sensor_sim.loading.gazebo.sight import accept_full_visibility, range_limit
from sensor_sim.loading.gazebo.tags import Tags

_log = logging.getLogger(__name__)

_DEPTH_KINDS = ("depth", "depth_camera", "rgbd", "rgbd_camera")
_WIDE_KINDS = ("wideanglecamera", "wide_angle_camera")
_SEGMENTATION_KINDS = ("segmentation", "segmentation_camera")
# By parts of their file names, the least and greatest depth of Gazebo Classic's plug-ins unless they are told [m].
_PLUGIN_DEPTHS = {"gazeboroscamera": (0.4, math.inf), "opennikinect": (0.4, 5.0)}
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
    has_depth = kind in _DEPTH_KINDS
    has_color = kind not in _SEGMENTATION_KINDS and ("depth" not in kind or bool(plugin))
    keys: Keys = {
        "type": "camera",
        "channels": ["color"] * has_color + ["depth", "points"] * has_depth,
        "near": max(camera.number("clip/near", default=0.1), 1e-3),
        "far": camera.number("clip/far", default=100),
        "topics": _classic_camera_topics(sensor, plugin) if plugin else _camera_topics(sensor, has_color, has_depth),
        **_lens(sensor, camera),
    }
    camera.accept_if("image/format", "r_float32", *_COLOR_ENCODINGS)
    camera.accept_if("triggered", "false", "0")
    accept_full_visibility(camera)
    if has_color:
        encoding = _COLOR_ENCODINGS.get((camera.section("image/format").element.text or "").strip().lower(), "rgb8")
        keys["color"] = {"encoding": encoding, **error_keys(camera.section("noise"), unit=255)}
    if has_depth:
        camera.accept_if("depth_camera/output", "depths")
        keys["depth"] = _depth_limits(camera, plugin) | ({} if plugin else error_keys(camera.section("noise")))
    return keys | (_segmentation(sensor, camera) if kind in _SEGMENTATION_KINDS else {})


def _depth_limits(camera: Tags, plugin: Tags) -> Keys:
    """Those within the clipping planes, which blank the depth and leave the colour."""
    file = plain(plugin.element.get("filename", ""))
    least, most = next((limits for part, limits in _PLUGIN_DEPTHS.items() if part in file), (0.0, math.inf))
    least = range_limit(plugin, "min_depth", "point_cloud_cutoff", default=least)
    most = range_limit(plugin, "max_depth", "point_cloud_cutoff_max", default=most)
    least = max(least, range_limit(camera, "depth_camera/clip/near", default=0))
    most = min(most, range_limit(camera, "depth_camera/clip/far", default=math.inf))
    return {key: limit for key, limit in (("min_range", least), ("max_range", most)) if 0 < limit < math.inf}


def _segmentation(sensor: Tags, camera: Tags) -> Keys:
    camera.accept("segmentation_type")
    _log.warning(
        "the <gazebo> sensor %r gives each link an id, in a 16UC1 image, and not the labels of Gazebo's plug-ins. "
        "Its topic segmentation/labels names the ids",
        sensor.element.get("name", ""),
    )
    topic = sensor.text("topic").strip("/")
    names = {"image_raw": "labels_map", "image_color": "colored_map", "camera_info": "camera_info"}
    topics = {f"segmentation/{output}": topic and f"{topic}/{name}" for output, name in names.items()}
    return {"channels": ["segmentation"], "topics": topics}


def _lens(sensor: Tags, camera: Tags) -> Keys:
    width, height = camera.number("image/width", default=320), camera.number("image/height", default=240)
    keys: Keys = {"width": width, "height": height}
    field_of_view = camera.number("horizontal_fov", default=1.047)
    if sensor.element.get("type") in _WIDE_KINDS:
        return keys | fisheye_keys(sensor.element.get("name", ""), camera.section("lens"), width, height, field_of_view)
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


CAMERAS = dict.fromkeys(("camera", *_DEPTH_KINDS, *_WIDE_KINDS, *_SEGMENTATION_KINDS), camera_keys)

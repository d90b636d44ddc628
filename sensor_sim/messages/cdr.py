"""The known message types, and building and serialising their messages."""

import dataclasses
import functools
import struct
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from sensor_sim.base.rosbags_internals import MessageField, message_fields

Message = Any
"""A ROS message as a Python object, with the fields of its `.msg` file. It is not one of rclpy's."""

USUAL_TYPES = {
    f"{package}/msg/{name}"
    for package, names in {
        "geometry_msgs": "TwistStamped TwistWithCovarianceStamped Vector3Stamped WrenchStamped",
        "nav_msgs": "Odometry",
        "sensor_msgs": "CameraInfo CompressedImage Image Imu JointState LaserScan MagneticField NavSatFix PointCloud2",
        "visualization_msgs": "MarkerArray",
    }.items()
    for name in names.split()
}
_OUTSIDE_PACKAGES = ("event_camera_msgs", "livox_ros_driver2", "radar_msgs", "vision_msgs")
_DEFINITION_FOLDERS = {"sensor_sim": "msg"} | {package: f"compat/{package}/msg" for package in _OUTSIDE_PACKAGES}
_ARRAY_DTYPES = {"bool": "bool", "byte": "uint8", "char": "uint8", "octet": "uint8"}
_BYTES_AFTER_DATA = {"sensor_msgs/msg/Image": 0, "sensor_msgs/msg/PointCloud2": 1}


@functools.cache
def typestore() -> Typestore:
    """The rosbags library's store of message types, with those of ROS 2 Jazzy and all that our sensors publish."""
    store = get_typestore(Stores.ROS2_JAZZY)
    for type_name, path in _own_definitions().items():
        store.register(get_types_from_msg(path.read_text(encoding="utf-8"), type_name))
    return store


@functools.cache
def _own_definitions() -> dict[str, Path]:
    here = Path(__file__).parent
    checkout = here.parent.parent
    root = checkout if (checkout / "package.xml").is_file() else here / "definitions"
    return {
        f"{package}/msg/{path.stem}": path
        for package, folder in _DEFINITION_FOLDERS.items()
        for path in sorted((root / folder).glob("*.msg"))
    }


def is_known(type_name: str) -> bool:
    """Whether messages of a type can be built. The store is slow to load, so the usual types do not ask it."""
    return type_name in USUAL_TYPES or type_name in _own_definitions() or type_name in typestore().types


def register(type_name: str, definition: str) -> None:
    """Make a message type, such as `my_package/msg/Reading`, known from the text of its `.msg` file."""
    typestore().register(get_types_from_msg(definition, type_name))


def build(type_name: str, **fields: Any) -> Message:
    """A message whose other fields are zero or empty. Numeric arrays may have any shape and dtype."""
    message_type, defaults, dtypes = _recipe(type_name)
    for name, dtype in dtypes:
        if name in fields:
            fields[name] = np.ascontiguousarray(fields[name], dtype).reshape(-1)
    return message_type(**(defaults | fields))


def array_fields(type_name: str) -> list[tuple[str, np.dtype[Any]]]:
    """The names and dtypes of a type's numeric arrays, in order."""
    return _recipe(type_name)[2]


def serialize(message: Message) -> bytes:
    """A message as the bytes that ROS sends and records, in the encoding called CDR."""
    type_name = message.__msgtype__
    if type_name not in _BYTES_AFTER_DATA or message.data.itemsize != 1:
        return bytes(typestore().serialize_cdr(message, type_name))
    # The library would pass over the pixels or points three times.
    rest = typestore().serialize_cdr(dataclasses.replace(message, data=message.data[:0]), type_name)
    end = len(rest) - _BYTES_AFTER_DATA[type_name]
    data = np.ascontiguousarray(message.data).data
    return b"".join([rest[: end - 4], struct.pack("=I", data.nbytes), data, rest[end:]])


def deserialize(payload: bytes, type_name: str) -> Message:
    """The message in such bytes."""
    return typestore().deserialize_cdr(payload, type_name)


@functools.cache
def _recipe(type_name: str) -> tuple[Any, dict[str, Any], list[tuple[str, np.dtype[Any]]]]:
    """A type's class, its fields' defaults, and the dtypes of its numeric arrays."""
    defaults = {field.name: _default(field) for field in message_fields(typestore(), type_name)}
    if type_name == "geometry_msgs/msg/Quaternion":
        defaults["w"] = 1.0
    dtypes = [(name, value.dtype) for name, value in defaults.items() if isinstance(value, np.ndarray)]
    return typestore().types[type_name], defaults, dtypes


def _default(field: MessageField) -> Any:
    is_message = "/" in field.item_type
    if field.length is None:
        return build(field.item_type) if is_message else "" if field.item_type == "string" else 0
    if is_message or field.item_type == "string":
        return [_default(field._replace(length=None))] * field.length
    return np.zeros(field.length, _ARRAY_DTYPES.get(field.item_type, field.item_type))

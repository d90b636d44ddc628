"""An rviz2 layout for a simulation or a bag, fitted to the first messages of its topics."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import yaml
from rosbags.interfaces import Connection, ConnectionExtRosbag2, QosDurability, QosReliability

from sensor_sim import messages
from sensor_sim.config.outputs import Qos
from sensor_sim.recording.reading import open_reader
from sensor_sim.stream import Message, Topic
from sensor_sim.stream.frames import TF_MESSAGE, tree_namespace

_IMAGE, _MARKERS = "sensor_msgs/msg/Image", "visualization_msgs/msg/MarkerArray"
_POINTS = {"Style": "Points", "Size (Pixels)": 2}
_DISPLAYS: dict[str, tuple[str, dict[str, Any]]] = {
    "geometry_msgs/msg/WrenchStamped": ("Wrench", {"Force Arrow Scale": 0.02, "Arrow Width": 0.1}),
    "nav_msgs/msg/Odometry": (
        "Odometry",
        {"Keep": 50, "Covariance": False, "Shape": {"Value": "Axes", "Axes Length": 0.15, "Axes Radius": 0.01}},
    ),
    "sensor_msgs/msg/LaserScan": ("LaserScan", {**_POINTS, "Color Transformer": "FlatColor", "Size (Pixels)": 4}),
    "sensor_msgs/msg/PointCloud2": ("PointCloud2", _POINTS),
    _IMAGE: ("Image", {}),
    _MARKERS: ("MarkerArray", {}),
}
_SUBSCRIBER_DEPTH = 5
_FIRST_MESSAGES_OF_TF = 10  # So many of a bag's TF messages include both the odometry's and the links'.
_NEAREST_VIEW, _FARTHEST_VIEW = 0.7, 30.0  # m


def layout(topics: Sequence[Topic], opening: Iterable[Message]) -> str:
    """The text of a .rviz file. A sensor whose messages rviz2 cannot draw is shown by its axes."""
    first: dict[Topic, messages.Message] = {}
    transforms: dict[str, messages.Message] = {}
    topics = _in_outermost_tree(topics)
    for _, topic, data in (message for message in opening if message[1] in topics):
        if topic.type == TF_MESSAGE:
            transforms |= {each.child_frame_id: each for each in messages.deserialize(data, TF_MESSAGE).transforms}
        elif topic not in first and topic.type in messages.typestore().types:
            first[topic] = messages.deserialize(data, topic.type)
    parents = (each.header.frame_id for each in transforms.values())
    # Where a robot does not hang from `world`, it is the robot that must be seen.
    root = next((parent for parent in parents if parent not in transforms and parent != "world"), "world")
    displays = [_display("Grid", "Grid"), _display("TF", "TF", is_enabled=False) | {"Marker Scale": 0.3}]
    for topic in topics:
        if topic.name.endswith("/robot_description"):
            displays.append(_robot_model(topic, transforms))
        elif topic.type in _DISPLAYS:
            displays += _drawing(topic, first.get(topic))
    displays += _axes(first, root)
    document = {
        "Panels": [{"Class": f"rviz_common/{name}", "Name": name} for name in ("Displays", "Time")],
        "Visualization Manager": {
            "Displays": displays,
            "Global Options": {"Fixed Frame": root},
            "Tools": [{"Class": f"rviz_default_plugins/{name}"} for name in ("MoveCamera", "Select", "Measure")],
            "Views": {"Current": _view(_places(first, transforms.values(), root))},
        },
        "Window Geometry": {"Width": 1400, "Height": 900},
    }
    return yaml.safe_dump(document, allow_unicode=True)


def _in_outermost_tree(topics: Sequence[Topic]) -> list[Topic]:
    """rviz2 reads one TF tree, so of a robot with a tree of its own it can show only the images and the scene."""
    trees = [topic.name for topic in topics if topic.type == TF_MESSAGE]
    return [
        topic
        for topic in topics
        if tree_namespace(topic.name, trees) == tree_namespace("", trees)
        or topic.type == _IMAGE
        or (topic.type == _MARKERS and topic.is_latched)
    ]


def bag_layout(bag: Path) -> str:
    """The layout for a bag as `ros2 bag play` will offer it."""
    with open_reader(bag) as reader:
        topics, opening = [], []
        for connection in reader.connections:
            topics.append(topic := _as_played(connection))
            with contextlib.closing(reader.messages([connection])) as found:
                count = _FIRST_MESSAGES_OF_TF if topic.type == TF_MESSAGE else 1
                opening += [(time_ns, topic, data) for _, time_ns, data in itertools.islice(found, count)]
    return layout(topics, opening)


def _as_played(connection: Connection) -> Topic:
    offered = cast(ConnectionExtRosbag2, connection.ext).offered_qos_profiles
    is_lossy = any(profile.reliability == QosReliability.BEST_EFFORT for profile in offered)
    is_latched = any(profile.durability == QosDurability.TRANSIENT_LOCAL for profile in offered)
    qos = Qos(
        reliability="best_effort" if is_lossy else "reliable",
        durability="transient_local" if is_latched else "volatile",
    )
    return Topic(connection.topic, connection.msgtype, qos)


def _drawing(topic: Topic, message: messages.Message | None) -> Iterator[dict[str, Any]]:
    kind, properties = _DISPLAYS[topic.type]
    encoding = getattr(message, "encoding", "")
    if encoding == "32FC1":  # A single infinite pixel undoes rviz2's own scaling.
        depths = message.data.view(np.float32)  # type: ignore[union-attr]
        farthest = float(depths[np.isfinite(depths)].max(initial=0)) or 10.0
        properties = {"Normalize Range": False, "Min Value": 0, "Max Value": float(f"{1.3 * farthest:.1g}")}
    if encoding != "32FC3":  # That encoding holds normals, which rviz2 cannot draw.
        yield _display(kind, topic.name, "/truth/" not in topic.name) | properties | {"Topic": _subscription(topic)}


def _robot_model(topic: Topic, frames: Iterable[str]) -> dict[str, Any]:
    """Switched off, since the scene's markers draw the robot too, with no need of its mesh files."""
    namespace = topic.name.split("/")[-2]
    prefix = namespace if any(frame.startswith(f"{namespace}/") for frame in frames) else ""
    source = {"Description Source": "Topic", "Description Topic": _subscription(topic), "TF Prefix": prefix}
    return _display("RobotModel", topic.name, is_enabled=False) | source


def _axes(first: dict[Topic, messages.Message], root: str) -> Iterator[dict[str, Any]]:
    frames = {topic: message.header.frame_id for topic, message in first.items() if hasattr(message, "header")}
    shown = {"", "world", root, *(frame for topic, frame in frames.items() if topic.type in _DISPLAYS)}
    for topic, frame in sorted(frames.items(), key=lambda item: item[0].name):
        if frame not in shown:
            shown.add(frame)
            yield _display("Axes", topic.name) | {"Reference Frame": frame, "Length": 0.08, "Radius": 0.006}


def _places(first: dict[Topic, messages.Message], transforms: Iterable[messages.Message], root: str) -> Iterator[Any]:
    """Where the things that stand directly in the root frame are."""
    yield from (each.transform.translation for each in transforms if each.header.frame_id == root)
    for topic, message in first.items():
        if topic.type == _MARKERS and topic.is_latched:
            yield from (marker.pose.position for marker in message.markers if marker.header.frame_id == root)


def _view(places: Iterable[Any]) -> dict[str, Any]:
    points = np.array([(place.x, place.y, place.z) for place in places] or [(0, 0, 0)])
    low, high = points.min(axis=0), points.max(axis=0)
    distance = np.clip(1.2 * np.linalg.norm(high - low), _NEAREST_VIEW, _FARTHEST_VIEW)
    focus = dict(zip("XYZ", np.round((low + high) / 2, 1).tolist(), strict=True))
    orbit = {"Distance": round(float(distance), 1), "Focal Point": focus, "Pitch": 1.0, "Yaw": 3.9}
    return {"Class": "rviz_default_plugins/Orbit", "Name": "Current View", **orbit}


def _display(kind: str, name: str, is_enabled: bool = True) -> dict[str, Any]:
    return {"Class": f"rviz_default_plugins/{kind}", "Name": name, "Enabled": is_enabled, "Value": is_enabled}


def _subscription(topic: Topic) -> dict[str, Any]:
    return {
        "Value": topic.name,
        "Depth": _SUBSCRIBER_DEPTH,
        "History Policy": "Keep Last",
        "Reliability Policy": topic.qos.reliability.replace("_", " ").title(),
        "Durability Policy": topic.qos.durability.replace("_", " ").title(),
    }

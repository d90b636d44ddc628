"""An rviz2 layout for a simulation or a bag."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import yaml

from sensor_sim.messages.shapes import MARKER_ARRAY
from sensor_sim.stream import Topic
from sensor_sim.viewing import cutaway
from sensor_sim.viewing.docks import window_geometry
from sensor_sim.viewing.frame_tree import WORLD, HeardFrames
from sensor_sim.viewing.mesh_scene import CEILINGS
from sensor_sim.viewing.survey import CLOUD, IMAGE, ODOMETRY, Survey

_PLUGINS = "rviz_default_plugins"
_WRENCH = "geometry_msgs/msg/WrenchStamped"
_POINTS = {"Style": "Points", "Size (Pixels)": 2}
_DETECTIONS = {
    "Size (Pixels)": 8,
    "Color Transformer": "Intensity",
    "Channel Name": "range_rate",
    "Autocompute Intensity Bounds": False,  # Its own scale would make noise look like motion.
    "Min Intensity": -2,
    "Max Intensity": 2,
}
_DISPLAYS: dict[str, tuple[str, dict[str, Any]]] = {
    _WRENCH: ("Wrench", {}),
    ODOMETRY: (
        "Odometry",
        {"Keep": 50, "Covariance": False, "Shape": {"Value": "Axes", "Axes Length": 0.15, "Axes Radius": 0.01}},
    ),
    "sensor_msgs/msg/LaserScan": (
        "LaserScan",
        {**_POINTS, "Color Transformer": "FlatColor", "Color": "255; 40; 40", "Size (Pixels)": 4},
    ),
    "sensor_msgs/msg/Range": ("Range", {"Color": "255; 212; 59", "Alpha": 0.3}),
    CLOUD: ("PointCloud2", _POINTS),
    IMAGE: ("Image", {}),
    MARKER_ARRAY: ("MarkerArray", {}),
}
_PLAIN_ENCODINGS = ("rgb8", "rgba8", "bgr8", "bgra8", "mono8", "8UC1", "8UC3", "8UC4", "bayer", "yuv422")
_SCALED_ENCODINGS = ("32FC1", "16UC1", "16SC1", "mono16")
_LARGEST_SHADE = 65535  # rviz2 casts `Max Value` to a 16-bit whole number.
_MOST_IMAGES = 5  # More would be too small to see.
_SUBSCRIBER_DEPTH = 5
_WAITING_MESSAGES = 100  # So many may wait for their transforms, which come less often than a force sensor's samples.
_LEAST_FORCE, _LEAST_TORQUE = 0.5, 0.1  # N and N·m
_NEAREST_VIEW, _NEAREST_VIEW_OF_TRAVEL, _FARTHEST_VIEW = 0.5, 4.5, 60.0  # m
_ANGLES, _ANGLES_OF_TRAVEL = (0.5, -0.6), (0.75, 3.7)  # rad: the pitch, and the yaw from the robot's heading


class _View(NamedTuple):
    target: str
    focus: list[float]
    distance: float
    pitch: float
    yaw: float


def layout(survey: Survey, has_relay: bool = False) -> str:
    """The text of a .rviz file. A display whose frame is not connected to the fixed frame is off.

    With the relay, the anchors join more frames, and the scene has only connected markers, and its ceilings apart.
    """
    root, tree = survey.fixed_frame, survey.whole_tree.joined(survey.anchors) if has_relay else survey.tree
    view, displays = _view(survey, tree, root, has_relay), list[dict[str, Any]]()
    topics = [topic for topic in survey.topics if has_relay or not survey.needs_relay(topic)]
    # A height map must not take a camera's place among the images that are on.
    for topic in sorted(topics, key=lambda each: each.type == IMAGE and survey.needs_relay(each)):
        if topic is survey.scene_topic:
            apart = {shape.namespace for shape in survey.scene if not tree.are_connected(shape.frame, root)}
            hidden = dict.fromkeys([CEILINGS] if has_relay else sorted(apart), False)
            displays.insert(0, _display("MarkerArray", topic) | {"Namespaces": hidden})
        elif topic.name.endswith("/robot_description"):
            displays.append(_robot_model(topic, tree))
        elif topic.type == IMAGE:
            displays += _image(topic, survey, sum(each["Enabled"] for each in _images(displays)) < _MOST_IMAGES)
        elif topic.type in _DISPLAYS:
            is_connected = tree.are_connected(survey.frames.get(topic, root), root)
            displays.append(_drawing(topic, is_connected and not _is_truth(topic), view.distance))
            if topic in survey.radars:
                displays[-1] |= _DETECTIONS
    displays += _axes(survey, tree, root, view.distance)
    has_floor = any(tree.is_fixed(shape.frame) and tree.are_connected(shape.frame, root) for shape in survey.scene)
    tools: list[dict[str, Any]] = [{"Class": f"{_PLUGINS}/{name}"} for name in ("MoveCamera", "Select", "Measure")]
    tools += [
        {"Class": f"{_PLUGINS}/SetGoal", "Topic": {"Value": name}}
        for name in survey.goals
        if has_relay or _hears(survey, name)
    ]
    orbit = {
        "Target Frame": view.target,
        "Focal Point": dict(zip("XYZ", view.focus, strict=True)),
        "Distance": view.distance,
        "Pitch": view.pitch,
        "Yaw": view.yaw,
    }
    document = {
        "Panels": [
            {"Class": "rviz_common/Displays", "Name": "Displays", "Property Tree Widget": {"Splitter Ratio": 0.68}},
            {"Class": "rviz_common/Time", "Name": "Time"},
        ],
        "Visualization Manager": {
            "Displays": [
                _display("Grid", "Grid", not has_floor),  # It would flicker in a floor.
                _display("TF", "TF", is_enabled=False) | {"Marker Scale": 0.3},
                *displays,
            ],
            "Global Options": {"Fixed Frame": root},
            "Tools": tools,
            "Views": {"Current": {"Class": f"{_PLUGINS}/Orbit", "Name": "Current View", **orbit}},
        },
        "Window Geometry": window_geometry({each["Name"]: each["Enabled"] for each in _images(displays)}),
    }
    return yaml.safe_dump(document, allow_unicode=True)


def relayed_topics(survey: Survey) -> list[Topic]:
    """Those whose displays are to read the relay's copies: what needs that, and markers, which may be ahead of TF."""
    return [
        topic
        for topic in survey.topics
        if topic.type in _DISPLAYS
        and (survey.needs_relay(topic) or (topic.type == MARKER_ARRAY and not topic.is_latched))
        and topic is not survey.scene_topic
    ]


def _hears(survey: Survey, goal_topic: str) -> bool:
    """Whether the robot's planner can place a goal that is given in the fixed frame."""
    receiver = survey.goals[goal_topic]
    tree = survey.own_trees.get(receiver.tf_topic, survey.tree)
    return tree.are_connected(survey.fixed_frame, receiver.base.removeprefix(receiver.prefix))


def _view(survey: Survey, tree: HeardFrames, root: str, has_relay: bool) -> _View:
    """Of all the robots, or with none of what moves, or else of all. It follows one that travels, from behind."""
    bases = [base for base in survey.bases if tree.are_connected(base, root)]
    shapes = [shape for shape in survey.scene if tree.are_connected(shape.frame, root)]
    loose = [shape.frame for shape in shapes if not tree.is_fixed(shape.frame)]
    box = cutaway.bounds(shapes, bases or list(dict.fromkeys(loose)) or [root], tree, root)
    followed = next((base for base in bases if survey.bases[base]), None)
    nearest, (pitch, turn) = (_NEAREST_VIEW_OF_TRAVEL, _ANGLES_OF_TRAVEL) if followed else (_NEAREST_VIEW, _ANGLES)
    distance = float(np.clip(2 * np.linalg.norm(box[1] - box[0]), nearest, _FARTHEST_VIEW))
    forward = tree.pose(bases[0] if bases else root, root)[:, 0]
    yaw = (math.atan2(forward[1], forward[0]) + turn) % math.tau
    if not has_relay and bases and tree.are_connected(root, WORLD):  # Nothing is cut away, so the eye stays inside.
        away = tree.pose(root, WORLD)[:3, :3] @ (math.cos(yaw), math.sin(yaw), math.tan(pitch))
        clear = cutaway.clear_sight(
            cutaway.bounds(shapes, bases, tree, WORLD), away, cutaway.scenery(shapes, bases, tree)
        )
        distance = min(distance, max(0.85 * clear, _NEAREST_VIEW))
    focus = box.mean(axis=0) - tree.pose(followed or root, root)[:3, 3]
    return _View(followed or "<Fixed Frame>", (focus.round(2) + 0.0).tolist(), round(distance, 2), pitch, round(yaw, 2))


def _is_truth(topic: Topic) -> bool:
    return "/truth/" in topic.name


def _drawing(topic: Topic, is_enabled: bool, distance: float) -> dict[str, Any]:
    kind, properties = _DISPLAYS[topic.type]
    if topic.type == _WRENCH:
        # rviz2 hides an arrow that is shorter than its width, and draws its shaft a tenth as thick as that.
        width = distance / 70
        sizes = {"Arrow Width": width, "Force Arrow Scale": width / _LEAST_FORCE}
        properties = _rounded(sizes | {"Torque Arrow Scale": width / _LEAST_TORQUE})
    display = _display(kind, topic, is_enabled) | properties
    if topic.type != MARKER_ARRAY:
        display["Topic"]["Filter size"] = _WAITING_MESSAGES
    return display


def _image(topic: Topic, survey: Survey, has_room: bool) -> Iterator[dict[str, Any]]:
    """None for an encoding that rviz2 refuses, as that of normals. It is off if its values' range is not known."""
    encoding, is_enabled = survey.encodings.get(topic, ""), has_room and not _is_truth(topic)
    if encoding.startswith(_PLAIN_ENCODINGS) or survey.needs_relay(topic):
        yield _display("Image", topic, is_enabled)
    elif encoding in _SCALED_ENCODINGS or not encoding:
        # rviz2's own scaling is undone by one infinite pixel, and shows stale memory for an image of one value.
        white = min(max(math.ceil(survey.reaches.get(topic, 1 if encoding == "32FC1" else 255)), 1), _LARGEST_SHADE)
        scale = {"Normalize Range": False, "Min Value": 0, "Max Value": white}
        yield _display("Image", topic, is_enabled and topic in survey.reaches) | scale


def _images(displays: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [display for display in displays if display["Class"] == f"{_PLUGINS}/Image"]


def _robot_model(topic: Topic, tree: HeardFrames) -> dict[str, Any]:
    """Switched off, since the scene's markers draw the robot too, with no need of its mesh files."""
    namespace = topic.name.split("/")[-2]
    prefix = namespace if any(frame.startswith(f"{namespace}/") for frame in tree.edges) else ""
    source = {"Description Source": "Topic", "Description Topic": _subscription(topic), "TF Prefix": prefix}
    return _display("RobotModel", topic.name, is_enabled=False) | source


def _axes(survey: Survey, tree: HeardFrames, root: str, distance: float) -> Iterator[dict[str, Any]]:
    """For each sensor whose messages rviz2 cannot draw."""
    frames = {topic: frame for topic, frame in survey.frames.items() if not topic.type.endswith("/CameraInfo")}
    shown = {WORLD, root, *(frame for topic, frame in frames.items() if topic.type in _DISPLAYS)}
    size = _rounded({"Length": distance / 50, "Radius": distance / 700})
    for topic, frame in sorted(frames.items(), key=lambda item: item[0].name):
        if frame not in shown and tree.are_connected(frame, root) and not topic.type.endswith("Image"):
            shown.add(frame)
            yield _display("Axes", topic.name) | {"Reference Frame": frame, **size}


def _rounded(sizes: dict[str, float]) -> dict[str, Any]:
    return {name: float(f"{size:.2g}") for name, size in sizes.items()}


def _display(kind: str, subject: Topic | str, is_enabled: bool = True) -> dict[str, Any]:
    named = {"Name": subject} if isinstance(subject, str) else {"Name": subject.name, "Topic": _subscription(subject)}
    return {"Class": f"{_PLUGINS}/{kind}", "Enabled": is_enabled, "Value": is_enabled, **named}


def _subscription(topic: Topic) -> dict[str, Any]:
    return {
        "Value": topic.name,
        "Depth": _SUBSCRIBER_DEPTH,
        "History Policy": "Keep Last",
        "Reliability Policy": topic.qos.reliability.replace("_", " ").title(),
        "Durability Policy": topic.qos.durability.replace("_", " ").title(),
    }

"""What a layout must know of a run, from its configuration or from its bag. Nothing is simulated for it."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple, cast

import numpy as np
from rosbags.interfaces import Connection, ConnectionExtRosbag2, QosDurability, QosReliability

from sensor_sim import messages
from sensor_sim.compute.spatial import Array
from sensor_sim.config.outputs import Qos
from sensor_sim.messages import shapes
from sensor_sim.messages.events import EVENT_PACKET
from sensor_sim.messages.radar import is_radar_cloud
from sensor_sim.model.blueprint import JointKind
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.plugin import Outgoing
from sensor_sim.recording.reading import open_reader
from sensor_sim.stream import Message, Stream, Topic
from sensor_sim.stream.frames import tree_namespace
from sensor_sim.stream.topics import Resolver, within
from sensor_sim.viewing.frame_tree import TF_MESSAGE, WORLD, Edge, HeardFrames, matrix, matrix_of, with_prefix

IMAGE, ODOMETRY, CLOUD = "sensor_msgs/msg/Image", "nav_msgs/msg/Odometry", "sensor_msgs/msg/PointCloud2"
_SCENE_KINDS = set(shapes.Kind) - {shapes.Kind.MESH_RESOURCE}
_FIRST_MESSAGES_OF_TF = 10  # So many of a bag's TF messages include both the odometry's and the links'.
_FARTHEST_SHADE = 10.0  # m: a depth image is white from here on, unless its camera's range ends sooner
_SMALLEST_SHADE = 0.05  # A float image whose values all lie below this would be black.
_GEL_DEPTH = 0.003  # m: a bag does not say how far its faint images reach, and most of them are gels' height maps


class GoalReceiver(NamedTuple):
    """The robot that a 2D Goal Pose tool is for."""

    base: str
    prefix: str
    """What its planner's frames lack."""
    tf_topic: str
    """That of its own tree, if it has one."""


@dataclasses.dataclass
class Survey:
    topics: list[Topic]
    tree: HeardFrames = dataclasses.field(default_factory=HeardFrames)
    """As the outermost TF topics have it at the start. rviz2 reads no others."""
    own_trees: dict[str, HeardFrames] = dataclasses.field(default_factory=dict)
    """Those of the robots that have their own, by TF topic."""
    tree_prefixes: dict[str, str] = dataclasses.field(default_factory=dict)
    """What the frames of each of those lack."""
    prefixes: dict[Topic, str] = dataclasses.field(default_factory=dict)
    """What the frames in a topic's messages lack. All frames here have it."""
    anchors: dict[str, Array] = dataclasses.field(default_factory=dict)
    """The poses in `world` of frames that never move, and that TF may not join to it, such as `odom`."""
    scene_topic: Topic | None = None
    scene_data: bytes = b""
    scene: list[shapes.Shape] = dataclasses.field(default_factory=list)
    frames: dict[Topic, str] = dataclasses.field(default_factory=dict)
    """The frame of each sensor's topic."""
    radars: set[Topic] = dataclasses.field(default_factory=set)
    """The clouds that hold a radar's detections."""
    encodings: dict[Topic, str] = dataclasses.field(default_factory=dict)
    reaches: dict[Topic, float] = dataclasses.field(default_factory=dict)
    """The value to draw white, of the images for which that is known."""
    bases: dict[str, bool] = dataclasses.field(default_factory=dict)
    """The top frame of each robot, with whether it travels."""
    goals: dict[str, GoalReceiver] = dataclasses.field(default_factory=dict)
    """By topic."""

    @property
    def whole_tree(self) -> HeardFrames:
        """With the mounts of the robots that have trees of their own."""
        tree = self.tree
        for name, prefix in self.tree_prefixes.items():
            tree = tree.with_mounts(self.own_trees[name], prefix)
        return tree

    def needs_relay(self, topic: Topic) -> bool:
        """Whether rviz2 would show its own messages in no place, or black."""
        if topic.type == IMAGE:
            return self.encodings.get(topic) == "32FC1" and self.reaches.get(topic, math.inf) < _SMALLEST_SHADE
        return topic in self.frames and bool(self.prefixes.get(topic))

    def tf_topic(self, name: str) -> str:
        """That of the robot's own tree that has the frames of the topic with this name; empty for the outermost."""
        trees = [topic.name for topic in self.topics if topic.type == TF_MESSAGE]
        namespace = tree_namespace(name, trees)
        return "" if namespace == tree_namespace("", trees) else f"{namespace}/tf"

    @property
    def fixed_frame(self) -> str:
        """The top of the first robot's tree, in which a 2D goal means something to its planner too."""
        frames = [*self.bases, *(frame for topic, frame in self.frames.items() if topic.type != IMAGE), WORLD]
        return self.whole_tree.root(frames[0])

    def read(self, opening: Iterable[Message]) -> dict[Topic, messages.Message]:
        """Take in TF and the scene. Returns the first message of each other topic that has a header."""
        first = {}
        for _, topic, data in opening:
            if topic.type == TF_MESSAGE:
                own = self.tf_topic(topic.name)
                tree = self.own_trees.setdefault(own, HeardFrames()) if own else self.tree
                tree.hear(data, topic.name.endswith("_static"))
            elif self.scene_topic is None and _is_scene(topic) and _is_own_scene(data):
                self.scene_topic, self.scene_data, self.scene = topic, data, shapes.unpack(data)
            elif topic not in first and topic.type in messages.typestore().types:
                first[topic] = messages.deserialize(data, topic.type)
        return first

    def note(self, topic: Topic, message: messages.Message) -> None:
        if topic.type == shapes.MARKER_ARRAY and message.markers:
            message = message.markers[0]
        if frame := getattr(getattr(message, "header", None), "frame_id", ""):
            self.note_frame(topic, frame)
        if topic.type == IMAGE:
            self.encodings[topic] = message.encoding
        elif topic.type == CLOUD and is_radar_cloud(message):
            self.radars.add(topic)

    def note_frame(self, topic: Topic, frame: str) -> None:
        self.frames[topic] = self.shared_name(topic, frame)

    def shared_name(self, topic: Topic, frame: str) -> str:
        """Of a frame of this topic, which may have its prefix already."""
        prefix = self.prefixes.get(topic, "")
        return with_prefix(frame.removeprefix(prefix), prefix)

    def anchor(self, topic: Topic, odometry: messages.Message, true_pose: Array) -> None:
        """An odometry's frame is where it must be for its first pose to be the true one."""
        believed = matrix_of(odometry.pose.pose.position, odometry.pose.pose.orientation)
        self.anchors.setdefault(self.frames[topic], true_pose @ np.linalg.inv(believed))


def survey_stream(stream: Stream, resolve: Resolver) -> Survey:
    """Of a stream that has not begun."""
    simulation, world = stream.simulation, stream.simulation.world
    survey = Survey(list(stream.topics))
    survey.read(stream.changes() + stream.standing_frames())
    by_request = {topic.requested_name: topic for topic in survey.topics}
    for robot in world.robots.values():
        if (own := resolve(within(robot.namespace, "tf"))) in survey.own_trees:
            survey.tree_prefixes.setdefault(own, robot.frame_prefix)
        if robot.drive:
            place = (robot.frame_prefix, own) if own in survey.own_trees else ("", "")
            receiver = GoalReceiver(world.names.links[robot.root], *place)
            survey.goals.setdefault(resolve(within(robot.namespace, "goal_pose")), receiver)
    for sensor in simulation.sensors.values():
        for output, requested in sensor.topics.items():
            if (topic := by_request.get(requested.name)) and not topic.is_latched and output != "timing":
                survey.prefixes[topic] = stream.frames.dropped_prefixes[sensor.name]
                _note_output(survey, sensor, output.removeprefix("truth/"), topic)
    bodies, joints, links = world.blueprint.bodies, world.blueprint.joints, world.names.links
    carriers = {world.names.body(sensor.options.link) for sensor in simulation.sensors.values()}
    roots = [*(robot.root for robot in world.robots.values() if robot.kind == "robot"), *bodies.root[sorted(carriers)]]
    for root in filter(None, dict.fromkeys(roots)):
        is_free = (joints.kind[joints.body == root] == JointKind.FREE).any()
        survey.bases[links[root]] = bool(is_free or bodies.is_placed[root] or _slides_far(stream, root))
        if not bodies.carrier[root]:
            survey.anchors[links[root]] = matrix(bodies.pose[root])
    for body in np.flatnonzero(bodies.parent).tolist():  # With `tf.links: false`, robot_state_publisher gives these.
        survey.tree.edges.setdefault(links[body], Edge(links[bodies.parent[body]], matrix(bodies.pose[body]), False))
    return survey


def _slides_far(stream: Stream, root: int) -> bool:
    """Whether it is a planar base, which has a slide for each of x and y."""
    joints = stream.simulation.world.blueprint.joints
    return (joints.kind[joints.body == root] == JointKind.SLIDE).sum() > 1


def _note_output(survey: Survey, sensor: Sensor, output: str, topic: Topic) -> None:
    survey.note_frame(topic, sensor.frame_id)
    if topic.type == ODOMETRY:
        sample = sensor.delivery.sample(sensor.delivery.capture_now(), 0, is_truth=True)
        outgoing = sensor.encoder.outgoing(sample, 0)
        survey.note(topic, odometry := _encoded(sensor, output, outgoing))
        survey.anchor(topic, odometry, matrix(outgoing.pose))
    elif topic.type in (IMAGE, CLOUD, EVENT_PACKET) or (
        hasattr(sensor.options, "channels") and topic.type != shapes.MARKER_ARRAY
    ):
        # A camera's messages are in its optical frame, its cloud may be in `world`, and a radar's has other fields.
        with contextlib.suppress(Exception):  # A plug-in need not accept a sample of zeros, and its image is then off.
            survey.note(topic, _encoded(sensor, output, _blank(sensor)))
        if topic.type == IMAGE and output.startswith("depth") and hasattr(sensor.options, "far"):
            depth = getattr(sensor.options, "depth", None)
            reach = min(sensor.options.far, getattr(depth, "max_range", None) or math.inf, _FARTHEST_SHADE)
            survey.reaches[topic] = reach * (1000 if survey.encodings.get(topic) == "16UC1" else 1)
        elif output.startswith("height_map") and hasattr(sensor.options, "max_depth"):
            survey.reaches[topic] = sensor.options.max_depth


def _blank(sensor: Sensor) -> Outgoing:
    """A sample of zeros, whose message has the frame and the encoding of the real ones."""
    arrays = {name: np.zeros(shape, dtype) for name, shape, dtype in sensor.layout.fields}
    data = SimpleNamespace(**arrays) if sensor.layout.container else arrays["data"]
    options, column = sensor.encoder.frames.named(sensor.options).options, sensor.model.names.index(sensor.name)
    return Outgoing(data, options, column, 0, 0, sensor.frame_id, options.mount(), False, {})


def _encoded(sensor: Sensor, output: str, outgoing: Outgoing) -> messages.Message:
    message = sensor.model.encode(output, outgoing)
    return messages.deserialize(message, sensor.topics[output].type) if isinstance(message, bytes) else message


def survey_bag(bag: Path) -> Survey:
    """Of a bag as `ros2 bag play` will offer it."""
    with open_reader(bag) as reader:
        topics, opening = [], []
        for connection in reader.connections:
            topics.append(topic := _as_played(connection))
            with contextlib.closing(reader.messages([connection])) as found:
                count = _FIRST_MESSAGES_OF_TF if topic.type == TF_MESSAGE else 1
                # The earliest come last, so that the tree is that of the start.
                opening += [(time_ns, topic, data) for _, time_ns, data in itertools.islice(found, count)][::-1]
        survey = Survey(topics)
        first = survey.read(opening)
    for name in survey.own_trees:  # A bag does not say what the prefix is, but by default it is the namespace.
        prefix = f"{name.split('/')[-2]}/"
        survey.tree_prefixes[name] = prefix if any(frame.startswith(prefix) for frame in survey.tree.edges) else ""
    survey.prefixes = {topic: survey.tree_prefixes.get(survey.tf_topic(topic.name), "") for topic in first}
    tree = survey.whole_tree
    measured = {
        topic: survey.shared_name(topic, each.child_frame_id) for topic, each in first.items() if topic.type == ODOMETRY
    }
    for topic, message in first.items():
        survey.note(topic, message)
        if topic in measured and topic in survey.frames and tree.are_connected(measured[topic], WORLD):
            survey.anchor(topic, message, tree.pose(measured[topic], WORLD))
        elif topic.type == IMAGE and message.encoding == "32FC1":
            values = float_pixels(message)
            reach = 1.3 * float(values[np.isfinite(values)].max(initial=0))
            survey.reaches[topic] = max(reach, _GEL_DEPTH) if np.isfinite(values).all() else reach or _FARTHEST_SHADE
    carriers = [frame for topic, frame in survey.frames.items() if topic.type != ODOMETRY]
    carriers += measured.values()
    with_shapes = {shape.frame for shape in survey.scene} - {WORLD}
    odometry_frames = {frame for topic, frame in survey.frames.items() if topic.type == ODOMETRY}
    for frame in carriers:
        path = [each for each in (*tree.path(frame), tree.root(frame)) if each != WORLD]
        path = list(itertools.takewhile(lambda each: each not in odometry_frames, path))
        if path and not (tree.is_fixed(frame) and with_shapes.isdisjoint(path)):  # Such a sensor is on no robot.
            survey.bases[path[-1]] = not tree.is_fixed(path[-1])
    return survey


def float_pixels(image: messages.Message) -> Array:
    """(height, width), of an image in 32FC1."""
    values = np.frombuffer(image.data, ">f4" if image.is_bigendian else "<f4")
    return values.reshape(image.height, image.step // 4)[:, : image.width]


def _is_scene(topic: Topic) -> bool:
    return topic.type == shapes.MARKER_ARRAY and (topic.requested_name or topic.name).endswith("/scene")


def _is_own_scene(data: bytes) -> bool:
    """Another node's topic in a bag may have that name too, and markers that a scene never has."""
    try:
        return all(shape.kind in _SCENE_KINDS for shape in shapes.unpack(data))
    except ValueError:  # Its points are not those of triangles.
        return False


def _as_played(connection: Connection) -> Topic:
    offered = cast(ConnectionExtRosbag2, connection.ext).offered_qos_profiles
    is_lossy = any(profile.reliability == QosReliability.BEST_EFFORT for profile in offered)
    is_latched = any(profile.durability == QosDurability.TRANSIENT_LOCAL for profile in offered)
    qos = Qos(
        reliability="best_effort" if is_lossy else "reliable",
        durability="transient_local" if is_latched else "volatile",
    )
    return Topic(connection.topic, connection.msgtype, qos)

"""The node that runs beside rviz2, and gives it a scene, static transforms and copies of its own, on hidden topics."""

import collections
import contextlib
import functools
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.subscription import Subscription

from sensor_sim.config.outputs import Qos
from sensor_sim.config.schema import Config
from sensor_sim.messages import flat, shapes
from sensor_sim.ros.descriptions import config_with_descriptions
from sensor_sim.ros.publishers import qos_profile
from sensor_sim.ros.session import message_class
from sensor_sim.stream.topics import LATCHED, Resolver, Topic
from sensor_sim.viewing.frame_tree import TF_MESSAGE, HeardFrames, pose_numbers
from sensor_sim.viewing.mesh_scene import MeshScene
from sensor_sim.viewing.rewrites import GOAL, planners_goal, shown_message
from sensor_sim.viewing.rviz import relayed_topics
from sensor_sim.viewing.survey import GoalReceiver, Survey

_PERIOD = 1.0  # s; rviz2 drops its markers at Reset and at a change of the fixed frame, and has them again this soon
_LONGEST_SPIN = 0.2  # s
_IDENTITY = [0, 0, 0, 0, 0, 0, 1.0]
_WAITING_COPIES = 2  # A relay that falls behind skips messages, and does not show old ones.
_RECENT_MESSAGES_OF_TF = 30  # Only these are read in each period: a frame need only be heard of once.


def config_from_topics(parameters: Mapping[str, Any]) -> Config:
    """A robot that names no model takes it from its `robot_description`, as in the simulator's node."""
    with _own_node(use_global_arguments=True) as node:
        return config_with_descriptions(node, parameters)


@contextlib.contextmanager
def running_relay(survey: Survey, folder: Path, resolve: Resolver) -> Iterator[dict[str, str]]:
    """Gives the topics that rviz2 is to read in place of those that it, or its layout, names."""
    executor, is_done = SingleThreadedExecutor(), threading.Event()

    def spin() -> None:
        while not is_done.is_set():
            executor.spin_once(_LONGEST_SPIN)

    with _own_node(use_global_arguments=False) as node:  # It is given final names, which must not be remapped again.
        relay, thread = _Relay(node, survey, folder, resolve), threading.Thread(target=spin, name="relay")
        executor.add_node(node)
        thread.start()
        try:
            yield relay.remaps
        finally:
            is_done.set()
            thread.join()
            executor.shutdown()


@contextlib.contextmanager
def _own_node(use_global_arguments: bool) -> Iterator[Node]:
    name = f"sensor_sim_rviz_{uuid.uuid4().hex[:8]}"  # Several viewers may run at once.
    node = Node(name, use_global_arguments=use_global_arguments, start_parameter_services=False)
    try:
        yield node
    finally:
        node.destroy_node()


def _listen(node: Node, name: str, type_name: str, qos: Qos, hear: Callable[[bytes], None]) -> Subscription:
    return node.create_subscription(message_class(type_name), name, lambda data: hear(data), qos_profile(qos), raw=True)


class _FrameListener:
    def __init__(self, node: Node, topic: str, static_topic: str, after_static: Callable[[], None]) -> None:
        self._tree, self._after_static = HeardFrames(), after_static
        self._recent = collections.deque[bytes](maxlen=_RECENT_MESSAGES_OF_TF)
        _listen(node, topic, TF_MESSAGE, Qos(depth=100, reliability="best_effort"), self._recent.append)
        _listen(node, static_topic, TF_MESSAGE, Qos(depth=100, durability="transient_local"), self._hear_static)

    def _hear_static(self, data: bytes) -> None:
        self._tree.hear(data, is_static=True)
        self._after_static()

    def tree(self) -> HeardFrames:
        while self._recent:
            self._tree.hear(self._recent.popleft(), is_static=False)
        return self._tree


class _Relay:
    def __init__(self, node: Node, survey: Survey, folder: Path, resolve: Resolver) -> None:
        self._node, self._survey, self._scene = node, survey, MeshScene(folder, survey)
        self._last_static, self._once_joined = b"", set[str]()
        self._start, self._scene_data = survey.whole_tree, survey.scene_data
        self._scene.replace(survey.scene)
        self.remaps: dict[str, str] = {}
        self._shared = _FrameListener(node, resolve("/tf"), resolve("/tf_static"), self._publish_static)
        self._own = {
            name: _FrameListener(node, name, f"{name}_static", self._publish_static) for name in survey.tree_prefixes
        }
        self._static_publisher = self._stand_in("/tf_static", TF_MESSAGE, LATCHED)
        self._copies = {topic: self._stand_in(topic.name, topic.type, topic.qos) for topic in relayed_topics(survey)}
        self._originals: dict[Topic, Subscription] = {}
        self._scene_publisher: Publisher | None = None
        if topic := survey.scene_topic:
            self._scene_publisher = self._stand_in(topic.name, topic.type, LATCHED)
            _listen(node, topic.name, topic.type, topic.qos, self._hear_scene)
        for name, receiver in survey.goals.items():
            publisher = node.create_publisher(message_class(GOAL), name, qos_profile(Qos()))
            _listen(node, self._hide(name), GOAL, Qos(), functools.partial(self._pass_goal, receiver, publisher))
        node.create_timer(_PERIOD, self._repeat)

    def _hide(self, name: str) -> str:
        return self.remaps.setdefault(name, f"/_{self._node.get_name()}{name}")

    def _stand_in(self, name: str, type_name: str, qos: Qos) -> Publisher:
        return self._node.create_publisher(message_class(type_name), self._hide(name), qos_profile(qos))

    def _has_begun(self) -> bool:
        return not all(edge.is_static for edge in self._shared.tree().edges.values())

    def _heard(self) -> HeardFrames:
        """Until something moves, all is where it will start: a simulator's first start can take minutes."""
        tree = self._shared.tree()
        if not self._has_begun():
            tree = HeardFrames(self._start.edges | tree.edges)
        for name, prefix in self._survey.tree_prefixes.items():
            tree = tree.with_mounts(self._own[name].tree(), prefix)
        return tree

    def _shown(self) -> HeardFrames:
        return self._heard().joined(self._survey.anchors)

    def _hear_scene(self, data: bytes) -> None:
        if data != self._scene_data:
            self._scene_data = data
            self._scene.replace(shapes.unpack(data))
            self._repeat()

    def _repeat(self) -> None:
        self._publish_static()
        if self._scene_publisher:
            self._scene_publisher.publish(self._scene.message(self._shown()))
        # A subscriber makes the simulator render a sensor, so the relay is one only while the display is on.
        for topic, publisher in self._copies.items():
            if publisher.get_subscription_count() and topic not in self._originals:
                copy = functools.partial(self._copy, topic)
                newest = topic.qos.model_copy(update={"history": "keep_last", "depth": _WAITING_COPIES})
                self._originals[topic] = _listen(self._node, topic.name, topic.type, newest, copy)
            elif not publisher.get_subscription_count() and topic in self._originals:
                self._node.destroy_subscription(self._originals.pop(topic))

    def _copy(self, topic: Topic, data: bytes) -> None:
        tree = self._heard() if topic.type == shapes.MARKER_ARRAY else HeardFrames()  # Only markers need the stamps.
        self._copies[topic].publish(shown_message(data, topic, self._survey, tree))

    def _pass_goal(self, receiver: GoalReceiver, publisher: Publisher, data: bytes) -> None:
        own = self._own.get(receiver.tf_topic, self._shared).tree()
        if goal := planners_goal(data, receiver, self._shown(), own):
            publisher.publish(goal)
        else:
            self._node.get_logger().warning(f"no goal was sent: TF does not join {receiver.base} to the fixed frame")

    def _publish_static(self) -> None:
        has_begun, heard = self._has_begun(), self._heard()
        tree = heard.joined(self._survey.anchors)
        # tf2 gives up a static transform for a moving one of the same frame.
        standing = {child: edge for child, edge in tree.edges.items() if edge.is_static or not has_begun}
        edges = [(edge.parent, child, pose_numbers(edge.pose)) for child, edge in standing.items()]
        # tf2 never forgets a transform. One of ours that is no longer true could close a loop, so it is bent aside.
        self._once_joined |= tree.edges.keys() - heard.edges.keys()
        edges += [(f"above_{child}", child, _IDENTITY) for child in sorted(self._once_joined - tree.edges.keys())]
        if (data := flat.transforms(0, edges)) != self._last_static:
            self._last_static = data
            self._static_publisher.publish(data)

"""The node that runs beside rviz2, and gives it a scene and static transforms of its own, on hidden topics."""

import collections
import contextlib
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from sensor_sim.config.outputs import Qos
from sensor_sim.config.schema import Config
from sensor_sim.messages import flat, shapes
from sensor_sim.ros.descriptions import config_with_descriptions
from sensor_sim.ros.publishers import qos_profile
from sensor_sim.ros.session import message_class
from sensor_sim.stream.topics import LATCHED, Resolver
from sensor_sim.viewing.frame_tree import TF_MESSAGE, HeardFrames, pose_numbers
from sensor_sim.viewing.mesh_scene import MeshScene
from sensor_sim.viewing.survey import Survey

_PERIOD = 1.0  # s; rviz2 drops its markers at Reset and at a change of the fixed frame, and has them again this soon
_LONGEST_SPIN = 0.2  # s
_IDENTITY = [0, 0, 0, 0, 0, 0, 1.0]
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
        relay, thread = _SceneRelay(node, survey, folder, resolve), threading.Thread(target=spin, name="relay")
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


class _SceneRelay:
    def __init__(self, node: Node, survey: Survey, folder: Path, resolve: Resolver) -> None:
        self._node, self._anchors, self._tree = node, survey.anchors, HeardFrames()
        self._scene = MeshScene(folder, survey)
        self._recent = collections.deque[bytes](maxlen=_RECENT_MESSAGES_OF_TF)
        self._last_static, self._once_joined = b"", set[str]()
        own = f"/_{node.get_name()}"
        self.remaps = {"/tf_static": f"{own}/tf_static"}
        self._static_publisher = node.create_publisher(
            message_class(TF_MESSAGE), f"{own}/tf_static", qos_profile(LATCHED)
        )
        self._scene_publisher = node.create_publisher(
            message_class(shapes.MARKER_ARRAY), f"{own}/scene", qos_profile(LATCHED)
        )
        self._listen(resolve("/tf"), TF_MESSAGE, Qos(depth=100, reliability="best_effort"), self._recent.append)
        self._listen(resolve("/tf_static"), TF_MESSAGE, Qos(depth=100, durability="transient_local"), self._hear_static)
        if topic := survey.scene_topic:
            self.remaps[topic.name] = f"{own}/scene"
            self._listen(topic.name, topic.type, topic.qos, self._hear_scene)
        node.create_timer(_PERIOD, self._publish)

    def _listen(self, name: str, type_name: str, qos: Qos, hear: Callable[[bytes], None]) -> None:
        self._node.create_subscription(
            message_class(type_name), name, lambda data: hear(data), qos_profile(qos), raw=True
        )

    def _hear_static(self, data: bytes) -> None:
        self._tree.hear(data, is_static=True)
        self._publish_static(self._heard().joined(self._anchors))

    def _hear_scene(self, data: bytes) -> None:
        self._scene.replace(shapes.unpack(data))
        self._publish()

    def _heard(self) -> HeardFrames:
        while self._recent:
            self._tree.hear(self._recent.popleft(), is_static=False)
        return self._tree

    def _publish(self) -> None:
        tree = self._heard().joined(self._anchors)
        self._publish_static(tree)
        self._scene_publisher.publish(self._scene.message(tree))

    def _publish_static(self, tree: HeardFrames) -> None:
        edges = [(edge.parent, child, pose_numbers(edge.pose)) for child, edge in tree.edges.items() if edge.is_static]
        # tf2 never forgets a transform. One of ours that is no longer true could close a loop, so it is bent aside.
        self._once_joined |= tree.edges.keys() - self._tree.edges.keys()
        edges += [(f"above_{child}", child, _IDENTITY) for child in sorted(self._once_joined - tree.edges.keys())]
        if (data := flat.transforms(0, edges)) != self._last_static:
            self._last_static = data
            self._static_publisher.publish(data)

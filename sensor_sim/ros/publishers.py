"""A publisher for each topic of a stream, which takes ready CDR bytes."""

import time
from collections.abc import Iterable

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy

from sensor_sim.config.outputs import Qos
from sensor_sim.ros.executor_thread import on_executor
from sensor_sim.ros.session import message_class
from sensor_sim.stream import Topic

_LAST_ACKNOWLEDGEMENTS = 2.0  # s


class Publishers:
    def __init__(self, node: Node, topics: Iterable[Topic]) -> None:
        self._node, self._logger = node, node.get_logger()
        self._by_topic: dict[Topic, Publisher] = {}
        self.follow(topics)

    def follow(self, topics: Iterable[Topic]) -> None:
        """Publish on these topics from now on, and on no others."""
        node, earlier = self._node, self._by_topic
        self._by_topic = {
            topic: earlier.pop(topic, None)
            or node.create_publisher(message_class(topic.type), topic.requested_name, qos_profile(topic.qos))
            for topic in topics
        }
        for publisher in earlier.values():
            on_executor(node, node.destroy_publisher, publisher)

    def publish(self, topic: Topic, data: bytes) -> None:
        try:
            self._by_topic[topic].publish(data)
        except RuntimeError:
            if topic.qos.history != "keep_all":
                raise
            self._logger.warning(f"{topic.name} is losing messages: its queue is full", throttle_duration_sec=5.0)

    def has_subscriber(self, topic: Topic) -> bool:
        return bool(self._by_topic[topic].get_subscription_count())

    def flush(self) -> None:
        """Give reliable subscribers a moment to get the last messages, which would go with the node."""
        deadline = time.monotonic() + _LAST_ACKNOWLEDGEMENTS
        for publisher in self._by_topic.values():
            publisher.wait_for_all_acked(Duration(seconds=max(deadline - time.monotonic(), 0)))


def qos_profile(qos: Qos) -> QoSProfile:
    return QoSProfile(
        reliability=ReliabilityPolicy[qos.reliability.upper()],
        durability=DurabilityPolicy[qos.durability.upper()],
        history=HistoryPolicy[qos.history.upper()],
        depth=qos.depth,
    )

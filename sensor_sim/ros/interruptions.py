"""Hearing `pause` while the node's executor waits for a long call, such as a huge `step`."""

from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node


class Interruptions:
    def __init__(self, node: Node) -> None:
        self._node = node
        self.group = MutuallyExclusiveCallbackGroup()
        """The callback group of the services that end a long call."""

    def listen(self) -> None:
        """Answer a call of one of those services, if there is one."""
        with _GroupExecutor(self._node, self.group) as executor:
            executor.spin_once(0)


class _GroupExecutor(SingleThreadedExecutor):
    """Runs the callbacks of one group, and leaves the node with its own executor."""

    def __init__(self, node: Node, group: MutuallyExclusiveCallbackGroup) -> None:
        super().__init__()
        self._served_node, self._served_group = node, group

    def get_nodes(self) -> list[Node]:
        return [self._served_node]

    def can_execute(self, entity: Any) -> bool:
        return entity.callback_group is self._served_group and super().can_execute(entity)

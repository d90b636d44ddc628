"""Handing work and results to the thread on which a node's executor spins."""

from concurrent import futures
from typing import Any

from rclpy.node import Node
from rclpy.task import Future


def on_executor(node: Node, function: Any, *arguments: Any) -> None:
    """What the executor may be waiting on is destroyed on its own thread."""
    if node.executor:
        node.executor.create_task(function, *arguments)
    else:
        function(*arguments)


async def result_of(node: Node, future: futures.Future[Any]) -> Any:
    """Wait for another thread's work, while the executor goes on with its own."""
    executor = node.executor
    ended = Future(executor=executor)

    def pass_on(_: object) -> None:
        ended.set_result(True)
        executor.wake()

    future.add_done_callback(pass_on)
    await ended
    return future.result()

"""Running the callbacks of this process's nodes on the test's thread, and waiting for other processes."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.executors import SingleThreadedExecutor, TimeoutException
from rclpy.node import Node

from sensor_sim.testing.program import Program

_POLL = 0.02  # s


class Spinner:
    """Within a process, DDS has handed a message over by the time that `publish` returns. So once no callback is
    ready, these nodes have done all that a message makes them do."""

    def __init__(self, own: list[Node], patience: float) -> None:
        self.patience = patience
        self.programs: list[Program] = []
        self.nodes: list[Node] = []
        self._executors: list[Any] = []
        self.add(*own)

    def add(self, *nodes: Node) -> None:
        """They get an executor of their own, since one executor takes its nodes in no fixed order."""
        self._executors.append(SingleThreadedExecutor())
        for node in nodes:
            self._executors[-1].add_node(node)
            self.nodes.append(node)

    def settle(self) -> None:
        """Run callbacks until none is ready."""
        __tracebackhide__ = True
        deadline, seen = time.monotonic() + self.patience, set[Any]()
        while sum(_run_ready(executor, seen) for executor in self._executors):
            if time.monotonic() > deadline:
                raise AssertionError(f"the test's nodes have been busy for {self.patience:g} s, while the clock stood")
        for program in self.programs:
            if status := program.process.poll():
                self.programs.remove(program)
                raise AssertionError(f"{program.name} has ended with status {status}.\n{program.last_words()}")

    def wait(self, lack: Callable[[], str | None]) -> None:
        """While the clock stands, wait until `lack` names nothing."""
        __tracebackhide__ = True
        deadline = time.monotonic() + self.patience
        self.settle()
        while reason := lack():
            if self.programs and all(program.process.poll() == 0 for program in self.programs):
                raise AssertionError(f"{reason}, and {self.programs[-1].name} has ended")
            if time.monotonic() > deadline:
                raise AssertionError(f"{reason}, after {self.patience:g} s of wall-clock time")
            self._executors[0].spin_once(_POLL)
            self.settle()

    def close(self) -> None:
        for executor in self._executors:
            executor.shutdown()
        for node in reversed(self.nodes):
            node.destroy_node()


def _run_ready(executor: Any, seen: set[Any]) -> bool:
    """Returns whether anything was done. A coroutine that still waits is offered again and again."""
    has_worked = False
    while True:
        try:
            task, _, _ = executor.wait_for_ready_callbacks(0)
        except TimeoutException:
            return has_worked
        task()
        task.result()  # This raises what the callback raised.
        has_worked |= task.done() or task not in seen
        if not task.done():
            seen.add(task)

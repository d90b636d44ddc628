"""The node's loop, driven by a test, with a turn for the nodes under test after each message."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from rclpy.node import Node

from sensor_sim.base.errors import ConfigError
from sensor_sim.ros.notices import RefusalLog
from sensor_sim.ros.publishers import Publishers
from sensor_sim.ros.runner import Runner
from sensor_sim.stream import Stream, Topic
from sensor_sim.stream.requests import Action, Requests

AfterMessage = Callable[[Topic, bytes], None]


class _ImmediateRequests(Requests):
    """The test's own thread takes the commands and calls, and only between steps, so they need not wait."""

    def __init__(self, refusals: RefusalLog) -> None:
        super().__init__()
        self._refusals = refusals

    def tell(self, action: Action) -> Future[None]:
        future = Future[None]()
        try:
            action()
        except ConfigError as error:
            self._refusals.add(str(error))
            future.set_exception(error)
        else:
            future.set_result(None)
        return future


class _ObservedPublishers(Publishers):
    before_message: Callable[[Topic], None]
    after_message: AfterMessage

    def publish(self, topic: Topic, data: bytes) -> None:
        self.before_message(topic)
        super().publish(topic, data)
        self.after_message(topic, data)


class TurnTakingRunner(Runner):
    publishers_type = _ObservedPublishers

    def __init__(
        self, node: Node, stream: Stream, bag_path: Path, after_message: AfterMessage, settle: Callable[[], None]
    ) -> None:
        """`settle` runs the callbacks of this process's nodes."""
        super().__init__(node, stream, bag_path)
        self._settle, self._unread = settle, set[Topic]()
        self.requests = _ImmediateRequests(self._refusals)
        assert isinstance(self._publishers, _ObservedPublishers)
        self._publishers.before_message, self._publishers.after_message = self._make_room, after_message

    def _make_room(self, topic: Topic) -> None:
        """A burst, as at the end of a stall, would overflow the queue of a node that has no turn until its end."""
        __tracebackhide__ = True
        if topic in self._unread:
            self._unread.clear()
            self._settle()
        self._unread.add(topic)

    def begin(self) -> None:
        self._begin(self._bag_path)

    def publish_changes(self) -> bool:
        """Returns whether the topics are others than before."""
        earlier = self._topics
        self._deliver(self.stream.changes())
        return self._topics is not earlier

    def advance(self) -> None:
        """Take one step, and let this process's nodes take what it published."""
        __tracebackhide__ = True
        self._advance()
        if self._unread:
            self._unread.clear()
            self._settle()

    def finish_bag(self) -> None:
        """With the commands that came after the last step."""
        try:
            if self._bag is not None and not self.simulation.world.failures:
                self._bag.write(self.stream.changes())
        finally:
            self._close_bag()

    def prepare_to_step(self) -> None:
        raise ConfigError("only the test steps this simulation")

    def reset(self, rewind: bool, keep_entities: bool = False) -> None:
        if rewind:
            raise ConfigError("a test's clock cannot go back: start another simulator")
        super().reset(rewind, keep_entities)

"""A node that republishes `input` on `output` at each message's stamp + delay + jitter, on the ROS clock."""

import heapq
import random
import struct
import sys
from typing import Any

from pydantic import Field
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import Options, Seconds, validate
from sensor_sim.base.process import as_program, stop_signal
from sensor_sim.base.ros_arguments import split_arguments, without_foreign_keys
from sensor_sim.ros.session import matching_reliability, message_class, parameter_overrides, ros_session

_LONGEST_WAIT = 0.05  # The input's publisher is also looked for this often [s].
_ENCAPSULATION_BYTES = 4
_DEEPEST_DDS_QUEUE = 100


class RelayOptions(Options):
    """The parameters of `delay_relay`."""

    delay: Seconds = 0.0
    """Seconds from a message's stamp to its republication."""
    jitter: Seconds = 0.0
    """A further delay, uniform from 0 to this many seconds. Messages keep their order."""
    seed: int = 0
    """Seeds the jitter."""
    queue_size: int = Field(default=1000, ge=1, le=1_000_000)
    """How many messages may wait. Any that arrive beyond that are dropped, with a warning."""


class DelayQueue:
    """Messages waiting for their time. Times are in nanoseconds."""

    def __init__(self, options: RelayOptions) -> None:
        self._options = options
        self._random = random.Random(options.seed)
        # This is a heap of each message's due time, arrival number, stamp and bytes.
        self._waiting: list[tuple[int, int, int, bytes]] = []
        self._arrivals = 0
        self._now = self._last_stamp = self._last_due = 0
        self._expects_stragglers = False

    @property
    def next_due(self) -> int | None:
        return self._waiting[0][0] if self._waiting else None

    def add(self, stamp: int, data: bytes) -> bool:
        """Queue a message, or return False if there is no room."""
        if self._expects_stragglers and stamp > max(self._now, self._last_stamp):
            return True  # It was sent before the clock jumped back.
        self._expects_stragglers = False
        if len(self._waiting) >= self._options.queue_size:
            return False
        due = stamp + round((self._options.delay + self._random.uniform(0, self._options.jitter)) * 1e9)
        if stamp >= self._last_stamp:
            due = max(due, self._last_due)
        self._last_stamp, self._last_due = stamp, due
        self._arrivals += 1
        heapq.heappush(self._waiting, (due, self._arrivals, stamp, data))
        return True

    def release(self, now: int) -> list[bytes]:
        """The messages that are due. If the clock has jumped back, those from its future are dropped."""
        if now < self._now:
            self._waiting = sorted(entry for entry in self._waiting if entry[2] <= now)
            self._expects_stragglers = self._last_stamp > now
        self._now = now
        released = []
        while self._waiting and self._waiting[0][0] <= now:
            released.append(heapq.heappop(self._waiting)[-1])
        return released


class DelayRelay(Node):
    def __init__(self) -> None:
        super().__init__("delay_relay")
        given = without_foreign_keys(parameter_overrides(self), RelayOptions.model_fields, "delay_relay")
        self._options = validate(RelayOptions, given)
        for name, value in self._options:
            descriptor = ParameterDescriptor(description=RelayOptions.model_fields[name].description, read_only=True)
            self.declare_parameter(name, value, descriptor, ignore_override=True)
        self._input = self.resolve_topic_name("input")
        if self._input == self.resolve_topic_name("output"):
            raise ConfigError(f"input and output are both {self._input}")
        self._queue = DelayQueue(self._options)
        self._publisher: Any = None

    def run(self) -> None:
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        while not stop_signal.received:
            if self._publisher is None:
                self._connect()
            now = self.get_clock().now().nanoseconds
            for data in self._queue.release(now):
                self._publisher.publish(data)
            wait, due = _LONGEST_WAIT, self._queue.next_due
            # Simulated time moves only with /clock, whose messages end the wait.
            if due is not None and not self.get_clock().ros_time_is_active:
                wait = min(wait, (due - now) * 1e-9)
            executor.spin_once(wait)

    def _connect(self) -> None:
        """Once the input has a publisher, take its type, and subscribe as reliably as it allows."""
        publishers = self.get_publishers_info_by_topic(self._input)
        if not publishers:
            return
        type_name = publishers[0].topic_type
        message_type = message_class(type_name)
        if next(iter(message_type.get_fields_and_field_types().values()), None) != "std_msgs/Header":
            raise ConfigError(f"{self._input} carries {type_name}, which does not start with a header")
        depth = min(self._options.queue_size, _DEEPEST_DDS_QUEUE)
        self._publisher = self.create_publisher(message_type, "output", depth)
        qos = QoSProfile(depth=depth, reliability=matching_reliability(publishers))
        self.create_subscription(message_type, "input", self._receive, qos, raw=True)

    def _receive(self, data: bytes) -> None:
        byte_order = "<" if data[1] & 1 else ">"
        seconds, nanoseconds = struct.unpack_from(f"{byte_order}iI", data, _ENCAPSULATION_BYTES)
        if not self._queue.add(seconds * 10**9 + nanoseconds, data):
            self.get_logger().warning("the queue is full: dropping messages", throttle_duration_sec=5.0)


def main() -> None:
    own, ros_arguments = split_arguments(sys.argv[1:])
    with as_program(), ros_session(ros_arguments), stop_signal.deferred():
        if own:
            raise ConfigError(f"{own[0]!r} is no argument of delay_relay: write --ros-args -p NAME:=VALUE")
        DelayRelay().run()

"""A node that republishes `input` on `output` at each message's stamp + delay + jitter, on the ROS clock."""

import heapq
import logging
import random
import struct
import sys
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from pydantic import Field, field_validator
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import Options, Seconds, validate
from sensor_sim.base.process import as_program, stop_signal
from sensor_sim.base.ros_arguments import split_arguments, without_foreign_keys
from sensor_sim.pipeline.faults.options import FaultSchedule
from sensor_sim.ros.session import matching_reliability, message_class, parameter_overrides, ros_session

_log = logging.getLogger(__name__)

_LONGEST_WAIT = 0.05  # The input's publisher is also looked for this often [s].
_ENCAPSULATION_BYTES = 4
_AFTER_STAMP = _ENCAPSULATION_BYTES + 8
_DEEPEST_DDS_QUEUE = 100
_EVENTS = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_FAULT_TYPES = ("outage", "freeze", "stall", "duplicate", "reorder")


class RelayOptions(Options):
    """The parameters of `delay_relay`."""

    delay: Seconds = 0.0
    """Seconds from a message's stamp to its republication."""
    jitter: Seconds = 0.0
    """A further delay, uniform from 0 to this many seconds. Messages keep their order."""
    seed: int = 0
    """Seeds the jitter and the faults."""
    queue_size: int = Field(default=1000, ge=1, le=1_000_000)
    """How many messages may wait. Any that arrive beyond that are dropped, with a warning."""
    start_time: Seconds | None = None
    """The stamp from which the faults' times count [s]; by default that of the first message."""
    faults: dict[str, FaultSchedule] = {}  # noqa: RUF012 (pydantic copies it)
    """What goes wrong with the messages, and when, by name."""

    @field_validator("faults", mode="before")
    @classmethod
    def _need_no_knowledge(cls, faults: Any) -> Any:
        for name, keys in faults.items() if isinstance(faults, dict) else ():
            if isinstance(keys, dict) and keys.get("type") in ("spike", "blocked", "set"):
                raise ValueError(
                    f"{name} is a {keys['type']}, which needs a sensor. A relay takes {', '.join(_FAULT_TYPES)}"
                )
        return faults


def _nanoseconds(seconds: float) -> int:
    """Through the decimal that the user wrote, which a float of a wall clock's size holds only to 100 ns."""
    return round(Fraction(repr(seconds)) * 10**9)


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
        self._origin = None if options.start_time is None else _nanoseconds(options.start_time)
        self._last_data: bytes | None = None
        self._overtaken: list[tuple[int, bytes]] = []
        """The stamp and bytes of what waits for the next message."""
        self._told_until = -1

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
        due, passing = self._with_faults(stamp, due, data) if self._options.faults else (due, [(stamp, data)])
        self._last_stamp, self._last_due = stamp, due
        for message in passing:
            self._arrivals += 1
            heapq.heappush(self._waiting, (due, self._arrivals, *message))
        return True

    def _with_faults(self, stamp: int, due: int, data: bytes) -> tuple[int, list[tuple[int, bytes]]]:
        """When a message's turn comes, and the stamps and bytes of those that are sent then."""
        self._origin = stamp if self._origin is None else self._origin
        striking = set()
        for name, fault, start, end in self._spans():
            is_active = start <= stamp and (end is None or stamp < end)
            # The draw depends on the stamp alone, so a fault changes neither the jitter nor another fault.
            if is_active and random.Random(f"{self._options.seed} {name} {stamp}").random() < fault.chance:
                striking.add(fault.type)
                due = max(due, end or 0) if fault.type == "stall" else due
        if "freeze" in striking and self._last_data is not None and self._last_data[1] == data[1]:
            data = data[:_AFTER_STAMP] + self._last_data[_AFTER_STAMP:]
        self._last_data = data
        own = [(stamp, data)] * (0 if "outage" in striking else 2 if "duplicate" in striking else 1)
        overtaken, self._overtaken = self._overtaken, []
        if "reorder" in striking and not overtaken:
            own, self._overtaken = [], own
        return due, own + overtaken

    def _spans(self) -> Iterator[tuple[str, FaultSchedule, int, int | None]]:
        """Each fault with its start and end, once it is known from when they count."""
        if (origin := self._origin) is not None:
            for name, fault in self._options.faults.items():
                end = None if fault.end is None else origin + _nanoseconds(fault.end)
                yield name, fault, origin + _nanoseconds(fault.start or 0), end

    def events(self, now: int) -> list[tuple[int, bool, str]]:
        """The starts and ends since the last call: each one's time, whether it is a start, and the fault's name."""
        if self._origin is None:
            return []
        # After a jump back, the faults play again.
        earlier, self._told_until = self._told_until if now >= self._told_until else -1, now
        return sorted(
            (time, is_start, name)
            for name, _, start, end in self._spans()
            for time, is_start in ((start, True), (end, False))
            if time is not None and earlier < time <= now
        )

    def release(self, now: int) -> list[bytes]:
        """The messages that are due. If the clock has jumped back, those from its future are dropped."""
        if now < self._now:
            self._waiting = sorted(entry for entry in self._waiting if entry[2] <= now)
            self._overtaken = [message for message in self._overtaken if message[0] <= now]
            self._expects_stragglers = self._last_stamp > now
        self._now = now
        released = []
        while self._waiting and self._waiting[0][0] <= now:
            released.append(heapq.heappop(self._waiting)[-1])
        return released


def _with_nested_faults(parameters: dict[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {"faults": {}}
    for name, value in parameters.items():
        match name.split(".", 2):
            case ["faults", fault, key]:
                nested["faults"].setdefault(fault, {})[key] = value
            case ["faults", *_]:
                raise ConfigError(f"{name}: write faults.NAME.KEY, as in faults.gap.type")
            case _:
                nested[name] = value
    for fault in [fault for fault, keys in nested["faults"].items() if "sensor" in keys]:
        _log.warning("faults.%s: ignored, as meant for the simulator, since it names a sensor", fault)
        del nested["faults"][fault]
    return nested


class DelayRelay(Node):
    def __init__(self) -> None:
        super().__init__("delay_relay")
        given = without_foreign_keys(parameter_overrides(self), RelayOptions.model_fields, "delay_relay")
        self._options = validate(RelayOptions, _with_nested_faults(given))
        settings = self._options.model_dump(exclude_none=True)
        for fault, keys in settings.pop("faults").items():
            settings |= {f"faults.{fault}.{key}": value for key, value in keys.items()}
        for name, value in settings.items():
            description = RelayOptions.model_fields[name.partition(".")[0]].description
            descriptor = ParameterDescriptor(description=description, read_only=True)
            self.declare_parameter(name, value, descriptor, ignore_override=True)
        self._input = self.resolve_topic_name("input")
        if self._input == self.resolve_topic_name("output"):
            raise ConfigError(f"input and output are both {self._input}")
        self._queue = DelayQueue(self._options)
        self._publisher: Any = None
        if self._options.faults:
            self._events = self.create_publisher(message_class("sensor_sim/msg/FaultEvent"), "~/faults", _EVENTS)

    def run(self) -> None:
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        while not stop_signal.received:
            if self._publisher is None:
                self._connect()
            now = self.get_clock().now().nanoseconds
            for event in self._queue.events(now):
                self._tell(*event)
            for data in self._queue.release(now):
                self._publisher.publish(data)
            wait, due = _LONGEST_WAIT, self._queue.next_due
            # Simulated time moves only with /clock, whose messages end the wait.
            if due is not None and not self.get_clock().ros_time_is_active:
                wait = min(wait, (due - now) * 1e-9)
            executor.spin_once(wait)

    def _tell(self, time: int, is_start: bool, name: str) -> None:
        topics = [self.resolve_topic_name("output")]
        event = self._events.msg_type(name=name, type=self._options.faults[name].type, active=is_start, topics=topics)
        event.header.stamp.sec, event.header.stamp.nanosec = divmod(time, 10**9)
        self._events.publish(event)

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

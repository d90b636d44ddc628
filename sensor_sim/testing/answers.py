"""Keeping another process in step: meeting its nodes, and waiting for what they publish in answer."""

import collections
import contextlib
import math
import struct
import time
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.pipeline.schedule import NS_PER_S, to_ns
from sensor_sim.ros.session import matching_reliability, message_class
from sensor_sim.stream import Stream, Topic
from sensor_sim.testing.spinning import Spinner

Answers = Mapping[str, str | float | Sequence[str | float]]
"""For each topic that a process publishes: the simulator's topics that it answers, and its timers' periods [s]."""

_UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"
_BETWEEN_TRIES = 0.5  # s
_MOMENT = Duration(seconds=0.05)
_DEPTH = 100


class Promise:
    """One message on `topic` for each message on `cause` or, with a period, for each tick of a timer."""

    def __init__(self, topic: str, cause: str, period_ns: int = 0) -> None:
        self.topic, self.cause, self.period_ns = topic, cause, period_ns
        self._ticks = 0

    def is_due(self, data: bytes) -> bool:
        """A timer made before the node heard the clock fires whenever that has passed a multiple of its period."""
        if not self.period_ns:
            return True
        seconds, nanoseconds = struct.unpack_from("<iI", data, 4)
        earlier, self._ticks = self._ticks, (seconds * NS_PER_S + nanoseconds) // self.period_ns
        return self._ticks > earlier

    def __str__(self) -> str:
        return f"its timer of {self.period_ns / NS_PER_S:g} s" if self.period_ns else self.cause


class Partners:
    """The nodes of other processes."""

    def __init__(self, simulator: Node, own: Node, stream: Stream, spinner: Spinner) -> None:
        self._simulator, self._own, self._stream, self._spinner = simulator, own, stream, spinner
        self._promises = collections.defaultdict[str, list[Promise]](list)
        self._owed: dict[str, int] = {}
        """By topic. It is below 0 after a message that was no answer."""
        self._met: set[str] = set()

    def promises(self, answers: Answers) -> list[Promise]:
        published = [topic.name for topic in self._stream.topics if not topic.is_latched]
        promises = []
        for name, causes in answers.items():
            topic = self._own.resolve_topic_name(name)
            for cause in causes if isinstance(causes, list | tuple) else [causes]:
                if isinstance(cause, str):
                    if (resolved := self._own.resolve_topic_name(cause)) not in published:
                        raise ConfigError(f"answers: {unknown_name('topic of the simulator', resolved, published)}")
                    promises.append(Promise(topic, resolved))
                elif isinstance(cause, Real) and math.isfinite(cause) and (period_ns := to_ns(float(cause))) > 0:
                    promises.append(Promise(topic, self._stream.clock.name, period_ns))
                else:
                    raise ConfigError(f"answers: {cause!r} is neither a topic nor a period in seconds")
        return promises

    def present(self) -> set[str]:
        names = {_full_name(space, name) for name, space in self._own.get_node_names_and_namespaces()}
        return names - {node.get_fully_qualified_name() for node in self._spinner.nodes}

    def meet(self, promises: list[Promise], awaited: Iterable[str], earlier: set[str]) -> None:
        """Wait until a new process and this one know of each other's endpoints. `earlier` nodes were there before."""
        __tracebackhide__ = True
        names = {"/" + name.lstrip("/") for name in awaited}

        def newcomers(endpoints: Iterable[Any]) -> set[str]:
            known = (each for each in endpoints if each.node_name != _UNKNOWN_NODE)
            return {_full_name(each.node_namespace, each.node_name) for each in known} & (self.present() - earlier)

        def lack() -> str | None:
            for promise in promises:
                if not (publishers := newcomers(self._own.get_publishers_info_by_topic(promise.topic))):
                    return f"nothing new publishes {promise.topic}"
                if not (subscribers := newcomers(self._own.get_subscriptions_info_by_topic(promise.cause))):
                    return f"nothing new subscribes to {promise.cause}" + ": is use_sim_time set?" * bool(
                        promise.period_ns
                    )
                names.update(publishers, () if promise.period_ns else subscribers)
            if missing := names - self.present():
                return f"there is no node {min(missing)}"
            return None if self.present() - earlier else "no new node has come"

        self._spinner.wait(lack)
        self.wait_until_heard()
        new_topics = {promise.topic for promise in promises} - self._owed.keys()
        for topic in new_topics:
            self._count(topic)
        self._met |= names or self.present() - earlier
        self.introduce()
        self._owed |= dict.fromkeys(new_topics, 0)
        for promise in promises:
            self._promises[promise.cause].append(promise)

    def wait_until_heard(self) -> None:
        """The simulator takes a moment to follow the type and reliability of those who publish `cmd_vel`."""
        __tracebackhide__ = True

        def lack() -> str | None:
            for subscription in self._simulator.subscriptions:
                if not subscription.get_publisher_count() and self._own.count_publishers(subscription.topic_name):
                    return f"the simulator cannot hear {subscription.topic_name}: check its type and its reliability"
            return None

        self._spinner.wait(lack)

    def _count(self, topic: str) -> None:
        """A command is counted by the simulator's own subscription, since another might have it sooner."""
        subscription = next((each for each in self._simulator.subscriptions if each.topic_name == topic), None)
        if subscription is None:
            publishers = self._own.get_publishers_info_by_topic(topic)
            qos = QoSProfile(depth=_DEPTH, reliability=matching_reliability(publishers))
            subscription = self._own.create_subscription(
                message_class(publishers[0].topic_type), topic, lambda _: None, qos
            )
        receive = subscription.callback

        def count(message: Any) -> None:
            receive(message)
            if topic in self._owed:
                self._owed[topic] -= 1

        subscription.callback = count

    def introduce(self) -> None:
        """Make sure that the partners know of all our publishers and subscriptions, and have the latched messages.

        DDS announces a process's endpoints in order. So a node that answers a new client knows of all the older ones.
        """
        __tracebackhide__ = True
        for name in sorted(self._met & self.present()):
            if f"{name}/get_parameters" in dict(self._own.get_service_names_and_types()):
                self._call(name)
        # Even within a process, a late subscriber gets a latched topic's messages from another thread.
        latched = {topic.name for topic in self._stream.topics if topic.is_latched}
        publishers = [each for each in self._simulator.publishers if each.topic_name in latched]

        def lack() -> str | None:
            unheard = (each.topic_name for each in publishers if not each.wait_for_all_acked(_MOMENT))
            return next((f"a subscriber has not taken {name}" for name in unheard), None)

        self._spinner.wait(lack)
        self._spinner.settle()

    def _call(self, name: str) -> None:
        __tracebackhide__ = True
        calls, next_try = list[Any](), 0.0

        def lack() -> str | None:
            nonlocal next_try
            if client.service_is_ready() and time.monotonic() >= next_try:  # An early request or reply can be lost.
                next_try = time.monotonic() + _BETWEEN_TRIES
                calls.append(client.call_async(GetParameters.Request()))
            return None if any(call.done() for call in calls) else f"the node {name} does not spin"

        with contextlib.ExitStack() as stack:
            client = self._own.create_client(GetParameters, f"{name}/get_parameters")
            stack.callback(self._own.destroy_client, client)
            self._spinner.wait(lack)

    def after_message(self, topic: Topic, data: bytes) -> None:
        """The next message waits for the answers to this one, so that a node takes both in one order in every run."""
        __tracebackhide__ = True
        if not (due := [promise for promise in self._promises.get(topic.name, ()) if promise.is_due(data)]):
            return
        for promise in due:
            self._owed[promise.topic] += 1
        world = self._stream.simulation.world
        now = f"at {(world.time_ns - world.start_ns) / NS_PER_S:g} s"
        self._spinner.wait(
            lambda: next(
                (f"{each.topic} has no answer to {each} {now}" for each in due if self._owed[each.topic] > 0), None
            )
        )
        if unasked := [name for name, owed in self._owed.items() if owed < 0]:
            raise AssertionError(
                f"{unasked[0]} has had more messages than `answers` says {now}, so they may land on other steps in"
                " another run: list every topic and timer that makes the node publish it"
            )


def _full_name(namespace: str, name: str) -> str:
    return f"{namespace.rstrip('/')}/{name}"

"""The node's loop: serve requests, step, wait for each message's time, publish."""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rclpy.node import Node

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.process import stop_signal
from sensor_sim.messages import flat
from sensor_sim.recording.bag import BagWriter, unused_path
from sensor_sim.recording.recorder import open_bag
from sensor_sim.ros.diagnostics import Diagnostics
from sensor_sim.ros.interruptions import Interruptions
from sensor_sim.ros.notices import RefusalLog
from sensor_sim.ros.publishers import Publishers
from sensor_sim.stream import Message, Stream, Topic
from sensor_sim.stream.pacer import Pacer
from sensor_sim.stream.requests import Action, Requests

if TYPE_CHECKING:
    from sensor_sim.viewing.browser.live.feed import LiveFeed

_SUBSCRIBER_POLL = 0.02  # s
# A step waits this many seconds for the awaited subscribers. No other call is served meanwhile.
_DISCOVERY_PATIENCE = 3.0
_IDLE_WAIT = 0.1  # A standing clock and its frames are repeated this often [s], for nodes that start meanwhile.
# For this long after a request the node takes single steps. A stretch would add a period to a controller's dead time.
_ATTENTION_NS = 1_000_000_000


class Runner:
    """Another thread than the one in `run` touches it only through `requests`."""

    publishers_type = Publishers

    def __init__(self, node: Node, stream: Stream, bag_path: Path | None) -> None:
        self.stream, self.simulation, config = stream, stream.simulation, stream.simulation.config
        self.is_paused, self.is_quitting = config.start_paused, False
        self.interruptions, self._refusals = Interruptions(node), RefusalLog(node)
        self.requests = Requests(self.interruptions.listen)
        self.pacer = Pacer(config.real_time_factor, self.requests.is_pressing)
        self._logger, self._bag_path = node.get_logger(), bag_path
        self._bag: BagWriter | None = None
        self.node = node
        self.feed: LiveFeed | None = None
        """What passes the messages on to a browser, which counts as a subscriber."""
        by_name = {topic.name: topic for topic in stream.topics}
        awaited = [node.resolve_topic_name(name) for name in config.wait_for_subscribers]
        if unknown := set(awaited) - by_name.keys():
            raise ConfigError(f"wait_for_subscribers: {unknown_name('topic', min(unknown), by_name)}")
        self._awaited = [by_name[name] for name in awaited]
        self._topics, self._publishers = stream.topics, self.publishers_type(node, stream.topics)
        self.simulation.world_hooks.append(stream.follow_world)
        self._diagnostics = Diagnostics(node, self.simulation)
        self._next_poll, self._attentive_until_ns = 0.0, 0
        self.watchers: list[Callable[[], None]] = []
        """Each is called after every stretch of steps and every request, once their messages are out."""
        self.deadlines: list[Callable[[], int]] = []
        """Each gives a time at which a stretch must end, for a watcher."""

    def run(self) -> None:
        """Until the stream is over or a stop signal arrives. The bag is whole however it ends."""
        try:
            self._begin(self._bag_path)
            if self._awaited:
                self._logger.info(f"waiting for subscribers to {', '.join(topic.name for topic in self._awaited)}")
            while not self._must_stop():
                if self._lacks_subscribers() or self.is_paused:
                    self._idle()
                else:
                    self._advance(1 if self.simulation.time_ns < self._attentive_until_ns else sys.maxsize)
                self.requests.serve(self._perform)
                self._refusals.log_repeats()
        finally:
            self._refusals.log_repeats(is_last=True)
            self._close_bag()
        self._publishers.flush()

    def step(self, count: int) -> None:
        self.prepare_to_step()
        self._resume()
        done = 0
        while done < count:
            if self._must_stop():
                raise ConfigError(f"the run ended after {done} of {count} steps")
            if self.requests.is_pressing():
                raise ConfigError(f"another call stopped the stepping after {done} of {count} steps")
            done += self._advance(count - done)

    def prepare_to_step(self) -> None:
        """A controller's call can arrive before its subscriptions have been discovered."""
        if not self.is_paused:
            raise ConfigError("the simulation is running: pause it before stepping")
        deadline = time.monotonic() + _DISCOVERY_PATIENCE
        while self._lacks_subscribers():
            if time.monotonic() > deadline:
                raise ConfigError(f"wait_for_subscribers: nothing subscribes to {self._awaited[0].name} yet")
            time.sleep(_SUBSCRIBER_POLL)

    def _lacks_subscribers(self) -> bool:
        self._awaited = [topic for topic in self._awaited if not self._publishers.has_subscriber(topic)]
        return bool(self._awaited)

    def reset(self, rewind: bool, keep_entities: bool = False) -> None:
        if rewind:
            self._close_bag()  # A bag's time cannot go back.
            self.stream.rewind(keep_entities)
            self._resume()
            self._begin(self._bag_path and unused_path(self._bag_path))
        else:
            self.simulation.reset(keep_entities=keep_entities)

    def _begin(self, bag_path: Path | None) -> None:
        if bag_path is not None:
            self._bag = open_bag(bag_path, self.stream)
            self._logger.info(f"recording to {bag_path}")
        self._deliver(self.stream.changes())

    def _close_bag(self) -> None:
        bag, self._bag = self._bag, None
        if bag is not None:
            bag.close()

    def _must_stop(self) -> bool:
        return stop_signal.received or self.is_quitting or self.stream.is_over

    def _perform(self, action: Action) -> None:
        try:
            action()
        except ConfigError as error:
            self._refusals.add(str(error))
            self._deliver(self.stream.changes())  # Of several spawns in one call, some may have been made.
            raise
        self._attentive_until_ns = self.simulation.time_ns + _ATTENTION_NS
        self._deliver(self.stream.changes())

    def _idle(self) -> None:
        if not self.requests.wait(_IDLE_WAIT):
            self._publishers.publish(self.stream.clock, flat.clock(self.simulation.time_ns))
            for _, topic, data in self.stream.standing_frames():
                self._publishers.publish(topic, data)
        self._diagnostics.update(None)
        self._resume()

    def _resume(self) -> None:
        """After the clock has stood still or jumped: look for subscribers at once, and make up no time."""
        self._next_poll = 0.0
        self.pacer.restart()

    def _advance(self, most: int = 1) -> int:
        """Step to the next message, unless a request or a stop signal comes first. Returns how many steps it took."""
        if (now := time.monotonic()) >= self._next_poll:
            self._next_poll = now + _SUBSCRIBER_POLL
            if self._bag is None:
                self.stream.select([each for each in self.stream.topics if self._is_read(each)])
            self._diagnostics.update(None if self.is_paused else self.pacer.real_time_factor)
        start_ns, step_ns = self.simulation.time_ns, self.simulation.step_ns
        if not self.pacer.wait_until(start_ns):
            return 0
        most = min([most, *(-((start_ns - deadline()) // step_ns) for deadline in self.deadlines)])
        self._deliver(self.stream.step(most), is_paced=True)
        return (self.simulation.time_ns - start_ns) // step_ns

    def _follow_topics(self) -> None:
        self._topics = self.stream.topics
        self._publishers.follow(self._topics)
        self._awaited = [topic for topic in self._awaited if topic in self._topics]
        self._resume()

    def _is_read(self, topic: Topic) -> bool:
        return topic.is_latched or self._publishers.has_subscriber(topic) or bool(self.feed and self.feed.wants(topic))

    def _deliver(self, messages: Sequence[Message], is_paced: bool = False) -> None:
        if self.stream.topics is not self._topics:
            self._follow_topics()
        for time_ns, topic, data in messages:
            if is_paced and topic is self.stream.clock:  # Each new time starts with a tick.
                self.pacer.wait_until(time_ns)
            self._publishers.publish(topic, data)
        if self._bag is not None:
            self._bag.write(messages)
        if self.feed is not None:
            self.feed.add(messages)
        for watch in self.watchers:
            watch()

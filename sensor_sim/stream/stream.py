"""Merges everything that a simulation publishes, in the order of availability."""

import collections
import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Collection, Iterable, Iterator
from fractions import Fraction
from operator import itemgetter
from typing import Any

import yaml

from sensor_sim import __version__, messages
from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.config.outputs import Qos
from sensor_sim.messages import flat
from sensor_sim.messages.shapes import MARKER_ARRAY
from sensor_sim.model.entities import Entity
from sensor_sim.pipeline.delivery import Sample
from sensor_sim.pipeline.schedule import NS_PER_S, Schedule, to_ns
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.simulation import Simulation
from sensor_sim.stream.commands import Commands
from sensor_sim.stream.frames import TF_MESSAGE, Frames
from sensor_sim.stream.joints import JOINT_STATE, JointStates
from sensor_sim.stream.scene import scene_message
from sensor_sim.stream.topics import LATCHED, Message, Resolver, Topic, TopicTable, resolve_in_namespace, within

_CLOCK_TICK_NS = 10_000_000
_LONGEST_OPENING_NS = 250_000_000
_LAST_STAMP_NS = 2**31 * NS_PER_S - 1
_STRING = "std_msgs/msg/String"


@dataclasses.dataclass
class _StateTopic:
    """A topic that shows the world's state at a fixed rate, with no delay."""

    topic: Topic
    encode: Callable[[int, int, int], bytes]
    """Makes a message from the time to show, the stamp to give it, and the environment."""
    schedule: Schedule
    last_stamp_ns: int = -1

    def start_at(self, index: int) -> None:
        self.later_ns = self.schedule.ends_ns(index)
        self.next_ns = next(self.later_ns)


class Stream:
    """One environment of a simulation as messages, from the present on.

    Take `changes()` once at the start, then `step()` until `is_over`. Where another caller steps the simulation, take
    `changes()` before its steps and `after_steps()` after them, and let no call run past `next_due_ns`.
    """

    def __init__(
        self, simulation: Simulation, duration: float | None = None, resolve: Resolver | None = None, env: int = 0
    ) -> None:
        self.env = env
        self.simulation, config, world = simulation, simulation.config, simulation.world
        self._end_ns = None if duration is None else world.start_ns + to_ns(duration)
        if (self._end_ns or 0) > _LAST_STAMP_NS:
            raise ConfigError(f"start_time and the duration add up to more than {2**31} s, where a ROS stamp ends")
        table = TopicTable(resolve or resolve_in_namespace(""), config.qos_overrides)
        self._outbox: list[Message] = []
        self._outputs = {name: _add_outputs(table, sensor) for name, sensor in simulation.sensors.items()}
        self._by_requested_name = {topic.requested_name: topic for topic in table.by_name.values()}
        self.frames = Frames(simulation, resolve)
        self.clock = table.add("/clock", "rosgraph_msgs/msg/Clock", qos=Qos(depth=1000))
        self._tf = {tree: table.add(tree.topic, TF_MESSAGE, config.tf.rate) for tree in self.frames.trees}
        self._state_topics: list[_StateTopic] = []
        self._latched: dict[Topic, Callable[[], bytes]] = {}
        for tree, topic in self._tf.items():
            if tree.has_moving_links:
                self._add_state_topic(topic, tree.moving)
            static = table.add(f"{tree.topic}_static", TF_MESSAGE, qos=LATCHED)
            self._latched[static] = functools.partial(tree.static, world.start_ns)
        self._latched |= {
            table.add("~/config", _STRING, qos=LATCHED): lambda: _string(self.describe_config()),
            table.add("~/scene", MARKER_ARRAY, qos=LATCHED): lambda: scene_message(simulation.world),
        }
        self.commands: list[Commands] = []
        for namespace in dict.fromkeys(robot.namespace for robot in world.robots.values()):
            self._add_robots(table, [robot for robot in world.robots.values() if robot.namespace == namespace])
        table.check_overrides()
        self.topics = list(table.by_name.values())
        self._encode_only(self.topics)
        self._start_over()

    def _add_robots(self, table: TopicTable, robots: list[Entity]) -> None:
        namespace, options = robots[0].namespace, self.simulation.config.joint_states
        for robot in robots:
            if robot.description:
                topic = table.add(within(namespace, "robot_description"), _STRING, qos=LATCHED)
                self._latched[topic] = functools.partial(_string, self.robot_description(robot))
        if any(robot.joints for robot in robots):
            if options.enabled:
                topic = table.add(within(namespace, "joint_states"), JOINT_STATE, options.rate)
                self._add_state_topic(topic, JointStates(self.simulation.world, robots).encode)
            self.commands.append(Commands(self.simulation, robots, table, self._send_now))

    def _add_state_topic(self, topic: Topic, encode: Callable[[int, int, int], bytes]) -> None:
        schedule = Schedule(self.simulation.world.start_ns, NS_PER_S / Fraction(repr(topic.rate)))
        self._state_topics.append(_StateTopic(topic, encode, schedule))

    def _start_over(self) -> None:
        self.counts = collections.Counter[Topic]()
        """How many messages each topic has had."""
        self._outbox.clear()
        self._last_latched: dict[Topic, bytes] = {}
        self._revision: int | None = None
        self._reconfigurations: int | None = None
        self._jumps: int | None = int(self.simulation.jumps[self.env])
        world, self._clock_ns = self.simulation.world, -1
        self._next_tick_ns = world.start_ns
        for source in self._state_topics:
            source.start_at(source.schedule.count_until(world.time_ns) if world.steps else 0)
            source.last_stamp_ns = -1
        if world.steps:
            # The schedules stay those of the whole run, and the present state is shown as if it had just been set.
            self._jumps = None
            self._next_tick_ns += ((world.time_ns - world.start_ns) // _CLOCK_TICK_NS + 1) * _CLOCK_TICK_NS

    def robot_description(self, robot: Entity) -> str:
        """The text of `robot_description`."""
        return robot.description or ""

    def parameters(self) -> dict[str, Any]:
        """Every setting as it is now, in plain types."""
        return json.loads(json.dumps(self.simulation.config.parameters()))

    def describe_config(self) -> str:
        """Every setting as it is now, as the text of a parameter file."""
        document = {"/**": {"ros__parameters": self.parameters()}}
        text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True, default_flow_style=None)
        return f"# sensor_sim {__version__}\n{text}"

    def select(self, topics: Collection[Topic]) -> None:
        """Encode only these of the periodic topics, and render no camera or LiDAR that has none among them."""
        self._encode_only(topics)
        for name, sensor in self.simulation.sensors.items():
            sensor.wanted = any(not sensor.topics[output].latched for output in self._selected_outputs[name])

    def _encode_only(self, topics: Collection[Topic]) -> None:
        self._selected = frozenset(topics)
        self._selected_outputs = {
            name: {output for output, topic in outputs.items() if topic in self._selected}
            for name, outputs in self._outputs.items()
        }

    @property
    def is_complete(self) -> bool:
        return len(self._selected) == len(self.topics)

    @property
    def is_over(self) -> bool:
        """Whether everything that is available within the duration, its end included, has been returned."""
        world = self.simulation.world
        return self._end_ns is not None and world.steps > 0 and world.time_ns >= self._end_ns

    def rewind(self) -> None:
        """Start the simulation and the stream over. Take `changes()` again."""
        self.simulation.reset(rewind=True)
        self._start_over()

    def opening(self) -> Iterator[Message]:
        """The messages until each sensor has delivered, or for a quarter of a second; then it rewinds."""
        waiting = [sensor for sensor in self.simulation.sensors.values() if sensor.rate]
        with contextlib.suppress(SimulationError):  # The run itself reports it, and records what came before.
            while self.simulation.time_ns - self.simulation.world.start_ns < _LONGEST_OPENING_NS:
                yield from self.step()
                if not (waiting := [sensor for sensor in waiting if not sensor.counts().delivered[0]]):
                    break
        self.rewind()

    def warm_up(self) -> dict[Topic, int]:
        """Have the kernels loaded or compiled before the clock runs. Returns the bytes in a message of each topic."""
        return {topic: len(data) for _, topic, data in self.opening()}

    @contextlib.contextmanager
    def commands_together(self) -> Iterator[None]:
        """If one of the commands given within is refused, those before it are taken back."""
        actuation, echoes = self.simulation.world.actuation, len(self._outbox)
        before = actuation.snapshot()
        try:
            yield
        except ConfigError:
            actuation.restore(before)
            del self._outbox[echoes:]
            raise

    def changes(self) -> list[Message]:
        """What has changed other than by a step: applied commands, and all that would otherwise stay stale."""
        if self._revision != self.simulation.revision:
            self._revision = self.simulation.revision
            # A change to another environment of the batch leaves no trace here.
            jumps, reconfigurations = int(self.simulation.jumps[self.env]), self.simulation.reconfigurations
            if (jumps, reconfigurations) != (self._jumps, self._reconfigurations):
                self._refresh_latched()
            if jumps != self._jumps:
                self._show_jump()
            self._jumps, self._reconfigurations = jumps, reconfigurations
        waiting, self._outbox = self._outbox, []
        return self._with_clock(waiting)

    def standing_frames(self) -> list[Message]:
        """The frames that move, as they are now, for a node to repeat while the clock stands. This leaves no trace."""
        now_ns = self.simulation.time_ns
        if self.env in self.simulation.world.failures:
            return []
        frames = [
            (now_ns, source.topic, source.encode(now_ns, max(now_ns, source.last_stamp_ns), self.env))
            for source in self._state_topics
            if source.topic.type == TF_MESSAGE
        ]
        for name, tree in self.frames.odometry_trees.items():
            if (sample := self.simulation.sensors[name].delivery.standing_sample(self.env)) is not None:
                frames += [(now_ns, self._tf[tree], data) for data in tree.from_odometry(sample, self.env)]
        return frames

    def step(self) -> list[Message]:
        """Take a step of physics, and return the messages that became available up to its end."""
        return self.changes() + self.after_steps(self.simulation.step(truth=True))

    @property
    def next_due_ns(self) -> int:
        """When the clock, TF or the joint states are next published."""
        return min([self._next_tick_ns, *(each.next_ns for each in self._state_topics)])

    def after_steps(self, samples: Iterable[Sample]) -> list[Message]:
        """The messages of the steps just taken, from the samples that those gave, truth included."""
        due: list[tuple[int, Topic | None, bytes]] = []
        now_ns = self.simulation.time_ns
        has_state = self.env not in self.simulation.world.failures
        while self._next_tick_ns <= now_ns:
            due.append((self._next_tick_ns, None, b""))
            self._next_tick_ns += _CLOCK_TICK_NS
        for source in self._state_topics:
            while (time_ns := source.next_ns) <= now_ns:
                source.next_ns = next(source.later_ns)
                if has_state and source.topic in self._selected and time_ns > source.last_stamp_ns:
                    source.last_stamp_ns = time_ns
                    due.append((time_ns, source.topic, source.encode(time_ns, time_ns, self.env)))
        for sample in samples:
            due += self._encode(sample)
        if self._end_ns is not None and now_ns > self._end_ns:
            due = [message for message in due if message[0] <= self._end_ns]
        return self._with_clock(sorted(due, key=itemgetter(0)))

    def _encode(self, sample: Sample) -> list[Message]:
        time_ns, name = sample.available_ns, sample.sensor
        encoder, prefix = self.simulation.sensors[name].encoder, self.frames.dropped_prefixes[name]
        encoded = encoder.encode(sample, self.env, self._selected_outputs[name], prefix)
        due = [(time_ns, self._by_requested_name[topic.name], data) for topic, data in encoded]
        if (tree := self.frames.odometry_trees.get(name)) and not sample.is_truth:
            due += [(time_ns, self._tf[tree], data) for data in tree.from_odometry(sample, self.env)]
        return due

    def _with_clock(self, due: Collection[tuple[int, Topic | None, bytes]]) -> list[Message]:
        """Put each new time on the clock just before its messages. An entry with no topic is a bare tick."""
        ordered = []
        for time_ns, topic, data in due:
            if time_ns > self._clock_ns:
                self._clock_ns = time_ns
                ordered.append((time_ns, self.clock, flat.clock(time_ns)))
            if topic is not None:
                ordered.append((time_ns, topic, data))
        for _, sent, _ in ordered:
            self.counts[sent] += 1
        return ordered

    def _send_now(self, topic: Topic, data: bytes) -> None:
        self._outbox.append((self.simulation.time_ns, topic, data))

    def _refresh_latched(self) -> None:
        current = {topic: encode() for topic, encode in self._latched.items()}
        for sensor in self.simulation.sensors.values():
            current |= {self._by_requested_name[topic.name]: data for topic, data in sensor.encoder.latched()}
        for topic, data in current.items():
            if data != self._last_latched.get(topic):
                self._send_now(topic, data)
        if self._last_latched:
            for sensor in self.simulation.sensors.values():
                for output, data in sensor.encoder.cleared_markers(self.frames.dropped_prefixes[sensor.name]):
                    self._send_now(self._by_requested_name[output.name], data)
        self._last_latched = current

    def _show_jump(self) -> None:
        """Publish the new state at once, even while paused. tf2 ignores a repeated stamp, so it may be 1 ns later."""
        now_ns = self.simulation.time_ns
        for source in self._state_topics:
            source.last_stamp_ns = max(now_ns, source.last_stamp_ns + 1)
            self._send_now(source.topic, source.encode(now_ns, source.last_stamp_ns, self.env))


def _string(text: str) -> bytes:
    return messages.serialize(messages.build(_STRING, data=text))


def _add_outputs(table: TopicTable, sensor: Sensor) -> dict[str, Topic]:
    outputs = {}
    for output, topic in sensor.topics.items():
        if topic.latched:
            outputs[output] = table.add(topic.name, topic.type, qos=LATCHED)
        else:
            delay = sensor.span_ns / NS_PER_S + (0.0 if output.startswith("truth/") else sensor.options.delay)
            outputs[output] = table.add(topic.name, topic.type, sensor.rate, delay)
    return outputs

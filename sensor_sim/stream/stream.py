"""Merges everything that a simulation publishes, in the order of availability."""

import collections
import contextlib
import json
from collections.abc import Collection, Iterable, Iterator
from operator import itemgetter
from typing import Any

import yaml

from sensor_sim import __version__
from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.messages import flat
from sensor_sim.model.entities import Entity
from sensor_sim.pipeline.delivery import Sample
from sensor_sim.pipeline.schedule import NEVER_NS, NS_PER_S, to_ns
from sensor_sim.simulation import Simulation
from sensor_sim.stream.fault_events import FaultEvents
from sensor_sim.stream.frames import TF_MESSAGE
from sensor_sim.stream.topics import Message, Resolver, Topic
from sensor_sim.stream.wiring import StateTopic, Wiring

_CLOCK_TICK_NS = 10_000_000
_LONGEST_OPENING_NS = 250_000_000
_LAST_STAMP_NS = 2**31 * NS_PER_S - 1


class Stream:
    """One environment of a simulation as messages, from the present on.

    Take `changes()` once at the start, and then `step()` until `is_over`, or `run()`. Where another caller steps the
    simulation, take `changes()` before each stretch of steps and `after_steps()` after it.
    """

    def __init__(
        self, simulation: Simulation, duration: float | None = None, resolve: Resolver | None = None, env: int = 0
    ) -> None:
        self.env = env
        self.simulation, world = simulation, simulation.world
        self._end_ns = None if duration is None else world.start_ns + to_ns(duration)
        if (self._end_ns or 0) > _LAST_STAMP_NS:
            raise ConfigError(f"start_time and the duration add up to more than {2**31} s, where a ROS stamp ends")
        self._resolve = resolve
        self._outbox: list[Message] = []
        self._take_up(self._wire(None))
        self._start_over()

    def follow_world(self) -> None:
        """Take up the topics of a world in which entities have come or gone or, with a ConfigError, nothing."""
        if self._wiring.world is not self.simulation.world:
            self._take_up(self._wire(self._wiring))

    def _wire(self, earlier: Wiring | None) -> Wiring:
        texts = self.describe_config, self.robot_description, self.describe_draws
        return Wiring(self.simulation, self._resolve, *texts, self._send_now, earlier, self.env)

    def _take_up(self, wiring: Wiring) -> None:
        self._wiring, self.frames, self.clock, self.commands = wiring, wiring.frames, wiring.clock, wiring.commands
        self.topics = wiring.topics
        """A new list whenever entities have come or gone."""
        self._encode_only(self.topics)

    def _start_over(self) -> None:
        self.counts = collections.Counter[Topic]()
        """How many messages each topic has had."""
        self._outbox.clear()
        self._fault_events = FaultEvents(self.simulation)
        self._last_latched: dict[Topic, bytes] = {}
        self._revision: int | None = None
        self._reconfigurations: int | None = None
        self._jumps: int | None = int(self.simulation.jumps[self.env])
        self.follow_world()
        world, self._clock_ns = self.simulation.world, -1
        self._shown_revision = world.blueprint.revision
        self._next_tick_ns = world.start_ns
        for source in self._wiring.state_topics:
            source.start(world)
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

    def describe_draws(self) -> str:
        """What `randomize` has drawn for this episode, as JSON."""
        simulation, env = self.simulation, self.env
        episode = {"seed": simulation.config.seed, "env": env, "episode": int(simulation.episode_counts[env])}
        return json.dumps(episode | {"values": simulation.draws(env)}, ensure_ascii=False)

    def select(self, topics: Collection[Topic]) -> None:
        """Encode only these of the periodic topics, and render no camera or LiDAR that has none among them."""
        self._encode_only(topics)
        for name, sensor in self.simulation.sensors.items():
            sensor.wanted = any(not sensor.topics[output].latched for output in self._selected_outputs[name])

    def _encode_only(self, topics: Collection[Topic]) -> None:
        self._selected = frozenset(topics)
        self._selected_outputs = {
            name: {output for output, topic in outputs.items() if topic in self._selected}
            for name, outputs in self._wiring.outputs.items()
        }

    @property
    def is_complete(self) -> bool:
        return len(self._selected) == len(self.topics)

    @property
    def is_over(self) -> bool:
        """Whether everything that is available within the duration, its end included, has been returned."""
        world = self.simulation.world
        return self._end_ns is not None and world.steps > 0 and world.time_ns >= self._end_ns

    def rewind(self, keep_entities: bool = False) -> None:
        """Start the simulation and the stream over. Take `changes()` again."""
        self.simulation.reset(rewind=True, keep_entities=keep_entities)
        self._start_over()

    def opening(self) -> Iterator[Message]:
        """The messages until each sensor has delivered, or for a quarter of a second; then it rewinds."""
        waiting = [sensor for sensor in self.simulation.sensors.values() if sensor.rate]
        with contextlib.suppress(SimulationError):  # The run itself reports it, and records what came before.
            while self.simulation.time_ns - self.simulation.world.start_ns < _LONGEST_OPENING_NS:
                yield from self.step()
                if not (waiting := [sensor for sensor in waiting if not sensor.delivery.counts()["delivered"][0]]):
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
            self.follow_world()
            self._fault_events.follow()
            is_revised = self._shown_revision != self.simulation.world.blueprint.revision
            self._shown_revision = self.simulation.world.blueprint.revision
            # A change to another environment of the batch leaves no trace here.
            jumps, reconfigurations = int(self.simulation.jumps[self.env]), self.simulation.reconfigurations
            if is_revised or (jumps, reconfigurations) != (self._jumps, self._reconfigurations):
                self._refresh_latched()
            if jumps != self._jumps:
                self._show_now(self._wiring.state_topics)
            elif is_revised:
                self._show_now(
                    [each for each in self._wiring.state_topics if each.topic.type == TF_MESSAGE or each.is_new]
                )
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
            for source in self._wiring.state_topics
            if source.topic.type == TF_MESSAGE
        ]
        for name, tree in self.frames.odometry_trees.items():
            if (sample := self.simulation.sensors[name].delivery.standing_sample(self.env)) is not None:
                frames += [(now_ns, self._wiring.tf[tree], data) for data in tree.from_odometry(sample, self.env)]
        return frames

    def step(self, most: int = 1) -> list[Message]:
        """Take up to `most` steps, but none after one that may have a message. Returns the messages up to their end."""
        changes, count = self.changes(), 1
        if most > 1:
            sources = (each.next_ns for each in self._wiring.state_topics)
            due_ns = min([self._next_tick_ns, self._fault_events.next_ns, *sources])
            count = self.simulation.steps_until_due(min(most, self._steps_to(due_ns)), sees_all=True)
        return changes + self.after_steps(self.simulation.step(count, truth=True))

    def run(self) -> Iterator[list[Message]]:
        """The messages until the stream is over, a stretch of steps at a time."""
        simulation = self.simulation
        while not self.is_over:
            yield self.changes()
            try:
                samples = simulation.step(simulation.steps_until_due(self._steps_to(NEVER_NS)), truth=True)
            except SimulationError:  # What came before the step that failed is still good.
                if simulation.world.steps > 1:
                    messages = self.after_steps(simulation.take_samples())
                    yield [each for each in messages if each[0] <= simulation.time_ns - simulation.step_ns]
                raise
            yield self.after_steps(samples)

    def _steps_to(self, time_ns: int) -> int:
        """Until that time is reached, or the stream's end."""
        time_ns = time_ns if self._end_ns is None else min(time_ns, self._end_ns)
        return -((self.simulation.time_ns - time_ns) // self.simulation.step_ns)

    def after_steps(self, samples: Iterable[Sample]) -> list[Message]:
        """The messages of the stretch just taken, from the samples that it gave, truth included."""
        due: list[tuple[int, Topic | None, bytes]] = []
        world = self.simulation.world
        now_ns, has_failed = world.time_ns, self.env in world.failures
        while self._next_tick_ns <= now_ns:
            due.append((self._next_tick_ns, None, b""))
            self._next_tick_ns += _CLOCK_TICK_NS
        for source in self._wiring.state_topics:
            while (time_ns := source.next_ns) <= now_ns:
                source.next_ns = next(source.later_ns)
                has_state = not (has_failed and world.has_failed_by(time_ns))
                if has_state and source.topic in self._selected and time_ns > source.last_stamp_ns:
                    source.last_stamp_ns = time_ns
                    due.append((time_ns, source.topic, source.encode(time_ns, time_ns, self.env)))
        if self._fault_events.next_ns <= now_ns:
            events = self._fault_events.due(now_ns, self._wiring.outputs)
            due += [(time_ns, self._wiring.faults, data) for time_ns, data in events]
        due += self._encode(samples)
        if self._end_ns is not None and now_ns > self._end_ns:
            due = [message for message in due if message[0] <= self._end_ns]
        return self._with_clock(sorted(due, key=itemgetter(0)))

    def _encode(self, samples: Iterable[Sample]) -> list[Message]:
        """Each sensor's samples are encoded together, and their messages put in the order of the samples."""
        env, sensors, prefixes = self.env, self.simulation.sensors, self.frames.dropped_prefixes
        samples = [sample for sample in samples if sample.lost is None or not sample.lost[env]]
        alike = collections.defaultdict[tuple[str, bool], list[Sample]](list)
        for sample in samples:
            alike[sample.sensor, sample.is_truth].append(sample)
        encoded = {
            (name, is_truth): iter(
                sensors[name].encoder.encode_all(own, env, self._selected_outputs[name], prefixes[name])
            )
            for (name, is_truth), own in alike.items()
        }
        due, trees = list[Message](), self.frames.odometry_trees
        for sample in samples:
            time_ns, name = sample.available_ns, sample.sensor
            topics = self._wiring.outputs[name]
            for output, data in next(encoded[name, sample.is_truth]):
                due.append((time_ns, topics[output], data))
            if name in trees and not sample.is_truth:
                due += [
                    (time_ns, self._wiring.tf[trees[name]], data) for data in trees[name].from_odometry(sample, env)
                ]
        return due

    def _with_clock(self, due: Collection[tuple[int, Topic | None, bytes]]) -> list[Message]:
        """Put each new time on the clock just before its messages. An entry with no topic is a bare tick."""
        ordered: list[Any] = []
        for message in due:
            if (time_ns := message[0]) > self._clock_ns:
                self._clock_ns = time_ns
                ordered.append((time_ns, self.clock, flat.clock(time_ns)))
            if message[1] is not None:
                ordered.append(message)
        if ordered:
            self.counts.update(map(itemgetter(1), ordered))
        return ordered

    def _send_now(self, topic: Topic, data: bytes) -> None:
        self._outbox.append((self.simulation.time_ns, topic, data))

    def _refresh_latched(self) -> None:
        current = {topic: encode() for topic, encode in self._wiring.latched.items()}
        for sensor in self.simulation.sensors.values():
            current |= {
                self._wiring.by_requested_name[topic.name]: data for topic, data in sensor.encoder.latched(self.env)
            }
        for topic, data in current.items():
            if data != self._last_latched.get(topic):
                self._send_now(topic, data)
        if self._last_latched:
            for sensor in self.simulation.sensors.values():
                for output, data in sensor.encoder.cleared_markers(self.frames.dropped_prefixes[sensor.name], self.env):
                    self._send_now(self._wiring.by_requested_name[output.name], data)
        self._last_latched = current

    def _show_now(self, sources: Iterable[StateTopic]) -> None:
        """Publish the new state at once, even while paused. tf2 ignores a repeated stamp, so it may be 1 ns later."""
        now_ns = self.simulation.time_ns
        for source in sources:
            source.last_stamp_ns = max(now_ns, source.last_stamp_ns + 1)
            self._send_now(source.topic, source.encode(now_ns, source.last_stamp_ns, self.env))

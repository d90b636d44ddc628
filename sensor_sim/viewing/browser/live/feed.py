"""A running simulation's messages, on their way to the page."""

import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import viser

from sensor_sim import messages
from sensor_sim.compute.spatial import POSE_SIZE
from sensor_sim.config.outputs import Qos
from sensor_sim.messages import flat
from sensor_sim.model.blueprint import Blueprint
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.stream import Message, Topic
from sensor_sim.stream.frames import TF_MESSAGE
from sensor_sim.viewing.browser.inbox import Inbox
from sensor_sim.viewing.browser.live.remote import RemoteControl, SetParameters
from sensor_sim.viewing.browser.live.report import Reporter, RunReport, last_delivered
from sensor_sim.viewing.browser.live.run import Run
from sensor_sim.viewing.browser.live.truth import TruthTap
from sensor_sim.viewing.browser.panels.run_controls import RunControls
from sensor_sim.viewing.browser.poses import WORLD
from sensor_sim.viewing.browser.source import Offer, OfferedTopic
from sensor_sim.viewing.browser.world.from_model import look_of_world
from sensor_sim.viewing.browser.world.stage import WorldStage

# These stand in for `/tf`, which with `tf.base` or `tf.links` may lack a robot's true place. No topic has such a name.
_POSES, _MOUNTS = Topic("true poses", TF_MESSAGE, Qos()), Topic("mounts_static", TF_MESSAGE, Qos())
_POSE_PERIOD_NS = 20_000_000
_REPORT_PERIOD = 0.25  # s


class LiveFeed:
    """The stepping thread makes it, and calls `add` and `wants`. Both cost nothing while no browser is connected."""

    def __init__(
        self,
        run: Run,
        set_parameters: SetParameters | None = None,
        choose_env: Callable[[int], None] | None = None,
        on_poll: Callable[[], None] | None = None,
    ) -> None:
        self.inbox, self._run, self._choose_env, self._on_poll = Inbox(), run, choose_env, on_poll
        self._reporter, self._remote = Reporter(run), RemoteControl(run, set_parameters, self._refresh_report)
        self.is_watched = False
        self._wanted: frozenset[str] = frozenset()
        self._caught_up_with: frozenset[str] | None = None
        self._stream = run.stream
        self._blueprint: Blueprint | None = None
        self._time_ns = self._poses_ns = -1
        self._take_stock()
        self._refresh_report()
        self.inbox.add((), run.stream.simulation.time_ns)

    def wants(self, topic: Topic) -> bool:
        return topic.name in self._wanted

    def add(self, delivered: Sequence[Message]) -> None:
        """Call this after each step and each request, even with no messages."""
        if not self.is_watched:
            return
        stream, wanted = self._run.stream, self._wanted
        simulation, own = stream.simulation, list[Message]()
        now_ns, has_jumped = simulation.time_ns, stream is not self._stream or simulation.time_ns < self._time_ns
        blueprint = simulation.world.blueprint_of(stream.env)
        if has_jumped or stream.topics is not self._topics or blueprint is not self._blueprint:
            self._take_stock()
            self._caught_up_with = None
        if wanted is not self._caught_up_with:
            has_jumped |= self._caught_up_with == frozenset()  # Nothing has been seen for a while.
            self._caught_up_with, self._revision, self._reconfigurations = wanted, -1, -1
            own += self._catch_up(wanted)
        # A reset may draw other mounts.
        if (changes := simulation.reconfigurations + int(simulation.jumps[stream.env])) != self._reconfigurations:
            self._reconfigurations = changes
            mounts = [frame for sensor in simulation.sensors.values() for frame in sensor.frames_in(stream.env)]
            own.append((now_ns, _MOUNTS, flat.transforms(now_ns, mounts)))
        if simulation.revision != self._revision or now_ns >= self._poses_ns + _POSE_PERIOD_NS:
            own += self._poses()
        for tap in self._taps:
            own += tap.messages()
        self._time_ns = now_ns
        self.inbox.add([*own, *delivered], now_ns, has_jumped)

    def _take_stock(self) -> None:
        self._stream = stream = self._run.stream
        self._topics, sensors, world = stream.topics, stream.simulation.sensors, stream.simulation.world
        by_request = {topic.requested_name: topic for topic in stream.topics if not topic.is_latched or topic.rate}
        self._outputs: dict[Sensor, dict[str, Topic]] = {}
        offered = [OfferedTopic(topic.name, topic.type) for topic in (_POSES, _MOUNTS)]
        for sensor in sensors.values():
            prefix = world.names.frame_prefixes[world.names.body(sensor.options.link)]
            names = {output: sensor.topics[output].name for output in sensor.model.topics(sensor.options)}
            self._outputs[sensor] = {output: by_request[name] for output, name in names.items() if name in by_request}
            offered += [
                OfferedTopic(topic.name, topic.type, prefix, _truth_of(topic).name, topic.rate and 1 / topic.rate)
                for topic in self._outputs[sensor].values()
            ]
        if (blueprint := world.blueprint_of(stream.env)) is not self._blueprint:
            self._blueprint, bodies = blueprint, world.blueprint.bodies
            self._look = look_of_world(world, stream.env, {sensor.robot for sensor in sensors.values()})
            self._moving = np.flatnonzero(bodies.has_joint | bodies.is_placed)
            self._links = [world.names.links[body] for body in self._moving]
        self._offer = Offer(tuple(offered), self._look)

    def _catch_up(self, wanted: frozenset[str]) -> Iterator[Message]:
        """The last delivered messages, so that a paused run has something to show."""
        env, self._taps = self._stream.env, list[TruthTap]()
        for sensor, outputs in self._outputs.items():
            truths = {output: _truth_of(topic) for output, topic in outputs.items()}
            if truths := {output: topic for output, topic in truths.items() if topic.name in wanted}:
                self._taps.append(TruthTap(sensor, truths, env))
            sample = last_delivered(sensor, env)
            for output, topic in outputs.items():
                if sample is not None and topic.name in wanted:
                    yield from ((sample.available_ns, topic, data) for _, data in sensor.encode(sample, [output], env))

    def _poses(self) -> list[Message]:
        simulation, env = self._stream.simulation, self._stream.env
        self._poses_ns, self._revision = simulation.time_ns, simulation.revision
        if env in simulation.world.failures:
            return []
        poses = simulation.world.motion.chosen_bodies_at(self._poses_ns, self._moving)[env, :, :POSE_SIZE]
        frames = ((WORLD, link, pose) for link, pose in zip(self._links, poses.tolist(), strict=True))
        return [(self._poses_ns, _POSES, flat.transforms(self._poses_ns, frames))]

    def _refresh_report(self) -> None:
        self.report: RunReport = self._reporter.report()
        self._reported_at, self._is_report_asked = time.monotonic(), False
        self._revision = -1  # The poses are sent again, since a pause may have come between two of them.

    def poll(self) -> Offer:
        if self._on_poll:
            self._on_poll()
        if not self._is_report_asked and time.monotonic() > self._reported_at + _REPORT_PERIOD:
            self._is_report_asked = True
            self._run.requests.tell(self._refresh_report)
        return self._offer

    def watch(self, topics: frozenset[str] | None) -> None:
        self._wanted, self.is_watched = topics or frozenset(), topics is not None
        if topics is None:
            self._caught_up_with = frozenset()
        else:
            self._run.requests.tell(self._refresh_report)

    def decode(self, data: bytes, type_name: str) -> messages.Message:
        return messages.deserialize(data, type_name)

    def add_controls(self, gui: viser.GuiApi, stage: WorldStage) -> RunControls:
        stage.move_object = self._remote.move_object
        n_envs = self._stream.simulation.n_envs
        return RunControls(gui, self._remote, lambda: self.report, n_envs, self._choose_env)


def _truth_of(topic: Topic) -> Topic:
    return dataclasses.replace(topic, name=f"truth of {topic.name}")

"""A stream's topics and what makes the messages of each, for the entities that a world has."""

import dataclasses
import functools
from collections.abc import Callable
from fractions import Fraction

from sensor_sim import messages
from sensor_sim.config.outputs import Qos
from sensor_sim.messages.shapes import MARKER_ARRAY
from sensor_sim.model.entities import Entity
from sensor_sim.pipeline.schedule import NS_PER_S, Schedule
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.simulation import Simulation
from sensor_sim.stream.commands import Commands
from sensor_sim.stream.fault_events import FAULT_EVENT
from sensor_sim.stream.frames import TF_MESSAGE, Frames
from sensor_sim.stream.joints import JOINT_STATE, JointStates
from sensor_sim.stream.scene import scene_message
from sensor_sim.stream.topics import LATCHED, Resolver, Topic, TopicTable, resolve_in_namespace, within
from sensor_sim.world import World

_STRING = "std_msgs/msg/String"


@dataclasses.dataclass
class StateTopic:
    """A topic that shows the world's state at a fixed rate, with no delay."""

    topic: Topic
    encode: Callable[[int, int, int], bytes]
    """Makes a message from the time to show, the stamp to give it, and the environment."""
    schedule: Schedule
    last_stamp_ns: int = -1

    def start(self, world: World) -> None:
        """Go on with the first time of the schedule that has not passed."""
        self.later_ns = self.schedule.ends_ns(self.schedule.count_until(world.time_ns) if world.steps else 0)
        self.next_ns, self.last_stamp_ns = next(self.later_ns), -1

    @property
    def is_new(self) -> bool:
        return self.last_stamp_ns < 0


class Wiring:
    def __init__(
        self,
        simulation: Simulation,
        resolve: Resolver | None,
        describe_config: Callable[[], str],
        describe_robot: Callable[[Entity], str],
        describe_draws: Callable[[], str],
        echo: Callable[[Topic, bytes], None],
        earlier: "Wiring | None",
        env: int = 0,
    ) -> None:
        """Topics and robots that the `earlier` one has too go on as they are."""
        self.world, config = simulation.world, simulation.config
        table = TopicTable(resolve or resolve_in_namespace(""), config.qos_overrides, earlier.topics if earlier else ())
        self.outputs = {name: _add_outputs(table, sensor) for name, sensor in simulation.sensors.items()}
        self.by_requested_name = {topic.requested_name: topic for topic in table.by_name.values()}
        self.frames = Frames(simulation, resolve)
        self.clock = table.add("/clock", "rosgraph_msgs/msg/Clock", qos=Qos(depth=1000))
        self.faults = table.add("~/faults", FAULT_EVENT, qos=Qos(durability="transient_local", depth=1000))
        self.tf = {tree: table.add(tree.topic, TF_MESSAGE, config.tf.rate) for tree in self.frames.trees}
        self.state_topics: list[StateTopic] = []
        self.latched: dict[Topic, Callable[[], bytes]] = {}
        for tree, topic in self.tf.items():
            if tree.has_moving_links:
                self._add_state_topic(topic, tree.moving)
            static = table.add(f"{tree.topic}_static", TF_MESSAGE, qos=LATCHED)
            self.latched[static] = functools.partial(tree.static, self.world.start_ns, env)
        self.latched |= {
            table.add("~/config", _STRING, qos=LATCHED): lambda: _string(describe_config()),
            table.add("~/scene", MARKER_ARRAY, qos=LATCHED): lambda: scene_message(simulation.world, env),
        }
        if config.randomize:
            self.latched[table.add("~/draws", _STRING, qos=LATCHED)] = lambda: _string(describe_draws())
        self.commands: list[Commands] = []
        for namespace in dict.fromkeys(robot.namespace for robot in self.world.robots.values()):
            robots = [robot for robot in self.world.robots.values() if robot.namespace == namespace]
            for robot in robots:
                if robot.description:
                    topic = table.add(within(namespace, "robot_description"), _STRING, qos=LATCHED)
                    self.latched[topic] = functools.partial(_string, describe_robot(robot))
            if any(robot.joints for robot in robots):
                if config.joint_states.enabled:
                    topic = table.add(within(namespace, "joint_states"), JOINT_STATE, config.joint_states.rate)
                    self._add_state_topic(topic, JointStates(self.world, robots).encode)
                self.commands.append(Commands(simulation, robots, table, echo))
        if not self.world.loaded.is_revised:
            table.check_overrides()
        self.topics: list[Topic] = list(table.by_name.values())
        if earlier:
            self._go_on_from(earlier)

    def _add_state_topic(self, topic: Topic, encode: Callable[[int, int, int], bytes]) -> None:
        schedule = Schedule(self.world.start_ns, NS_PER_S / Fraction(repr(topic.rate)))
        self.state_topics.append(source := StateTopic(topic, encode, schedule))
        source.start(self.world)

    def _go_on_from(self, earlier: "Wiring") -> None:
        last_stamps_ns = {source.topic: source.last_stamp_ns for source in earlier.state_topics}
        for source in self.state_topics:
            source.last_stamp_ns = last_stamps_ns.get(source.topic, -1)
        running = {commands.namespace: commands for commands in earlier.commands}
        for place, commands in enumerate(self.commands):
            elder = running.get(commands.namespace)
            if elder and _makes(elder, earlier.world) == _makes(commands, self.world):
                self.commands[place] = elder


def _makes(commands: Commands, world: World) -> list[object]:
    """What its robots are, apart from their ids."""
    plans = {plan.name: plan for plan in world.loaded.plans}
    return [(robot.name, robot.joints, plans.get(robot.name)) for robot in commands.robots if robot.joints]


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

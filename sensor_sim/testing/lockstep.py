"""The simulator as a test sees it."""

import contextlib
import math
import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from subprocess import Popen
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pytest
import rclpy
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.options import resolve_path
from sensor_sim.compute.spatial import ANGULAR_VELOCITY, LINEAR_VELOCITY, ORIENTATION, POSITION, Array
from sensor_sim.config.files import NODE_NAME, Files
from sensor_sim.pipeline.schedule import NS_PER_S, to_ns
from sensor_sim.ros.control import RobotInputs
from sensor_sim.ros.parameters import declare_faults, serve_parameters
from sensor_sim.ros.services import serve_own_services
from sensor_sim.ros.session import matching_reliability, message_class, ros_session
from sensor_sim.simulation import Parameters, Simulation
from sensor_sim.stream import Stream
from sensor_sim.testing.answers import Answers, Partners
from sensor_sim.testing.domain import private_domain
from sensor_sim.testing.program import Program
from sensor_sim.testing.spinning import Spinner
from sensor_sim.testing.turns import TurnTakingRunner

NodeT = TypeVar("NodeT", bound=Node)
Command = str | Sequence[str | os.PathLike[str]]

_SIMULATED_TIME = ("--ros-args", "-p", "use_sim_time:=true")
_WAYS_OFF_THE_MACHINE = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")
_DEPTH = 1000


class LinkTruth(NamedTuple):
    """Where a link is and how it moves, in the world frame."""

    position: Array
    orientation: Array
    """x, y, z, w."""
    linear_velocity: Array
    angular_velocity: Array

    @property
    def speed(self) -> float:
        """[m/s]"""
        return float(np.linalg.norm(self.linear_velocity))


class LockstepSim:
    """The simulator's node, in the test's process. Its clock moves only within the calls that say so."""

    def __init__(self, files: Files, overrides: Parameters, folder: Path, patience: float) -> None:
        """The fixture `start_sim` makes it."""
        if rclpy.ok():
            raise ConfigError("rclpy is initialised already: leave that to start_sim, which chooses the domain")
        self.folder: Path = folder
        """Has the bag and the processes' logs."""
        self.bag: Path = folder / "bag"
        """The recording of the whole run. It is complete after `close`."""
        self._programs: list[Program] = []
        self._heard: dict[str, list[Any]] = {}
        self._is_closed = False
        with contextlib.ExitStack() as stack:
            self.simulation: Simulation = stack.enter_context(_simulation(files, overrides))
            """For everything else that a Python program can read or set. Step it only through this class."""
            self.domain_id: int = stack.enter_context(private_domain())
            """The ROS domain, which is also in the environment for as long as the simulator runs."""
            environment = stack.enter_context(pytest.MonkeyPatch.context())
            environment.setenv("ROS_DOMAIN_ID", str(self.domain_id))
            environment.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
            environment.setenv("ROS_LOG_DIR", str(folder / "ros_logs"))
            for name in _WAYS_OFF_THE_MACHINE:
                environment.delenv(name, raising=False)
            stack.enter_context(ros_session(_SIMULATED_TIME))
            simulator = Node(NODE_NAME, parameter_overrides=[Parameter("use_sim_time", value=False)])
            self.node: Node = Node("sensor_sim_test", start_parameter_services=False)
            """The test's own node, for publishers, subscriptions and clients."""
            self._spinner = Spinner([simulator, self.node], patience)
            stack.callback(self._spinner.close)
            stream = Stream(self.simulation, None, simulator.resolve_topic_name)
            self._partners = Partners(simulator, self.node, stream, self._spinner)
            self._runner = TurnTakingRunner(
                simulator, stream, self.bag, self._partners.after_message, self._spinner.settle
            )
            stack.callback(self._runner.finish_bag)
            serve_parameters(simulator, self._runner)
            serve_own_services(simulator, self._runner)
            RobotInputs(simulator, self._runner)
            self._runner.begin()
            self._stack = stack.pop_all()

    def add_node(self, node: NodeT) -> NodeT:
        """Run a node in the test's process. It finishes all its work between two steps, and is destroyed at the end."""
        __tracebackhide__ = True
        self._catch_up()
        if not isinstance(node, Node):
            raise ConfigError(f"{node!r} is no node: make one after start_sim, as in sim.add_node(MyNode())")
        self._spinner.add(node)
        self._partners.introduce()
        return node

    def start_process(
        self, command: Command, answers: Answers | None = None, nodes: Sequence[str] = (), use_sim_time: bool = True
    ) -> Popen[bytes]:
        """Start a program, and wait until it is connected. Unless told otherwise, it is given `use_sim_time`.

        `answers` keeps it in lockstep: for each topic that it publishes, the simulator's topics that make it do so,
        and the periods of the timers that do. `nodes` are further nodes to wait for.
        """
        __tracebackhide__ = True
        words = shlex.split(command) if isinstance(command, str) else [os.fspath(word) for word in command]
        if not words:
            raise ConfigError("the command is empty")
        return self._start([*words, *_SIMULATED_TIME * use_sim_time], shlex.join(words), answers, nodes)

    def launch(
        self,
        file: str | os.PathLike[str],
        arguments: Mapping[str, object] | None = None,
        answers: Answers | None = None,
        nodes: Sequence[str] = (),
    ) -> Popen[bytes]:
        """The same for a launch file, which may be named with `package://`. It must not start a simulator."""
        __tracebackhide__ = True
        if not (path := resolve_path(os.fspath(file), Path.cwd())).is_file():
            raise ConfigError(f"there is no launch file {str(path)!r}")
        if not find_spec("launch_ros"):
            raise ConfigError("a launch file needs launch_ros: source a ROS installation")
        words = [f"{name}:={value}" for name, value in (arguments or {}).items()]
        command = [sys.executable, "-m", "sensor_sim.testing.launching", str(path), *words]
        return self._start(command, path.name, answers, nodes)

    def _start(self, command: list[str], name: str, answers: Answers | None, nodes: Sequence[str]) -> Popen[bytes]:
        __tracebackhide__ = True
        self._catch_up()
        promises, earlier = self._partners.promises(answers or {}), self._partners.present()
        program = Program(command, name, self.folder / f"process_{len(self._programs) + 1}.log")
        self._stack.callback(program.stop)
        self._programs.append(program)
        self._spinner.programs.append(program)
        self._partners.meet(promises, [nodes] if isinstance(nodes, str) else nodes, earlier)
        return program.process

    @property
    def time(self) -> float:
        """Simulated seconds since `start_time`, as faults count them."""
        return (self.simulation.time_ns - self.simulation.world.start_ns) / NS_PER_S

    def step(self, steps: int = 1) -> None:
        """Take that many steps of physics."""
        __tracebackhide__ = True
        if not isinstance(steps, int | np.integer) or steps < 0:
            raise ConfigError(f"steps is {steps!r}: give a whole number from 0, or seconds to `run`")
        self._step_until(lambda: False, int(steps))

    def run(self, seconds: float) -> None:
        """Step until that much simulated time has passed."""
        __tracebackhide__ = True
        self.step(-(-_duration_ns(seconds) // self.simulation.step_ns))

    def wait_until(self, condition: Callable[[], object], within: float) -> float:
        """Step until `condition()` is true, and return the simulated seconds that took. Fail after `within` seconds."""
        __tracebackhide__ = True
        start_ns = self.simulation.time_ns
        if not self._step_until(condition, _duration_ns(within) // self.simulation.step_ns):
            raise AssertionError(f"the condition did not come true within {within:g} simulated s, by {self.time:g} s")
        return (self.simulation.time_ns - start_ns) / NS_PER_S

    def wait_for(self, topic: str, within: float, where: Callable[[Any], object] | None = None) -> Any:
        """Step until a new message comes, or one for which `where` is true, and return it. Fail after `within` s."""
        __tracebackhide__ = True
        steps, found = _duration_ns(within) // self.simulation.step_ns, list[Any]()
        name = self.node.resolve_topic_name(topic)
        is_new = name not in self._heard  # The messages that a latched topic has kept then count.
        heard = self.listen(topic)
        looked_at = first = 0 if is_new else len(heard)

        def has_come() -> bool:
            nonlocal looked_at
            found.extend(filter(where or (lambda _: True), heard[looked_at:]))
            looked_at = len(heard)
            return bool(found)

        if not self._step_until(has_come, steps):
            what = (
                f"none of the {len(heard) - first} messages on {name} fitted" if heard[first:] else f"{name} was silent"
            )
            raise AssertionError(f"{what} for {within:g} simulated s, until {self.time:g} s")
        return found[0]

    def listen(self, topic: str) -> list[Any]:
        """A list that fills with a topic's messages, from the first call on. Something must publish the topic."""
        __tracebackhide__ = True
        self._catch_up()
        if (name := self.node.resolve_topic_name(topic)) not in self._heard:
            if not (publishers := self.node.get_publishers_info_by_topic(name)):
                topics = [each for each, _ in self.node.get_topic_names_and_types() if self.node.count_publishers(each)]
                raise ConfigError(unknown_name("topic", name, topics))
            qos = QoSProfile(depth=_DEPTH, reliability=matching_reliability(publishers))
            if all(each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in publishers):
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            heard = self._heard[name] = []
            self.node.create_subscription(message_class(publishers[0].topic_type), name, lambda m: heard.append(m), qos)
            self._partners.introduce()
        return self._heard[name]

    def _step_until(self, condition: Callable[[], object], most_steps: int) -> bool:
        __tracebackhide__ = True
        self._catch_up()
        self._partners.wait_until_heard()
        self._runner.pacer.restart()
        for _ in range(most_steps):
            if condition():
                return True
            self._runner.advance()
        return bool(condition())

    def truth(self, link: str) -> LinkTruth:
        """A link's true pose and velocity now."""
        state = self.simulation.world.link_state(link)[0]
        parts = ((POSITION, 3), (ORIENTATION, 4), (LINEAR_VELOCITY, 3), (ANGULAR_VELOCITY, 3))
        return LinkTruth(*(state[first : first + size] for first, size in parts))

    def add_fault(self, name: str, options: Parameters) -> None:
        """Schedule a fault, by default from now on. `options` are what would stand under `faults.NAME`."""
        self.simulation.add_fault(name, options)
        declare_faults(self._runner.node, self.simulation.config)

    def close(self) -> None:
        """Stop the processes and the nodes, and finish the bag. The end of the test does this."""
        self._is_closed = True
        self._stack.close()

    def _catch_up(self) -> None:
        """Publish what the test has changed through `simulation`, such as the topics of a spawned robot."""
        if self._is_closed:
            raise ConfigError("this simulator has been closed")
        if self._runner.publish_changes():
            self._partners.introduce()

    def describe_failure(self) -> str:
        """Finish the bag, write its report, and say where they are and what the processes wrote."""
        from sensor_sim.analysis.report import write_report

        try:
            self._runner.finish_bag()
            report = str(write_report(self.bag))
        except Exception as error:  # The test's own failure matters more, and pytest would stop at this one.
            report = f"not written: {error!r}"
        lines = [f"stopped at {self.time:g} simulated s", f"bag: {self.bag}", f"report: {report}"]
        return "\n".join(lines + [program.last_words() for program in self._programs])


def _simulation(files: Files, overrides: Parameters) -> Simulation:
    """It runs as fast as it can, unless the test itself asks otherwise."""
    overrides = {"real_time_factor": 0, **overrides}
    listed = [files] if isinstance(files, str | os.PathLike) else files
    if paths := [resolve_path(os.fspath(file), Path.cwd()) for file in listed]:
        return Simulation.from_file(paths, overrides=overrides)
    return Simulation.from_parameters(overrides)


def _duration_ns(seconds: float) -> int:
    if not (isinstance(seconds, int | float | np.number) and 0 <= seconds < math.inf):
        raise ConfigError(f"{seconds!r} is no duration: give simulated seconds, from 0")
    return to_ns(float(seconds))

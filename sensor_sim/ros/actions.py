"""The action servers of the controllers in a robot's ros2_control file, and what the real ros2_control needs told."""

import functools
import threading
from importlib import import_module
from typing import Any

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.node import Node
from rclpy.qos import QoSProfile
from trajectory_msgs.msg import JointTrajectory

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.ros.executor_thread import on_executor, result_of
from sensor_sim.ros.rclpy_internals import begin_canceling
from sensor_sim.ros.runner import Runner
from sensor_sim.stream.commands import Commands
from sensor_sim.stream.controllers.base import ActionController, ActionGoal, Fields, GoalOutcome
from sensor_sim.stream.controllers.controller_set import ControllerSet
from sensor_sim.stream.controllers.trajectory import TrajectoryController
from sensor_sim.stream.topics import within

_GRAPH_POLL = 0.2  # s
_LAST_WORDS = 0.2  # A server that closes during a goal stays this many seconds, for the result to be fetched.
_FEEDBACK_QOS = QoSProfile(depth=100)  # One call of `~/step` can make much of it at once.


class RobotActions:
    """The servers of one namespace. Make and close it on the stepping thread, at any time."""

    def __init__(self, node: Node, runner: Runner, commands: Commands) -> None:
        self._node, self._runner, self._logger = node, runner, node.get_logger()
        self._set = ControllerSet(runner.simulation, commands)
        self._servers: list[_ControllerServer] = []
        for controller in self._set.controllers:
            try:
                self._servers.append(_ControllerServer(node, runner, controller, commands.namespace))
            except ConfigError as error:
                self._logger.warning(f"the controller {controller.name} is not served: {error}")
        self._timer = node.create_timer(_GRAPH_POLL, self._give_way) if self._servers else None
        if self._servers:
            others = ", ".join(self._set.of_other_types)
            actions = ", ".join(server.action for server in self._servers)
            self._logger.info(f"serving {actions}" + f". There is no action for {others}" * bool(others))
        if left := ", ".join(self._set.left_to_ros2_control):
            self._logger.info(f"not serving {left}: their joints have topic-based hardware, which ros2_control runs")
        if self._set.hardware_topics:
            self._check_hardware(commands.namespace)
        if self._servers or self._set.hardware_topics:
            runner.watchers.append(self._set.update)
            runner.deadlines.append(self._set.next_check_ns)

    def close(self, reason: str = "the robot was deleted") -> None:
        """Abort the goals, and take the servers away. It needs no joint to exist any more."""
        if self._set.update in self._runner.watchers:
            self._runner.watchers.remove(self._set.update)
            self._runner.deadlines.remove(self._set.next_check_ns)
        timer, self._timer = self._timer, None
        if timer:
            timer.cancel()
            on_executor(self._node, self._node.destroy_timer, timer)
        for server in self._servers:
            server.close(reason)

    def shut_down(self) -> None:
        """The same at the end of the run, after which nothing would send the results."""
        self._runner.requests.close()
        self.close("the simulation has ended")
        for server in self._servers:
            server.is_gone.wait(5 * _LAST_WORDS)

    def _give_way(self) -> None:
        """A real controller is a node of its name. Beside it, a client would get two answers to each goal."""
        nodes = {f"{space.rstrip('/')}/{name}" for name, space in self._node.get_node_names_and_namespaces()}
        for server in self._servers:
            if server.is_open and server.node_name in nodes:
                self._runner.requests.tell(functools.partial(self._give_up, server))

    def _give_up(self, server: "_ControllerServer") -> None:
        if server.is_open:
            server.close("ros2_control has loaded a controller of this name", stops=True)
            self._logger.warning(
                f"ros2_control runs {server.node_name}, so its action is no longer served here. It moves this robot"
                " only through topic-based hardware: give the simulator the same URDF, or start no ros2_control_node"
            )

    def _check_hardware(self, namespace: str) -> None:
        resolve, config = self._node.resolve_topic_name, self._runner.simulation.config
        for topics in sorted(self._set.hardware_topics):
            for name, theirs in zip(("joint_commands", "joint_states"), topics, strict=True):
                ours = resolve(within(namespace, name))
                if theirs.startswith("/") and theirs != ours:
                    self._logger.warning(
                        f"the URDF's topic-based hardware has {theirs} as its {name}_topic, but the simulator uses"
                        f" {ours}: unless ros2_control remaps it, add -r {within(namespace, name)}:={theirs}"
                    )
        if config.start_paused or config.wait_for_subscribers:
            self._logger.warning(
                "ros2_control activates controllers only while the clock runs, and its spawner gives up after 5 s:"
                " give that --switch-timeout and --service-call-timeout"
            )


class _ControllerServer:
    """Callbacks come on the executor's thread, and hand over to the stepping one, which alone uses the controller."""

    def __init__(self, node: Node, runner: Runner, controller: ActionController, namespace: str) -> None:
        self._node, self._requests, self._controller = node, runner.requests, controller
        self._type = _action_class(controller.action_type)
        name = within(namespace, controller.name)
        self.node_name = f"{node.get_namespace().rstrip('/')}/{name}"
        self.action = f"{self.node_name}/{controller.action_name}"
        self.is_open, self.is_gone = True, threading.Event()
        self._goals: dict[bytes, ActionGoal] = {}
        self._accepted: list[ActionGoal] = []
        self._server = ActionServer(
            node,
            self._type,
            self.action,
            self._execute,
            goal_callback=self._consider,
            handle_accepted_callback=self._accept,
            cancel_callback=self._cancel,
            feedback_pub_qos_profile=_FEEDBACK_QOS,
        )
        self._subscription = None
        if isinstance(controller, TrajectoryController):
            receive = functools.partial(self._receive, controller)
            self._subscription = node.create_subscription(JointTrajectory, f"{name}/joint_trajectory", receive, 10)

    def close(self, reason: str, stops: bool = False) -> None:
        if self.is_open:
            self.is_open = False
            self._controller.give_up(reason, stops)
            if self._goals or self._accepted:
                self._farewell = self._node.create_timer(_LAST_WORDS, self._destroy_late)
            else:
                on_executor(self._node, self._destroy)

    def _destroy_late(self) -> None:
        self._node.destroy_timer(self._farewell)
        self._destroy()

    def _destroy(self) -> None:
        self._server.destroy()
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self.is_gone.set()

    def _start(self, start: Any, request: Any) -> ActionGoal:
        with errors_about(self._controller.name):
            if not self.is_open:
                raise ConfigError("it is no longer served")
            goal = start(request)
        goal.outcome.add_done_callback(lambda done: self._report(done.result()))
        return goal

    def _report(self, outcome: GoalOutcome) -> None:
        if outcome.state == "aborted" and not outcome.is_replaced:
            self._node.get_logger().warning(f"{self._controller.name} aborted its goal: {outcome.reason}")

    def _receive(self, controller: TrajectoryController, trajectory: Any) -> None:
        self._requests.tell(functools.partial(self._start, controller.follow, trajectory))

    def _consider(self, request: Any) -> Any:
        """The goal starts before it is answered, so in lockstep it starts with the next step that is asked for."""
        try:
            self._requests.ask(lambda: self._accepted.append(self._start(self._controller.start, request)))
        except ConfigError:
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    def _accept(self, handle: Any) -> None:
        goal = self._goals[bytes(handle.goal_id.uuid)] = self._accepted[-1]
        self._accepted.clear()
        goal.on_feedback = lambda fields: handle.publish_feedback(_filled(self._type.Feedback(), fields))
        handle.execute()

    def _cancel(self, handle: Any) -> Any:
        try:
            self._requests.ask(functools.partial(self._controller.cancel, self._goals[bytes(handle.goal_id.uuid)]))
        except ConfigError:
            return CancelResponse.REJECT
        return CancelResponse.ACCEPT

    async def _execute(self, handle: Any) -> Any:
        key = bytes(handle.goal_id.uuid)
        outcome = await result_of(self._node, self._goals[key].outcome)
        del self._goals[key]
        if outcome.state == "canceled" and not handle.is_cancel_requested:
            begin_canceling(handle)
        {"succeeded": handle.succeed, "aborted": handle.abort, "canceled": handle.canceled}[outcome.state]()
        return _filled(self._type.Result(), outcome.result)


def _action_class(name: str) -> Any:
    try:
        return getattr(import_module("control_msgs.action"), name)
    except (ImportError, AttributeError):
        raise ConfigError(f"control_msgs/action/{name} is not installed: install and source control_msgs") from None


def _filled(message: Any, fields: Fields) -> Any:
    for name, value in fields.items():
        setattr(message, name, _filled(getattr(message, name), value) if isinstance(value, dict) else value)
    return message

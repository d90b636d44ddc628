"""The node's own services: pause, resume, step, reset and set_pose."""

import functools
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.time import Time
from std_srvs.srv import Trigger

from sensor_sim.base.errors import ConfigError
from sensor_sim.model.names import per_env
from sensor_sim.ros.runner import Runner
from sensor_sim.simulation import Simulation
from sensor_sim.srv import Reset, SetPose, Step
from sensor_sim.stream.commands import apply_robot_command

SERVICE_QOS = QoSProfile(depth=1000)  # By default, an eleventh waiting call would push the first out, unanswered.


def serve_own_services(node: Node, runner: Runner) -> None:
    for name, service_type, action in (
        ("pause", Trigger, lambda _: setattr(runner, "is_paused", True)),
        ("resume", Trigger, lambda _: setattr(runner, "is_paused", False)),
        ("step", Step, lambda request: _step(runner, request)),
        ("reset", Reset, lambda request: runner.reset(request.rewind)),
        ("set_pose", SetPose, lambda request: place(runner.simulation, request.body, request.pose)),
    ):
        answer = functools.partial(_answer, runner, action)
        group = runner.interruptions.group if name == "pause" else None
        node.create_service(service_type, f"~/{name}", answer, qos_profile=SERVICE_QOS, callback_group=group)


def _answer(runner: Runner, action: Callable[[Any], None], request: Any, response: Any) -> Any:
    def act() -> None:
        try:
            action(request)
        finally:
            if hasattr(response, "time"):
                response.time = Time(nanoseconds=runner.simulation.time_ns).to_msg()

    try:
        runner.requests.ask(act)
        response.success = True
    except ConfigError as error:
        response.message = str(error)
    return response


def _step(runner: Runner, request: Any) -> None:
    runner.prepare_to_step()
    with runner.stream.commands_together():
        for command in request.commands:
            apply_robot_command(runner.stream.commands, command)
    runner.step(request.steps)


def place(simulation: Simulation, body: str, pose: Any, twist: Any = None) -> None:
    """Put a free or mocap body at a Pose. A free one then moves with the Twist, or is at rest."""
    turn = pose.orientation
    linear, angular = (_xyz(twist.linear), _xyz(twist.angular)) if twist else ((0, 0, 0), (0, 0, 0))
    per_env("the twist", (*linear, *angular), 1, (6,))  # A bad twist is refused before the body has moved.
    simulation.set_pose(body, _xyz(pose.position), (*_xyz(turn), turn.w))
    if not simulation.world.blueprint.bodies.is_placed[simulation.world.names.body(body)]:
        simulation.set_velocity(body, linear, angular)


def _xyz(value: Any) -> tuple[float, float, float]:
    return value.x, value.y, value.z

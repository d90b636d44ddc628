"""The node's own services: those of the clock, set_pose, add_fault, and those that spawn, delete and list entities."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from geometry_msgs.msg import Point, Pose, Quaternion
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.time import Time
from std_srvs.srv import Trigger

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.base.yaml_text import parse_yaml
from sensor_sim.model.names import per_env
from sensor_sim.ros.parameters import declare_faults
from sensor_sim.ros.runner import Runner
from sensor_sim.simulation import Simulation
from sensor_sim.srv import AddFault, Delete, ListEntities, Reset, SetPose, Spawn, SpawnRobot, Step
from sensor_sim.stream.commands import apply_robot_command

SERVICE_QOS = QoSProfile(depth=1000)  # By default, an eleventh waiting call would push the first out, unanswered.


def serve_own_services(node: Node, runner: Runner) -> None:
    simulation = runner.simulation
    for name, service_type, action in (
        ("pause", Trigger, lambda *_: setattr(runner, "is_paused", True)),
        ("resume", Trigger, lambda *_: setattr(runner, "is_paused", False)),
        ("step", Step, lambda request, _: _step(runner, request)),
        ("reset", Reset, lambda request, _: runner.reset(request.rewind)),
        ("set_pose", SetPose, lambda request, _: place(simulation, request.body, request.pose)),
        ("spawn", Spawn, lambda request, _: simulation.spawn(request.name, _keys(request, "options"))),
        ("spawn_robot", SpawnRobot, lambda request, _: _spawn_robot(simulation, request)),
        ("delete", Delete, lambda request, _: simulation.delete(request.name)),
        ("add_fault", AddFault, lambda request, _: simulation.add_fault(request.name, _keys(request, "options"))),
        ("list_entities", ListEntities, lambda _, response: _list_entities(simulation, response)),
    ):
        answer = functools.partial(_answer, runner, action)
        if name == "add_fault":
            answer = functools.partial(_answer_and_declare, node, runner, answer)
        group = runner.interruptions.group if name == "pause" else None
        node.create_service(service_type, f"~/{name}", answer, qos_profile=SERVICE_QOS, callback_group=group)


def _answer(runner: Runner, action: Callable[[Any, Any], None], request: Any, response: Any) -> Any:
    def act() -> None:
        try:
            action(request, response)
        finally:
            if hasattr(response, "time"):
                response.time = Time(nanoseconds=runner.simulation.time_ns).to_msg()

    try:
        runner.requests.ask(act)
        response.success = True
    except ConfigError as error:
        response.message = str(error)
    return response


def _answer_and_declare(node: Node, runner: Runner, answer: Callable[[Any, Any], Any], *call: Any) -> Any:
    """A parameter dump must have the new fault, to start the same run."""
    if (response := answer(*call)).success:
        declare_faults(node, runner.simulation.config)
    return response


def _step(runner: Runner, request: Any) -> None:
    runner.prepare_to_step()
    with runner.stream.commands_together():
        for command in request.commands:
            apply_robot_command(runner.stream.commands, command)
    runner.step(request.steps)


def _keys(request: Any, field: str, name: str = "") -> Any:
    """`name` is where the keys would stand in a parameter file."""
    with errors_about(field):
        keys = parse_yaml(getattr(request, field), name)
    return {} if keys is None else keys


def _spawn_robot(simulation: Simulation, request: Any) -> None:
    simulation.spawn_robot(request.name, _keys(request, "options", "robots.spawned"), _keys(request, "sensors"))


def _list_entities(simulation: Simulation, response: Any) -> None:
    world = simulation.world
    entities, states = world.entities.values(), world.motion.bodies_at_instant(world.time_ns)[0]
    response.names, response.kinds = list(world.entities), [each.kind for each in entities]
    response.labels = [each.label for each in entities]
    response.poses = [pose_message(states[each.root].tolist()) for each in entities]


def place(simulation: Simulation, body: str, pose: Any, twist: Any = None) -> None:
    """Put a free or mocap body at a Pose. A free one then moves with the Twist, or is at rest."""
    linear, angular = (xyz_of(twist.linear), xyz_of(twist.angular)) if twist else ((0, 0, 0), (0, 0, 0))
    per_env("the twist", (*linear, *angular), 1, (6,))  # A bad twist is refused before the body has moved.
    simulation.set_pose(body, xyz_of(pose.position), (*xyz_of(pose.orientation), pose.orientation.w))
    if not simulation.world.blueprint.bodies.is_placed[simulation.world.names.body(body)]:
        simulation.set_velocity(body, linear, angular)


def xyz_of(value: Any) -> tuple[float, float, float]:
    return value.x, value.y, value.z


def filled(message_type: Any, values: Sequence[float]) -> Any:
    """A Point, a Vector3 or a Quaternion."""
    return message_type(**dict(zip("xyzw", values, strict=False)))


def pose_message(pose: Sequence[float]) -> Any:
    return Pose(position=filled(Point, pose[:3]), orientation=filled(Quaternion, pose[3:7]))

"""Every setting as a ROS parameter with its description. The real-time factor and sensors' live keys can be set."""

from collections.abc import Sequence
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import validate
from sensor_sim.config.names import nest
from sensor_sim.config.saved import ros_parameters
from sensor_sim.config.schema import Config
from sensor_sim.pipeline.admission import live_keys
from sensor_sim.ros.runner import Runner
from sensor_sim.ros.session import plain_value

_FACTOR = "real_time_factor"


def serve_parameters(node: Node, runner: Runner) -> None:
    config = runner.simulation.config
    live = [
        _FACTOR,
        *(f"sensors.{name}.{key}" for name, options in config.sensors.items() for key in live_keys(options)),
    ]
    live_sections = tuple(f"{name}." for name in live)
    drives = {f"robots.{plan.name}.drive": plan.drive for plan in runner.simulation.world.loaded.plans}
    publishers = {f"qos_overrides.{topic.name}.publisher": topic.qos for topic in runner.stream.topics}
    declarations = []
    for name, value, description in ros_parameters(config, drives | publishers):
        is_live = f"{name}.".startswith(live_sections)
        descriptor = ParameterDescriptor(description=description, read_only=not is_live, dynamic_typing=True)
        declarations.append((name, value, descriptor))
    node.declare_parameters("", declarations, ignore_override=True)

    def on_set(parameters: Sequence[Parameter]) -> SetParametersResult:
        changes = {parameter.name: plain_value(parameter) for parameter in parameters}
        if all(name.startswith("faults.") for name in changes):  # They are read-only, so these are being declared.
            return SetParametersResult(successful=True)
        try:
            runner.requests.ask(lambda: _apply(runner, nest(changes)))
        except ConfigError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)


def declare_faults(node: Node, config: Config) -> None:
    """Declare the keys of the faults that have been added since the start."""
    declarations = [
        (name, value, ParameterDescriptor(description=description, read_only=True, dynamic_typing=True))
        for name, value, description in ros_parameters(config, {})
        if name.startswith("faults.") and not node.has_parameter(name)
    ]
    node.declare_parameters("", declarations, ignore_override=True)


def _apply(runner: Runner, changes: dict[str, Any]) -> None:
    world = runner.simulation.config.world
    factor = validate(Config, {"world": world, _FACTOR: changes.get(_FACTOR, 0)}).real_time_factor
    runner.simulation.configure_sensors(changes.get("sensors", {}))
    if _FACTOR in changes:
        runner.pacer.real_time_factor = factor
        runner.pacer.restart()

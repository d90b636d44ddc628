"""Every setting as a ROS parameter with its description. The real-time factor and sensors' live keys can be set."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import Options, validate
from sensor_sim.config.names import nest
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
    declarations = []
    for name, value, description in _settings(config, config.model_dump(mode="json"), "", ""):
        is_live = f"{name}.".startswith(live_sections)
        descriptor = ParameterDescriptor(description=description, read_only=not is_live, dynamic_typing=True)
        declarations.append((name, _as_parameter(value), descriptor))
    node.declare_parameters("", declarations, ignore_override=True)

    def on_set(parameters: Sequence[Parameter]) -> SetParametersResult:
        changes = {parameter.name: plain_value(parameter) for parameter in parameters}
        try:
            runner.requests.ask(lambda: _apply(runner, nest(changes)))
        except ConfigError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)


def _apply(runner: Runner, changes: dict[str, Any]) -> None:
    world = runner.simulation.config.world
    factor = validate(Config, {"world": world, _FACTOR: changes.get(_FACTOR, 0)}).real_time_factor
    runner.simulation.configure_sensors(changes.get("sensors", {}))
    if _FACTOR in changes:
        runner.pacer.real_time_factor = factor
        runner.pacer.restart()


def _settings(value: Any, plain: Any, name: str, description: str) -> Iterator[tuple[str, Any, str]]:
    """The dotted name, plain value and description of every leaf under `value`."""
    if isinstance(value, Options):
        for key, field in type(value).model_fields.items():
            if key in plain:
                text = " ".join((field.description or description).split())
                yield from _settings(getattr(value, key), plain[key], f"{name}.{key}".lstrip("."), text)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _settings(item, plain[str(key)], f"{name}.{key}", description)
    else:
        yield name, plain, description


def _as_parameter(value: Any) -> Any:
    """An empty list is shown as not set, and what no ROS type can hold as JSON."""
    items = value if isinstance(value, list) else [value]
    if value is None or not items:
        return None
    types = set(map(type, items))
    if types == {int, float}:
        return [float(item) for item in items]
    fits = types in ({bool}, {float}, {str}) or (types == {int} and max(map(abs, items)) < 2**63)
    return value if fits else json.dumps(value)

"""Settings in the forms that they are saved in, and read back from: a parameter file, and ROS parameters."""

import contextlib
import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any

from sensor_sim.base.errors import ConfigError
from sensor_sim.base.options import Options
from sensor_sim.base.yaml_text import is_kept_as_text
from sensor_sim.config.outputs import Qos
from sensor_sim.model.options import DriveOptions

KEY_ORDER = "key_order"
"""The one parameter that is no setting. A file that has it is the output of `ros2 param dump`."""
_KEY_ORDER_DESCRIPTION = "The order of the robots, objects and sensors, which `ros2 param dump` would lose by sorting."
_OVERLAYS = (DriveOptions, Qos)  # A key that these are not given is left to a robot's plug-in, or to the topic.


def saved_values(options: Options) -> dict[str, Any]:
    """Plain nested values that give these options again."""
    return dict(_saved(options, options.model_dump(mode="json")))


def _saved(value: Any, plain: Any) -> Any:
    if isinstance(value, Options) and isinstance(plain, dict):
        return {key: _saved(getattr(value, key, None), plain[key]) for key in plain if _counts(value, key, plain[key])}
    if isinstance(value, Mapping):
        return {str(key): _saved(item, plain[str(key)]) for key, item in value.items()}
    return plain


def _counts(options: Options, key: str, plain: Any) -> bool:
    """A null that was given counts, since it overrides a value of a robot or a preset."""
    return key in options.model_fields_set or not (plain is None or isinstance(options, _OVERLAYS))


def ros_parameters(options: Options, in_use: Mapping[str, Options | None]) -> list[tuple[str, Any, str]]:
    """The dotted name, value and description of each. A value of None is that of a key that is not given.

    `in_use` has, by dotted name, what became of each drive's and publisher's section. A key that these were not given
    shows its value there, since its default would be untrue, and would start another run from a dump.
    """
    order = list[str]()

    def leaves(value: Any, plain: Any, name: str, description: str, counts: bool) -> Iterator[tuple[str, Any, str]]:
        if isinstance(value, Options):
            if isinstance(value, _OVERLAYS):
                plain = _with_values_in_use(value, plain, in_use.get(name) or value)
            for key, field in type(value).model_fields.items():
                if key in plain:
                    text, inner = " ".join((field.description or description).split()), f"{name}.{key}".lstrip(".")
                    is_set = key in value.model_fields_set or plain[key] not in (None, [])
                    yield from leaves(getattr(value, key), plain[key], inner, text, is_set)
        elif isinstance(value, Mapping):
            for key, item in value.items():
                order.append(f"{name}.{key}")
                yield from leaves(item, plain[str(key)], f"{name}.{key}", description, counts)
        else:
            yield name, _as_ros_value(plain) if counts else None, description

    settings = list(leaves(options, options.model_dump(mode="json"), "", "", counts=True))
    return [*settings, (KEY_ORDER, order, _KEY_ORDER_DESCRIPTION)]


def _with_values_in_use(section: Options, plain: Mapping[str, Any], in_use: Options) -> dict[str, Any]:
    """A key with no default stays unset: to name a plug-in's wheels, for one, would choose another type of drive."""
    fields = type(section).model_fields
    filled = {key: None if field.default in (None, ()) else getattr(in_use, key) for key, field in fields.items()}
    return filled | {key: plain[key] for key in section.model_fields_set}


def _as_ros_value(value: Any) -> Any:
    """What no ROS type can hold, such as a list of lists or a null that was given, becomes JSON."""
    items = value if isinstance(value, list) else [value]
    types = set(map(type, items))
    if types == {int, float}:
        return [float(item) for item in items]
    fits = types in (set(), {bool}, {float}, {str}) or (types == {int} and max(map(abs, items)) < 2**63)
    return value if fits else json.dumps(value)


def _from_ros_value(value: Any) -> Any:
    """Text stays text, unless it is JSON of what only JSON could carry."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            if _as_ros_value(decoded := json.loads(value)) == value and not isinstance(decoded, dict):
                return decoded
    return value


def from_dump(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted parameters that have a `key_order`, as those of an ordinary file. What it does not list comes last."""
    order = parameters[KEY_ORDER] or []
    if not isinstance(order, list) or not all(isinstance(name, str) for name in order):
        raise ConfigError(f"{KEY_ORDER} must be a list of dotted names, such as [sensors.imu, sensors.camera]")
    ranks = {name: rank for rank, name in enumerate(order)}

    def place(name: str) -> list[int]:
        return [ranks.get(section, len(order)) for section in itertools.accumulate(name.split("."), "{}.{}".format)]

    names = (name for name in sorted(parameters, key=place) if name != KEY_ORDER and parameters[name] is not None)
    return {name: parameters[name] if is_kept_as_text(name) else _from_ros_value(parameters[name]) for name in names}

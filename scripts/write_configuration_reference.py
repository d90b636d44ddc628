"""Writes docs/configuration.md from the options themselves. A test fails while the page differs."""

import json
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from sensor_sim.base.options import Options
from sensor_sim.config import Config
from sensor_sim.pipeline.admission import LIVE_KEYS
from sensor_sim.plugin import registry
from sensor_sim.plugin.options import ERROR_KEYS, ErrorOptions, SensorOptions

PAGE = Path(__file__).parents[1] / "docs" / "configuration.md"
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPE_NAMES = {"string": "text", "boolean": "true or false", "object": "map"}
_INTRODUCTION = """\
<!-- Written by scripts/write_configuration_reference.py: edit that, or the options' docstrings. -->
# Configuration

A run is set up by one ordinary ROS 2 parameter file, under `/**` or the node's name, `sensor_sim`. Other nodes'
sections are left alone, and ROS's own keys (`use_sim_time`, `qos_overrides`) are accepted. A section such as
`/robot1/sensor_sim` serves in any namespace, unless the file has one for the node's own.

```yaml
/**:
  ros__parameters:
    seed: 7
    world:
      file: config/models/demo.xml      # relative to this file, absolute or package://
      script: config/demo_motion.csv
    sensors:
      imu:
        type: imu
        link: base_link
        xyz: [0, 0, 0.1]
        rate: 400
        delay: 2e-3
        gyroscope.noise_density: 1.7e-4
```

Keys may be nested or dotted, and a list of one item may be written as that item. Of several files, a later one
overrides an earlier one. Units are SI, and only keys that end in `_deg` are degrees. An unknown key is refused with the
nearest valid one, and so is a key that is given twice. `sensor_sim check run.yaml` validates a file and lists its
links, topics and rates.

Under a wildcard such as `/**`, a key that is not near one of ours is taken to be another node's, and only warned of.
The node reads a `--params-file` in the same way, though it lets that repeat a key, as ROS does.

| Input | Limit, refused at once beyond it |
|---|---|
| Parameter file | 1 MB, 32 levels, 100 000 nodes after aliases |
| Sensors | 1 024 |
| Any number among a sensor's keys | ±1e15 |
| Image side; rays per scan; taxels per pad | 8 192; 4 194 304; 65 536 |
| Buffers, pending deliveries and history together | `memory_limit`, estimated before allocating |

Keys marked ↻ can change while running, by `sensor.configure` or `ros2 param set`.
"""


def page() -> str:
    parts = [_INTRODUCTION, "## The run\n", _table(Config, leaving_out={"sensors"})]
    parts += ["## Every sensor\n", "Under `sensors.NAME`.\n", _table(SensorOptions, ERROR_KEYS, LIVE_KEYS)]
    parts += ["## Error keys\n", _sentence(ErrorOptions.__doc__) + "\n", _table(ErrorOptions, live=LIVE_KEYS)]
    for name, model in sorted(registry.registered().items()):
        if model.__module__.startswith("sensor_sim."):
            options = model.options_type
            parts += [f"## `{name}`\n", _sentence(model.__doc__.partition("\n\n")[0]) + "\n"]
            parts += [_table(options, SensorOptions.model_fields, options.live_keys)]
    return "\n".join(parts)


def _table(options: type[Options], leaving_out: Container[str] = (), live: Container[str] = ()) -> str:
    rows = ["| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
    rows += [f"| {' | '.join(row)} |" for row in _rows(options, "", leaving_out, live)]
    return "\n".join(rows) + "\n"


def _rows(
    options: type[Options], prefix: str, leaving_out: Container[str], live: Container[str]
) -> Iterator[list[str]]:
    schema = options.model_json_schema()["properties"]
    for key, field in options.model_fields.items():
        if key in leaving_out:
            continue
        name, meaning = prefix + key, _sentence(field.description)
        if section := _section(field.annotation):
            name += ".NAME" if get_origin(field.annotation) is dict else ""
            has_errors = issubclass(section, ErrorOptions)
            yield [f"`{name}`", "[error keys](#error-keys)" if has_errors else "a section", "", meaning]
            yield from _rows(section, f"{name}.", ERROR_KEYS if has_errors else (), live)
        else:
            is_live = name in live or prefix.removesuffix(".") in live
            yield [f"`{name}`" + " ↻" * is_live, _takes(schema[key]), _default(field), meaning]


def _section(annotation: Any) -> type[Options] | None:
    if isinstance(annotation, type) and issubclass(annotation, Options):
        return annotation
    return next(filter(None, map(_section, get_args(annotation))), None)


def _takes(schema: dict[str, Any]) -> str:
    if not schema:
        return "any value"
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(_takes(choice) for choice in schema["anyOf"] if choice.get("type") != "null"))
    if choices := schema.get("enum", [schema["const"]] if "const" in schema else None):
        return ", ".join(f"`{choice}`" if choice != "" else '`""`' for choice in choices)
    if "prefixItems" in schema:
        return f"{len(schema['prefixItems'])} × {_takes(schema['prefixItems'][0])}"
    if "items" in schema:
        return f"list of {_takes(schema['items'])}"
    bounds = ", ".join(f"{sign} {schema[key]:.7g}" for key, sign in _BOUNDS.items() if key in schema)
    kind = "path" if schema.get("format") == "path" else _TYPE_NAMES.get(schema["type"], schema["type"])
    return f"{kind} {bounds}".strip()


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    value = value[0] if isinstance(value, tuple) and len(value) == 1 else value
    if value in (None, (), {}):
        return ""
    text = value.stem if isinstance(value, Path) else f"{value:g}" if isinstance(value, float) else json.dumps(value)
    return f"`{text.replace(chr(34), '')}`"


def _sentence(docstring: str | None) -> str:
    return " ".join((docstring or "").split()).replace("|", "\\|").replace("<gazebo>", "`<gazebo>`").replace("``", "`")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

"""A fitted rig as a parameter file, with each figure's uncertainty and source in a comment."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from sensor_sim.analysis.fit.discovery import RecordedSensor
from sensor_sim.analysis.fit.findings import Finding
from sensor_sim.analysis.fit.rig import FittedRig
from sensor_sim.analysis.fit.survey import BagSurvey

_WIDTH, _COMMENT_COLUMN = 120, 44
_ROOM_TIMESTEP = 0.002  # s
_FIRST_KEYS = ("link", "xyz", "rpy", "frame_id", "optical_frame_id", "rate", "delay", "jitter", "drop_probability")
_PLAIN_TEXT = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null|nan|inf\w*)$)[A-Za-z_/][\w/]*", re.ASCII)


def parameter_text(survey: BagSurvey, rig: FittedRig, namespace: str) -> str:
    fastest = max(sensor.found.value("rate", 0) for sensor in rig.sensors.values())
    timestep = next(step for halvings in range(64) if (step := _ROOM_TIMESTEP / 2**halvings) * fastest <= 1)
    lines = [
        *_comment(
            f"The sensors of the bag {survey.name}, which lasts {survey.duration:.1f} s, by `sensor_sim fit`.", 0
        ),
        *_comment(
            "± is one standard deviation. An exact value is the bag's own. A key that is not told has its default.", 0
        ),
        *(line for topic, reason in survey.left_out.items() for line in _comment(f"Left out: {topic}: {reason}.", 0)),
        "/**:",
        "  ros__parameters:",
        *_comment(
            "A bag does not tell the world, nor the robot's shape and motion. This one stands still in a room.", 4
        ),
        "    start_time: 1.0",
        f"    world: {{file: room, timestep: {_value(timestep)}}}",
        *(["    tf: {per_robot: true}"] if namespace else []),
        "    robots:",
        "      rig:",
        *([f"        namespace: {_value(namespace)}"] if namespace else []),
        *(["        xyz: [0.0, 0.0, 0.5]"] if rig.root != "world" else []),
        *_comment("The bag's frames. For your own robot, put `file: robot.urdf` in place of this.", 8),
        "        description: |",
        *(" " * 10 + line for line in rig.description()),
        "    sensors:",
    ]
    for name, sensor in rig.sensors.items():
        lines += [f"      {_value(name)}:", *_sensor_lines(sensor)]
    return "\n".join(lines) + "\n"


def _sensor_lines(sensor: RecordedSensor) -> Iterator[str]:
    found = sensor.found
    for remark in found.remarks:
        yield from _comment(remark, 8)
    yield f"        type: {sensor.type}"
    if sensor.topics:
        yield "        topics:"
        yield from (f"          {output}: {_value(topic)}" for output, topic in sensor.topics.items())
    keys = [*(key for key in _FIRST_KEYS if key in found.told), *(key for key in found.told if key not in _FIRST_KEYS)]
    for section in dict.fromkeys(["", *(key.rpartition(".")[0] for key in keys)]):
        yield from [f"        {section}:"] if section else []
        for key in keys:
            if key.rpartition(".")[0] == section:
                yield from _key_lines(key.rpartition(".")[2], found.told[key], 10 if section else 8)
    for label, finding in found.observed.items():
        yield from _comment(f"Measured: {label}: {_value(finding.value)} {finding.margin}.", 8)
    for key, reason in found.untold.items():
        yield from _comment(f"Not told: {key}: {reason}.", 8)


def _key_lines(key: str, finding: Finding, indent: int) -> Iterator[str]:
    line, comment = f"{' ' * indent}{key}: {_value(finding.value)}", f"{finding.margin}, {finding.source}"
    if len(whole := f"{line:{_COMMENT_COLUMN - 2}}  # {_printable(comment)}") <= _WIDTH:
        yield whole
        return
    yield from _comment(comment, indent)
    is_numbers = isinstance(finding.value, list)
    yield from (
        textwrap.wrap(line, _WIDTH, subsequent_indent=" " * (indent + 2), break_on_hyphens=False)
        if is_numbers
        else [line]
    )


def _comment(text: str, indent: int) -> list[str]:
    start = " " * indent + "# "
    return textwrap.wrap(
        _printable(text), _WIDTH, initial_indent=start, subsequent_indent=f"{start}  ", break_on_hyphens=False
    )


def _printable(text: str) -> str:
    """A name from a bag must not end a comment."""
    return "".join(each if each.isprintable() else "?" for each in text)


def _value(value: Any) -> str:
    """As both ROS and PyYAML read it: a number with an exponent has a point."""
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, float):
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(float(f"{value:.12g}")))
    return value if isinstance(value, str) and _PLAIN_TEXT.fullmatch(value) else json.dumps(value, ensure_ascii=False)

"""The checks that a set of sensors must pass together, and that a change to a running one must pass."""

import functools
import logging
import math
import re
from collections.abc import Container, Iterable, Mapping
from typing import Any

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.options import Options, validate
from sensor_sim.pipeline.schedule import Schedule
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.plugin.options import ERROR_KEYS, ErrorOptions, SensorOptions
from sensor_sim.world import World

_log = logging.getLogger(__name__)

MOST_SENSORS = 1024
LIVE_KEYS = frozenset({"xyz", "rpy", "delay", "jitter", "drop_probability", "clock_offset", "clock_drift", *ERROR_KEYS})
_BYTES_PER_SAMPLE = 1500  # of Python objects, beside its arrays
_RESERVED_TOPICS = ("/clock", "/tf", "/tf_static", "/rosout", "/parameter_events", "/diagnostics")


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w{0,99}", name, re.ASCII):
        raise ConfigError(
            f"ROS forbids the name {name!r}: use up to 100 letters, digits and underscores, no digit first"
        )


def check_clock(options: SensorOptions, schedule: Schedule) -> None:
    if schedule.first_ns + options.clock_offset * 1e9 < 0:
        raise ConfigError(f"clock_offset: {options.clock_offset} s would give stamps before 0: raise start_time")


def bytes_per_sample(sensor: Sensor, world: World) -> int:
    """Both branches are held."""
    return 2 * sensor.layout.nbytes * world.n_envs + _BYTES_PER_SAMPLE


def check_memory(
    sensors: Iterable[Sensor],
    options_by_sensor: Mapping[str, SensorOptions],
    world: World,
    limit: float,
    split: Container[str] = (),
) -> None:
    """The sensors in `split` have a model for each environment too."""
    needs = {}
    for sensor in sensors:
        options, model_type = options_by_sensor[sensor.name], sensor.model_type
        in_flight = math.ceil((options.delay + options.jitter) / sensor.schedule.period)
        # The three more are the last delivered, the truth and one on demand.
        held = (in_flight + options.history + 3) * bytes_per_sample(sensor, world)
        working = 2 * sensor.internal_layout.nbytes * world.n_envs + model_type.working_bytes(options, world.n_envs)
        if sensor.name in split:
            working += world.n_envs * model_type.working_bytes(options, 1)
        poses = world.motion.bytes_to_keep(sensor.span_ns + sensor.lookback_ns(options))
        needs[sensor.name] = (held + working + (poses * (in_flight + 1) if model_type.threaded else 0), poses)
    total = sum(own for own, _ in needs.values()) + max((poses for _, poses in needs.values()), default=0)
    if total > limit:
        largest = max(needs, key=lambda name: sum(needs[name]))
        raise ConfigError(
            f"the sensors would need about {total / 1e9:.3g} GB, above the memory_limit of {limit / 1e9:.3g} GB."
            f" sensors.{largest} needs most: lower its size, delay or history, or raise the limit"
        )


def check_clashes(sensors: Iterable[Sensor], world: World) -> None:
    topics = dict.fromkeys(_RESERVED_TOPICS, "the simulator")
    frames = {link: f"the link {link!r}" for link in world.names.links}
    for sensor in sensors:
        claims = [("topic", topic.absolute_name, topics) for topic in sensor.topics.values()]
        claims += [("frame", frame.name, frames) for frame in sensor.frames]
        for what, name, owners in claims:
            if name in owners:
                key = "topics" if what == "topic" else "frame_id"
                raise ConfigError(f"sensors.{sensor.name}: the {what} {name!r} is taken by {owners[name]}: set {key}")
            owners[name] = f"the sensor {sensor.name!r}"


def warn_of_idle_keys(name: str, options: SensorOptions, before: SensorOptions | None = None) -> None:
    """Name each key that has been given a value, but does nothing beside the others. A change names only new ones."""
    known = {} if before is None else _given_idle_keys(before)
    for key, reason in _given_idle_keys(options).items():
        if key not in known:
            _log.warning("sensors.%s.%s does nothing, since %s", name, key, reason)


def _given_idle_keys(options: SensorOptions) -> dict[str, str]:
    def is_given(dotted: str) -> bool:
        *sections, key = dotted.split(".")
        section = functools.reduce(getattr, sections, options)
        return bool(getattr(section, key) != type(section).model_fields[key].default)

    return {key: reason for key, reason in options.idle_keys().items() if is_given(key)}


def changed_options(name: str, options: SensorOptions, changes: Mapping[str, Any]) -> SensorOptions:
    """`options` with the changes made, if all of them may be made while running."""
    values = _merged(options, changes, f"sensors.{name}", LIVE_KEYS | options.live_keys)
    return validate(type(options), values, f"sensors.{name}")


def live_keys(options: SensorOptions) -> list[str]:
    """The dotted names of the keys that may change while running."""
    keys = sorted(LIVE_KEYS | options.live_keys)
    sections = [key for key, value in options if isinstance(value, ErrorOptions)]
    return keys + [f"{section}.{key}" for section in sections for key in ERROR_KEYS]


def fixed_difference(one: Options, other: Options, live: Container[str], prefix: str = "") -> str | None:
    """The dotted name of a key that differs between the two, and cannot change while running."""
    for key, value in one:
        name, others = prefix + key, getattr(other, key)
        if name in live or value == others:
            continue
        if not (isinstance(value, Options) and type(value) is type(others)):
            return name
        if inner := fixed_difference(value, others, live, f"{name}."):
            return inner
    return None


def _merged(options: Options, changes: Mapping[str, Any], where: str, live: Iterable[str]) -> dict[str, Any]:
    values = {key: getattr(options, key) for key in options.model_fields_set}
    for key, value in changes.items():
        if key not in type(options).model_fields:
            raise ConfigError(f"{where}: {unknown_name('key', key, type(options).model_fields)}")
        present = getattr(options, key)
        if isinstance(present, Options) and isinstance(value, Mapping | Options):
            given = value if isinstance(value, Mapping) else value.model_dump(exclude_unset=True)
            inner = {*ERROR_KEYS, *(dotted.partition(".")[2] for dotted in live if dotted.startswith(f"{key}."))}
            values[key] = _merged(
                present, given, f"{where}.{key}", type(present).model_fields if key in live else inner
            )
        elif key in live:
            values[key] = value.tolist() if hasattr(value, "tolist") else value
        else:
            raise ConfigError(
                f"{where}.{key} cannot change while running, since the schedule, buffers, topics and frames are laid"
                f" out at the start. These can: {', '.join(sorted(live))}"
            )
    return values

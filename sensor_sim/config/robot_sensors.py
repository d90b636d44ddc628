"""The sensors that come with the robots, under the parameter file's own keys."""

import contextlib
import functools
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.config.bridge import Bridge
from sensor_sim.config.claims import FRAME_KEYS, FrameClaims, TopicClaims, absolute_topic
from sensor_sim.loading.assembly import world_timestep
from sensor_sim.loading.gazebo.sensors import RobotSensor, robot_sensors, warn_left_out
from sensor_sim.loading.robot_plan import RobotPlan, errors_of
from sensor_sim.loading.sdf import is_sdf, read_world
from sensor_sim.loading.sdf.earth import sensor_defaults
from sensor_sim.model.options import WorldOptions
from sensor_sim.plugin import registry
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.presets import find_preset, merge_keys

_log = logging.getLogger(__name__)

_MOUNT_KEYS = {"link", "xyz", "rpy"}
_KEYS_UNDER_A_PRESET = {"type", *FRAME_KEYS, *_MOUNT_KEYS}

Validator = Callable[[str, Any], SensorOptions]
Imported = dict[str, tuple[RobotPlan, RobotSensor, SensorOptions]]


def with_world_defaults(validated: Validator, world: WorldOptions) -> Validator:
    """`validated`, with an SDF world's place on Earth and its magnetic field for the keys that a sensor leaves out."""
    if not is_sdf(world.file):
        return validated
    return functools.partial(_with_defaults, validated, sensor_defaults(read_world(world)))


def with_robot_sensors(
    given: Mapping[str, Any],
    plans: Sequence[RobotPlan],
    world: WorldOptions,
    validated: Validator,
    publishes_links: bool = True,
) -> dict[str, SensorOptions]:
    """The robots' sensors, then the others. The parameter file has the first choice of names, topics and frames."""
    imported = _imported(given, plans, world, validated)
    for name, keys in given.items():
        if imported and name not in imported and isinstance(keys, Mapping) and not keys.keys() & {"type", "preset"}:
            raise ConfigError(f"sensors.{name} has no `type`, and is an {unknown_name('sensor', name, imported)}")
    own = {name: validated(name, keys) for name, keys in given.items() if name not in imported}
    sensors = _with_free_names(imported, own, given, plans, publishes_links) | own if imported else own
    if any(plan.options.bridge for plan in plans):
        _warn_of_unbridged(sensors, {name: plan for name, (plan, _, _) in imported.items()}, plans)
    return sensors


def _with_free_names(
    imported: Imported,
    own: Mapping[str, SensorOptions],
    given: Mapping[str, Any],
    plans: Sequence[RobotPlan],
    publishes_links: bool,
) -> dict[str, SensorOptions]:
    """The imported sensors, with topics and frames that nothing else has."""
    topics, frames = TopicClaims(plans), FrameClaims(plans)
    for name, options in own.items():
        carrier = _carrier(options.link, plans)
        topics.reserve(carrier, name, options, with_defaults=True)
        frames.reserve(carrier, name, options)
    chosen_frames = {name: [key for key in FRAME_KEYS if (given.get(name) or {}).get(key)] for name in imported}
    for name, (plan, _, options) in imported.items():
        topics.reserve(plan, name, options, with_defaults=False)
        frames.reserve_keys(options, chosen_frames[name])
    sensors = {}
    for name, (plan, sensor, options) in imported.items():
        if plan.sdf and not publishes_links and name != plan.odometry_sensor:
            options = frames.without_foreign(options, chosen_frames[name])
        options = frames.settle(plan, name, options, chosen_frames[name])
        sensors[name] = options.model_copy(update={"topics": topics.settle(plan, sensor, options)})
    return sensors


def _warn_of_unbridged(
    sensors: Mapping[str, SensorOptions], carriers: Mapping[str, RobotPlan], plans: Sequence[RobotPlan]
) -> None:
    types = {}
    for name, options in sensors.items():
        carrier = carriers.get(name) or _carrier(options.link, plans)
        for output, message_type in registry.find_for(options).topics(options).items():
            types[absolute_topic(carrier, options.topics.get(output, f"{name}/{output}"))] = message_type
    commands = [absolute_topic(plan, plan.drive.topic) for plan in plans if plan.drive]
    for plan in plans:
        Bridge(plan).warn_of_missing(types, commands)


def _with_defaults(
    validated: Validator, defaults: Mapping[str, Mapping[str, Any]], name: str, keys: Any
) -> SensorOptions:
    """`defaults` are the world's keys for each type of sensor."""
    options = validated(name, keys)
    for kind, values in defaults.items():
        if isinstance(options, registry.find_by_name(kind).options_type):
            checked = validated(name, {"type": kind, **values})
            unset = values.keys() - options.model_fields_set
            return options.model_copy(update={key: getattr(checked, key) for key in unset})
    return options


def _imported(
    given: Mapping[str, Any], plans: Sequence[RobotPlan], world: WorldOptions, validated: Validator
) -> Imported:
    """The sensors that the parameter file does not replace, with its keys over their own."""
    imported: Imported = {}
    fastest = 1 / world_timestep(world) if plans else 0.0
    for plan, sensor in sorted(_of_all(plans), key=lambda pair: pair[1].gives_way):
        name = plan.sensor_name(sensor.name)
        overrides = {} if given.get(name) is None else given[name]
        if sensor.lidar_keys and _is_for_a_lidar(overrides):
            _log.warning("sensor %r has a LiDAR's keys, and so is a LiDAR and not the `range` that it comes as", name)
            sensor.keys = sensor.lidar_keys
        if name in imported and not sensor.gives_way:
            raise ConfigError(f"two robots have a sensor {name!r}: give them different values of frame_prefix")
        if name in imported:
            warn_left_out(plan, sensor.name, "another robot has one of that name: give them a frame_prefix each")
        elif not _replaces(overrides, sensor):
            try:
                imported[name] = plan, sensor, validated(name, _overridden(name, sensor, overrides, fastest))
            except ConfigError as error:
                if overrides or name == plan.odometry_sensor:
                    raise ConfigError(f"{error}. This sensor comes with the robot {plan.name!r}") from None
                warn_left_out(plan, sensor.name, error)
    return imported


def _of_all(plans: Sequence[RobotPlan]) -> Iterator[tuple[RobotPlan, RobotSensor]]:
    for plan in plans:
        with errors_of(plan.name, plan.options):
            sensors = robot_sensors(plan)
        yield from ((plan, sensor) for sensor in map(Bridge(plan).renamed, sensors))


def _is_for_a_lidar(section: Any) -> bool:
    if not isinstance(section, Mapping) or "type" in section:
        return isinstance(section, Mapping) and section["type"] == "lidar"
    lidars, shared = (registry.find_by_name(kind).options_type.model_fields for kind in ("lidar", "range"))
    outputs = section["topics"] if isinstance(section.get("topics"), Mapping) else ()
    return "preset" in section or bool(
        {"scan", "points"} & {*outputs} or section.keys() & lidars.keys() - shared.keys()
    )


def _replaces(section: Any, sensor: RobotSensor) -> bool:
    if not isinstance(section, Mapping):
        return True
    if sensor.gives_way:
        if "preset" in section and _MOUNT_KEYS.isdisjoint(section) and "type" not in section:
            with contextlib.suppress(ConfigError):  # Validation reports the mistake later.
                return find_preset(str(section["preset"])).type != sensor.keys["type"]
        return "type" in section or "preset" in section
    return bool(section.get("type", sensor.keys["type"]) != sensor.keys["type"])


def _carrier(link: str, plans: Sequence[RobotPlan]) -> RobotPlan | None:
    """The robot that has the link, as far as can be told before a model is compiled."""
    if link == "world":
        return None
    for plan in plans:
        links = () if plan.urdf is None else plan.urdf.iterfind("link")
        if any(plan.frame_prefix + each.attrib["name"] == link for each in links):
            return plan
    others = [plan for plan in plans if plan.urdf is None and link.startswith(plan.frame_prefix)]
    return max(others, key=lambda plan: (len(plan.frame_prefix), plan.options.root == link), default=None)


def _overridden(name: str, sensor: RobotSensor, overrides: Mapping[str, Any], fastest: float) -> dict[str, Any]:
    keys = {key: value for key, value in sensor.keys.items() if key != "topics"}
    if "preset" in overrides:
        keys = {key: value for key, value in keys.items() if key in _KEYS_UNDER_A_PRESET}
    # The settings of a channel that is left out go with it.
    if isinstance(channels := overrides.get("channels"), str | list | tuple):
        keys = {key: value for key, value in keys.items() if key not in ("color", "depth") or key in channels}
    if overrides.get("link", keys.get("link")) != keys.get("link"):  # the shapes that the URDF names stay on its link
        keys.pop("collisions", None)
    if isinstance(least := overrides.get("min_range"), int | float) and least >= keys.get("max_range", math.inf):
        _log.warning("sensor %r: its min_range is beyond the URDF's max_range, which is therefore left out", name)
        del keys["max_range"]
    if _MOUNT_KEYS & overrides.keys():
        keys |= {key: value for key, value in sensor.spare_frames.items() if key in keys}
    if keys.get("rate", 0) > fastest * (1 + 1e-9) and "rate" not in overrides:
        _log.warning("sensor %r runs at the physics' %g Hz, not %g: lower world.timestep", name, fastest, keys["rate"])
        keys["rate"] = fastest
    return merge_keys(_without_replaced_drift(keys, overrides), overrides)


def _without_replaced_drift(keys: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The first release read <dynamic_bias_stddev> as `random_walk`, so that key alone still replaces the tag."""
    drift = {"bias_instability", "bias_correlation_time"}
    is_replaced = "random_walk" in overrides and drift.isdisjoint(overrides)
    kept = {key: value for key, value in keys.items() if not (is_replaced and key in drift)}
    for key, section in overrides.items():
        if isinstance(section, Mapping) and isinstance(kept.get(key), Mapping):
            kept[key] = _without_replaced_drift(kept[key], section)
    return kept

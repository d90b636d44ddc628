"""The sensors that come with the robots, under the parameter file's own keys."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pydantic

from sensor_sim.errors import ConfigError, unknown_name
from sensor_sim.options import TopicName
from sensor_sim.pipeline import registry
from sensor_sim.pipeline.options import SensorOptions
from sensor_sim.presets import merge_keys
from sensor_sim.world.loading import world_timestep
from sensor_sim.world.options import WorldOptions
from sensor_sim.world.robot_plan import RobotPlan, errors_of
from sensor_sim.world.urdf.gazebo_sensors import RobotSensor, robot_sensors

_log = logging.getLogger(__name__)

_MOUNT_KEYS = {"link", "xyz", "rpy"}
_KEYS_UNDER_A_PRESET = {"type", "frame_id", "optical_frame_id", *_MOUNT_KEYS}

Validator = Callable[[str, Any], SensorOptions]


def with_robot_sensors(
    given: Mapping[str, Any], plans: Sequence[RobotPlan], world: WorldOptions, validated: Validator
) -> dict[str, SensorOptions]:
    """The robots' sensors, then the others. A section with another `type` replaces the sensor of its name."""
    sensors: dict[str, SensorOptions] = {}
    fastest = 1 / world_timestep(world) if plans else 0.0
    for plan in plans:
        with errors_of(plan.name, plan.options):
            own = robot_sensors(plan)
        topics: set[str] = set()
        for sensor in own:
            name = plan.sensor_name(sensor.name)
            overrides = {} if given.get(name) is None else given[name]
            if name in sensors:
                raise ConfigError(f"two robots have a sensor {name!r}: give them different values of frame_prefix")
            if isinstance(overrides, Mapping) and overrides.get("type", sensor.keys["type"]) == sensor.keys["type"]:
                keys = _overridden(name, sensor, overrides, fastest)
                try:
                    options = validated(name, keys)
                except ConfigError as error:
                    raise ConfigError(f"{error}. This sensor comes with the robot {plan.name!r}") from None
                sensors[name] = options.model_copy(update={"topics": _topics(plan, sensor, options, topics)})
    for name, keys in given.items():
        if sensors and name not in sensors and isinstance(keys, Mapping) and not keys.keys() & {"type", "preset"}:
            raise ConfigError(f"sensors.{name} has no `type`, and is an {unknown_name('sensor', name, sensors)}")
    return sensors | {name: validated(name, keys) for name, keys in given.items() if name not in sensors}


def _overridden(name: str, sensor: RobotSensor, overrides: Mapping[str, Any], fastest: float) -> dict[str, Any]:
    keys = {key: value for key, value in sensor.keys.items() if key != "topics"}
    if "preset" in overrides:
        keys = {key: value for key, value in keys.items() if key in _KEYS_UNDER_A_PRESET}
    if isinstance(channels := overrides.get("channels"), str | list | tuple):  # a channel's settings go with it
        keys = {key: value for key, value in keys.items() if key not in ("color", "depth") or key in channels}
    if _MOUNT_KEYS & overrides.keys():
        keys |= {key: value for key, value in sensor.spare_frames.items() if key in keys}
    if keys.get("rate", 0) > fastest * (1 + 1e-9) and "rate" not in overrides:
        _log.warning("sensor %r runs at the physics' %g Hz, not %g: lower world.timestep", name, fastest, keys["rate"])
        keys["rate"] = fastest
    return merge_keys(keys, overrides)


def _topics(plan: RobotPlan, sensor: RobotSensor, options: SensorOptions, taken: set[str]) -> dict[str, str]:
    """For each output: the parameter file's name, else the URDF's, else one that starts with the sensor's."""
    topics = {}
    for output in registry.find_for(options).topics(options):
        topics[output] = f"{sensor.name}/{output}"
        if output in options.topics or not (topic := plan.within_namespace(sensor.keys["topics"].get(output, ""))):
            continue
        if topic in taken or not _is_topic_name(topic):
            _log.warning("robot %r: the topic %r is taken or forbidden, so %r serves", plan.name, topic, topics[output])
        else:
            topics[output] = topic
    taken.update(topics.values())
    return topics | options.topics


def _is_topic_name(name: str) -> bool:
    try:
        return bool(pydantic.TypeAdapter(TopicName).validate_python(name))
    except pydantic.ValidationError:
        return False

"""Every setting of a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SerializeAsAny

import sensor_sim.sensors  # noqa: F401 (registers the built-in types)
from sensor_sim.base.errors import ConfigError, did_you_mean
from sensor_sim.base.options import (
    NonNegative,
    OneOrMany,
    Options,
    Positive,
    Seconds,
    TopicName,
    paths_relative_to,
    validate,
)
from sensor_sim.base.ros_arguments import ROS_KEYS
from sensor_sim.config.bridge import Bridge
from sensor_sim.config.names import nest
from sensor_sim.config.outputs import JointStateOptions, QosOverride, TfOptions
from sensor_sim.config.robot_sensors import with_robot_sensors, with_world_defaults
from sensor_sim.config.saved import saved_values
from sensor_sim.loading.robot_plan import RobotPlan, plan_robots
from sensor_sim.model.object_options import ObjectOptions
from sensor_sim.model.options import RobotOptions, WorldOptions
from sensor_sim.model.random_options import Distributions
from sensor_sim.model.surface_options import Materials
from sensor_sim.pipeline.faults.options import FaultOptions
from sensor_sim.plugin import registry
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.presets import find_preset


class Config(Options):
    """All the settings of a run, checked: what stands under `ros__parameters` in a parameter file."""

    seed: int = 0
    """What every random number is made from."""
    start_time: Seconds = 0.0
    """The clock's first reading [s]. tf2 takes a stamp of 0 to mean "latest", so start later for rviz2."""
    real_time_factor: NonNegative = 1.0
    """Simulated seconds per wall-clock second that the node aims for; 0 is as fast as possible."""
    threads: Annotated[int, Field(ge=0, le=1024)] = 0
    """Threads for rendering and for a batch's physics; 0 is one per core. No value depends on it."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where LiDARs and cameras cast their rays, and keep their tensors. Physics and other sensors stay on the CPU."""
    memory_limit: Positive = 8e9
    """The most that buffers, pending deliveries and history may need together [bytes]."""
    base_directory: Path | None = None
    """What relative paths start from; by default the parameter file's folder."""
    start_paused: bool = False
    """Whether the node waits to be resumed or stepped."""
    wait_for_subscribers: OneOrMany[TopicName] = ()
    """Topics that must each have a subscriber before the node takes its first step."""
    bag_version: Literal[8, 9] = 9
    """The version of a recorded bag's metadata. ROS 2 Humble reads only 8; Jazzy and later read both."""
    compression: Literal["none", "zstd"] = "none"
    """How a recorded bag is compressed. Nothing is lost, and every reader of MCAP undoes it by itself."""
    world: WorldOptions = Field(default_factory=WorldOptions)
    """The scene and its physics."""
    robots: dict[str, RobotOptions] = {}  # noqa: RUF012 (pydantic copies it)
    """The robots to add to the world, by name."""
    objects: dict[str, ObjectOptions] = {}  # noqa: RUF012 (pydantic copies it)
    """The things and people to add to the world, by name."""
    materials: Materials = {}  # noqa: RUF012 (pydantic copies it)
    """Which surfaces are glass, mirrors or retroreflectors, by the name of a link, a geom or a file's material."""
    robot_description: str | None = None
    """A URDF's text, as robot_state_publisher takes it: the model of the one robot that names no other."""
    tf: TfOptions = TfOptions()
    """The frames on `/tf`."""
    joint_states: JointStateOptions = JointStateOptions()
    """The true joint positions and velocities. For a robot with ros2_control, a position that is beyond a limit by up
    to 1% of the range is given as that limit."""
    qos_overrides: dict[str, QosOverride] = {}  # noqa: RUF012 (pydantic copies it)
    """By topic, as in any ROS 2 node."""
    sensors: dict[str, SerializeAsAny[SensorOptions]] = {}  # noqa: RUF012 (pydantic copies it)
    """By name."""
    faults: dict[str, FaultOptions] = {}  # noqa: RUF012 (pydantic copies it)
    """What goes wrong with the sensors, and when, by name."""
    randomize: Distributions = {}  # noqa: RUF012 (pydantic copies it)
    """What is drawn for each environment at the start and at every reset, by key, such as `objects.crate.xyz`."""

    def plan_robots(self) -> list[RobotPlan]:
        plans = plan_robots(self.world, self.robots, self.robot_description, self.base_directory)
        return [Bridge(plan).with_command_topic() for plan in plans]

    def parameters(self) -> dict[str, Any]:
        """Every setting, defaults too, as plain nested values that give this configuration again."""
        return saved_values(self)


def config_from_parameters(parameters: Mapping[str, Any], base_directory: Path | None = None) -> Config:
    """From nested or dotted names. A `base_directory` among them comes before the argument."""
    values = {key: value for key, value in nest(parameters).items() if key not in ROS_KEYS}
    if isinstance(values.get("base_directory"), str):
        base_directory = (base_directory or Path()) / Path(values["base_directory"]).expanduser()
    if base_directory is not None:
        values["base_directory"] = base_directory.absolute()
    with paths_relative_to(base_directory):
        if isinstance(sensors := values.pop("sensors", None) or {}, Mapping):
            bare = validate(Config, values)
            plans, validated = bare.plan_robots(), with_world_defaults(sensor_options, bare.world)
            sensors = with_robot_sensors(sensors, plans, bare.world, validated, bare.tf.links)
        return validate(Config, values | {"sensors": sensors})


def fault_options(name: str, values: Any) -> FaultOptions:
    """One fault's keys, nested or dotted."""
    return validate(FaultOptions, nest(values) if isinstance(values, Mapping) else values, f"faults.{name}")


def sensor_options(name: str, values: Any) -> SensorOptions:
    """One sensor's keys, as the options of its `type`."""
    if isinstance(values, SensorOptions):
        return values
    where = f"sensors.{name}"
    if isinstance(values, Mapping) and values.get("preset"):
        try:
            values = {"type": find_preset(values["preset"]).type, **values}
        except ConfigError as error:
            raise ConfigError(f"{where}.preset: {error}") from None
    if not isinstance(values, Mapping) or not isinstance(values.get("type"), str):
        misspelt = [key for key in values if did_you_mean(key, ["type"])] if isinstance(values, Mapping) else []
        hint = "".join(f". Did you mean 'type' by {key!r}?" for key in misspelt if key != "type")
        raise ConfigError(f"{where} needs a `type`, one of: {', '.join(sorted(registry.registered()))}{hint}")
    try:
        model_type = registry.find_by_name(values["type"])
    except ConfigError as error:
        raise ConfigError(f"{where}.type: {error}") from None
    return validate(model_type.options_type, values, where)

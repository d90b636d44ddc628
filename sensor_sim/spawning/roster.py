"""How the entities of a run differ from those of its parameter file."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeVar

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.base.options import Options, paths_relative_to, validate
from sensor_sim.config.bridge import Bridge
from sensor_sim.config.names import nest
from sensor_sim.config.robot_sensors import Validator, with_robot_sensors
from sensor_sim.config.schema import Config
from sensor_sim.loading.mujoco_log import warnings_logged
from sensor_sim.loading.objects.plan import can_name_frame, plan_objects
from sensor_sim.loading.revision import Addition, build_addition
from sensor_sim.loading.robot_plan import RobotPlan, check_namespace, plan_later_robot
from sensor_sim.model.correspondence import Element
from sensor_sim.model.object_options import ObjectOptions
from sensor_sim.model.options import RobotOptions
from sensor_sim.pipeline.sensor import Sensor
from sensor_sim.plugin import registry
from sensor_sim.plugin.options import SensorOptions
from sensor_sim.world import World

OptionsT = TypeVar("OptionsT", bound=Options)


@dataclasses.dataclass(frozen=True, eq=False)
class Newcomer:
    """A spawned robot or object."""

    name: str
    options: RobotOptions | ObjectOptions
    addition: Addition
    sensors: Mapping[str, SensorOptions]
    """Those that came with it, as they were then."""

    def description(self) -> dict[str, Any]:
        """What `described_roster` makes it from again, in plain types."""
        return {
            "name": self.name,
            "is_robot": isinstance(self.options, RobotOptions),
            "options": _plain(self.options),
            "sensors": {
                name: _plain(options) | {"type": _type_name(options)} for name, options in self.sensors.items()
            },
        }


@dataclasses.dataclass(frozen=True)
class Roster:
    deleted: tuple[str, ...] = ()
    """The entities of the parameter file that are gone."""
    newcomers: tuple[Newcomer, ...] = ()

    def with_newcomer(self, newcomer: Newcomer) -> "Roster":
        return Roster(self.deleted, (*self.newcomers, newcomer))

    def without(self, name: str, world: World) -> "Roster":
        """A model of several loose pieces is the entities NAME and NAME/PIECE, which go together."""
        if kept := [each for each in self.newcomers if each.name == name]:
            return Roster(self.deleted, tuple(each for each in self.newcomers if each not in kept))
        if name not in world.entities:
            raise ConfigError(unknown_name("entity", name, world.entities))
        spawned = {element: each.name for each in self.newcomers for element in each.addition.elements}
        owners = {
            entity.name: spawned.get(("body", world.names.links[entity.root])) for entity in world.entities.values()
        }
        if owners[name]:
            raise ConfigError(f"{name!r} is a piece of {owners[name]!r}: delete that")
        is_piece = [each for each in world.entities if each.startswith(f"{name}/") and not owners[each]]
        pieces = [each for each in is_piece if world.entities[each].kind != "robot"]
        return Roster((*self.deleted, *dict.fromkeys([name, *pieces, *_joined_by_flexes(name, world)])), self.newcomers)

    def unrelated(self, other: "Roster") -> frozenset[Element]:
        """The elements that only one of the two has spawned. The other may use their names for something else."""
        return frozenset().union(*(each.addition.elements for each in {*self.newcomers} ^ {*other.newcomers}))

    def description(self) -> dict[str, Any]:
        return {"deleted": list(self.deleted), "newcomers": [each.description() for each in self.newcomers]}


def _joined_by_flexes(name: str, world: World) -> list[str]:
    """Each vertex of a loose cloth is an entity, and the cloth goes with any of them."""
    model, joined = world.model, []
    for first, count in zip(model.flex_vertadr, model.flex_vertnum, strict=True):
        holders = [world.names.robots[body] for body in model.flex_vertbodyid[first : first + count] if body > 0]
        if name in holders:
            joined += [each for each in holders if world.entities[each].kind != "robot"]
    return joined


def new_object(name: str, options: Any, config: Config, world: World) -> Newcomer:
    with paths_relative_to(config.base_directory):
        checked = _validated(ObjectOptions, options, f"objects.{name}")
    (plan,) = plan_objects({name: checked}, config.base_directory)
    with warnings_logged(world.warned):
        return Newcomer(name, checked, build_addition(plan, world.options, world.loaded), {})


def new_robot(
    name: str, options: Any, sensors: Any, config: Config, world: World, validated: Validator, imports: bool = True
) -> Newcomer:
    """`sensors` come on top of those in the robot's files or, unless it `imports` those, in their place."""
    if not isinstance(sensors, Mapping):
        raise ConfigError(f"sensors is {sensors!r}: give a mapping from each sensor's name to its keys")
    with paths_relative_to(config.base_directory):
        checked = _validated(RobotOptions, options, f"robots.{name}")
        plan = Bridge(plan_later_robot(name, checked, world.options, config.base_directory)).with_command_topic()
        timed = world.options.model_copy(update={"timestep": world.step_ns / 1e9})
        own = with_robot_sensors(nest(sensors), [plan] if imports else [], timed, validated, config.tf.links)
    with warnings_logged(world.warned):
        return Newcomer(name, checked, build_addition(plan, world.options, world.loaded), own)


def check_newcomer(newcomer: Newcomer, world: World, sensors: Mapping[str, Sensor]) -> None:
    """Refuse one that would take what another entity has."""
    plan = newcomer.addition.plan
    if taken := newcomer.sensors.keys() & sensors.keys():
        raise ConfigError(f"there is already a sensor {min(taken)!r}: give it another name, or set a frame_prefix")
    frames = {frame.name: name for name, sensor in sensors.items() for frame in sensor.frames}
    for robot in world.robots.values():
        if robot.drive and (odometry := sensors.get(robot.drive.odometry)):
            frames[getattr(odometry.options, "parent_frame_id", None) or f"{robot.frame_prefix}odom"] = odometry.name
    if taken := frames.keys() & {name for kind, name in newcomer.addition.elements if kind == "body"}:
        raise ConfigError(
            f"its link {min(taken)!r} has the name of a frame of the sensor {frames[min(taken)]!r}: give it another"
        )
    if isinstance(plan, RobotPlan):
        check_namespace(plan, world.loaded.plans)


def is_entity_name(name: object) -> bool:
    return isinstance(name, str) and can_name_frame(name) and name.isprintable()


def check_name(name: object, world: World) -> None:
    if not is_entity_name(name):
        raise ConfigError(f"{name!r} cannot name an entity: give a text with no spaces, and no slash first")
    if name in world.entities or name in world.names.links:
        raise ConfigError(f"there is already an entity or a link {name!r}")


def described_roster(
    saved: Mapping[str, Any], known: Roster, config: Config, world: World, validated: Validator
) -> Roster:
    """The roster that gave this description. Newcomers that are `known` are not built again."""
    newcomers = []
    for each in saved["newcomers"]:
        if alike := [newcomer for newcomer in known.newcomers if newcomer.description() == each]:
            newcomers.append(alike[0])
        elif each["is_robot"]:
            name, options, sensors = each["name"], each["options"], each["sensors"]
            newcomers.append(new_robot(name, options, sensors, config, world, validated, imports=False))
        else:
            newcomers.append(new_object(each["name"], each["options"], config, world))
    return Roster(tuple(saved["deleted"]), tuple(newcomers))


def _validated(options_type: type[OptionsT], options: Any, where: str) -> OptionsT:
    if isinstance(options, options_type):
        return options
    return validate(options_type, nest(options) if isinstance(options, Mapping) else options, where)


def _plain(options: Options) -> dict[str, Any]:
    return options.model_dump(mode="json", exclude_unset=True)


def _type_name(options: SensorOptions) -> str:
    return options.type or registry.find_for(options).type_name

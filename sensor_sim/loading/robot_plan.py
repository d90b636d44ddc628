"""Which robots there are, where each comes from and what it is called, before any model is compiled."""

import contextlib
import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sensor_sim.base.errors import ConfigError, errors_about
from sensor_sim.compute.spatial import Array, compose, pose_from_rpy
from sensor_sim.loading.controllers_file import robot_controllers
from sensor_sim.loading.drives.settings import plan_drive
from sensor_sim.loading.sdf import SdfDocument, SdfModel, is_robot, is_sdf, read_model, read_world
from sensor_sim.loading.sdf.conversion import ConvertedModel, convert_model
from sensor_sim.loading.sdf.values import NO_OFFSET, roll_pitch_yaw
from sensor_sim.loading.urdf import description
from sensor_sim.model.drive import DriveOptions
from sensor_sim.model.entities import Controller
from sensor_sim.model.options import JointOptions, RobotOptions, WorldOptions

_KEYS_OF_ANY_ROBOT = {"namespace", "joints", "drive", "controllers"}
_KEYS_BY_SOURCE = {
    "a rig": {"trajectory", "xyz", "rpy", "namespace", "frame_prefix"},
    "a robot in the world's file": {"root", *_KEYS_OF_ANY_ROBOT},
    "an MJCF file": {"file", "xyz", "rpy", "frame_prefix", *_KEYS_OF_ANY_ROBOT},
    "a URDF": RobotOptions.model_fields.keys() - {"root", "trajectory"},
    "an SDF model": RobotOptions.model_fields.keys() - {"root", "trajectory", "gltf_up", "description"},
    "a robot in an SDF world": RobotOptions.model_fields.keys()
    - {"root", "trajectory", "gltf_up", "description", "file", "arguments"},
}


class NoModelError(ConfigError):
    """Robots name no model. `namespaces` says, by robot, where a `robot_description` topic would have it."""

    def __init__(self, namespaces: Mapping[str, str]) -> None:
        name, namespace = next(iter(namespaces.items()))
        super().__init__(
            f"robots.{name}: give one of file, description, root and trajectory."
            f" Only the node can wait for {namespace}/robot_description"
        )
        self.namespaces = namespaces


@dataclasses.dataclass(frozen=True)
class RobotPlan:
    name: str
    options: RobotOptions
    namespace: str
    """Empty, or with a leading slash."""
    frame_prefix: str
    description: str | None
    """The URDF's text."""
    urdf: Element | None
    drive: DriveOptions | None
    sdf: ConvertedModel | None = None
    """The SDF model from which the URDF was made, if it was."""
    controllers: tuple[Controller, ...] = ()
    warnings: tuple[str, ...] = ()
    """What its files ask for in vain. A robot is planned more than once, so they are logged with its sensors'."""

    @property
    def odometry_sensor(self) -> str:
        return self.sensor_name("odom")

    def sensor_name(self, name: str) -> str:
        """A name for a sensor that comes with the robot, which ROS accepts and another robot does not use."""
        return ros_word(self.frame_prefix + name)

    def within_namespace(self, topic: str) -> str:
        return _within(self.namespace, topic)


def _within(namespace: str, topic: str) -> str:
    """A URDF's topic as a relative name. One that starts with the robot's namespace does not get it twice."""
    return f"/{topic}".removeprefix(f"{namespace}/").lstrip("/")


def ros_word(name: str) -> str:
    return re.sub(r"^(?=\d)", "n", re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_")) or "unnamed"


def errors_of(name: str, options: RobotOptions) -> contextlib.AbstractContextManager[None]:
    """Say which robot and file a ConfigError is about."""
    return errors_about(subject_of(name, options))


def subject_of(name: str, options: RobotOptions) -> str:
    return f"robots.{name} ({options.file})" if options.file else f"robots.{name}"


def plan_robots(
    world: WorldOptions,
    robots: Mapping[str, RobotOptions],
    robot_description: str | None = None,
    base_directory: Path | None = None,
) -> list[RobotPlan]:
    """The robots of the `robots` section, of `robot_description`, of a URDF given as the world, and of an SDF world."""
    loose_text = _loose_description(world, robot_description, base_directory)
    robots = dict(robots)
    document = _sdf_world(world)
    residents = {model.name: (model, document) for model in document.models if is_robot(model)} if document else {}
    has_model = {name for name, each in robots.items() if each.file or each.description or each.root or each.trajectory}
    if taken := has_model & residents.keys():
        raise ConfigError(f"robots.{min(taken)} has the name of another robot, in the world's file: rename it")
    without_model = [name for name in robots if name not in has_model and name not in residents]
    if loose_text and not without_model:
        name = description.root_link(description.parse_description(loose_text))
        if name in residents or robots.setdefault(name, unconfigured := RobotOptions()) is not unconfigured:
            raise ConfigError(f"robots.{name} has the name of the URDF's root link, but is another robot: rename it")
    elif loose_text and len(without_model) > 1:
        raise ConfigError(f"robots.{without_model[-1]}: give one of file, description, root and trajectory")
    # A world's robots that the parameter file does not name leave the plain names to those that it does.
    bystanders = residents.keys() - robots.keys() if robots else set()
    robots |= {name: RobotOptions() for name in residents if name not in robots}
    added = {name for name, robot in robots.items() if not robot.root}
    props = bystanders | {name for name in added if world.entity(name).kind not in (None, "robot")}
    set_apart = added if len(added - props) > 1 else props
    if without_model and not loose_text:
        raise NoModelError({name: _namespace(name, robots[name], name in set_apart) for name in without_model})
    plans = []
    for name, options in robots.items():
        with errors_of(name, options):
            own_text = options.description and description.with_absolute_addresses(options.description, base_directory)
            text, options, converted = _source(options, world, own_text or loose_text, residents.get(name))
            file = options.file or (world.file if converted or not robot_description else None)
            plan = _plan(name, options, text, name in set_apart, file.parent if file else base_directory)
            plans.append(dataclasses.replace(plan, sdf=converted))
    for index, plan in enumerate(plans):
        check_namespace(plan, plans[:index])
    return plans


def plan_later_robot(name: str, options: RobotOptions, world: WorldOptions, base_directory: Path | None) -> RobotPlan:
    """A robot that joins a running world. It is named as one of several is."""
    with errors_of(name, options):
        if options.root or not (options.file or options.description or options.trajectory):
            raise ConfigError("give one of file, description and trajectory")
        text = options.description and description.with_absolute_addresses(options.description, base_directory)
        text, options, converted = _source(options, world, text, None)
        plan = _plan(name, options, text, True, options.file.parent if options.file else base_directory)
    return dataclasses.replace(plan, sdf=converted)


def check_namespace(plan: RobotPlan, others: Sequence[RobotPlan]) -> None:
    for other in others:
        if plan.namespace == other.namespace and all(each.urdf is not None or each.drive for each in (plan, other)):
            raise ConfigError(f"robots {other.name!r} and {plan.name!r} need different values of namespace")


def _loose_description(world: WorldOptions, text: str | None, base_directory: Path | None) -> str | None:
    """The URDF that no robot's section names."""
    in_world = description.is_description(world.file)
    if in_world and text:
        raise ConfigError(
            "robot_description is set, and world.file is a URDF too: move one of them to robots.NAME.file"
        )
    try:
        if in_world:
            text = description.read_description(world.file, {})
        elif text:
            text = description.with_absolute_addresses(text, base_directory)
        if text:
            description.root_link(description.parse_description(text))
    except ConfigError as error:
        raise ConfigError(f"{f'world.file ({world.file})' if in_world else 'robot_description'}: {error}") from None
    return text


def _sdf_world(world: WorldOptions) -> SdfDocument | None:
    try:
        return read_world(world) if is_sdf(world.file) else None
    except ConfigError as error:
        raise ConfigError(f"world.file: {error}") from None


def _source(
    options: RobotOptions, world: WorldOptions, loose_text: str | None, sdf: tuple[SdfModel, SdfDocument] | None
) -> tuple[str | None, RobotOptions, ConvertedModel | None]:
    """The robot's URDF if it has one, and its options with what an SDF model says besides. `sdf` is in the world."""
    text = None
    if sdf:
        source = "a robot in an SDF world"
    elif options.trajectory or options.root:
        source = "a rig" if options.trajectory else "a robot in the world's file"
    elif options.file and options.description:
        raise ConfigError("file and description each give a model: give only one")
    elif options.file and is_sdf(options.file):
        document = read_model(options.file, world, options.file.parent, options.arguments)
        source, sdf = "an SDF model", (dataclasses.replace(document.models[0], pose=NO_OFFSET), document)
    elif options.file and not description.is_description(options.file):
        source = "an MJCF file"
    elif options.file:
        source, text = "a URDF", description.read_description(options.file, options.arguments)
    elif options.arguments:
        raise ConfigError("arguments need the xacro file as this robot's file")
    else:
        source, text = "a URDF", loose_text
    # Stored parameter files say `self_collision: false` of every kind of robot.
    given = options.model_dump(exclude_defaults=True, exclude=None if options.self_collision else {"self_collision"})
    if misplaced := given.keys() - _KEYS_BY_SOURCE[source]:
        valid = ", ".join(sorted(_KEYS_BY_SOURCE[source]))
        raise ConfigError(f"{min(misplaced)} does not apply to {source}, which takes {valid}")
    if sdf is None:
        return text, options, None
    converted = convert_model(*sdf)
    options = _with_sdf_settings(options, converted, sdf[0].pose, stands=source == "an SDF model")
    return ElementTree.tostring(converted.urdf, encoding="unicode"), options, converted


def _with_sdf_settings(options: RobotOptions, converted: ConvertedModel, pose: Array, stands: bool) -> RobotOptions:
    """`pose` is the model's own. One that `stands` is put on the ground, as a URDF is, unless it is given a place."""
    pose = pose.copy()
    if options.xyz is not None:
        pose[:3] = options.xyz
    if any(options.rpy):
        pose[3:] = pose_from_rpy((0, 0, 0), options.rpy)[3:]
    pose = compose(pose, converted.root_pose)
    base = options.base or ("floating" if converted.floats else "fixed")
    is_lowered = stands and options.xyz is None and converted.floats and base == "floating"
    joints = dict(options.joints)
    wheels = options.drive.joints if options.drive else ()
    for name, is_passive in converted.is_passive.items():
        settings = joints.get(name, JointOptions())
        if settings.passive is None and name not in wheels:
            joints[name] = settings.model_copy(update={"passive": is_passive})
    changes = {"xyz": None if is_lowered else tuple(pose[:3].tolist()), "rpy": tuple(roll_pitch_yaw(pose))}
    return options.model_copy(update=changes | {"base": base, "joints": joints})


def _namespace(name: str, options: RobotOptions, is_set_apart: bool) -> str:
    default = f"/{ros_word(name)}" if is_set_apart else ""
    return default if options.namespace is None else options.namespace.rstrip("/")


def _plan(name: str, options: RobotOptions, text: str | None, is_set_apart: bool, folder: Path | None) -> RobotPlan:
    """One that `is_set_apart` has its name as its default namespace and frame prefix. `folder` is that of its file."""
    urdf = description.parse_description(text) if text else None
    namespace, prefix = _namespace(name, options, is_set_apart), f"{name}/" if is_set_apart else ""
    warnings: list[str] = []
    controllers = robot_controllers(options, urdf, namespace, folder, warnings)
    drive = plan_drive(options.drive, urdf, controllers, warnings)
    if drive and not (options.drive and "topic" in options.drive.model_fields_set):
        drive = drive.model_copy(update={"topic": _within(namespace, drive.topic)})
    return RobotPlan(
        name=name,
        options=options,
        namespace=namespace,
        frame_prefix=prefix if options.frame_prefix is None else options.frame_prefix,
        description=text,
        urdf=urdf,
        drive=drive,
        controllers=controllers,
        warnings=tuple(warnings),
    )

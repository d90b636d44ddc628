"""The `world` and `robots` sections of a parameter file."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from sensor_sim.base.options import (
    ExistingFile,
    ExistingFolder,
    NonNegative,
    OneOrMany,
    Options,
    Positive,
    TopicName,
    Vector3,
    existing_file,
)
from sensor_sim.base.share import SHARE_DIRECTORY
from sensor_sim.model.drive import DriveOptions
from sensor_sim.model.map_options import MapOptions
from sensor_sim.model.mesh_options import MeshWorldOptions
from sensor_sim.model.surface_options import WeatherOptions
from sensor_sim.model.trajectory_options import TrajectoryOptions

SHIPPED_WORLDS = {
    Path(file).stem: SHARE_DIRECTORY / "config" / "models" / file
    for file in ("ground.xml", "room.xml", "warehouse.sdf")
}


def _shipped_or_path(name: Any) -> Path:
    return existing_file(SHIPPED_WORLDS.get(name, name) if isinstance(name, str) else name, SHIPPED_WORLDS)


def _as_xacro_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _as_namespace(name: str) -> str:
    return "/" + name.removeprefix("/")


class PhysicsOptions(Options):
    cone: Literal["elliptic", "pyramidal"] | None = None
    """The shape of the friction cone; by default the world's. Only `elliptic` is the same in every direction. A change
    to `pyramidal` also makes `impratio` 1, unless that is given."""
    impratio: Positive | None = None
    """How much stiffer a contact is along its surface than across it; by default the world's. More means less creep."""
    noslip_iterations: Annotated[int, Field(ge=0, le=1000)] | None = None
    """Passes of a second solver, which removes the creep that is left; by default the world's, usually 0."""
    gravity: Vector3 | None = None
    """The acceleration of free fall, in the world's frame [m/s²]; by default the world's."""


EntityKind = Literal["robot", "object", "scenery"]


class EntityOptions(Options):
    kind: EntityKind | None = None
    """By default `robot` for one under `robots` or with an actuator, `object` for any other that can move, and
    `scenery` for the rest."""
    label: Annotated[str, Field(min_length=1)] | None = None
    """Its class; by default its name without a trailing number."""


_UNSET_ENTITY = EntityOptions()


class WorldOptions(Options):
    file: Annotated[Path, BeforeValidator(_shipped_or_path)] = SHIPPED_WORLDS["ground"]
    """An MJCF, SDF, URDF, xacro or mesh file, or a nav2 map's YAML file (relative to the parameter file, absolute or a
    `package://` address), or a world that we ship: `ground`, the default, `room` or `warehouse`."""
    model_paths: OneOrMany[ExistingFolder] = ()
    """Folders in which the models and meshes that SDF files name are looked for first."""
    skip_missing: bool = False
    """Whether the models and meshes of an SDF file that are not found are left out, with a warning."""
    mesh: MeshWorldOptions | None = None
    """How a world that is a mesh is placed."""
    map: MapOptions | None = None
    """How a world that is a nav2 map is built."""
    timestep: Annotated[float, Field(ge=1e-6, le=10)] | None = None
    """Length of a step [s]; by default the model's."""
    substeps: Annotated[int, Field(ge=1, le=10_000)] = 1
    """How many equal parts the physics divides each step into. Sensors and commands act once a step."""
    physics: PhysicsOptions = Field(default_factory=PhysicsOptions)
    """Friction and gravity, where they are to differ from the world's."""
    weather: WeatherOptions = Field(default_factory=WeatherOptions)
    """Fog and rain, which fill the whole world, indoors too."""
    entities: dict[str, EntityOptions] | None = None
    """Kinds and labels, by the name under `robots` or that of a top body in the world's file."""
    keyframe: str | None = None
    """The model's keyframe to start from, velocities included."""
    script: ExistingFile | None = None
    """A CSV file with a `time` column [s], then position targets by joint name."""

    def entity(self, name: str) -> EntityOptions:
        return (self.entities or {}).get(name, _UNSET_ENTITY)


class JointOptions(Options):
    position: float | None = None
    """Where the joint starts [rad or m]; by default its ros2_control `initial_value`, or as near 0 as it can be."""
    stiffness: Positive | None = None
    """The servo's position gain [N m/rad or N/m]; by default chosen from what the joint carries."""
    damping: NonNegative | None = None
    """The servo's velocity gain [N m s/rad or N s/m]; by default enough not to overshoot."""
    max_effort: Positive | None = None
    """The most that the servo exerts [N m or N]; by default the URDF's limit."""
    max_velocity: Positive | None = None
    """The fastest that the servo moves [rad/s or m/s]; by default the URDF's limit."""
    passive: bool | None = None
    """Whether the joint moves freely until it is commanded; by default casters, sprung joints and the idle joints
    of a closed loop do."""


class RobotOptions(Options):
    file: ExistingFile | None = None
    """The URDF, SDF, xacro or MJCF model; by default the `robot_description` parameter or, in the node, that topic."""
    description: Annotated[str, Field(min_length=1)] | None = None
    """In place of `file`: a URDF's text."""
    root: str | None = None
    """In place of `file`: the top link of a robot that the world's MJCF file already holds."""
    trajectory: TrajectoryOptions | None = None
    """In place of `file`: a bare rig, one link with the robot's name, which follows these poses."""
    arguments: dict[str, Annotated[Any, AfterValidator(_as_xacro_text)]] = Field(default_factory=dict)
    """Values for a xacro file's arguments."""
    xyz: Vector3 | None = None
    """Where the root starts [m]; by default at the origin, and a floating URDF at the height where it stands on 0.
    Of an MJCF model, it places the file's origin."""
    on_floor: bool = False
    """Whether a floating URDF or SDF robot is raised or lowered until it stands on the floor under `xyz`."""
    rpy: Vector3 = (0.0, 0.0, 0.0)
    """How the root starts turned [rad]."""
    base: Literal["fixed", "floating"] | None = None
    """Whether a URDF's root is fixed to the world; by default it is, unless the robot has a drive."""
    self_collision: bool | None = None
    """Whether a URDF's links collide with each other, neighbours aside; by default as its <gazebo> tags say."""
    gltf_up: Literal["y", "z"] = "z"
    """Which axis of a URDF's glTF meshes becomes the link's z."""
    gazebo_sensors: bool | OneOrMany[str] = True
    """Whether the sensors in a URDF's <gazebo> tags are imported, or the names of those that are."""
    bridge: ExistingFile | None = None
    """A ros_gz_bridge YAML file, which gives the topics of its <gazebo> tags their names in ROS."""
    namespace: Literal["", "/"] | Annotated[TopicName, AfterValidator(_as_namespace)] | None = None
    """Goes before the robot's topics; by default nothing for a lone robot, and its name for one of several."""
    frame_prefix: Annotated[str, Field(pattern=r"^([^/\s]\S*)?$")] | None = None
    """Goes before the names of its links and joints; by default nothing for a lone robot, and `NAME/` for one of
    several."""
    joints: dict[str, JointOptions] = Field(default_factory=dict)
    """Start positions and servo settings, by joint name without the prefix."""
    drive: DriveOptions | None = None
    """How its wheels obey `cmd_vel`; by default as its Gazebo plug-in or its controllers say, which these override."""
    controllers: OneOrMany[ExistingFile] | bool = True
    """The ros2_control parameter files that describe its controllers; by default those that the URDF's gz_ros2_control
    plug-in names. With `false`, none is read."""

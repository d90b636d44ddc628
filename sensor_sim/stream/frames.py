"""The TF trees: a frame for each link and mount, under `world`."""

import collections
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from sensor_sim import messages
from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    POSE_SIZE,
    POSITION,
    Array,
    compose,
    conjugate,
    multiply,
    quaternion_at,
    relative_pose,
    store,
    to_local,
    vector_at,
)
from sensor_sim.config.outputs import TfOptions
from sensor_sim.loading.sdf import is_sdf
from sensor_sim.messages import flat
from sensor_sim.model.entities import Entity
from sensor_sim.pipeline.delivery import Sample
from sensor_sim.pipeline.frames import Frame
from sensor_sim.simulation import Simulation
from sensor_sim.stream.topics import Resolver, resolve_in_namespace, within

TF_MESSAGE = "tf2_msgs/msg/TFMessage"
_ODOMETRY = "nav_msgs/msg/Odometry"
_SHARED_TOPIC = "/tf"


class FrameTree:
    """The frames on one topic, and on the one whose name adds `_static`."""

    def __init__(
        self, simulation: Simulation, topic: str, bodies: set[int], sensors: Mapping[str, str], links: Sequence[str]
    ) -> None:
        """`sensors` are those whose mounts it has, each with the prefix that they lose. `links` name all bodies."""
        self.topic = topic
        self._simulation, self._sensors, self._links = simulation, sensors, links
        table, ids = simulation.world.blueprint.bodies, np.array(sorted(bodies), np.int64)
        moves = (table.has_joint | table.is_placed)[ids]
        self._moving, self._fixed, self._parents = ids[moves], ids[~moves], table.parent
        self._moving_then_parents = np.concatenate([self._moving, table.parent[self._moving]])

    @property
    def has_moving_links(self) -> bool:
        return bool(len(self._moving))

    def static(self, stamp_ns: int, env: int = 0) -> bytes:
        """Every fixed link and mount, since a late subscriber gets only the last message."""
        poses = self._simulation.world.blueprint.bodies.pose[self._fixed]
        mounts = [
            (parent.removeprefix(prefix), name.removeprefix(prefix), pose)
            for sensor, prefix in self._sensors.items()
            for parent, name, pose in _sensor_frames(self._simulation, sensor, env)
        ]
        return flat.transforms(stamp_ns, [*self._named(self._fixed, poses), *mounts])

    def moving(self, time_ns: int, stamp_ns: int, env: int = 0) -> bytes:
        states = self._simulation.world.motion.chosen_bodies_at(time_ns, self._moving_then_parents)[env]
        poses = _poses_in_parents(states)
        return flat.transforms(stamp_ns, self._named(self._moving, poses))

    def from_odometry(self, sample: Sample, env: int = 0) -> Iterable[bytes]:
        """odom → base, as the sensor's message has it. That places the mount, which may be away from the base."""
        world, sensor = self._simulation.world, self._simulation.sensors[sample.sensor]
        root = world.entities[sensor.robot].root
        output = next(output for output, topic in sensor.topics.items() if topic.type == _ODOMETRY)
        for _, data in sensor.encoder.encode(sample, env, [output], self._sensors[sample.sensor]):
            odometry = messages.deserialize(data, _ODOMETRY)
            position, turn = odometry.pose.pose.position, odometry.pose.pose.orientation
            pose = np.array([position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w])
            if odometry.child_frame_id != self._links[root]:
                bodies = np.array([world.names.body(sensor.options.link), root])
                link, base = world.motion.chosen_bodies_at(world.time_ns, bodies)[env, :, :POSE_SIZE]
                pose = compose(pose, relative_pose(compose(link, sensor.options_in(env).mount()), base))
            yield flat.transforms(sample.stamp_ns, [(odometry.header.frame_id, self._links[root], pose)])

    def _named(self, bodies: Array, poses: Array) -> Iterable[tuple[str, str, Array]]:
        for body, parent, pose in zip(bodies.tolist(), self._parents[bodies].tolist(), poses.tolist(), strict=True):
            yield self._links[parent], self._links[body], pose


class Frames:
    """Which frames there are follows `tf.base` and `tf.links`, and which topics they are on `tf.per_robot`.

    A loose object is always placed in `world`. So, on `/tf`, is a robot that has a tree of its own: there it keeps its
    prefix and all its links, for the scene's markers to hang from.
    """

    def __init__(self, simulation: Simulation, resolve: Resolver | None = None) -> None:
        world, options, sensors = simulation.world, simulation.config.tf, simulation.sensors
        carriers = {sensor.robot for sensor in sensors.values()}
        robots = [each for each in world.entities.values() if each.joints or each.description or each.name in carriers]
        objects = {plan.name for plan in world.loaded.objects}
        robots = [each for each in robots if each.name not in objects]
        may_be_spawned = world.loaded.is_revised or not robots
        if options.base == "odometry" and not (may_be_spawned or any(robot.drive for robot in robots)):
            raise ConfigError("tf.base is 'odometry', but no robot has a `drive`. Valid choices: truth, none")
        own_topics = _own_topics(robots, resolve or resolve_in_namespace("")) if options.per_robot else {}
        self.dropped_prefixes = {
            name: world.entities[sensor.robot].frame_prefix if sensor.robot in own_topics else ""
            for name, sensor in sensors.items()
        }
        """What each sensor's messages leave out of their frames' names."""
        left_out = {body for robot in robots for body in _unpublished(robot, options)}
        apart = {body for name in own_topics for body in world.entities[name].bodies}
        shared = set(range(1, len(world.names.links))) - (left_out - apart)
        mounts: dict[str, dict[str, str]] = collections.defaultdict(dict)
        for name, prefix in self.dropped_prefixes.items():
            mounts[own_topics.get(sensors[name].robot, _SHARED_TOPIC)][name] = prefix
        trees = {_SHARED_TOPIC: FrameTree(simulation, _SHARED_TOPIC, shared, mounts[_SHARED_TOPIC], world.names.links)}
        for topic in dict.fromkeys(own_topics.values()):
            bodies = [body for robot in robots if own_topics.get(robot.name) == topic for body in robot.bodies]
            links = _without_prefixes(simulation, topic, bodies, mounts[topic])
            trees[topic] = FrameTree(simulation, topic, set(bodies) - left_out, mounts[topic], links)
        self.trees = list(trees.values())
        """That of `/tf`, then the robots' own."""
        self.odometry_trees = {
            robot.drive.odometry: trees[own_topics.get(robot.name, _SHARED_TOPIC)]
            for robot in robots
            if robot.drive and options.base == "odometry"
        }
        """For each sensor that places a base, the tree that it does so in."""


def tree_namespace(topic: str, tf_topics: Iterable[str]) -> str:
    """The namespace of the TF topics that have this topic's frames: the nearest around it, or else the outermost."""
    names = set(tf_topics)
    moving = {name for name in names if not name.endswith("_static")}
    if len(moving) == len(names - moving) == 1:  # These two are one tree, even if only one of them was remapped.
        names = moving
    namespaces = sorted({name.rpartition("/")[0] for name in names}, key=lambda name: (len(name), name)) or [""]
    return next((name for name in reversed(namespaces) if topic.startswith(f"{name}/")), namespaces[0])


def _sensor_frames(simulation: Simulation, name: str, env: int) -> list[Frame]:
    """An SDF model's links may lie elsewhere in the URDF that robot_state_publisher has, as those of nav2's TurtleBot 3
    do. So where that publishes the links, what is fixed to the base hangs from the base."""
    world, config, sensor = simulation.world, simulation.config, simulation.sensors[name]
    if config.tf.links or sensor.robot not in world.entities:
        return sensor.frames_in(env)
    file = getattr(config.robots.get(sensor.robot), "file", None) or config.world.file
    table, root = world.blueprint.bodies, world.entities[sensor.robot].root
    if world.entities[sensor.robot].kind != "robot" or not is_sdf(file):
        return sensor.frames_in(env)

    def from_base(frame: Frame) -> Frame:
        if frame.parent not in world.names.links:
            return frame
        body, pose = world.names.body(frame.parent), frame.pose
        while body not in (root, 0) and not table.has_joint[body]:
            body, pose = table.parent[body], compose(table.pose[body], pose)
        return Frame(world.names.links[root], frame.name, pose) if body == root else frame

    return list(map(from_base, sensor.frames_in(env)))


def _own_topics(robots: Sequence[Entity], resolve: Resolver) -> dict[str, str]:
    """By robot: `tf` in its namespace, unless that is `/tf` itself."""
    topics = {robot.name: within(robot.namespace, "tf") for robot in robots if robot.kind == "robot"}
    return {name: topic for name, topic in topics.items() if resolve(topic) != resolve(_SHARED_TOPIC)}


def _unpublished(robot: Entity, options: TfOptions) -> list[int]:
    """The bodies that are not placed by their true poses."""
    has_true_base = options.base == "truth" or (options.base == "odometry" and not robot.drive)
    return [*(() if has_true_base else [robot.root]), *(() if options.links else robot.bodies[1:])]


def _without_prefixes(
    simulation: Simulation, topic: str, bodies: Sequence[int], sensors: Mapping[str, str]
) -> list[str]:
    """The names of all links, as a tree of these bodies and sensors has them. No two of its frames may become one."""
    names = simulation.world.names
    links, bare = list(names.links), {"world": "world"}
    for body in bodies:
        links[body] = bare[names.links[body]] = names.links[body].removeprefix(names.frame_prefixes[body])
    for sensor, prefix in sensors.items():
        bare |= {frame.name: frame.name.removeprefix(prefix) for frame in simulation.sensors[sensor].frames}
    name, count = collections.Counter(bare.values()).most_common(1)[0]
    if count > 1:
        rivals = " and ".join(repr(frame) for frame in bare if bare[frame] == name)
        raise ConfigError(
            f"tf.per_robot: the frames {rivals} would both be {name!r} on {topic}."
            " Give a sensor another frame_id, or each robot a namespace of its own"
        )
    return links


@kernel
def _poses_in_parents(states: Array) -> Array:
    """The first half of the states are those of bodies, and the second half those of their parents."""
    poses = np.empty((len(states) // 2, POSE_SIZE))
    for row in range(len(poses)):
        own, parent = states[row], states[len(poses) + row]
        turn = multiply(conjugate(quaternion_at(parent, ORIENTATION)), quaternion_at(own, ORIENTATION))
        store(poses[row], POSITION, to_local(parent, vector_at(own, POSITION)))
        store(poses[row], ORIENTATION, turn)
    return poses

"""The TF tree: a frame for each link and mount, under `world`."""

from collections.abc import Iterable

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
from sensor_sim.messages import flat
from sensor_sim.pipeline.delivery import Sample
from sensor_sim.simulation import Simulation

TF_MESSAGE = "tf2_msgs/msg/TFMessage"
_ODOMETRY = "nav_msgs/msg/Odometry"


class Frames:
    """Which frames there are follows `tf.base` and `tf.links`. A loose object is always placed in `world`."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, world, options = simulation, simulation.world, simulation.config.tf
        bodies = world.blueprint.bodies
        carriers = {sensor.robot for sensor in simulation.sensors.values()}
        robots = [each for each in world.entities.values() if each.joints or each.description or each.name in carriers]
        robots = [each for each in robots if each.name not in simulation.config.objects]
        is_published = np.arange(len(bodies)) > 0
        self.odometry_sensors: dict[str, str] = {}
        """The output that places a base, by the name of its sensor."""
        for robot in robots:
            if not options.links:
                is_published[list(robot.bodies[1:])] = False
            if options.base == "none":
                is_published[robot.root] = False
            elif options.base == "odometry" and robot.drive:
                sensor = simulation.sensors[robot.drive.odometry]
                is_published[robot.root] = False
                outputs = (output for output, topic in sensor.topics.items() if topic.type == _ODOMETRY)
                self.odometry_sensors[sensor.name] = next(outputs)
        if options.base == "odometry" and not self.odometry_sensors:
            raise ConfigError("tf.base is 'odometry', but no robot has a `drive`. Valid choices: truth, none")
        moves = bodies.has_joint | bodies.is_placed
        self._moving, self._fixed = np.flatnonzero(is_published & moves), np.flatnonzero(is_published & ~moves)
        self._parents, self._links = bodies.parent, world.names.links
        self._moving_then_parents = np.concatenate([self._moving, bodies.parent[self._moving]])

    @property
    def has_moving_links(self) -> bool:
        return bool(len(self._moving))

    def static(self, stamp_ns: int) -> bytes:
        """Every fixed link and mount, since a late subscriber gets only the last message."""
        poses = self._simulation.world.blueprint.bodies.pose[self._fixed]
        mounts = [frame for sensor in self._simulation.sensors.values() for frame in sensor.frames]
        return flat.transforms(stamp_ns, [*self._named(self._fixed, poses), *mounts])

    def moving(self, time_ns: int, stamp_ns: int, env: int = 0) -> bytes:
        states = self._simulation.world.motion.chosen_bodies_at(time_ns, self._moving_then_parents)[env]
        poses = _poses_in_parents(states)
        return flat.transforms(stamp_ns, self._named(self._moving, poses))

    def from_odometry(self, sample: Sample, env: int = 0) -> Iterable[bytes]:
        """odom → base, as the sensor's message has it. That places the mount, which may be away from the base."""
        world, sensor = self._simulation.world, self._simulation.sensors[sample.sensor]
        root = world.entities[sensor.robot].root
        for _, data in sensor.encode(sample, [self.odometry_sensors[sample.sensor]], env):
            odometry = messages.deserialize(data, _ODOMETRY)
            position, turn = odometry.pose.pose.position, odometry.pose.pose.orientation
            pose = np.array([position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w])
            if odometry.child_frame_id != self._links[root]:
                bodies = np.array([world.names.body(sensor.options.link), root])
                link, base = world.motion.chosen_bodies_at(world.time_ns, bodies)[env, :, :POSE_SIZE]
                pose = compose(pose, relative_pose(compose(link, sensor.options.mount()), base))
            yield flat.transforms(sample.stamp_ns, [(odometry.header.frame_id, self._links[root], pose)])

    def _named(self, bodies: Array, poses: Array) -> Iterable[tuple[str, str, Array]]:
        for body, parent, pose in zip(bodies.tolist(), self._parents[bodies].tolist(), poses.tolist(), strict=True):
            yield self._links[parent], self._links[body], pose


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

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
        model = world.model
        carriers = {sensor.robot for sensor in simulation.sensors.values()}
        robots = [
            robot for robot in world.robots.values() if robot.joints or robot.description or robot.name in carriers
        ]
        is_published = np.arange(model.nbody) > 0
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
        moves = (model.body_jntnum > 0) | (model.body_mocapid >= 0)
        self._moving, self._fixed = np.flatnonzero(is_published & moves), np.flatnonzero(is_published & ~moves)
        self._parents, self._links = model.body_parentid, world.names.links

    @property
    def has_moving_links(self) -> bool:
        return bool(len(self._moving))

    def static(self, stamp_ns: int) -> bytes:
        """Every fixed link and mount, since a late subscriber gets only the last message."""
        model = self._simulation.world.model
        poses = np.hstack([model.body_pos, np.roll(model.body_quat, -1, axis=1)])[self._fixed]
        mounts = [frame for sensor in self._simulation.sensors.values() for frame in sensor.frames]
        return flat.transforms(stamp_ns, [*self._named(self._fixed, poses), *mounts])

    def moving(self, time_ns: int, stamp_ns: int, env: int = 0) -> bytes:
        states = self._simulation.world.motion.bodies_at_instant(time_ns)[env]
        poses = _poses_in_parents(states, self._moving, self._parents)
        return flat.transforms(stamp_ns, self._named(self._moving, poses))

    def from_odometry(self, sample: Sample, env: int = 0) -> Iterable[bytes]:
        """odom → base, as the sensor's message has it. That places the mount, which may be away from the base."""
        world, sensor = self._simulation.world, self._simulation.sensors[sample.sensor]
        root = world.robots[sensor.robot].root
        for _, data in sensor.encode(sample, [self.odometry_sensors[sample.sensor]], env):
            odometry = messages.deserialize(data, _ODOMETRY)
            position, turn = odometry.pose.pose.position, odometry.pose.pose.orientation
            pose = np.array([position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w])
            if odometry.child_frame_id != self._links[root]:
                links = world.motion.bodies_at_instant(world.time_ns)[env, :, :POSE_SIZE]
                mount = compose(links[world.names.body(sensor.options.link)], sensor.options.mount())
                pose = compose(pose, relative_pose(mount, links[root]))
            yield flat.transforms(sample.stamp_ns, [(odometry.header.frame_id, self._links[root], pose)])

    def _named(self, bodies: Array, poses: Array) -> Iterable[tuple[str, str, Array]]:
        for body, parent, pose in zip(bodies.tolist(), self._parents[bodies].tolist(), poses.tolist(), strict=True):
            yield self._links[parent], self._links[body], pose


@kernel
def _poses_in_parents(states: Array, bodies: Array, parents: Array) -> Array:
    poses = np.empty((len(bodies), POSE_SIZE))
    for row, body in enumerate(bodies):
        own, parent = states[body], states[parents[body]]
        turn = multiply(conjugate(quaternion_at(parent, ORIENTATION)), quaternion_at(own, ORIENTATION))
        store(poses[row], POSITION, to_local(parent, vector_at(own, POSITION)))
        store(poses[row], ORIENTATION, turn)
    return poses

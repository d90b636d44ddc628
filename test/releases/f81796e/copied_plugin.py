"""A six-axis force/torque sensor between a link and its parent."""

from typing import Any

import numpy as np

from sensor_sim.errors import ConfigError
from sensor_sim.kernel import kernel
from sensor_sim.messages import flat, markers
from sensor_sim.pipeline.model import SensorModel
from sensor_sim.pipeline.options import ErrorOptions, SensorOptions
from sensor_sim.pipeline.outgoing import Outgoing
from sensor_sim.pipeline.state import State
from sensor_sim.spatial import ORIENTATION, POSITION, Array, cross, quaternion_at, store, subtract, unrotate, vector_at


class ForceTorqueOptions(SensorOptions):
    force: ErrorOptions = ErrorOptions()
    """[N]"""
    torque: ErrorOptions = ErrorOptions()
    """[N m]"""


class ForceTorque(SensorModel[ForceTorqueOptions], name="copied_force_torque"):
    """The wrench that the link and all below it put on its parent, about the mount and in the mount's frame."""

    error_sections = {"force": "force", "torque": "torque"}  # noqa: RUF012
    needs_wrenches = True
    checks_every_capture = False
    uses_numpy = True

    @classmethod
    def shape(cls, options: ForceTorqueOptions) -> Any:
        return {"force": (3,), "torque": (3,)}

    def build(self) -> None:
        if not self.bodies.all():
            name = self.names[np.argmin(self.bodies)]
            raise ConfigError(f"sensors.{name}.link: the world has no parent; name the link just below the sensor")
        self.reconfigure()

    def reconfigure(self) -> None:
        self._poses_in_link = np.array([options.mount() for options in self.options])

    def measure(self, state: State, out: Any) -> None:
        _about_mounts(state.wrenches, self.bodies, self._poses_in_link, out.force, out.torque)

    @classmethod
    def topics(cls, options: ForceTorqueOptions) -> dict[str, str]:
        return {"wrench": "geometry_msgs/msg/WrenchStamped"}

    def encode(self, output: str, sample: Outgoing) -> bytes:
        wrench = sample.data.force.tolist() + sample.data.torque.tolist()
        return flat.stamped_doubles(sample.stamp_ns, sample.frame_id, wrench)

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        force = markers.arrows((0, 0, 0), 0.01 * sample.data.force)
        return markers.frame(0.03) + force + markers.arrows((0, 0, 0), 0.1 * sample.data.torque, color=markers.BLUE)


@kernel(_nrt=False)
def _about_mounts(wrenches: Array, bodies: Array, poses_in_link: Array, forces: Array, torques: Array) -> None:
    for env in range(len(wrenches)):
        for sensor, body in enumerate(bodies):
            force, torque = vector_at(wrenches[env, body], 0), vector_at(wrenches[env, body], 3)
            torque = subtract(torque, cross(vector_at(poses_in_link[sensor], POSITION), force))
            mount_to_link = quaternion_at(poses_in_link[sensor], ORIENTATION)
            store(forces[env, sensor], 0, unrotate(mount_to_link, force))
            store(torques[env, sensor], 0, unrotate(mount_to_link, torque))

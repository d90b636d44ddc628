"""A six-axis force/torque sensor between a link and its parent."""

import logging
from typing import Any, Literal

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.spatial import (
    ORIENTATION,
    POSITION,
    Array,
    cross,
    quaternion_at,
    scale,
    store,
    subtract,
    unrotate,
    vector_at,
)
from sensor_sim.messages import flat, markers
from sensor_sim.plugin import ConfigError, ErrorOptions, Outgoing, OutgoingStack, SensorModel, SensorOptions, State

_log = logging.getLogger(__name__)


class ForceTorqueOptions(SensorOptions):
    measure_direction: Literal["child_to_parent", "parent_to_child"] = "child_to_parent"
    """Whether it reads what `link` puts on its parent, or the opposite."""
    force: ErrorOptions = ErrorOptions()
    """[N]"""
    torque: ErrorOptions = ErrorOptions()
    """[N m]"""


class ForceTorque(SensorModel[ForceTorqueOptions], name="force_torque"):
    """The wrench that the link and all below it put on its parent, about the mount and in the mount's frame."""

    error_sections = {"force": "force", "torque": "torque"}  # noqa: RUF012
    needs_wrenches = True
    checks_every_capture = False
    uses_numpy = True
    stacks_captures = True

    @classmethod
    def shape(cls, options: ForceTorqueOptions) -> Any:
        return {"force": (3,), "torque": (3,)}

    def build(self) -> None:
        if not self.bodies.all():
            name = self.names[np.argmin(self.bodies)]
            raise ConfigError(f"sensors.{name}.link: the world has no parent; name the link just below the sensor")
        for name, body in zip(self.names, self.bodies.tolist(), strict=True):
            self._warn_if_empty(name, body)
        self._signs = np.array([1.0 if each.measure_direction == "child_to_parent" else -1.0 for each in self.options])
        self.reconfigure()

    def _warn_if_empty(self, name: str, body: int) -> None:
        """URDFs mark the place of a sensor with an empty link beside the tool, through which no load passes."""
        bodies, geoms, links = self.world.blueprint.bodies, self.world.blueprint.geoms, self.world.names.links
        is_loaded = bodies.mass > 0
        is_loaded[geoms.body[geoms.collides]] = True
        for below in range(len(bodies) - 1, 0, -1):
            is_loaded[bodies.parent[below]] |= is_loaded[below]
        if is_loaded[body]:
            return
        carrier = body
        while carrier and not is_loaded[carrier]:
            carrier = bodies.parent[carrier]
        tools = np.flatnonzero((bodies.parent == carrier) & is_loaded & ~bodies.has_joint)
        choices = " or ".join(repr(links[each]) for each in tools.tolist() or [carrier])
        advice = f", {choices}, and place the sensor with xyz and rpy" if carrier else ""
        self.world.warn_once(
            _log,
            f"sensor {name!r} will always read 0, since {links[body]!r} and all below it have no mass and no collision"
            f" shape. Set `link` to the link that carries the load{advice}",
        )

    def reconfigure(self) -> None:
        self._poses_in_link = np.array([options.mount() for options in self.options])

    def measure(self, state: State, out: Any) -> None:
        _about_mounts(state.wrenches, self.bodies, self._poses_in_link, self._signs, out.force, out.torque)

    @classmethod
    def topics(cls, options: ForceTorqueOptions) -> dict[str, str]:
        return {"wrench": "geometry_msgs/msg/WrenchStamped"}

    def encode_stack(self, output: str, samples: OutgoingStack) -> list[bytes]:
        return flat.stamped_rows(samples.stamps_ns, samples.frame_id, samples.data.force, samples.data.torque)

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        force = markers.arrows((0, 0, 0), 0.01 * sample.data.force)
        return markers.frame(0.03) + force + markers.arrows((0, 0, 0), 0.1 * sample.data.torque, color=markers.BLUE)


@kernel(_nrt=False)
def _about_mounts(
    wrenches: Array, bodies: Array, poses_in_link: Array, signs: Array, forces: Array, torques: Array
) -> None:
    for env in range(len(wrenches)):
        for sensor, body in enumerate(bodies):
            force = scale(vector_at(wrenches[env, body], 0), signs[sensor])
            torque = scale(vector_at(wrenches[env, body], 3), signs[sensor])
            torque = subtract(torque, cross(vector_at(poses_in_link[sensor], POSITION), force))
            mount_to_link = quaternion_at(poses_in_link[sensor], ORIENTATION)
            store(forces[env, sensor], 0, unrotate(mount_to_link, force))
            store(torques[env, sensor], 0, unrotate(mount_to_link, torque))

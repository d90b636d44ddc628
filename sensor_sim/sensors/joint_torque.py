"""Joint torque sensors, with their encoders."""

from typing import Any

import numpy as np

from sensor_sim import messages
from sensor_sim.messages import markers
from sensor_sim.plugin import (
    ConfigError,
    ErrorOptions,
    OneOrMany,
    Outgoing,
    ReadOnlyWorld,
    SensorModel,
    SensorOptions,
    State,
)

_QUANTITIES = ("effort", "position", "velocity")


class JointTorqueOptions(SensorOptions):
    joints: OneOrMany[str] = ()
    """Hinges and slides; by default all of the robot that `link` is part of, or with `link: world` all there are."""
    effort: ErrorOptions = ErrorOptions()
    """[N m or N]; a list has one value for each joint."""
    position: ErrorOptions = ErrorOptions()
    """[rad or m]"""
    velocity: ErrorOptions = ErrorOptions()
    """[rad/s or m/s]"""


class JointTorque(SensorModel[JointTorqueOptions], name="joint_torque"):
    """The effort at each gearbox's output: the motor's, less what the rotor's inertia, damping and friction take."""

    error_sections = {quantity: quantity for quantity in _QUANTITIES}  # noqa: RUF012
    needs_wrenches = True
    checks_every_capture = False
    stacks_captures = True

    @classmethod
    def resolve(cls, options: JointTorqueOptions, world: ReadOnlyWorld) -> JointTorqueOptions:
        names = world.names
        robot = names.robots[names.body(options.link)]
        joints = options.joints or tuple(
            name
            for name, joint in names.joints.items()
            if options.link == "world" or names.robots[world.blueprint.joints.body[joint]] == robot
        )
        if not joints:
            raise ConfigError(f"the robot {robot!r} has no hinge or slide")
        return options.model_copy(update={"joints": joints})

    @classmethod
    def shape(cls, options: JointTorqueOptions) -> Any:
        return dict.fromkeys(_QUANTITIES, (len(options.joints),))

    def build(self) -> None:
        joints = np.array([[self.world.names.joint(name) for name in options.joints] for options in self.options])
        self._coordinates = self.world.blueprint.joints.position_column[joints]
        self._dofs = self.world.blueprint.joints.velocity_column[joints]

    def measure(self, state: State, out: Any) -> None:
        out, (qpos, qvel) = out.numpy(), state.joints
        out.effort[:] = state.efforts[:, self._dofs]
        out.position[:] = qpos[:, self._coordinates]
        out.velocity[:] = qvel[:, self._dofs]

    @classmethod
    def topics(cls, options: JointTorqueOptions) -> dict[str, str]:
        return {"joint_states": "sensor_msgs/msg/JointState"}

    def encode(self, output: str, sample: Outgoing) -> messages.Message:
        names = list(sample.options.joints)
        return messages.build("sensor_msgs/msg/JointState", header=sample.header(), name=names, **vars(sample.data))

    def markers(self, sample: Outgoing) -> list[markers.Marker]:
        """A bar for each joint's effort, in a row beside the mount."""
        places = np.outer(np.arange(1, len(sample.data.effort) + 1), (0, 0.03, 0))
        return markers.frame(0.03) + markers.arrows(places, np.outer(sample.data.effort, (0, 0, 0.01)))

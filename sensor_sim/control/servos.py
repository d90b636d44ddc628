"""Position, velocity and effort goals, turned into MuJoCo's controls before each step."""

import math
from collections.abc import Mapping

import mujoco
import numpy as np

from sensor_sim.base.errors import ConfigError, unknown_name
from sensor_sim.compute.pinned import Pinned
from sensor_sim.compute.spatial import Array
from sensor_sim.control.servo_law import (
    CHANNEL,
    EFFORT,
    INPUT,
    LAST_VELOCITY,
    MODES,
    POSITION,
    SET_POINT,
    ServoState,
    control,
)
from sensor_sim.loading.servo_gains import servo_name
from sensor_sim.model.names import Names
from sensor_sim.model.options import JointOptions
from sensor_sim.physics.engine import Physics
from sensor_sim.physics.routine import Operation


class Servos:
    def __init__(self, physics: Physics, names: Names, added: Mapping[str, JointOptions], step_ns: int) -> None:
        self._physics, self._model = physics, physics.model
        self._state = tuple(physics.bind(field) for field in ("qpos", "qvel", "ctrl", "qfrc_applied"))
        self.names, self._inputs = _find_inputs(self._model, names)
        self._channels = np.array([_channel(self._model, names, name, added.get(name)) for name in self.names], CHANNEL)
        self._channels["has_motor"] = self._has_input("effort")
        has_no_set_point = ~self._has_input("position")
        self._channels["low"][has_no_set_point], self._channels["high"][has_no_set_point] = -math.inf, math.inf
        self._own_limits = self._channels.copy()
        self._accepting = {mode: self._find_accepting(mode) for mode in MODES}
        self._held = np.flatnonzero([name in added and not added[name].passive for name in self.names])
        self._passive = np.flatnonzero([name in added and bool(added[name].passive) for name in self.names])
        self.goals = np.full((physics.n_envs, len(self.names), len(MODES)), np.nan)
        """By environment, channel and mode; NaN where not given. The first that is given is the channel's mode, and
        the later ones are fed forward. With none, the model's own controls stay as they are."""
        self._memory = np.zeros((physics.n_envs, len(self.names), 2))
        self._is_limp = np.zeros((physics.n_envs, len(self.names)), np.bool_)
        laws = self._channels, self._inputs, np.empty(self.goals.shape[1:])
        steps = step_ns / 1e9, self._model.opt.timestep
        state = ServoState._make([*laws, self.goals, self._memory, self._is_limp, *self._state, *steps])
        self._pinned = Pinned(state)

    @property
    def operation(self) -> Operation:
        return Operation(control, self._pinned, self._switch_gains)

    def channel(self, mode: str, name: str) -> int:
        if name not in self._accepting[mode]:
            raise ConfigError(unknown_name(f"{mode}-controlled joint", name, self._accepting[mode]))
        return self._accepting[mode][name]

    def limits(self, channel: int) -> tuple[float, float]:
        return self._channels["low"][channel], self._channels["high"][channel]

    def limit(self, name: str, max_effort: float, max_velocity: float) -> None:
        index = self.channel("position", name)
        channel, own = self._channels[index], self._own_limits[index]
        if own["stiffness"]:
            channel["max_effort"] = min(own["max_effort"], max_effort)
            channel["max_velocity"] = min(own["max_velocity"], max_velocity)
            channel["braking"] = channel["max_effort"] / self._model.dof_M0[own["dof"]]
        elif math.isfinite(min(max_effort, max_velocity)):
            raise ConfigError(f"{name!r} has an actuator of its own, whose limits are set in the MJCF file")

    def position_limits(self) -> dict[str, tuple[float, float]]:
        """Of all that takes a position; infinite where it has none."""
        return {name: self.limits(channel) for name, channel in self._accepting["position"].items()}

    def present_motion(self, env: int, channels: Array) -> tuple[Array, Array]:
        """The positions and velocities from which a new motion can take over with no jump."""
        qpos, qvel = self._state[:2]
        joints, set_points = self._channels[channels], self._memory[env, channels, SET_POINT]
        is_joint = joints["dof"] >= 0
        positions = np.where(np.isnan(set_points), qpos[env, joints["qpos"]] * is_joint, set_points)
        return positions, qvel[env, joints["dof"]] * is_joint

    def reset(self, envs: Array, time_ns: int) -> None:
        self.goals[envs], self._memory[envs] = np.nan, (np.nan, 0.0)
        rows = envs[:, None]
        self.goals[rows, self._held, POSITION] = self._state[0][rows, self._channels["qpos"][self._held]]
        self.goals[rows, self._passive, EFFORT] = 0.0
        if self._is_limp[envs].any():
            self._is_limp[envs] = False
            self._switch_gains()

    def snapshot(self) -> dict[str, Array]:
        return {
            "goals": self.goals.copy(),
            "set_points": self._memory[..., SET_POINT].copy(),
            "last_velocities": self._memory[..., LAST_VELOCITY].copy(),
            "is_limp": self._is_limp.copy(),
        }

    def restore(self, saved: dict[str, Array]) -> None:
        has_other_gains = (self._is_limp != saved["is_limp"]).any()
        self.goals[:], self._is_limp[:] = saved["goals"], saved["is_limp"]
        self._memory[..., SET_POINT], self._memory[..., LAST_VELOCITY] = saved["set_points"], saved["last_velocities"]
        if has_other_gains:
            self._switch_gains()

    def _switch_gains(self) -> None:
        """Turn off the feedback of the joints in effort mode. Cancelling it would not do: MuJoCo integrates it."""
        inputs = self._inputs[self._inputs["effort"] == 0]
        is_on = ~self._is_limp[:, inputs["channel"], None]
        if len(actuators := inputs["actuator"]):
            for field in ("actuator_gainprm", "actuator_biasprm"):
                self._physics.expand(field)[:, actuators] = getattr(self._model, field)[actuators] * is_on

    def _find_accepting(self, mode: str) -> dict[str, int]:
        """Any joint takes an effort, and one with a position servo a velocity too."""
        is_emulated = self._has_input("position") if mode == "velocity" else mode == "effort"
        accepts = self._has_input(mode) | (self._channels["dof"] >= 0) & is_emulated
        return {self.names[channel]: int(channel) for channel in np.flatnonzero(accepts)}

    def _has_input(self, mode: str) -> Array:
        return np.isin(range(len(self.names)), self._inputs["channel"][self._inputs[mode] != 0])


def _find_inputs(model: mujoco.MjModel, names: Names) -> tuple[list[str], Array]:
    channels = {name: channel for channel, name in enumerate(names.joints)}
    joint_names = {joint: name for name, joint in names.joints.items()}
    inputs = []
    for actuator in range(model.nactuator):
        on_joint = model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_JOINT.value
        name = joint_names.get(model.actuator_trnid[actuator, 0], "") if on_joint else model.actuator(actuator).name
        if name and (weights := _weights(model, actuator)):
            channel, first = channels.setdefault(name, len(channels)), model.actuator_ctrladr[actuator]
            inputs += [(actuator, first + index, channel, *row) for index, row in enumerate(weights)]
    return list(channels), np.array(inputs, INPUT)


def _weights(model: mujoco.MjModel, actuator: int) -> list[tuple[float, ...]]:
    """For each of an actuator's controls, its value per unit of position, velocity and effort."""
    gear, gain = model.actuator_gear[model.actuator_outadr[actuator], 0], model.actuator_gainprm[actuator, 0]
    if gear and model.actuator_gaintype[actuator] == mujoco.mjtGain.mjGAIN_PID.value:
        rows = np.diag([gear, gear, 1 / gear])
        return [tuple(row) for bit, row in enumerate(rows) if model.actuator_ctrlspec[actuator] >> bit & 1]
    if not (gear and gain) or model.actuator_ctrlnum[actuator] != 1:
        return []
    is_servo = model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_AFFINE.value
    stiffness, damping = -model.actuator_biasprm[actuator, 1:3] * is_servo * gear / gain
    if model.actuator_dyntype[actuator] == mujoco.mjtDyn.mjDYN_INTEGRATOR.value and stiffness:
        return [(0.0, stiffness, 0.0)]
    return [(stiffness, damping, 0.0) if stiffness or damping else (0.0, 0.0, 1 / (gear * gain))]


def _channel(model: mujoco.MjModel, names: Names, name: str, servo: JointOptions | None) -> tuple[float, ...]:
    qpos, dof, low, high = -1, -1, -math.inf, math.inf
    if (joint := names.joints.get(name)) is not None:
        qpos, dof = model.jnt_qposadr[joint], model.jnt_dofadr[joint]
        if model.jnt_limited[joint]:
            low, high = model.jnt_range[joint]
    if servo is None:
        return qpos, dof, False, low, high, 0.0, 0.0, math.inf, math.inf, math.inf
    gains, max_effort = -model.actuator(servo_name(name)).biasprm[1:3], servo.max_effort or math.inf
    return (
        qpos,
        dof,
        False,
        low,
        high,
        *gains,
        max_effort,
        servo.max_velocity or math.inf,
        max_effort / model.dof_M0[dof],
    )

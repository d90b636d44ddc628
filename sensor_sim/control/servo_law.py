"""The control law of every joint, for one step."""

import math
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.pinned import Flags2, Floats2, Floats3, unpinner
from sensor_sim.compute.spatial import Array

MODES = ("position", "velocity", "effort")
POSITION, VELOCITY, EFFORT = range(3)
SET_POINT, LAST_VELOCITY = range(2)
_MOST_WIND_UP = 0.2  # rad or m that a set point runs ahead of a joint which cannot keep its velocity

# A channel is what a command names: a joint, or an actuator on a tendon or a site, whose `qpos` and `dof` are -1.
# Only the servos that we add have gains and limits here; a model's own actuators apply theirs.
CHANNEL = np.dtype(
    [(name, np.int64) for name in ("qpos", "dof", "has_motor")]
    + [(name, np.float64) for name in ("low", "high", "stiffness", "damping", "max_effort", "max_velocity", "braking")]
)
# An input is one of MuJoCo's controls: a weighted sum of its channel's position, velocity and effort.
INPUT = np.dtype([(name, np.int64) for name in ("actuator", "control", "channel")] + [(m, np.float64) for m in MODES])


class ServoState(NamedTuple):
    channels: Annotated[Array, numba.from_dtype(CHANNEL)[::1]]
    inputs: Annotated[Array, numba.from_dtype(INPUT)[::1]]
    demands: Floats2
    """(channels, modes) scratch."""
    goals: Floats3
    memory: Floats3
    is_limp: Flags2
    qpos: Floats2
    qvel: Floats2
    controls: Floats2
    applied_forces: Floats2
    step: float
    timestep: float
    """Of a substep."""


_servos_at = unpinner(ServoState)


@kernel
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel(_nrt=False)
def _advance(
    channel: Any, goal: Array, set_point: float, position: float, velocity: float, step: float
) -> tuple[float, float]:
    """The set point at the end of this step, and the velocity to feed forward."""
    fastest = channel.max_velocity
    wanted = 0.0 if math.isnan(goal[VELOCITY]) else _clip(goal[VELOCITY], -fastest, fastest)
    slack = math.inf
    if channel.stiffness > 0:  # beyond this the servo is at its limit, and more error would only wind up
        slack = (channel.max_effort + channel.damping * abs(velocity - wanted)) / channel.stiffness
    if math.isnan(goal[POSITION]):
        set_point, slack = set_point + wanted * step, min(slack, _MOST_WIND_UP)
    elif channel.stiffness == 0:
        return goal[POSITION], wanted
    elif goal[POSITION] != set_point:  # no faster than half of the effort can stop
        reach = step * min(fastest, math.sqrt(channel.braking * abs(goal[POSITION] - set_point)) + abs(wanted))
        set_point = _clip(goal[POSITION], set_point - reach, set_point + reach)
    set_point = _clip(set_point, position + velocity * step - slack, position + velocity * step + slack)
    within_range = _clip(set_point, channel.low, channel.high)
    return within_range, wanted if within_range == set_point else 0.0


@kernel
def _excess_effort(channel: Any, demand: float, acceleration: float, timestep: float) -> float:
    """How much of a servo's demand is beyond its limit.

    MuJoCo's own force range would turn off implicit integration, and a light link would then chatter. Integrated
    implicitly, the gains absorb force as an inertia would, so the limit is widened by what they took last step.
    """
    absorbed = timestep * (channel.damping + timestep * channel.stiffness) * acceleration
    limit = channel.max_effort
    return demand - _clip(demand, min(absorbed, 0.0) - limit, max(absorbed, 0.0) + limit)


@kernel(_nrt=False)
def control(address: int, _time_ns: int, _row: int) -> bool:
    """Set a step's controls. Returns whether a channel has entered or left effort mode."""
    servos = _servos_at(address)
    channels, inputs, demands, goals, memory, is_limp, qpos, qvel, controls, applied_forces, step, timestep = servos
    has_switched = False
    for env in range(len(goals)):
        for index, channel in enumerate(channels):
            goal, kept, dof = goals[env, index], memory[env, index], channel.dof
            has_feedback = not (math.isnan(goal[POSITION]) and math.isnan(goal[VELOCITY]))
            if not has_feedback and math.isnan(goal[EFFORT]):
                demands[index, POSITION] = math.nan
                continue
            has_switched |= is_limp[env, index] == has_feedback
            is_limp[env, index] = not has_feedback
            position, velocity = (qpos[env, channel.qpos], qvel[env, dof]) if dof >= 0 else (0.0, 0.0)
            effort = 0.0 if math.isnan(goal[EFFORT]) else goal[EFFORT]
            if has_feedback:
                previous = position if math.isnan(kept[SET_POINT]) else kept[SET_POINT]
                set_point, wanted = _advance(channel, goal, previous, position, velocity, step)
                error = set_point - position - velocity * timestep
                demand = effort + channel.stiffness * error + channel.damping * (wanted - velocity)
                effort -= _excess_effort(channel, demand, (velocity - kept[LAST_VELOCITY]) / step, timestep)
            else:
                set_point, wanted, effort = 0.0, 0.0, _clip(effort, -channel.max_effort, channel.max_effort)
            kept[SET_POINT], kept[LAST_VELOCITY] = set_point if has_feedback else math.nan, velocity
            if dof >= 0 and not channel.has_motor:
                applied_forces[env, dof] = effort
            demands[index, POSITION], demands[index, VELOCITY], demands[index, EFFORT] = set_point, wanted, effort
        for row in inputs:
            set_point, wanted, effort = demands[row.channel]
            if not math.isnan(set_point):
                controls[env, row.control] = row.position * set_point + row.velocity * wanted + row.effort * effort
    return has_switched

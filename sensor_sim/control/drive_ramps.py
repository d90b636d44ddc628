"""What a drive does in each step: it ramps its set points toward the wanted ones, and sets its joints' goals."""

from typing import NamedTuple

import numpy as np

from sensor_sim.compute.kernel import kernel
from sensor_sim.compute.pinned import Flags1, Floats1, Floats2, Floats3, Integers1, unpinner
from sensor_sim.control.servo_law import POSITION, VELOCITY
from sensor_sim.model.drive import heading_at, rolling_speed

NO_DEADLINE = np.iinfo(np.int64).max
SPEED, ANGLE = range(2)
_FAR_ANGLE = 0.3  # rad


class Ramp(NamedTuple):
    is_engaged: Flags1
    deadline_ns: Integers1
    wanted: Floats2
    ramped: Floats2
    """(envs, set points)"""
    wheels: Integers1
    """Their channels."""
    goals: Floats3


class WheelRamp(NamedTuple):
    """The set points are the wheels' velocities."""

    ramp: Ramp
    largest_change: float
    """In a step."""
    steps_of_turn: Floats1
    """How many steps the limit of the turn needs, for each unit by which a wheel's velocity changes."""


class SteeringRamp(NamedTuple):
    """The set points are the speed and the angle of a `Steering`, whose fields these are."""

    ramp: Ramp
    largest_changes: Floats1
    steered: Integers1
    """The channels of the steering's joints."""
    signs: Floats1
    kingpins: Floats2
    wheelbase: float
    max_angle: float
    pivots: Floats2
    is_steered: Flags1
    offsets: Floats1
    turns_per_metre: Floats1


_wheel_ramp_at, _steering_ramp_at = unpinner(WheelRamp), unpinner(SteeringRamp)


@kernel(_nrt=False)
def _approach(ramp: Ramp, env: int, set_point: int, steps_left: float) -> None:
    wanted, ramped = ramp.wanted[env, set_point], ramp.ramped[env, set_point]
    ramp.ramped[env, set_point] = ramped + (wanted - ramped) / steps_left if steps_left > 1 else wanted


@kernel(_nrt=False)
def ramp_wheels(address: int, time_ns: int, _row: int) -> bool:
    """All wheels take equally many steps, so that the robot keeps to its curve while it speeds up."""
    ramp, largest_change, steps_of_turn = _wheel_ramp_at(address)
    for env in range(len(ramp.goals)):
        if ramp.deadline_ns[env] <= time_ns:
            ramp.wanted[env], ramp.deadline_ns[env] = 0.0, NO_DEADLINE
        largest = turn_steps = 0.0
        for wheel in range(len(ramp.wheels)):
            change = ramp.wanted[env, wheel] - ramp.ramped[env, wheel]
            largest, turn_steps = max(largest, abs(change)), turn_steps + change * steps_of_turn[wheel]
        for wheel, channel in enumerate(ramp.wheels):
            _approach(ramp, env, wheel, max(largest / largest_change, abs(turn_steps)))
            if ramp.is_engaged[env]:
                ramp.goals[env, channel, VELOCITY] = ramp.ramped[env, wheel]
    return False


@kernel(_nrt=False)
def ramp_steering(address: int, time_ns: int, _row: int) -> bool:
    """The wheels agree at every moment of a ramp."""
    car = _steering_ramp_at(address)
    ramp = car.ramp
    for env in range(len(ramp.goals)):
        wanted, ramped = ramp.wanted[env], ramp.ramped[env]
        if ramp.deadline_ns[env] <= time_ns:  # It brakes along its curve.
            wanted[SPEED], wanted[ANGLE] = 0.0, min(max(ramped[ANGLE], -car.max_angle), car.max_angle)
            ramp.deadline_ns[env] = NO_DEADLINE
        # The speed waits for steering that has far to go, or a tricycle would lunge before it pivots.
        waits = abs(wanted[SPEED]) > abs(ramped[SPEED]) and abs(wanted[ANGLE] - ramped[ANGLE]) > _FAR_ANGLE
        for set_point in range(ANGLE if waits else SPEED, ANGLE + 1):
            _approach(ramp, env, set_point, abs(wanted[set_point] - ramped[set_point]) / car.largest_changes[set_point])
        if not ramp.is_engaged[env]:
            continue
        for wheel, channel in enumerate(ramp.wheels):
            x, y = car.pivots[wheel]
            rolling = rolling_speed(ramped[ANGLE], car.wheelbase, x, y, car.is_steered[wheel], car.offsets[wheel])
            ramp.goals[env, channel, VELOCITY] = ramped[SPEED] * (rolling * car.turns_per_metre[wheel])
        for joint, channel in enumerate(car.steered):
            x, y = car.kingpins[joint]
            ramp.goals[env, channel, POSITION] = car.signs[joint] * heading_at(ramped[ANGLE], car.wheelbase, x, y)
    return False

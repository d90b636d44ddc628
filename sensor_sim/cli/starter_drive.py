"""The drive of a starter file: found from the robot's wheels if its files describe none, and tried out."""

import contextlib
import logging
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sensor_sim.base.errors import ConfigError, SimulationError
from sensor_sim.compute.spatial import Array, rotation_matrices
from sensor_sim.loading.drives.guessing import Guess, guess_drive
from sensor_sim.loading.drives.lone import lone_chassis
from sensor_sim.model.drive import Drive
from sensor_sim.simulation import Simulation

_log = logging.getLogger(__name__)

_WHEEL_RATE, _TURN_RATE, _STEERING_ANGLE = 2.0, 0.5, 0.3  # rad/s, rad/s and rad of the trial
_SETTLING, _WATCHING = 1.5, 0.5  # s
_TOLERANCE = 0.2
_MOTIONS = (("go forward", "m/s"), ("go left", "m/s"), ("turn", "rad/s"))


def starter_drive(simulation: Simulation, name: str, keys: dict[str, Any], search: dict[str, Any]) -> Guess:
    """The keys are empty for a robot that has a drive or gets none. Whatever is in doubt is also a warning.

    `keys` are the robot's, and `search` has those of `world` that find its files.
    """
    robot, (plan,) = simulation.world.robots[name], simulation.config.plan_robots()
    with warnings_muted():
        guess = Guess({}) if robot.drive else guess_drive(lone_chassis(simulation.config.world, plan))
    if not (robot.drive or guess.keys):
        if guess.doubt:
            _log.warning("robot %r gets no drive: %s", name, guess.doubt)
        return guess
    try:
        fault = _trial(name, keys | ({"drive": guess.keys} if guess.keys else {}), search)
    except ConfigError as error:
        _log.warning("robot %r gets no drive, since the one that its wheels suggest is refused: %s", name, error)
        return Guess({})
    doubt = "; ".join(filter(None, (fault, guess.doubt)))
    if doubt:
        kind = robot.drive.options.type if robot.drive else guess.keys["type"]
        _log.warning("robot %r: check its %s drive: %s", name, kind, doubt)
    return Guess(guess.keys, doubt)


def _trial(name: str, keys: dict[str, Any], search: dict[str, Any]) -> str:
    """Drive a gentle curve on open ground, and say how the robot fails to keep to it, if it does."""
    parameters = {"world": search, "robots": {name: keys | {"gazebo_sensors": False}}}
    with warnings_muted(), Simulation.from_parameters(parameters) as simulation:
        robot = simulation.world.robots[name]
        assert robot.drive
        told, link = _gentle_twist(robot.drive), simulation.world.names.links[robot.root]
        period = min(0.05, robot.drive.options.timeout or math.inf)
        steps, seen = max(1, int(period * 1e9 / simulation.step_ns)), []
        while (elapsed := (simulation.time_ns - simulation.world.start_ns) / 1e9) < _SETTLING + _WATCHING:
            simulation.drive(told[0], told[2], lateral=told[1])
            try:
                simulation.step(steps)
            except SimulationError as error:
                return f"in a trial, its {error}"
            seen += [_axle_twist(robot.drive, simulation.world.link_state(link)[0])] * (elapsed > _SETTLING)
    mean = np.mean(seen or [told], axis=0)
    faults = [
        f"told to {verb} at {wanted:.2g} {unit}, it did so at {done:.2g}"
        for (verb, unit), wanted, done in zip(_MOTIONS, told, mean, strict=True)
        if wanted and abs(done / wanted - 1) > _TOLERANCE
    ]
    if (
        faults
        and robot.drive.options.type == "differential"
        and len(robot.drive.wheels) > 2
        and 0.1 < mean[2] / told[2] < 1
    ):
        faults.append(
            f"skid steering needs a wheel_separation of about {robot.drive.wheel_separation * told[2] / mean[2]:.2g} m"
        )
    return "in a trial, " + "; ".join(faults) if faults else ""


def _gentle_twist(drive: Drive) -> tuple[float, float, float]:
    options = drive.options
    speed = min(_WHEEL_RATE * drive.wheel_radius, options.max_linear_velocity or math.inf, options.max_acceleration / 2)
    turn = min(_TURN_RATE, options.max_angular_velocity or math.inf, options.max_angular_acceleration or math.inf)
    if steering := drive.steering:
        angle = min(_STEERING_ANGLE, steering.max_angle, steering.max_rate)
        turn = min(turn, speed * math.tan(angle) / steering.wheelbase)
    else:
        turn = min(turn, 2 * speed / drive.wheel_separation)
    lateral = speed / 2 if options.is_holonomic else 0.0
    return speed, lateral if options.max_lateral_velocity is None else min(lateral, options.max_lateral_velocity), turn


def _axle_twist(drive: Drive, state: Array) -> tuple[float, float, float]:
    """Forward, lateral and angular velocity, from the root link's state."""
    linear, angular = state[7:].reshape(2, 3) @ rotation_matrices(state[3:7]) @ rotation_matrices(drive.tilt).T
    x, y, heading = drive.axle
    ahead, aside, _ = linear + np.cross(angular, (x, y, 0))
    cos, sin = math.cos(heading), math.sin(heading)
    return cos * ahead + sin * aside, cos * aside - sin * ahead, angular[2]


@contextlib.contextmanager
def warnings_muted() -> Iterator[None]:
    """Loading the robot again would repeat its warnings."""
    logger = logging.getLogger("sensor_sim")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)

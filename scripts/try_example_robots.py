"""Load every URDF of PyPI's example-robot-data, read its sensors, and check that it stays stable in the air and on the
ground.

pip install --no-deps --target /tmp/example-robots example-robot-data
.venv/bin/python scripts/try_example_robots.py /tmp/example-robots [PART_OF_A_NAME ...]
"""

import logging
import sys
from pathlib import Path

import numpy as np

from sensor_sim import ConfigError, Simulation, SimulationError
from sensor_sim.loading.robot_plan import plan_robots
from sensor_sim.model.options import RobotOptions, WorldOptions
from sensor_sim.stream.stream import Stream
from sensor_sim.world import World

SECONDS = 5
PATIENCE = 25  # s more for a robot that is still toppling, or sinking on motors too weak for it
AT_REST = 0.05  # rad/s or m/s
MOVE = 0.1  # of each joint's range, and at most of 1 rad or m


def load(path, **placement):
    options = WorldOptions()
    return World(options, plans=plan_robots(options, {"robot": RobotOptions(file=path, **placement)}))


def read_sensors(path):
    """How many sensors the robot's tags give, and which of them publish nothing."""
    with Simulation.from_parameters({"robots": {"robot": {"file": path, "xyz": [0, 0, 2]}}}) as simulation:
        sensors, stream = simulation.sensors, Stream(simulation)
        heard = {topic.requested_name for _, topic, _ in stream.opening()}
        silent = [name for name, each in sensors.items() if heard.isdisjoint(t.name for t in each.topics.values())]
        return len(sensors), silent


def settle(world):
    """Whether every servo comes to rest."""
    dofs = world.model.jnt_dofadr[servo_joints(world.model)]
    for second in range(1, SECONDS + PATIENCE):
        fastest = 0.0
        for _ in range(round(1e9 / world.step_ns)):
            world.step()
            fastest = max(fastest, np.abs(world.qvel[0, dofs]).max(initial=0))
        if second >= SECONDS and fastest < AT_REST:
            return True
    return False


def servo_joints(model):
    return [joint for joint in model.actuator_trnid[:, 0] if model.jnt_limited[joint]]


def try_robot(path):
    count, silent = read_sensors(path)
    logging.disable()  # the same warnings again
    try:
        outcome, detail = try_stability(path)
    finally:
        logging.disable(logging.NOTSET)
    if silent:
        return "SILENT", f"nothing from {', '.join(silent)}; {detail}"
    return outcome, f"{count} sensors, {detail}"


def try_stability(path):
    world = load(path, xyz=(0, 0, 2))
    model, joints = world.model, servo_joints(world.model)
    columns, (low, high) = model.jnt_qposadr[joints], model.jnt_range[joints].T
    targets = model.qpos0[columns]
    targets += MOVE * np.minimum(high - low, 1) * np.where(targets < (low + high) / 2, 1, -1)
    names = [model.joint(joint).name for joint in joints]
    world.actuation.command(np.arange(1), position=dict(zip(names, targets, strict=True)))
    rests_in_air = settle(world)
    rests_on_ground = settle(load(path, base="floating"))
    error = np.abs(world.qpos[0, columns] - targets).max(initial=0)
    outcome = "stable" if rests_in_air and rests_on_ground else "RESTLESS"
    return outcome, f"{len(joints)} servos, off target by {error:.4f}; at rest {rests_in_air}, {rests_on_ground}"


def main(folder, *wanted):
    logging.basicConfig(format="    %(message).300s")
    outcomes = []
    for path in sorted(Path(folder).rglob("*.urdf")):
        if wanted and not any(part in path.name for part in wanted):
            continue
        try:
            outcome, detail = try_robot(path)
        except ConfigError as error:
            outcome, detail = "refused", str(error).partition("): ")[2][:200]
        except SimulationError as error:
            outcome, detail = "DIVERGED", str(error)
        outcomes.append(outcome)
        print(f"{outcome:9}{path.name}: {detail}", flush=True)
    print({outcome: outcomes.count(outcome) for outcome in sorted(set(outcomes))})
    return 0 if set(outcomes) <= {"stable", "refused"} and "stable" in outcomes else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

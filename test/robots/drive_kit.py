"""Wheeled robots of each kind, as parts of a URDF. Every wheel has a radius of 0.1 m, and is named as its joint is."""

import numpy as np
from robot_kit import inertial, joint, link, shape, write_urdf

from sensor_sim import Simulation

CORNERS = {"fl": (0.2, 0.15), "rl": (-0.2, 0.15), "fr": (0.2, -0.15), "rr": (-0.2, -0.15)}
SIDES = {"left": ["fl", "rl"], "right": ["fr", "rr"]}
REAR = {"left": ["rl"], "right": ["rr"]}


def wheel(name, x, y, parent="base", yaw=0.0, axis="0 1 0", radius=0.1, z=0.0):
    tyre = shape(f'<cylinder radius="{radius}" length="0.04"/>', "collision", f'<origin rpy="{np.pi / 2} 0 0"/>')
    hub = f'<origin xyz="{x} {y} {z}" rpy="0 0 {yaw}"/><axis xyz="{axis}"/><limit effort="50" velocity="100"/>'
    return link(name, inertial(0.5, moments=(0.0013, 0.0025, 0.0013)) + tyre) + joint(
        name, parent, name, "continuous", hub
    )


def steered(name, x, y, limit=None, offset=0.0, axis="0 0 1", more=""):
    """A wheel under the joint NAME_steer."""
    stops = f'<limit lower="{-limit}" upper="{limit}" effort="50" velocity="4"/>' if limit else ""
    kingpin = f'<origin xyz="{x} {y} 0"/><axis xyz="{axis}"/>{stops}{more}'
    knuckle = link(f"{name}_knuckle", inertial(0.1, moments=[1e-3] * 3))
    knuckle += joint(f"{name}_steer", "base", f"{name}_knuckle", "revolute" if limit else "continuous", kingpin)
    return knuckle + wheel(name, 0, offset, f"{name}_knuckle")


def base(x=0.0):
    return link("base", inertial(10, f"{x} 0 0", (0.2, 0.3, 0.4)))


def four_wheels():
    """One of its axes points the other way."""
    return base() + "".join(
        wheel(name, *at, axis="0 -1 0" if name == "rr" else "0 1 0") for name, at in CORNERS.items()
    )


def two_wheels():
    skid = (
        link("skid", shape('<sphere radius="0.02"/>', "collision")) + '<gazebo reference="skid"><mu1>0</mu1></gazebo>'
    )
    skid += joint("skid", "base", "skid", inside='<origin xyz="0.25 0 -0.08"/>')
    return base(0.06) + wheel("rl", 0, 0.15) + wheel("rr", 0, -0.15) + skid


def three_omni_wheels():
    """On a circle of radius 0.2 m."""
    turns = dict(zip("abc", np.radians([60, 180, 300]), strict=True))
    return base() + "".join(wheel(n, 0.2 * np.cos(a), 0.2 * np.sin(a), yaw=a - np.pi / 2) for n, a in turns.items())


def car(x=0.5, limit=0.7, right=""):
    """Its root is on the axle that is not steered, and the other is at `x`. One steering axis points down."""
    front = steered("fl", x, 0.12, limit, 0.03) + steered("fr", x, -0.12, limit, -0.03, "0 0 -1", right)
    return base(x / 2) + wheel("rl", 0, 0.15) + wheel("rr", 0, -0.15) + front


def tricycle():
    return base(0.25) + wheel("rl", 0, 0.15) + wheel("rr", 0, -0.15) + steered("front", 0.5, 0)


def friction(names, coefficient):
    return "".join(f'<gazebo reference="{name}"><mu1>{coefficient}</mu1></gazebo>' for name in names)


def plugin(file, **tags):
    values = [(tag, each) for tag, value in tags.items() for each in (value if isinstance(value, list) else [value])]
    inside = "".join(f"<{tag}>{value}</{tag}>" for tag, value in values)
    return f'<gazebo><plugin name="drive" filename="{file}">{inside}</plugin></gazebo>'


STEERING = {"type": "ackermann", "steering": ["fl_steer", "fr_steer"]}
TRICYCLE = {"type": "ackermann", "steering": ["front_steer"]}
KINDS = {
    "differential": (two_wheels(), REAR),
    "mecanum": (four_wheels(), {"type": "mecanum", **SIDES}),
    "omni": (three_omni_wheels(), {"type": "omni", "wheels": ["a", "b", "c"]}),
    "car": (car(), STEERING | REAR),
    "car with four driven wheels": (car(), STEERING | SIDES),
    "car steered at the rear": (car(-0.5), STEERING | REAR),
    "tricycle": (tricycle(), TRICYCLE | {"wheels": ["front"]}),
    "tricycle driven at the rear": (tricycle(), TRICYCLE | REAR),
}


def section(folder, parts, drive=None, name="robot", **keys):
    return {"file": str(write_urdf(folder / f"{name}.urdf", parts)), "drive": {"timeout": 0, **(drive or {})}, **keys}


def start(folder, parts, drive=None, n_envs=1, sensors=None, world=None, **keys):
    parameters = {
        "robots": {"r": section(folder, parts, drive, **keys)},
        "sensors": sensors or {},
        "world": world or {},
    }
    return Simulation.from_parameters({"threads": 1, **parameters}, n_envs)


def twist(sim, seconds=1.0, sensor="odom"):
    """The true forward, lateral and angular velocity of the root in each environment, after that long."""
    sim.step(round(seconds * 1e9 / sim.step_ns))
    true = sim.sensors[sensor].read_truth().data.numpy()
    return np.column_stack([true.linear_velocity[:, :2], true.angular_velocity[:, 2]]).squeeze()

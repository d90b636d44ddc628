"""A small scene with something of every kind to draw, and comparing runs of it."""

import numpy as np
import torch
from PIL import Image

from sensor_sim import Simulation
from sensor_sim.config.names import flatten

SCENE = """<mujoco><option timestep="0.002" gravity="{gravity}" cone="elliptic"/>
<visual><headlight ambient="{ambient} {ambient} {ambient}" diffuse="0 0 0" specular="0 0 0"/></visual>
<asset>{assets}</asset>
<worldbody><light name="lamp" type="spot" cutoff="80" {lamp}/>
<geom name="floor" type="plane" size="3 3 1" {floor}/>{bodies}</worldbody></mujoco>"""
CRATE = {"shape": "box", "size": [0.3, 0.3, 0.2], "mass": 2.0, "xyz": [0, 0, 0.1]}
CAMERA = {"type": "camera", "width": 32, "height": 24, "rate": 100, "xyz": [-1.5, 0, 1], "rpy": [0, 0.6, 0]}
IMU = {"type": "imu", "link": "crate", "gyroscope": {"noise": 0.01}}


def scene(folder, **parts):
    usual = {"gravity": "0 0 -9.81", "ambient": 0.25, "assets": "", "floor": "", "bodies": ""}
    usual["lamp"] = 'pos="0 0 3" dir="0 0 -1" diffuse="0.5 0.5 0.5"'
    path = folder / f"scene_{len(list(folder.glob('*.xml')))}.xml"
    path.write_text(SCENE.format(**usual | parts))
    return str(path)


def simulate(file, sensors, n_envs=3, values=None, **more):
    """`values` replace any others, by dotted name."""
    parameters = {"world": {"file": file}, "objects": {"crate": CRATE}, "sensors": sensors, "seed": 5} | more
    return Simulation.from_parameters(flatten(parameters) | (values or {}), n_envs)


def images(folder):
    for seed, name in enumerate("ab"):
        Image.fromarray(np.random.default_rng(seed).integers(0, 255, (8, 8, 3), np.uint8)).save(folder / f"{name}.png")
    return [str(folder / "a.png"), str(folder / "b.png")]


def trace(simulation, steps, envs=(0, 1, 2)):
    """For each environment, every message of every sensor in the next steps."""
    samples = simulation.step(steps, truth=True)
    assert samples
    return [
        [
            (output.name, data)
            for sample in samples
            for output, data in simulation.sensors[sample.sensor].encode(sample, env=env)
        ]
        for env in envs
    ]


def differences(one, other):
    """The topics on which two environments' traces differ."""
    assert one and [name for name, _ in one] == [name for name, _ in other]
    return {name for (name, first), (_, second) in zip(one, other, strict=True) if first != second}


def color(simulation):
    return simulation.sensors["cam"].capture().data.color.to(torch.int16)

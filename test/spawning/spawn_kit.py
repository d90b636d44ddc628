"""Things to spawn, and ways to compare runs."""

from pathlib import Path

import numpy as np

from sensor_sim.base.share import SHARE_DIRECTORY

ROVER = {"file": str(SHARE_DIRECTORY / "config/models/rover.urdf.xacro"), "gazebo_sensors": ["imu"]}
BALL = {"shape": "sphere", "radius": 0.1, "mass": 1.0}
PEN = {"shape": "cylinder", "radius": 2.0, "length": 4.0, "static": True}
PENDULUM = """<mujoco><default><default class="rod"><geom rgba="1 0 0 1"/></default></default>
  <asset><texture name="grid" type="2d" builtin="checker" width="8" height="8"/><material name="grid" texture="grid"/>
    <mesh name="tip" vertex="0 0 0 .1 0 0 0 .1 0 0 0 .1"/></asset>
  <worldbody><body name="base" pos="0 0 2"><body>
    <joint name="swing" axis="0 1 0" damping="0.01"/><geom class="rod" type="capsule" fromto="0 0 0 .5 0 0" size=".02"/>
    <geom type="mesh" mesh="tip" material="grid" pos=".5 0 0"/>
  </body></body></worldbody>
  <actuator><position joint="swing" kp="50" kv="5" timeconst="0.05"/></actuator></mujoco>"""


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def wall(x):
    """Its near face is at that x, on either side of the origin."""
    return {"shape": "box", "size": [0.2, 40, 4], "xyz": [x + np.copysign(0.1, x), 0, 2], "static": True}


def advance(sim, seconds, truth=False):
    return sim.step(round(seconds * 1e9 / sim.step_ns), truth)


def state(sim, link, env=0):
    return sim.link_state(link)[env].numpy()


def fingerprints(samples, sensors=None):
    """All that a program can see of each sample, bit for bit."""
    prints = []
    for sample in samples:
        if sensors is None or sample.sensor in sensors:
            fields = sample.capture.fields(sample.is_truth).values()
            values = [array[:, sample.column].tobytes() for array in fields]
            times = sample.index, sample.stamp_ns, sample.available_ns
            prints.append((sample.sensor, sample.is_truth, *times, sample.valid.tolist(), values))
    assert prints
    return prints

"""Scenes and helpers for the cameras' tests. The camera is in a housing at the origin, and looks along +x."""

import ctypes.util
import importlib.util

import numpy as np
import pytest

from sensor_sim import messages
from sensor_sim.render.raster.boxes import BoxPoser
from sensor_sim.render.raster.wide_trees import EMPTY, ENGINE, NODE

STUDIO = """
<mujoco>
  <option timestep="0.002" gravity="0 0 0"><flag contact="disable"/></option>
  <visual><headlight ambient="{ambient} {ambient} {ambient}" diffuse="0 0 0" specular="0 0 0"/></visual>
  <asset><material name="matte" specular="0"/>{assets}</asset>
  <default><geom material="matte"/></default>
  <worldbody>
    <body name="rig"><freejoint/><geom name="housing" type="box" size=".08 .08 .08" rgba="1 0 1 1"/></body>
    {bodies}
  </worldbody>
</mujoco>"""
WALL = '<geom name="wall" type="box" size=".5 40 40" pos="4.5 0 0" rgba=".8 .4 .2 1"/>'  # its face is at x = 4
BALL = '<body name="ball" pos="2 0 0"><freejoint/><geom name="shell" size=".25" rgba="1 1 1 1"/></body>'
EVERY_GEOM_ASSETS = """
<mesh name="wedge" vertex="0 0 0  .8 0 0  0 .6 0  0 0 .7  .5 .5 .5"/>
<hfield name="hills" nrow="3" ncol="4" size=".6 .6 .4 .1" elevation="0 1 0 .3  .2 .9 .1 1  1 0 .5 .2"/>
<texture type="skybox" builtin="gradient" rgb1=".3 .5 .9" rgb2=".9 .9 1" width="16" height="16"/>
<texture name="tiles" type="2d" builtin="checker" rgb1=".2 .3 .4" rgb2=".9 .8 .7" width="16" height="16"/>
<texture name="cube" type="cube" builtin="checker" rgb1="1 .3 .2" rgb2=".2 .8 .7" width="16" height="16"/>
<material name="tiles" texture="tiles" texrepeat="2 2"/><material name="cube" texture="cube"/>"""
EVERY_GEOM = """
<light pos="1 1 3" dir=".5 -.3 -1" diffuse=".6 .6 .6" exponent="2" cutoff="70"/>
<geom name="plane" type="plane" size="5 5 1" pos="2 0 -1.2" material="tiles"/>
<geom name="hfield" type="hfield" hfield="hills" pos="3 0 -1.1" rgba=".2 .7 .2 1"/>
<geom name="sphere" size=".4" pos="3 1.5 .9" material="tiles"/>
<geom name="cylinder" type="cylinder" size=".3 .4" pos="3 -1.5 .9" euler="20 30 0" rgba=".9 .4 .4 1"/>
<geom name="ellipsoid" type="ellipsoid" size=".5 .3 .4" pos="3 1.5 -.5" rgba=".6 .6 .9 1"/>
<body name="cart" pos="3 -1.5 -.5"><freejoint/>
  <geom name="capsule" type="capsule" size=".2 .3" euler="30 40 0"/>
  <body name="tray"><geom name="box" type="box" size=".2 .3 .25" pos="0 .7 .6" euler="0 20 30" material="cube"/></body>
</body>
<body name="prop" pos="3 .313 -.2" mocap="true"><geom name="mesh" type="mesh" mesh="wedge"/></body>
<flexcomp name="cloth" type="grid" dim="2" count="3 3 1" spacing=".4 .4 .4" pos="3 0 1.1" euler="0 70 0" radius="1e-5">
  <contact selfcollide="none"/><edge damping="1"/>
</flexcomp>"""
RIGID_GEOMS = EVERY_GEOM.partition("<flexcomp")[0]
OPTICAL_AXES = np.array([(0, -1, 0), (0, 0, -1), (1, 0, 0)])  # right, down and forward, in the world
ALL_CHANNELS = ["color", "depth", "points", "segmentation", "normals"]

_HAS_OPENGL = importlib.util.find_spec("pyrender") and ctypes.util.find_library("EGL")
needs_opengl = pytest.mark.skipif(not _HAS_OPENGL, reason="it needs pyrender2 and libegl1, which CI installs")
each_renderer = pytest.mark.parametrize(
    "renderer", ["raycast", "pathtrace", pytest.param("pyrender", marks=needs_opengl)]
)


def picture(sim, name="camera", env=0, truth=False):
    """The channels of a fresh capture, as NumPy arrays."""
    data = sim.sensors[name].capture(truth=truth).data.numpy()
    vars(data).update({channel: array[env] for channel, array in vars(data).items()})
    return data


def leave_all_to_the_engine(monkeypatch):
    """From now on the rasteriser finds one box around everything, which only the ray engine can look into."""
    top, pose = np.zeros(1, NODE), BoxPoser.pose
    top["half"], top["link"] = 1e6, [ENGINE] + [EMPTY] * 15
    monkeypatch.setattr(BoxPoser, "pose", lambda poser, scene: pose(poser, scene)._replace(top=top))


def published(sim, steps=1):
    """The last message on each topic within the next steps."""
    encoded = (pair for sample in sim.step(steps, truth=True) for pair in sim.sensors[sample.sensor].encode(sample))
    return {topic.name: messages.deserialize(payload, topic.type) for topic, payload in encoded}


def pixels(image, dtype=np.uint8):
    return image.data.view(dtype).reshape(image.height, image.width, -1).squeeze()


def pinhole_rays(width=80, height=60, focal=50):
    """(height, width, 3) in the optical frame, each with a z of 1."""
    rows, columns = np.mgrid[:height, :width]
    return np.dstack([(columns - (width - 1) / 2) / focal, (rows - (height - 1) / 2) / focal, np.ones(rows.shape)])


def centroid(weights):
    """As column and row."""
    rows, columns = np.indices(weights.shape)
    return np.average(columns, weights=weights), np.average(rows, weights=weights)

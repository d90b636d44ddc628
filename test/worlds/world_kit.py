"""Models to put into SDF worlds, and ways to look at those."""

from pathlib import Path

import mujoco
import numpy as np

ROVER = Path(__file__).parents[2] / "config/models/rover.urdf.xacro"
GROUND = "<include><uri>model://ground_plane</uri></include>"
FULL_AMBIENT = "<scene><ambient>1 1 1</ambient><background>0 0.2 1</background></scene>"
BOX = "<box><size>2 2 1</size></box>"
FROM_ABOVE = {
    "type": "camera",
    "xyz": [0, 0, 10],
    "rpy": [0, np.pi / 2, np.pi / 2],
    "width": 33,
    "height": 33,
    "vertical_fov_deg": 20,
    "channels": ["color", "depth"],
    "rate": 0,
}


def model(geometry, name="thing", pose="0 0 0 0 0 0", static=True, visual="", collision="", link=""):
    shape = f"<geometry>{geometry}</geometry>"
    return f"""<model name="{name}"><static>{static}</static><pose>{pose}</pose><link name="link">{link}
      <visual name="v">{shape}{visual}</visual><collision name="c">{shape}{collision}</collision></link></model>"""


def polyline(points, height=1):
    return f"<polyline>{''.join(f'<point>{x} {y}</point>' for x, y in points)}<height>{height}</height></polyline>"


def square(half):
    return [(-half, -half), (half, -half), (half, half), (-half, half)]


def friction(mu):
    return f"<surface><friction><ode><mu>{mu}</mu><mu2>{mu}</mu2></ode></friction></surface>"


def picture(sdf_world, content):
    """From above, with x to the right and y upwards."""
    data = sdf_world(content, {"eye": FROM_ABOVE}).sensors["eye"].capture(truth=True).data
    return data.color[0].numpy().astype(int), 10 - data.depth[0].numpy()


def top_at(sim, x, y, group):
    """The height of the visual (2) or colliding (3) shapes, by MuJoCo's own rays."""
    data = mujoco.MjData(sim.world.model)
    mujoco.mj_forward(sim.world.model, data)
    groups = (np.arange(6) == group).astype(np.uint8)
    distance = mujoco.mj_ray(sim.world.model, data, np.array([x, y, 50.0]), np.array([0, 0, -1.0]), groups, 1, -1, None)
    return 50 - distance if distance >= 0 else None


def position(sim, link):
    return sim.link_state(link)[0, :3].numpy()

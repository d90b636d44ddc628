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


def collada(doublings=0, tag="triangles", count=1, content="<p>0 1 2</p>", image="none.png"):
    """Faces between the corners of a square, in a node that each further node places twice."""
    nodes = "".join(f'<node id="n{n + 1}">' + f'<instance_node url="#n{n}"/>' * 2 + "</node>" for n in range(doublings))
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
    <library_images><image id="image"><init_from>{image}</init_from></image></library_images>
    <library_effects><effect id="effect"><profile_COMMON>
      <newparam sid="surface"><surface type="2D"><init_from>image</init_from></surface></newparam>
      <newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>
      <technique sid="t"><lambert><diffuse><texture texture="sampler" texcoord="uv"/></diffuse></lambert></technique>
    </profile_COMMON></effect></library_effects>
    <library_materials><material id="paint"><instance_effect url="#effect"/></material></library_materials>
    <library_geometries><geometry id="square"><mesh>
      <source id="points"><float_array id="numbers" count="12">0 0 0 1 0 0 1 1 0 0 1 0</float_array>
        <technique_common><accessor source="#numbers" count="4" stride="3">
          <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
        </accessor></technique_common></source>
      <vertices id="corners"><input semantic="POSITION" source="#points"/></vertices>
      <{tag} count="{count}" material="paint"><input semantic="VERTEX" source="#corners" offset="0"/>{content}</{tag}>
    </mesh></geometry></library_geometries>
    <library_nodes><node id="n0"><instance_geometry url="#square"><bind_material><technique_common>
      <instance_material symbol="paint" target="#paint"/>
    </technique_common></bind_material></instance_geometry></node>{nodes}</library_nodes>
    <library_visual_scenes><visual_scene id="all"><node><instance_node url="#n{doublings}"/></node></visual_scene>
    </library_visual_scenes><scene><instance_visual_scene url="#all"/></scene></COLLADA>"""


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

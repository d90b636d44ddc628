"""Makes docs/images/lighting.jpg: one room as it is, with maps, with indirect light too, and by `pathtrace`."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from sensor_sim import Simulation

ROOT = Path(__file__).resolve().parents[2]
ROOM = """
<mujoco>
  <visual><headlight ambient=".3 .3 .3" diffuse="0 0 0" specular="0 0 0"/></visual>
  <asset>
    <texture name="bricks" type="2d" file="bricks.png"/><texture name="worn" type="2d" file="worn.png"/>
    <texture name="sign" type="2d" file="sign.png"/>
    <material name="plain" specular="0"/>
    <material name="bricks" rgba=".8 .45 .35 1" specular="0" texrepeat="4 3">{bricks}</material>
    <material name="worn" rgba=".9 .75 .4 1" specular="0" texrepeat="2 1">{worn}</material>
    <material name="sign" rgba=".15 .15 .15 1" specular="0">{sign}</material>
  </asset>
  <default><geom material="plain" type="box" rgba=".8 .8 .8 1"/></default>
  <worldbody>
    <light type="point" pos=".4 .9 1.9" diffuse=".85 .82 .75" specular="0 0 0" bulbradius="0"/>
    <geom size="2 2 .05" pos="0 0 -.05"/><geom size="2 2 .05" pos="0 0 2.45"/><geom size=".05 2 1.2" pos="-2 0 1.2"/>
    <geom size="2 .05 1.2" pos="0 1.7 1.2" rgba=".3 .6 .8 1"/><geom size="2 .05 1.2" pos="0 -1.7 1.2"/>
    <geom size="2 1.2 .05" pos="1.8 0 1.2" xyaxes="0 -1 0 0 0 1" material="bricks" rgba=".8 .45 .35 1"/>
    <geom size=".4 .2 .02" pos="1.73 -.6 1.5" xyaxes="0 -1 0 0 0 1" material="sign" rgba=".15 .15 .15 1"/>
    <geom size=".3 .3 .35" pos="1 -.7 .35" euler="0 0 30"/>
    <geom type="sphere" size=".35" pos="1 .5 .35" material="worn" rgba=".9 .75 .4 1"/>
  </worldbody>
</mujoco>"""
LAYERS = {"bricks": "normal", "worn": "orm", "sign": "emissive"}
CAMERA = {"type": "camera", "xyz": [-1.7, 0, 1.2], "look_at": [1.8, 0, 0.8], "width": 320, "height": 256}
PANELS = {
    "raycast": (False, {"antialiasing": True}),
    "with maps": (True, {"antialiasing": True}),
    "and indirect_light": (True, {"antialiasing": True, "indirect_light": True, "indirect_spacing": 0.15}),
    "pathtrace": (True, {"renderer": "pathtrace", "samples": 48}),
}


def write_maps(folder: Path) -> None:
    down, right = np.indices((128, 128))
    to_joint = np.minimum(abs((down + 16) % 32 - 16), abs((right + 32 * (down // 32) + 32) % 64 - 32))
    per_down, per_right = np.gradient(0.7 * np.minimum(to_joint, 4.0))
    normals = np.dstack([-per_right, per_down, np.ones((128, 128))])
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    Image.fromarray(np.uint8(128 + 127 * normals)).save(folder / "bricks.png")
    is_metal = (down // 16 % 2 == 0)[..., None]
    Image.fromarray(np.where(is_metal, (0, 140, 255), (0, 90, 0)).astype(np.uint8)).save(folder / "worn.png")
    sign = Image.new("RGB", (128, 64))
    ImageDraw.Draw(sign).text((64, 32), "EXIT", (60, 255, 110), anchor="mm", font_size=48)
    sign.save(folder / "sign.png")


def panel(folder: Path, title: str, has_maps: bool, keys: dict[str, object]) -> Image.Image:
    layers = {name: f'<layer role="{role}" texture="{name}"/>' * has_maps for name, role in LAYERS.items()}
    (file := folder / "room.xml").write_text(ROOM.format(**layers))
    with Simulation.from_parameters({"world": {"file": file}, "sensors": {"eye": CAMERA | keys}}) as simulation:
        image = Image.fromarray(simulation.sensors["eye"].capture().data.numpy().color[0])
    ImageDraw.Draw(image).text((6, 4), title, "white", font_size=15, stroke_width=2, stroke_fill="black")
    return image


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_maps(Path(scratch))
        panels = [panel(Path(scratch), title, *how) for title, how in PANELS.items()]
    Image.fromarray(np.hstack(panels)).save(ROOT / "docs/images/lighting.jpg", quality=85)

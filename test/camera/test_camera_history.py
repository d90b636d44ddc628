"""What is worked out once must neither go stale, nor make a picture depend on those before it."""

import numpy as np
import pytest
from camera_kit import EVERY_GEOM_ASSETS, picture

from sensor_sim.render import illumination, indirect

YARD = """
<light name="key" type="point" pos="1.5 .2 1" diffuse=".5 .5 .5"/>
<geom name="floor" type="box" size="2 2 .05" pos="2 0 -1" material="tiles"/>
<geom name="wall" type="box" size=".05 2 1" pos="3.5 0 0" rgba=".9 .2 .2 1"/>
<body name="shelf" pos="2.4 -.6 -.5"><geom type="mesh" mesh="wedge"/></body>
<body name="prop" pos="2.5 .6 -.4" mocap="true"><geom type="box" size=".2 .2 .2"/></body>"""
DRAWS = {
    "lights.key.brightness": {"low": 0.6, "high": 1.2},
    "geoms.wall.color": {"low": [0, 0, 0], "high": [1, 1, 1]},
}


def edit(field, change):
    def apply(sim):
        values = getattr(sim.world.model, field)
        values[:] = change(values)
        sim.refresh()

    return apply


CHANGES = [
    lambda sim: sim.set_pose("prop", (2, 0.3, 0)),
    lambda sim: sim.spawn("crate", {"shape": "box", "size": [0.5] * 3, "static": True, "xyz": [2.6, 1.2, -0.6]}),
    edit("geom_size", lambda sizes: sizes * 0.9),
    edit("light_pos", lambda places: places + 0.3),
    edit("mesh_vert", lambda vertices: vertices * 1.3),
    edit("tex_data", lambda texels: texels // 2),
    lambda sim: sim.sensors["camera"].configure(xyz=[0.3, 0, 0]),
    lambda sim: sim.delete("crate"),
    lambda sim: sim.reset(),
]


@pytest.mark.parametrize("keys", [{}, {"indirect_light": True, "indirect_spacing": 0.5}], ids=["direct", "indirect"])
@pytest.mark.parametrize("settings", [{}, {"n_envs": 2, "randomize": DRAWS}], ids=["plain", "drawn"])
def test_the_picture_after_each_change_is_that_of_a_camera_which_saw_nothing_before(
    studio, monkeypatch, keys, settings
):
    def start(pixels_before_buffers):
        monkeypatch.setattr(illumination, "PIXELS_BEFORE_BUFFERS", pixels_before_buffers)
        return studio(YARD, EVERY_GEOM_ASSETS, 0.2, settings=settings, **keys)

    def look(sim):
        return picture(sim, env=-1).color

    watching, seen = start(5_000), []
    for change in [lambda sim: None, *CHANGES]:
        change(watching)
        first, _, third = (look(watching) for _ in range(3) if watching.step() is not None)
        np.testing.assert_array_equal(third, first)
        seen.append(third)
    assert np.diff(seen[:-1], axis=0).any(axis=(1, 2, 3)).all()
    for count in range(1, len(seen)):
        indirect._GRIDS.clear()
        with start(np.inf) as blind:
            for change in CHANGES[:count]:
                change(blind)
            np.testing.assert_array_equal(look(blind), seen[count], f"after change {count}")

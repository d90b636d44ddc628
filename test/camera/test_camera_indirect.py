"""`indirect_light`, against closed forms and against `pathtrace`."""

import numpy as np
import pytest
from camera_kit import picture, pinhole_rays

from sensor_sim import ConfigError
from sensor_sim.render import indirect

INDIRECT = {"indirect_light": True, "channels": ["color"]}
GLOW = '<material name="glow" rgba=".7 .7 .7 1" emission=".6" specular="0"/>'
ROOM = """
<light type="point" pos="1 0 .5" diffuse=".6 .6 .6" specular="0 0 0" bulbradius="0"/>
<geom type="box" size="2 2 .05" pos="1 0 -1"/><geom type="box" size="2 2 .05" pos="1 0 1"/>
<geom type="box" size=".05 2 1" pos="3 0 0"/><geom type="box" size=".05 2 1" pos="-1 0 0"/>
<geom type="box" size="2 .05 1" pos="1 1.5 0" rgba=".9 .1 .1 1"/>
<geom type="box" size="2 .05 1" pos="1 -1.5 0" rgba=".1 .9 .1 1"/>
<geom type="box" size=".3 .3 .4" pos="2.1 .4 -.6" euler="0 0 25" rgba=".8 .8 .8 1"/>
""".replace('"/><geom', '" rgba=".8 .8 .8 1"/><geom')


@pytest.mark.parametrize("bounces", [0, 1, 4])
def test_light_in_a_glowing_room_adds_up_as_a_geometric_series(studio, bounces):
    color = picture(studio('<geom size="1.5" material="glow"/>', GLOW, 0, bounces=bounces, **INDIRECT)).color
    light = (0.7 * 0.6) ** 2 * sum(0.7 ** (2 * bounce) for bounce in range(bounces + 1))
    np.testing.assert_allclose(color, 255 * np.sqrt(light), atol=1)


def test_a_glowing_ball_lights_a_wall_by_its_form_factor(studio):
    scene = (
        '<geom type="box" size=".1 3 3" pos="2.1 0 0" rgba="1 1 1 1"/><geom size="1.5" pos="-1.7 0 0" material="lamp"/>'
    )
    lamp = '<material name="lamp" rgba="1 1 1 1" emission="1"/>'
    color = picture(studio(scene, lamp, 0, bounces=1, **INDIRECT)).color[..., 0]
    distance = np.linalg.norm(2 * pinhole_rays() + (0, 0, 1.7), axis=2)
    errors = color - 255 * np.sqrt((1.5 / distance) ** 2 * 3.7 / distance)
    assert abs(errors.mean()) < 1.5 and errors.std() < 2


def test_a_room_looks_as_in_pathtrace(studio, caplog):
    def room(outside="", **keys):
        color = picture(studio(ROOM + outside, ambient=0.1, width=40, height=32, fx=25, **keys)).color
        return color.reshape(8, 4, 10, 4, 3).mean(axis=(1, 3))

    traced, bounced = room(renderer="pathtrace", samples=128), room(antialiasing=True, **INDIRECT)
    assert np.abs(bounced - traced).mean() < 3
    assert np.abs(room(renderer="pathtrace", bounces=0) - traced).mean() > 25
    ground = '<geom type="box" size="50 50 .5" pos="0 0 -1.55"/>'
    assert np.abs(room(ground, antialiasing=True, **INDIRECT) - traced).mean() < 5
    assert not caplog.text


def test_a_planet_is_lit_by_its_sky_with_a_warning_that_the_grid_is_coarse(studio, caplog, monkeypatch):
    monkeypatch.setattr("sensor_sim.render.radiosity._MOST_NODES", 10_000)
    planet = '<geom type="box" size="6e6 6e6 6e6" pos="0 0 -6000004" rgba=".8 .8 .8 1"/>'
    np.testing.assert_allclose(picture(studio(planet, ambient=0.5, **INDIRECT)).color[50], 255 * 0.8 * 0.5, atol=1)
    assert "indirect_spacing is widened from 0.25 to" in caplog.text


def test_lights_are_dimmed_together_where_a_pale_room_would_burn_out(studio):
    def room(level):
        return picture(studio(ROOM.replace(".6 .6 .6", f"{level} {level} {level}"), ambient=0, **INDIRECT)).color

    bright, brighter = room(2), room(4)
    np.testing.assert_allclose(brighter, bright, atol=1)
    assert (bright == 255).mean() < 0.1 and bright.mean() > 128


def test_no_light_comes_through_a_thin_wall(studio):
    cell = '<geom type="box" size="1 1 1" rgba="1 1 1 1"/><geom type="plane" size="3 3 1" pos="0 0 -2"/>'
    lit_outside = picture(studio(cell + '<light type="directional" dir="-1 .3 -1"/>', ambient=0, **INDIRECT)).color
    assert not lit_outside[8:-8, 18:-18].any()


@pytest.mark.parametrize(("yaw", "material"), [(30, "matte"), (0, "bumpy")])
def test_the_sky_does_not_light_a_closed_room_whose_walls_are_slanted_or_bumpy(studio, yaw, material):
    assets = """<texture type="skybox" builtin="flat" rgb1="1 1 1" rgb2="1 1 1" width="2" height="2"/>
    <texture name="tilt" type="2d" builtin="flat" rgb1=".8 .5 .9" rgb2=".8 .5 .9" width="2" height="2"/>
    <material name="bumpy" specular="0"><layer role="normal" texture="tilt"/></material>"""
    cell = f'<geom type="box" size="2 2 1" euler="0 0 {yaw}" material="{material}"/>'
    color = picture(studio(cell, assets, 0, fx=30, **INDIRECT)).color
    assert (color > 10).mean() < 0.02  # A little comes in at the corners.


def test_a_moving_thing_is_lit_as_the_surfaces_around_it_and_a_spawn_keeps_the_light(studio, monkeypatch):
    monkeypatch.setattr(indirect, "_GRIDS", type(indirect._GRIDS)())
    sim = studio('<geom size="1.5" material="glow"/>', GLOW, 0, bounces=1, **INDIRECT)
    picture(sim)
    sim.spawn("crate", {"shape": "box", "size": [0.3] * 3, "mass": 1, "xyz": [0.8, 0, 0], "color": [1, 1, 1, 1]})
    np.testing.assert_allclose(picture(sim).color[30, 40], 255 * 0.7 * 0.6, atol=1)
    assert len(indirect._GRIDS) == 1
    sim.world.model.material("glow").emission[:] = 0.3
    sim.refresh()
    np.testing.assert_allclose(picture(sim).color[30, 40], 255 * 0.7 * 0.3, atol=1)


def test_it_repeats_on_any_number_of_threads(studio):
    def room(threads):
        indirect._GRIDS.clear()
        return picture(studio(ROOM, settings={"threads": threads}, indirect_spacing=0.4, **INDIRECT)).color

    np.testing.assert_array_equal(room(1), room(3))


@pytest.mark.parametrize("keys", [{"bounces": 2}, {"indirect_spacing": 1}, {"renderer": "pathtrace", **INDIRECT}])
def test_keys_that_would_do_nothing_are_refused(studio, keys):
    with pytest.raises(ConfigError, match="does nothing"):
        studio(**keys)

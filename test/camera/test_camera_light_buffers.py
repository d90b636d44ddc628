"""Light buffers against traced shadows, which they must equal to the bit."""

import math

import numpy as np
import pytest
from camera_kit import EVERY_GEOM, EVERY_GEOM_ASSETS, RIGID_GEOMS, picture
from scipy.spatial import ConvexHull

from sensor_sim.geometry.rays import scene_geometry
from sensor_sim.render import illumination

LENS = {"width": 200, "height": 150, "fx": 110, "channels": ["color"]}
LIGHTS = {
    "lamp": '<light name="key" type="point" pos="1.5 .2 1.5" diffuse=".5 .5 .5"/>',
    "sun": '<light name="key" type="directional" dir=".5 -.3 -1" diffuse=".5 .5 .5"/>',
    "noon": '<light name="key" type="directional" dir="0 0 -1" diffuse=".5 .5 .5"/>',
    "in a ceiling": """<light name="key" type="point" pos="2 0 2" diffuse=".5 .5 .5"/>
        <geom type="box" size="9 9 .5" pos="0 0 2.5"/>""",
    "in a box": """<light name="key" type="point" pos="1 0 1" diffuse=".5 .5 .5"/><geom type="box" size="6 5 3"/>""",
    "in a dome": '<light name="key" type="point" pos="1 0 1" diffuse=".5 .5 .5"/><geom size="7"/>',
    "under a plane": """<light name="key" type="point" pos="2 0 1.5" diffuse=".5 .5 .5"/>
        <geom type="plane" size=".5 .5 1" pos="2.4 0 .5" euler="180 0 0"/>""",
}
POINTS = np.random.default_rng(0).normal(size=(600, 3))
POINTS = POINTS[ConvexHull(POINTS := POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)).vertices] * (
    0.2,
    0.1,
    0.15,
)
ASSETS = EVERY_GEOM_ASSETS + f'<mesh name="stone" vertex="{" ".join(map(str, POINTS.ravel()))}"/>'
CLUTTER = "".join(
    f'<geom type="{kind}" {shape} pos="{x:.2f} {y:.2f} {z:.2f}" euler="{40 * x:.0f} {50 * y:.0f} 0"/>'
    for (kind, shape), (x, y, z) in zip(
        [("box", 'size=".3 .01 .1"'), ("mesh", 'mesh="wedge"'), ("mesh", 'mesh="stone"')] * 6,
        np.random.default_rng(1).uniform((2, -2, -1.2), (4, 2, 0.5), (18, 3)),
        strict=True,
    )
)
SHELF = '<body name="shelf" pos="2.2 -.6 -.5"><geom type="box" size=".3 .3 .02"/></body>'


@pytest.fixture
def both_ways(studio, monkeypatch):
    """Runs `act(sim)`, which yields pictures, with traced shadows and with buffers, and gives the buffers built."""

    def run(bodies, act=lambda sim: [picture(sim).color], **keys):
        built, build, runs = [], illumination.build_light_buffers, []
        monkeypatch.setattr(
            illumination, "build_light_buffers", lambda *given: built.append(build(*given)) or built[-1]
        )
        for pixels in (math.inf, -math.inf):
            monkeypatch.setattr(illumination, "PIXELS_BEFORE_BUFFERS", pixels)
            assert not built
            runs.append(list(act(sim := studio(bodies, ASSETS, 0.2, **LENS | keys))))
        for traced, buffered in zip(*runs, strict=True):
            np.testing.assert_array_equal(buffered, traced)
        return sim, runs[0], built

    return run


@pytest.mark.parametrize("light", LIGHTS)
def test_buffered_shadows_are_the_traced_ones(both_ways, light):
    assert len(both_ways(RIGID_GEOMS + CLUTTER + LIGHTS[light])[2]) == 1


@pytest.mark.parametrize("light", ["lamp", "sun"])
def test_the_buffer_and_not_a_ray_finds_the_shadow_of_a_shelf(both_ways, light):
    floor = '<geom type="plane" size="0 0 1" pos="0 0 -1.2"/>'
    sim, (shaded,), (buffers,) = both_ways(floor + SHELF + LIGHTS[light])
    buffers.starts[:] = 0
    sim.step()
    assert (picture(sim).color > shaded).all(axis=2).sum() > 100


def test_copies_of_a_mesh_cast_shadows(both_ways, monkeypatch):
    monkeypatch.setattr(scene_geometry, "FEWEST_COPIES", 2)
    monkeypatch.setattr(scene_geometry, "FEWEST_SAVED_TRIANGLES", 1)
    both_ways(RIGID_GEOMS + CLUTTER + LIGHTS["lamp"])


def test_far_from_the_origin(both_ways):
    def act(sim):
        sim.set_pose("rig", (3000, -2000, 100))
        return [picture(sim).color]

    assert (
        both_ways(f'<frame pos="3000 -2000 100">{RIGID_GEOMS}{CLUTTER}{LIGHTS["lamp"]}</frame>', act)[1][0].std() > 20
    )


def test_a_flex_still_casts_its_shadow(both_ways):
    both_ways(EVERY_GEOM + LIGHTS["lamp"])


def test_shadows_follow_every_change_of_the_world(both_ways):
    def act(sim):
        yield picture(sim).color
        sim.set_pose("prop", (2, 0.3, 0))
        yield picture(sim).color
        sim.set_pose("torch", (2, 1, 0.8))
        yield picture(sim).color
        sim.spawn("crate", {"shape": "box", "size": [0.3, 0.3, 0.3], "static": True, "xyz": [2, 0.8, -0.4]})
        yield picture(sim).color
        sim.delete("crate")
        yield picture(sim).color
        sim.world.model.body("shelf").pos[1] += 0.4
        sim.refresh()
        yield picture(sim).color
        sim.world.model.light("key").pos[0] += 0.5
        sim.refresh()
        yield picture(sim).color

    torch = '<body name="torch" mocap="true" pos="1 1 1"><light type="point" diffuse=".2 .2 .2"/></body>'
    pictures = both_ways(RIGID_GEOMS + SHELF + LIGHTS["lamp"] + torch, act)[1]
    assert np.diff(pictures, axis=0).any(axis=(1, 2, 3)).all()


def test_a_shadow_moves_under_a_rolling_shutter(both_ways):
    def act(sim):
        sim.set_velocity("cart", (0, 60, 0), (30, 0, 0))
        return [sim.step(12)[0].data.color[0].numpy()]

    both_ways(RIGID_GEOMS + LIGHTS["lamp"], act, readout_time=0.02)


def test_each_camera_and_environment_has_its_own_shadows(both_ways):
    def act(sim):
        for _ in range(2):
            yield from (picture(sim, name, env).color for name in ("camera", "other") for env in range(2))
            sim.reset()

    other = {"type": "camera", "link": "rig", "ignore_links": ["shelf"], **LENS}
    settings = {"n_envs": 2, "randomize": {"lights.key.xyz": {"low": [1, -1, 1], "high": [2, 1, 2]}}}
    pictures = both_ways(RIGID_GEOMS + SHELF + LIGHTS["lamp"], act, others={"other": other}, settings=settings)[1]
    assert len({each.tobytes() for each in pictures}) == 8

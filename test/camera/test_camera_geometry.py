"""Depth, normals and segmentation, against closed forms and MuJoCo's own rays."""

import mujoco
import numpy as np
import pytest
from camera_kit import (
    ALL_CHANNELS,
    BALL,
    EVERY_GEOM,
    EVERY_GEOM_ASSETS,
    OPTICAL_AXES,
    RIGID_GEOMS,
    WALL,
    centroid,
    each_renderer,
    picture,
    pinhole_rays,
)


@each_renderer
def test_depth_is_z_and_normals_are_those_of_a_ball_before_a_wall(studio, renderer):
    data, rays = picture(studio(WALL + BALL, channels=ALL_CHANNELS, renderer=renderer)), pinhole_rays()
    squares = np.square(rays).sum(axis=2)
    discriminant = 2**2 - squares * (2**2 - 0.25**2)
    depth = np.where(discriminant > 0, (2 - np.sqrt(discriminant.clip(0))) / squares, 4)
    points = depth[..., None] * rays
    normals = np.where(depth[..., None] < 4, (points - (0, 0, 2)) / 0.25, (0, 0, -1))
    np.testing.assert_allclose(data.depth, depth, atol=1e-5)
    np.testing.assert_allclose(data.points, points, atol=1e-5)
    np.testing.assert_allclose(data.normals, normals, atol=1e-4)
    np.testing.assert_allclose(data.color[[0, 30], [0, 40]], [(204, 102, 51), (255, 255, 255)], atol=40)


@each_renderer
@pytest.mark.parametrize("scene", [EVERY_GEOM, RIGID_GEOMS], ids=["engine", "culled"])
def test_every_geom_type_and_a_flex_are_where_mujoco_has_them(studio, renderer, scene):
    keys = {"channels": ["color", "depth", "segmentation"], "segmentation_level": "geom", "renderer": renderer}
    sim = studio(scene, EVERY_GEOM_ASSETS, **keys)
    data, model = picture(sim), sim.world.model
    state, found = mujoco.MjData(model), np.zeros(1, np.int32)
    mujoco.mj_forward(model, state)
    expected = []
    for ray in pinhole_rays().reshape(-1, 3) @ OPTICAL_AXES:
        unit = ray / np.linalg.norm(ray)
        solid = mujoco.mj_ray(model, state, np.zeros(3), unit, None, True, model.body("rig").id, found)
        cloth = model.nflex and mujoco.mj_rayFlex(model, state, 0, False, False, True, False, 0, np.zeros(3), unit)
        hits = [(cloth, "cloth"), (solid, model.geom(max(0, found[0])).name), (np.inf, "background")]
        distance, name = min(hit for hit in hits if hit[0] > 0)
        expected.append((distance * unit[0], name))
    depths, names = zip(*expected, strict=True)
    table = np.array(sim.sensors["camera"].model.label_names("camera"))
    np.testing.assert_allclose(data.depth.ravel(), depths, atol=1e-4)
    assert table[data.segmentation.ravel()].tolist() == list(names)
    assert set(names) == set(table) - {"housing"}


def test_a_point_appears_where_the_calibration_projects_it(studio):
    lens = {"width": 160, "height": 120, "fx": 150, "fy": 140, "cx": 70.3, "cy": 64.8}
    dot = '<geom size=".04" pos="2 -.3 .2" rgba="1 1 1 1"/>'
    seen = centroid(picture(studio(dot, antialiasing=True, **lens)).color[..., 0])
    assert seen == pytest.approx((70.3 + 150 * 0.3 / 2, 64.8 - 140 * 0.2 / 2), abs=0.1)


def test_too_near_is_minus_infinity_and_colour_sees_past_it(studio):
    data = picture(studio(WALL + BALL, near=2.5, far=4.1))
    assert (data.depth[30, 40], data.color[30, 40].tolist()) == (-np.inf, [204, 102, 51])
    assert data.depth[0, 0] == pytest.approx(4), "`far` limits depth, not range"
    assert np.isposinf(picture(studio(far=3.9)).depth).all()


def test_look_at_centres_its_point_with_the_horizon_level(studio):
    floor = '<geom type="plane" size="0 0 1" pos="0 0 -1" rgba="0 0 0 1"/>'
    data = picture(studio(BALL + floor, link="world", xyz=[1, 2, 1], look_at=[2, 0, 0], channels=ALL_CHANNELS))
    assert centroid(data.color[..., 0] * (data.color[..., 1] > 0)) == pytest.approx((39.5, 29.5), abs=0.01)
    np.testing.assert_allclose(data.depth[-1], data.depth[-1, 0], rtol=1e-5)


def test_points_and_normals_in_the_world_use_the_pose_at_capture(studio):
    sim = studio(channels=["points", "normals"], points_frame="world", normals_frame="world", delay=0.05)
    sim.set_velocity("rig", (2, 1, 0), (0, 1, 2))
    data = sim.step(42)[1].data.numpy()
    np.testing.assert_allclose(data.points[..., 0], 4, atol=1e-5)
    np.testing.assert_allclose(data.normals[0].reshape(-1, 3), [(-1, 0, 0)] * 4800, atol=1e-5)


def test_segmentation_levels_and_ignored_links(studio):
    def seen(**keys):
        sim = studio(EVERY_GEOM, EVERY_GEOM_ASSETS, channels="segmentation", **keys)
        names = sim.sensors["camera"].model.label_names("camera")
        return {names[label] for label in np.unique(picture(sim).segmentation)} - {"background", "cloth"}

    assert seen() == {"world", "cart", "tray", "prop"}
    assert seen(segmentation_level="robot") == {"world", "cart", "prop"}
    assert seen(ignore_links=["tray", "prop"]) == {"world", "cart"}


def test_only_visual_geoms_are_seen_unless_a_link_has_none(studio):
    shown = '<body pos="2 1 0"><geom size=".2" group="2"/><geom size=".4" group="3"/></body>'
    bare = '<body pos="2 -1 0"><geom size=".2" group="3"/></body>'
    depth = picture(studio(shown + bare)).depth
    assert depth.min() == pytest.approx(1.8, abs=0.005)
    np.testing.assert_allclose(depth, depth[:, ::-1], atol=1e-5)


def test_the_portable_engine_gives_embrees_picture(studio, monkeypatch):
    pytest.importorskip("embreex")
    expected = picture(studio(EVERY_GEOM, EVERY_GEOM_ASSETS, 0.3))
    monkeypatch.setattr("sensor_sim.geometry.rays.scene_geometry.default_engine", lambda: "numba")
    actual = picture(studio(EVERY_GEOM, EVERY_GEOM_ASSETS, 0.3))
    np.testing.assert_allclose(actual.depth, expected.depth, atol=1e-4)
    assert np.isclose(actual.color, expected.color, atol=2).mean() > 0.999

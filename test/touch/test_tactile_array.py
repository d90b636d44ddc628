"""The solver's force, spread over taxels, against statics."""

import numpy as np
import pytest
import trimesh
from touch_kit import GRAVITY, PAD, field, grid_positions, mesh_asset, on_pad, resting, sent

from sensor_sim import ConfigError

CUBE = '<geom type="box" size=".016 .016 .016" mass=".5"/>'
BALL = '<geom type="sphere" size=".05" mass=".5"/>'
WEIGHT = 0.5 * GRAVITY


def settled(simulate, model, steps=400, **sensors):
    simulation = simulate(model, {name: options | {"rate": 10} for name, options in sensors.items()})
    simulation.step(steps)
    return simulation


def centre_of_pressure(force, positions):
    return np.average(positions.reshape(-1, 3), axis=0, weights=force[..., 2].ravel())


@pytest.mark.parametrize("shape, height", [(CUBE, 0.016), (BALL, 0.05)], ids=["cube", "ball"])
def test_any_grid_keeps_the_total_and_the_centre_of_pressure(simulate, shape, height):
    sides = (1, 2, 3, 7, 16, 64)
    pads = {f"pad{side}": on_pad("tactile_array", side, spacing=0.08 / side) for side in sides}
    simulation = settled(simulate, resting(shape, f".011 -.006 {height}"), **pads)
    for side in sides:
        force, torque = (field(simulation, f"pad{side}", name) for name in ("force", "torque"))
        np.testing.assert_allclose(force.sum(axis=(0, 1)), (0, 0, -WEIGHT), atol=2e-3)
        np.testing.assert_allclose(torque.sum(axis=(0, 1)), np.cross((0.011, -0.006, 0), (0, 0, -WEIGHT)), atol=1e-4)
        assert (force[..., 2] <= 0).all()
        if side > 1:
            centre = centre_of_pressure(force, grid_positions(side, 0.08 / side))
            np.testing.assert_allclose(centre, (0.011, -0.006, 0), atol=1e-4)


@pytest.mark.parametrize("shape", [CUBE, '<geom type="mesh" mesh="shape" mass=".5"/>'], ids=["box", "mesh"])
def test_a_flat_face_loads_its_whole_area_evenly(simulate, shape):
    model = resting(shape, ".008 0 .016", asset=mesh_asset(trimesh.creation.box([0.032] * 3)))
    force = field(settled(simulate, model, skin=on_pad("tactile_array", 16)), "skin", "force")
    expected = np.zeros((16, 16))
    expected[4:12, 6:14] = -WEIGHT / 64
    np.testing.assert_allclose(force[..., 2], expected, rtol=0.02)


def test_a_sphere_loads_a_disc_that_peaks_in_its_middle(simulate):
    simulation = settled(simulate, resting(BALL, "0 0 .05"), skin=on_pad("tactile_array", 41, spacing=0.001))
    pressure, radii = -field(simulation, "skin", "force")[..., 2], np.linalg.norm(grid_positions(41, 0.001), axis=-1)
    sunk = 0.001 + 0.05 - float(simulation.link_state("object")[0, 2])
    profile = np.maximum(sunk - (0.05 - np.sqrt(0.05**2 - radii**2)), 0)
    assert 300 < (profile > 0).sum() < 600
    np.testing.assert_allclose(pressure, WEIGHT * profile / profile.sum(), atol=2e-4)


def test_a_load_off_the_middle_of_a_face_tilts_the_pressure(simulate):
    lopsided = CUBE + '<geom size=".002" pos=".01 0 0" mass=".5" contype="0" conaffinity="0"/>'
    force = field(settled(simulate, resting(lopsided, "0 0 .016"), skin=on_pad("tactile_array", 16)), "skin", "force")
    np.testing.assert_allclose(centre_of_pressure(force, grid_positions(16)), (0.005, 0, 0), atol=1e-4)
    assert (np.diff(force[8, 4:12, 2]) < 0).all()


def test_forces_are_in_the_frame_of_the_mount_and_other_faces_are_not_felt(simulate):
    model = resting(CUBE, "0 0 .016", option='gravity="2 0 -9.81" cone="elliptic" impratio="50"')
    turned = on_pad("tactile_array", 16, rpy=[0, 0, np.pi / 2])
    underside = on_pad("tactile_array", 16, xyz=[0, 0, -0.02], rpy=[np.pi, 0, 0])
    blind = on_pad("tactile_array", 16, exclude_links=["object"])
    simulation = settled(simulate, model, turned=turned, underside=underside, blind=blind)
    np.testing.assert_allclose(field(simulation, "turned", "force").sum(axis=(0, 1)), (0, -1, -WEIGHT), atol=5e-3)
    assert not field(simulation, "underside", "force").any() and not field(simulation, "blind", "force").any()


def test_a_pad_needs_a_colliding_geom_that_is_rigid_with_it(simulate):
    simulation = settled(simulate, resting(CUBE, "0 0 .016"), skin=on_pad("tactile_array", 16, link="world"))
    assert field(simulation, "skin", "force")[..., 2].sum() == pytest.approx(-WEIGHT, rel=1e-3)
    ghost = resting(CUBE.replace("/>", ' contype="0" conaffinity="0"/>'), "0 0 .016")
    with pytest.raises(ConfigError, match=r"skin\.link: 'object' has no colliding geom"):
        simulate(ghost, {"skin": on_pad("tactile_array", link="object")})


def test_two_pads_on_one_geom_feel_only_what_lies_on_each(simulate):
    left, right = (on_pad("tactile_array", 8, xyz=[x, 0, 0]) for x in (-0.02, 0.02))
    simulation = settled(simulate, resting(BALL, ".02 0 .05"), left=left, right=right)
    assert not field(simulation, "left", "force").any()
    assert field(simulation, "right", "force")[..., 2].sum() == pytest.approx(-WEIGHT, rel=1e-3)


@pytest.mark.parametrize("cone", ["elliptic", "pyramidal"])
@pytest.mark.parametrize("pull, slips", [(0.2, False), (0.45, True)])
def test_the_slip_flag_follows_the_friction_cone(simulate, cone, pull, slips):
    tile, pad = '<geom type="box" size=".016 .016 .002" friction=".4"/>', PAD.replace("/>", ' friction=".4"/>')
    model = resting(tile, "0 0 .002", pad, f'gravity="{pull * GRAVITY} 0 -{GRAVITY}" cone="{cone}"')
    simulation = settled(simulate, model, 50, skin=on_pad("tactile_array", 16))
    is_loaded = field(simulation, "skin", "force")[..., 2] < 0
    assert is_loaded.any() and (simulation.link_state("object")[0, 7] > 0.02) == slips
    np.testing.assert_array_equal(field(simulation, "skin", "slipping"), is_loaded & slips)


def test_a_curved_fingertip_is_loaded_around_the_touched_point(simulate):
    z, turn = np.linspace(1, 0, 200), np.arange(200) * np.pi * (3 - np.sqrt(5))
    normals = np.column_stack([np.sqrt(1 - z * z) * np.cos(turn), np.sqrt(1 - z * z) * np.sin(turn), z])
    toward = np.array([np.sin(0.6), 0, np.cos(0.6)])
    model = f"""<mujoco><option gravity="{" ".join(map(str, -GRAVITY * toward))}"/><worldbody>
      <body name="pad"><geom size=".012"/></body>
      <body pos="{" ".join(map(str, 0.028 * toward))}" zaxis="{" ".join(map(str, toward))}">
        <joint type="slide"/>{CUBE}</body></worldbody></mujoco>"""
    tip = on_pad("tactile_array", probes=0.012 * normals, probe_local_normal=normals)
    force = field(settled(simulate, model, tip=tip), "tip", "force")
    assert force.shape == (1, 200, 3)
    np.testing.assert_allclose(force[0].sum(axis=0), -WEIGHT * toward, atol=2e-3)
    is_loaded = force[0].any(axis=1)
    assert is_loaded.sum() > 10 and (normals[is_loaded] @ toward > 0.85).all()


def test_the_messages_hold_the_taxels_their_sum_and_their_picture(simulate):
    keys = {"rows": 4, "columns": 6, "spacing": [0.01, 0.012], "publish_wrench": True, "publish_heatmap": True}
    simulation = simulate(resting(BALL, ".015 -.006 .05"), {"skin": on_pad("tactile_array", **keys)})
    found = sent(simulation, simulation.step(300)[-1])
    taxels, wrench, picture = found["skin/taxels"], found["skin/wrench"].wrench, found["skin/heatmap"]
    assert (taxels.rows, taxels.columns, taxels.header.frame_id, len(taxels.slipping)) == (4, 6, "skin", 24)
    touched = taxels.forces[2::3].argmin()
    assert touched == 1 * 6 + 4
    np.testing.assert_allclose(taxels.positions.reshape(-1, 3)[touched], (0.015, -0.006, 0), atol=1e-7)
    np.testing.assert_array_equal(taxels.normals.reshape(-1, 3), [(0, 0, 1)] * 24)
    assert (wrench.force.z, wrench.torque.y) == pytest.approx((-WEIGHT, 0.015 * WEIGHT), rel=1e-3)
    assert (picture.height, picture.width, picture.encoding) == (4, 6, "rgb8")
    assert picture.data.reshape(24, 3).sum(axis=1).argmax() == touched


def test_a_heat_map_is_dark_while_it_shows_only_noise(simulate):
    pad = on_pad("tactile_array", 16, noise=0.002, publish_heatmap=True)
    simulation = simulate(resting(BALL, "0 0 .06"), {"skin": pad})
    untouched, pressed = (sent(simulation, simulation.step(n)[-1])["skin/heatmap"].data for n in (5, 300))
    assert untouched.max() < 100 and pressed.max() > 240

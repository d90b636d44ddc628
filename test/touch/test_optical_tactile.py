"""The gel's height map, picture and markers, against the geometry of what presses it."""

import numpy as np
import pytest
import trimesh
from scipy import ndimage
from touch_kit import captured, field, floating, mesh_asset, move, on_pad, sent

from sensor_sim.sensors.touch.gel_image import blurred

BEAD = '<geom size=".004"/>'
PITCH = 0.02 / 320
X, Y = np.meshgrid((np.arange(320) - 159.5) * PITCH, (np.arange(240) - 119.5) * PITCH)


def gel(**keys):
    return on_pad("optical_tactile", **keys)


def dots(image, bare):
    """The centres of the markers in the gel's frame, from how much they darken the picture."""
    cover = 1 - image.sum(axis=-1) / bare.sum(axis=-1)
    labels, count = ndimage.label(cover > 0)
    centres = np.array(ndimage.center_of_mass(cover, labels, range(1, count + 1)))
    return (centres[:, ::-1] - (159.5, 119.5)) * PITCH


def test_the_height_map_is_the_cap_of_a_bead_down_to_the_gels_depth(simulate):
    sensors = {"sharp": gel(smoothing=0), "thin": gel(smoothing=0, max_depth=0.0005), "soft": gel()}
    simulation = simulate(floating(BEAD, ".003 -.002 .003"), sensors)
    cap = np.maximum(np.sqrt(np.maximum(0.004**2 - (X - 0.003) ** 2 - (Y + 0.002) ** 2, 0)) - 0.003, 0)
    np.testing.assert_allclose(captured(simulation, "sharp", "height_map"), cap, atol=1e-9)
    np.testing.assert_allclose(captured(simulation, "thin", "height_map"), np.minimum(cap, 0.0005), atol=1e-9)
    soft = captured(simulation, "soft", "height_map")
    assert soft.max() == pytest.approx(0.001, rel=0.01) and (soft > 1e-6).sum() > 1.3 * (cap > 1e-6).sum()
    assert np.abs(np.diff(soft, 2)).max() < 0.3 * np.abs(np.diff(cap, 2)).max()


def test_a_concave_mesh_leaves_its_ring(simulate):
    ring = mesh_asset(trimesh.creation.torus(0.005, 0.0015, major_sections=96, minor_sections=48))
    simulation = simulate(
        floating('<geom type="mesh" mesh="shape"/>', "0 0 .001", asset=ring), {"gel": gel(smoothing=0)}
    )
    expected = np.maximum(np.sqrt(np.maximum(0.0015**2 - (np.hypot(X, Y) - 0.005) ** 2, 0)) - 0.001, 0)
    np.testing.assert_allclose(captured(simulation, "gel", "height_map"), expected, atol=1e-5)


def test_each_light_brightens_the_slope_that_faces_it(simulate):
    simulation = simulate(floating(BEAD, "0 0 .1"), {"gel": gel(marker_radius=0, light_colors=100 * np.eye(3))})
    untouched = captured(simulation, "gel", "color").astype(int)
    np.testing.assert_allclose(untouched[120, 160], 100, atol=1)
    simulation.set_pose("object", (0, 0, 0.003))
    change = captured(simulation, "gel", "color") - untouched
    assert not change[np.hypot(X, Y) > 0.005].any()
    directions = [np.arctan2((change[..., c] * Y).sum(), (change[..., c] * X).sum()) for c in range(3)]
    np.testing.assert_allclose(np.degrees(directions) % 360, [90, 210, 330], atol=1)


def test_the_dots_in_the_picture_move_by_the_reported_displacements(simulate):
    simulation = simulate(floating(BEAD, "0 0 .003"), {"gel": gel(), "bare": gel(marker_radius=0)})
    move(simulation, (0.002, -0.001, 0), 100)
    message = sent(simulation, move(simulation, (0, 0, 0), 17)[0])["gel/displacements"]
    positions, moved = (values.reshape(63, 3)[:, :2] for values in (message.positions, message.displacements))
    np.testing.assert_allclose(moved[31], (0.0004, -0.0002), rtol=0.25)
    found = dots(*(field(simulation, name, "color") for name in ("gel", "bare")))
    misses = np.linalg.norm(found[:, None] - (positions + moved), axis=-1).min(axis=0)
    assert len(found) == 63 and misses.max() < 0.2 * PITCH


@pytest.mark.parametrize(
    "preset, size, rate, has_dots",
    [("gelsight_mini", (0.0186, 0.0143), 25, True), ("digit", (0.019, 0.016), 60, False)],
)
def test_a_preset_sees_its_devices_area(simulate, preset, size, rate, has_dots):
    simulation = simulate(floating(BEAD, ".004 .003 .003"), {"gel": {"preset": preset, "link": "pad"}})
    samples = simulation.step(99)
    color, heights = (sent(simulation, samples[-1])[f"gel/{name}/image_raw"] for name in ("color", "height_map"))
    assert len(samples) == rate / 5 and (color.width, color.height, color.encoding) == (320, 240, "rgb8")
    assert (color.data.reshape(-1, 3).max(axis=1) < 40).any() == has_dots
    row, column = ndimage.center_of_mass(heights.data.view(np.float32).reshape(240, 320))
    assert (column - 159.5, row - 119.5) == pytest.approx(np.divide((0.004 * 320, 0.003 * 240), size), abs=0.1)


@pytest.mark.parametrize("sigmas", [(0, 0.1), (1.5, 4), (30, 2)])
def test_the_blur_is_scipys(sigmas):
    image = np.random.default_rng(0).random((13, 37), np.float32)
    expected = ndimage.gaussian_filter(image, sigmas, mode="nearest", truncate=3)
    np.testing.assert_allclose(blurred(image, np.array(sigmas), 3), expected, rtol=2e-6)

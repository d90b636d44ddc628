"""The gel's height map, picture and markers, against the geometry of what presses it."""

import numpy as np
import pytest
import trimesh
from PIL import ExifTags, Image
from scipy import ndimage
from touch_kit import captured, field, floating, mesh_asset, move, on_pad, sent

from sensor_sim import ConfigError
from sensor_sim.sensors.touch.gel_image import blurred

BEAD = '<geom size=".004"/>'
PITCH = 0.02 / 320
X, Y = np.meshgrid((np.arange(320) - 159.5) * PITCH, (np.arange(240) - 119.5) * PITCH)
# Measured in gs_sdk's and TACTO's images: the mean of all, and of the top, left, middle, right and bottom ninths.
RECORDED = {
    "gelsight_mini": [(83, 96, 110), (65, 108, 129), (98, 98, 123), (135, 110, 142), (87, 94, 114), (111, 97, 99)],
    "digit": [(99, 105, 99), (137, 120, 119), (153, 93, 111), (133, 122, 102), (64, 122, 74), (70, 92, 98)],
}
# Measured in gs_sdk's: a ball's factor on each channel, 22 pixels above, right of, below and left of its middle.
AROUND_BALL = [(1.76, 0.98, 0.68), (1.11, 1.46, 1.13), (0.46, 1.09, 1.46), (1.31, 0.63, 1.05)]


def gel(**keys):
    return on_pad("optical_tactile", **keys)


def bare(preset, **keys):
    return {"preset": preset, "link": "pad", "marker_radius": 0, "color": {"noise": 0}, **keys}


def dots(image, plain):
    """The centres of the markers in the gel's frame, from how much they darken the picture."""
    cover = 1 - image.sum(axis=-1) / plain.sum(axis=-1)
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
    "preset, size, sides, rate, has_dots",
    [("gelsight_mini", (0.0186, 0.0143), (320, 240), 25, True), ("digit", (0.016, 0.019), (240, 320), 60, False)],
)
def test_a_preset_sees_its_devices_area(simulate, preset, size, sides, rate, has_dots):
    simulation = simulate(floating(BEAD, ".004 .003 .003"), {"gel": {"preset": preset, "link": "pad"}})
    samples = simulation.step(99)
    color, heights = (sent(simulation, samples[-1])[f"gel/{name}/image_raw"] for name in ("color", "height_map"))
    assert len(samples) == rate / 5 and (color.width, color.height, color.encoding) == (*sides, "rgb8")
    assert (color.data.reshape(-1, 3).max(axis=1) < 40).any() == has_dots
    row, column = ndimage.center_of_mass(heights.data.view(np.float32).reshape(sides[::-1]))
    assert (column + 0.5, row + 0.5) == pytest.approx((0.5 + np.divide((0.004, 0.003), size)) * sides, abs=0.1)


@pytest.mark.parametrize("preset", RECORDED)
def test_an_untouched_preset_has_the_colours_of_its_recording(simulate, preset):
    color = captured(simulate(floating(BEAD, "0 0 .1"), {"gel": bare(preset)}), "gel", "color")
    mean, *regions = RECORDED[preset]
    np.testing.assert_allclose(color.mean(axis=(0, 1)), mean, atol=1.5)
    thirds = [np.array_split(band, 3, axis=1) for band in np.array_split(color, 3)]
    found = [thirds[row][column].mean(axis=(0, 1)) for row, column in ((0, 1), (1, 0), (1, 1), (1, 2), (2, 1))]
    np.testing.assert_allclose(found, regions, atol=6)


@pytest.mark.parametrize("keys", [{"width": 320, "height": 240}, {"gel_size": [0.019, 0.016]}])
def test_a_digit_that_is_given_its_sides_the_other_way_is_turned_and_not_stretched(simulate, keys):
    dotted = {"marker_radius": 0.0003}
    sensors = {"upright": bare("digit", **dotted), "turned": bare("digit", rpy=[0, 0, -np.pi / 2], **dotted, **keys)}
    simulation = simulate(floating(BEAD, ".004 .003 .0035"), sensors)
    upright, turned = (captured(simulation, name, "color") for name in sensors)
    assert captured(simulation, "turned", "height_map").max() > 0.0004
    np.testing.assert_allclose(turned * 1.0, np.rot90(upright, -1), atol=2)


def test_a_users_own_lights_make_the_picture_of_a_preset(simulate):
    simulation = simulate(floating(BEAD, "0 0 .1"), {"gel": bare("digit", light_colors=[50, 10, 0] * 3)})
    np.testing.assert_allclose(captured(simulation, "gel", "color")[160, 120], (150, 30, 0), atol=1)


def test_a_ball_in_the_mini_changes_the_colours_as_in_its_recording(simulate):
    simulation = simulate(floating('<geom size=".003175"/>', "0 0 .1"), {"gel": bare("gelsight_mini")})
    untouched = captured(simulation, "gel", "color").astype(float)
    simulation.set_pose("object", (0.00177, 0.00104, 0.00234))
    factors = captured(simulation, "gel", "color") / untouched
    around = [factors[137 + down, 190 + right] for down, right in ((-22, 0), (0, 22), (22, 0), (0, -22))]
    np.testing.assert_allclose(around, AROUND_BALL, atol=0.2)


def test_lights_stand_where_they_are_put_and_shade_a_ramp_by_lamberts_law(simulate):
    lights = {"light_directions_deg": [0, 90, 180], "light_elevation_deg": 20, "light_colors": 100 * np.eye(3)}
    keys = gel(marker_radius=0, smoothing=0, light_contrast=0.6, press_brightening=0.3, **lights)
    ramp = f'<geom type="box" size=".004 .004 .002" euler="0 -10 0" pos="0 0 {0.002 / np.cos(np.radians(10))}"/>'
    color = captured(simulate(floating(ramp, "0 0 -.0005"), {"gel": keys}), "gel", "color")
    # The skin's normal leans 10° toward +x, so the lights meet it at 30°, at about 20°, and at 10°.
    sines = np.sin(np.radians([30, 20, 10])) * (1, np.cos(np.radians(10)), 1)
    expected = 100 * (0.4 + 0.6 * sines / np.sin(np.radians(20))) * (1 + 0.3 / 2)
    np.testing.assert_allclose(color[119:121, 159:161].mean(axis=(0, 1)), expected, atol=1)


def test_a_users_photograph_is_the_untouched_gel_and_a_press_shades_it(simulate, tmp_path):
    photograph = np.random.default_rng(0).integers(0, 120, (240, 320, 3), np.uint8)
    Image.fromarray(photograph).save(path := tmp_path / "my gel.png")
    sensors = {"own": bare("gelsight_mini", background_image=str(path)), "usual": bare("gelsight_mini")}
    simulation = simulate(floating(BEAD, "0 0 .1"), sensors)
    assert np.array_equal(captured(simulation, "own", "color"), photograph)
    untouched = captured(simulation, "usual", "color").astype(float)
    simulation.set_pose("object", (0, 0, 0.0037))
    own, usual = (captured(simulation, name, "color") for name in sensors)
    assert np.abs(usual / untouched - 1).max() > 0.3
    np.testing.assert_allclose(own[usual < 255], (photograph * (usual / untouched))[usual < 255], atol=3)


@pytest.mark.parametrize(("name", "mode"), [("a.jpg", "RGB"), ("a.png", "RGBA"), ("a.png", "P"), ("a.bmp", "RGB")])
def test_a_photograph_may_be_larger_of_any_kind_and_turned_by_its_tag(simulate, tmp_path, name, mode):
    upright = Image.new("RGB", (640, 480), (204, 102, 51))
    upright.paste((0, 51, 255), (0, 0, 320, 240))
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    stored = upright.transpose(Image.Transpose.ROTATE_90) if name == "a.jpg" else upright
    stored.convert(mode).save(tmp_path / name, **({"exif": tags} if name == "a.jpg" else {}))
    keys = gel(marker_radius=0, background_image=str(tmp_path / name), light_colors=[100, 0, 0] * 3)
    color = captured(simulate(floating(BEAD, "0 0 .1"), {"gel": keys}), "gel", "color")
    np.testing.assert_allclose(color[[60, 60, 180], [80, 240, 80]], [(0, 51, 255), *[(204, 102, 51)] * 2], atol=2)


def test_a_background_that_cannot_serve_is_refused_with_the_cause(simulate, tmp_path):
    Image.new("RGB", (240, 320)).save(tmp_path / "upright.png")
    Image.new("I;16", (320, 240)).save(tmp_path / "deep.png")
    (tmp_path / "text.png").write_text("not an image")
    (tmp_path / "cut.png").write_bytes((tmp_path / "upright.png").read_bytes()[:60])
    causes = {
        "upright": "240 wide and 320 high",
        "deep": "8 bits",
        "text": "no image",
        "cut": "no image",
        "no": "no.png",
    }
    for name, words in causes.items():
        with pytest.raises(ConfigError, match=f"sensors.gel.background_image.*{words}"):
            simulate(floating(BEAD, "0 0 .1"), {"gel": gel(background_image=str(tmp_path / f"{name}.png"))})
    for glows, words in (([1, 2, 3], "each glow takes 7"), ([0, 0, 0, 1, 9, 9, 9], "above 0")):
        with pytest.raises(ConfigError, match=words):
            simulate(floating(BEAD, "0 0 .1"), {"gel": gel(background_glows=glows)})


@pytest.mark.parametrize("sigmas", [(0, 0.1), (1.5, 4), (30, 2)])
def test_the_blur_is_scipys(sigmas):
    image = np.random.default_rng(0).random((13, 37), np.float32)
    expected = ndimage.gaussian_filter(image, sigmas, mode="nearest", truncate=3)
    np.testing.assert_allclose(blurred(image, np.array(sigmas), 3), expected, rtol=2e-6)

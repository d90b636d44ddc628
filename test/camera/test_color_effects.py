"""What happens to a colour image after it is drawn: fog, vignetting, auto-exposure and denoising."""

import platform
import sys

import numpy as np
import pytest
from camera_kit import BALL, EVERY_GEOM_ASSETS, RIGID_GEOMS, WALL, each_renderer, picture, pinhole_rays

from sensor_sim import ConfigError

FOG = {"world": {"weather": {"visibility": 10}}}
ORANGE = np.array([204, 102, 51])
SLANTS = np.linalg.norm(pinhole_rays(), axis=2)[..., None]
# The camera faces a wall of level 51, and has one of level 204 behind it.
TWO_WALLS = WALL.replace(".8 .4 .2", ".2 .2 .2") + '<geom type="box" size=".5 40 40" pos="-4.5 0 0" rgba=".8 .8 .8 1"/>'
ABOUT_FACE = (0, 0, 0), (0, 0, 1, 0)
AUTOMATIC = {"rate": 50, "channels": "color", "color": {"auto_exposure": True, "target_level": 50, "exposure_lag": 0.1}}
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="Open Image Denoise has no wheel here")


def in_fog(levels, ranges, glow=204):
    clear = 0.05 ** (ranges / 10)
    return np.sqrt(clear * np.square(levels) + (1 - clear) * np.square(glow))


@each_renderer
@pytest.mark.parametrize("keys", [{}, {"channels": "color"}, {"depth": {"width": 20, "height": 10, "xyz": [1, 0, 0]}}])
def test_fog_follows_koschmieders_law(studio, renderer, keys):
    clear = picture(studio(renderer=renderer, **keys), truth=True)
    foggy = picture(studio(renderer=renderer, settings=FOG, **keys), truth=True)
    np.testing.assert_allclose(foggy.color, in_fog(clear.color * 1.0, 4 * SLANTS), atol=0.6)
    assert "channels" in keys or np.array_equal(foggy.depth, clear.depth)


@pytest.mark.parametrize(
    ("encoding", "glow"), [("rgb8", [255, 102, 0]), ("bgr8", [0, 102, 255]), ("mono8", 0.299 * 255 + 0.587 * 102)]
)
def test_the_sky_has_the_fogs_colour_and_what_is_near_keeps_its_own(studio, encoding, glow):
    color = picture(studio(BALL, settings=FOG, color={"fog_color": [1, 0.4, 0], "encoding": encoding})).color
    np.testing.assert_allclose(color[0, 0], glow, atol=0.5)
    np.testing.assert_allclose(color[30, 40], in_fog(255, 1.75, glow), atol=1)


def test_a_fisheye_warns_that_it_has_no_fog_behind_it(studio, caplog):
    studio(settings=FOG, distortion_model="equidistant", fx=None, vertical_fov_deg=240)
    assert "no fog beyond 90°" in caplog.text


@pytest.mark.parametrize("strength", [1.0, 0.4])
def test_vignetting_follows_the_fourth_power_of_the_cosine(studio, strength):
    sim = studio(color={"vignetting": strength})
    np.testing.assert_allclose(picture(sim).color, ORANGE * np.sqrt(1 - strength + strength / SLANTS**4), atol=0.51)
    assert (picture(sim, truth=True).color == ORANGE).all()


def levels(sim, count):
    """(count, envs): the mean levels of the next frames at 50 Hz."""
    return np.array([each.data.color.float().mean(dim=(1, 2, 3)).numpy() for each in sim.step(10 * count)])


def test_auto_exposure_starts_right_and_then_lags_behind_a_change(studio):
    sim = studio(TWO_WALLS, settings={"n_envs": 2}, **AUTOMATIC)
    assert (levels(sim, 2) == 50).all()
    sim.set_pose("rig", *ABOUT_FACE, envs=[1])
    still, turned = levels(sim, 25).T
    assert (still == 50).all()
    np.testing.assert_allclose(turned, 50 * 4 ** np.exp(-np.arange(25) * 0.02 / 0.1), atol=0.51)


def test_auto_exposure_meters_the_vignetted_image_and_has_its_limit(studio):
    assert picture(studio(color={"auto_exposure": True, "vignetting": 1, "target_level": 90})).color.mean() == (
        pytest.approx(90, abs=0.2)
    )
    assert (picture(studio(TWO_WALLS, color={"auto_exposure": True, "max_gain": 4})).color == 102).all()
    assert not picture(studio("", color={"auto_exposure": True})).color.any()


def test_auto_exposure_does_not_meter_the_black_corners_of_a_round_image(studio):
    lens = {"distortion_model": "equidistant", "cutoff_angle_deg": 25}
    color = picture(studio(TWO_WALLS, color={"auto_exposure": True}, **lens)).color
    assert set(np.unique(color)) == {0, 118} and (color == 0).mean() > 0.5


def test_the_exposure_outlasts_a_snapshot_a_spawn_a_capture_and_unread_frames_but_not_a_reset(studio):
    def turned():
        sim = studio(TWO_WALLS, **AUTOMATIC)
        sim.step(15)
        sim.set_pose("rig", *ABOUT_FACE)
        return sim

    plain, busy = turned(), turned()
    expected = levels(plain, 6)[2:]
    assert len(np.unique(expected)) == 4
    busy.sensors["camera"].wanted = False
    busy.step(20)
    busy.sensors["camera"].wanted = True
    saved = busy.snapshot()
    assert np.array_equal(levels(busy, 4), expected)
    busy.restore(saved)
    picture(busy)
    busy.spawn("far", {"shape": "sphere", "radius": 0.1, "xyz": [0, 0, 30]})
    assert np.array_equal(levels(busy, 4), expected)
    busy.reset()
    assert (levels(busy, 2) == 50).all()


@needs_x86
def test_denoising_brings_few_samples_nearer_to_many(studio):
    def color(**keys):
        lens = {"width": 96, "height": 72, "fx": 60, "channels": "color", "renderer": "pathtrace"}
        return picture(studio(RIGID_GEOMS + WALL, EVERY_GEOM_ASSETS, 0.3, **lens, **keys)).color.astype(float)

    def decibels(image):
        return 10 * np.log10(255**2 / np.mean((image - converged) ** 2))

    converged, grainy, cleaned = color(samples=128), color(samples=2), color(samples=2, denoise=True)
    assert decibels(cleaned) > decibels(grainy) + 2
    assert np.array_equal(color(samples=2, denoise=True, color={"encoding": "bgr8"})[..., ::-1], cleaned)
    grey = color(samples=2, denoise=True, color={"encoding": "mono8"})
    assert np.abs(grey - cleaned @ (0.299, 0.587, 0.114)).mean() < 4


def test_denoising_names_its_extra_if_that_is_missing(studio, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyoidn", None)
    with pytest.raises(ConfigError, match=r"sensors.camera.denoise.*sensor_sim\[denoise\]"):
        studio(renderer="pathtrace", denoise=True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"denoise": True}, "denoise does nothing with the renderer raycast"),
        ({"color": {"exposure_lag": 1}}, "does nothing without color.auto_exposure"),
        ({"color": {"fog_color": [200, 200, 200]}}, "fog_color"),
    ],
)
def test_bad_colour_keys_are_refused(studio, keys, message):
    with pytest.raises(ConfigError, match=message):
        studio(**keys)

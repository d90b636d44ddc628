"""What sets a real depth image apart from the true one: smooth noise, flying pixels and holes."""

import numpy as np
import pytest
from camera_kit import BALL, WALL, picture, pinhole_rays, published
from scipy import ndimage

from sensor_sim import ConfigError

LARGE = {"width": 400, "height": 300, "fx": 400, "channels": ["depth"]}
BOARD = (
    '<geom name="board" type="box" size="1e-4 .5 .25" pos="2 0 0"/>'  # rows 100 to 199 and columns 100 to 299 in LARGE
)
ON_BOARD = np.s_[100:200, 100:300]
GLASS = {"materials": {"board": {"material": "glass"}}}
OWN_LENS = {"width": 400, "height": 300, "fx": 400}


def frames(sim, count=8):
    """(count, height, width) depths, one step apart."""
    return np.stack([(sim.step(), picture(sim).depth)[1] for _ in range(count)])


def correlation(errors, down, right):
    height, width = errors.shape[1:]
    return np.mean(errors[:, down:, right:] * errors[:, : height - down, : width - right]) / np.mean(errors**2)


@pytest.mark.parametrize("window", [1, 3, 8.5])
@pytest.mark.parametrize(
    "noise", [{"noise": 0.008}, {"noise_density": 0.008 / 30**0.5}, {"baseline": 0.1, "disparity_noise": 0.02}]
)
def test_noise_keeps_its_size_and_is_alike_over_the_window(studio, noise, window):
    errors = frames(studio(depth={"noise_window": window, **noise}, **LARGE))[..., 11:] - 4.0
    assert errors.std() == pytest.approx(0.008, rel=0.03)  # 4² · 0.02 / (400 · 0.1) for the disparity's
    for down, right in ((0, 1), (1, 0), (0, 4), (3, 4), (0, 12)):
        expected = 0.0 if window == 1 else 2 ** -((2 * np.hypot(down, right) / window) ** 2)
        assert correlation(errors, down, right) == pytest.approx(expected, abs=0.03)
    assert abs(np.corrcoef(errors[:-1].ravel(), errors[1:].ravel())[0, 1]) < 0.04, "each frame has its own"
    rim = np.concatenate([errors[:, 0], errors[:, -1], errors[:, :, -1]], axis=1)
    assert rim.std() == pytest.approx(0.008, rel=0.1)


def test_the_other_error_keys_follow_smooth_noise_and_its_window_is_live(studio):
    sim = studio(depth={"noise": 0.01, "noise_window": 6, "bias": 0.5, "quantization": 0.004}, **LARGE)
    depth = frames(sim, 4)
    np.testing.assert_allclose(depth / 0.004, np.rint(depth / 0.004), atol=1e-3)
    assert depth.mean() == pytest.approx(4.5, abs=1e-3)
    sim.sensors["camera"].configure(depth={"noise_window": 1})
    errors = frames(sim, 2) - 4.5
    assert errors.std() == pytest.approx(0.01, rel=0.02) and abs(correlation(errors, 0, 1)) < 0.02


def beside_the_outline(width):
    board = np.zeros((300, 400), bool)
    board[ON_BOARD] = True
    at_jump = ndimage.binary_dilation(board) & ~ndimage.binary_erosion(board)
    return ndimage.maximum_filter(at_jump, 2 * width - 1)


def test_flying_pixels_fill_the_gap_between_an_edge_and_its_background(studio):
    sim = studio(WALL + BOARD, depth={"flying_pixels": 0.4}, **LARGE)
    depth, truth = frames(sim), picture(sim, truth=True).depth
    assert set(np.unique(truth.round(3))) == {2, 4}
    flies, outline = depth != truth, beside_the_outline(1)
    assert not flies[:, ~outline].any() and flies[:, outline].mean() == pytest.approx(0.4, abs=0.02)
    counts = np.histogram(1 / depth[flies], 6, (1 / 4, 1 / 1.9999))[0]
    assert counts.sum() == flies.sum() and counts[1:5].min() > 0.22 * flies.sum()


def test_a_wide_window_turns_an_edge_into_a_ramp_of_disparity(studio):
    depth = frames(studio(WALL + BOARD, depth={"flying_pixels": 1, "noise_window": 9}, **LARGE), 1)[0]
    covered = np.clip((np.arange(90, 110) - 94) / 11, 0, 1)  # the board's share of 11 pixels
    np.testing.assert_allclose((1 / depth[110:190, 90:110]).mean(axis=0), 0.25 + 0.25 * covered, atol=0.003)


def test_slopes_and_creases_are_no_edges(studio):
    floor = '<geom type="plane" size="0 0 1" pos="0 0 -.2"/>'
    sim = studio(WALL + floor, rpy=[0.3, 0, 0.4], depth={"flying_pixels": 1, "edge_holes": 0.5})
    truth = picture(sim, truth=True).depth
    assert np.abs(np.diff(np.log(truth), axis=0)).max() > 0.2
    assert np.array_equal(picture(sim).depth, truth)


@pytest.mark.parametrize(("window", "width"), [(1, 1), (7, 4)])
def test_holes_ring_an_object(studio, window, width):
    holes = np.isnan(frames(studio(WALL + BOARD, depth={"edge_holes": 0.7, "noise_window": window}, **LARGE)))
    ring = beside_the_outline(width)
    assert not holes[:, ~ring].any() and holes[:, ring].mean() == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize(("baseline", "is_lost"), [(0.028, False), (0.032, True)])  # 2.8 and 3.2 pixels of disparity
def test_a_stereo_matcher_bridges_a_small_jump(studio, baseline, is_lost):
    depth = picture(
        studio(WALL + BOARD, depth={"edge_holes": 1, "flying_pixels": 1, "baseline": baseline}, **LARGE)
    ).depth
    across_top = depth[99:101, 110:290]
    assert np.isnan(across_top).all() if is_lost else ((across_top > 2.1) & (across_top < 3.5)).all()


def test_holes_anywhere_keep_their_share_and_come_in_patches(studio):
    counts = {}
    for window in (1, 8):
        holes = np.isnan(frames(studio(depth={"hole_probability": 0.1, "noise_window": window}, **LARGE)))
        assert holes.mean() == pytest.approx(0.1, abs=0.01)
        counts[window] = ndimage.label(holes[0])[1]
    assert counts[8] < counts[1] / 15


@pytest.mark.parametrize("keys", [{}, {"glass_holes": 0.2, **OWN_LENS}, {"glass_holes": 0.0}])
def test_glass_gives_holes_and_what_is_behind_it(studio, keys):
    sim = studio(WALL + BOARD + BALL.replace("2 0 0", "3 0 0"), settings=GLASS, depth=keys, **LARGE)
    depth, behind = picture(sim).depth, picture(studio(WALL + BALL.replace("2 0 0", "3 0 0"), **LARGE)).depth
    holes = np.isnan(depth)
    assert holes[ON_BOARD].sum() == holes.sum()
    assert holes[ON_BOARD].mean() == pytest.approx(keys.get("glass_holes", 0.5), abs=0.015)
    np.testing.assert_allclose(depth[~holes], behind[~holes], atol=1e-4)
    np.testing.assert_allclose(picture(sim, truth=True).depth[ON_BOARD], 2, atol=1e-3)


@pytest.mark.parametrize("keys", [{"readout_time": 0.03}, {"readout_time": 0.023, "exposure_time": 0.011}])
def test_glass_that_is_out_of_sight_makes_no_holes_in_a_moving_scene(studio, keys):
    swinging = (
        '<body pos="2 0 0"><joint axis="0 0 1" stiffness="9000" springref="60"/>'
        '<geom type="box" size=".05 1 .5" mass="3"/></body>'
    )
    floor = '<geom type="plane" size="0 0 1" pos="0 0 -.6"/>'
    sim = studio(swinging + floor + BOARD.replace("2 0 0", "-2 0 0"), settings=GLASS, rpy=[0.2, 0, 0], **keys)
    depths = np.array([sample.data.depth.numpy() for sample in sim.step(70)])
    assert len(depths) == 4 and np.isfinite(depths).mean() > 0.4 and not np.isnan(depths).any()


def test_a_spawned_pane_before_the_sky_and_a_mirror_are_not_measured(studio):
    sim = studio("", **LARGE | {"channels": ["depth", "segmentation"]})
    pane = {"shape": "box", "size": [0.001, 1, 0.5], "xyz": [2, 0, 0], "static": True}
    sim.spawn("pane", pane | {"material": "glass"})
    data = picture(sim)
    assert not np.isfinite(data.depth).any() and np.isnan(data.depth[ON_BOARD]).mean() == pytest.approx(0.5, abs=0.02)
    assert data.segmentation[ON_BOARD].all()
    sim.delete("pane")
    sim.spawn("mirror", pane | {"material": "mirror"})
    assert np.isnan(picture(sim).depth[ON_BOARD]).all()
    sim.delete("mirror")
    sim.spawn("board", pane)
    np.testing.assert_allclose(picture(sim).depth[ON_BOARD], 2, atol=1e-3)


@pytest.mark.parametrize(
    ("look", "settings", "returned"),
    [
        ('rgba="1 1 1 1"', {}, 1.0),
        ('rgba=".1 .2 .3 1"', {}, 0.2),
        ('rgba="0 0 0 1"', {}, 0.01),
        ('material="chrome"', {}, 0.1),
        ('material="polished"', {}, 0.3),
        ('rgba="1 1 1 1"', {"materials": {"wall": {"reflectivity": 0.15}}}, 0.15),
        ('rgba="1 1 1 1"', {"world": {"weather": {"visibility": 16}}}, 1.0),
    ],
)
@pytest.mark.parametrize("lens", [{}, OWN_LENS])
def test_dark_and_shiny_surfaces_get_holes_by_the_light_that_returns(studio, look, settings, returned, lens):
    assets = '<material name="chrome" metallic="1" roughness=".1"/><material name="polished" reflectance=".7"/>'
    wall = WALL.replace('rgba=".8 .4 .2 1"', look)
    sim = studio(wall, assets, settings=settings, depth={"signal_range": 6, **lens}, **LARGE)
    ranges = 4 * np.linalg.norm(pinhole_rays(400, 300, 400), axis=2)
    signal = returned * (4 / ranges) * (6 / ranges) ** 2 * (0.05 ** (2 * ranges / 16) if "world" in settings else 1)
    expected, holes = (1 - signal.clip(0, 1)) ** 2, np.isnan(picture(sim).depth)
    for part in (ranges < 4.1, ranges > 4.4):
        assert holes[part].mean() == pytest.approx(expected[part].mean(), abs=0.01)
    np.testing.assert_allclose(picture(sim, truth=True).depth, 4, atol=1e-4)


@pytest.mark.parametrize("share", [0.02, 0.5, 0.98])
def test_holes_in_patches_keep_a_share_of_any_size(studio, share):
    holes = np.isnan(frames(studio(depth={"hole_probability": share, "noise_window": 2}, **LARGE), 4))
    assert holes.mean() == pytest.approx(share, abs=0.02 * (share * (1 - share)) ** 0.5)


def test_each_environment_has_its_own_errors_and_a_run_repeats(studio):
    def run(n_envs):
        depth = {"noise": 0.01, "noise_window": 5, "flying_pixels": 0.5, "edge_holes": 0.5, "signal_range": 4}
        return studio(WALL + BOARD, settings={"n_envs": n_envs, **GLASS}, depth=depth).step()[0].data.depth.numpy()

    batch = run(2)
    assert np.array_equal(run(1)[0], batch[0], equal_nan=True) and (batch[0] == batch[1]).mean() < 0.01


def test_the_d435_is_as_smooth_as_its_recording(studio):
    """In ClearGrasp's, the noise correlates 0.97 between neighbours and 0.65 at 5.6 pixels of the depth camera."""
    sim = studio(WALL.replace("4.5", "1.08"), preset="d435", channels="depth", width=None, height=None, fx=None)
    errors = frames(sim, 2)[..., 40:] - 0.58
    assert errors.std() == pytest.approx(0.58**2 * 0.08 / (424 * 0.05), rel=0.05)
    assert correlation(errors, 0, 1) > 0.95 and correlation(errors, 4, 4) == pytest.approx(0.65, abs=0.08)


@pytest.mark.parametrize("depth", [{}, {"xyz": [0, -0.015, 0]}])
def test_the_depth_frame_takes_the_drivers_name(studio, depth):
    names = {"optical_frame_id": "camera_color_optical_frame", "depth_optical_frame_id": "camera_depth_optical_frame"}
    topics = published(studio(channels=["color", "depth", "points"], depth=depth, **names))
    assert {topic: message.header.frame_id.split("_")[1] for topic, message in topics.items()} == {
        **dict.fromkeys(("camera/color/image_raw", "camera/color/camera_info"), "color"),
        **dict.fromkeys(("camera/depth/image_raw", "camera/depth/camera_info", "camera/points"), "depth"),
    }


@pytest.mark.parametrize(("y", "name"), [(-0.015, "drivers"), (0.1, "camera_depth_optical")])
def test_a_link_serves_as_the_depth_frame_if_it_is_there(studio, caplog, y, name):
    link = f'<body name="drivers" pos="0 {y} 0" xyaxes="0 -1 0 0 0 -1"/>'
    sim = studio(WALL + link, link="world", depth={"xyz": [0, -0.015, 0]}, depth_optical_frame_id="drivers")
    assert published(sim)["camera/depth/image_raw"].header.frame_id == name
    assert ("is not where the frame 'drivers' is" in caplog.text) == (name != "drivers")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"depth": {"noise_window": 0.5}}, "noise_window"),
        ({"depth": {"edge_holes": 80}}, "edge_holes"),
        ({"depth": {"noise_window": 5, "noise": [0.1, 0.2]}}, "has 2 values"),
        ({"channels": "color", "depth_optical_frame_id": "a"}, "does nothing unless channels has depth"),
        ({"channels": "points", "depth": {"compressed": "png"}}, "depth.compressed does nothing"),
        ({"optical_frame_id": "a", "depth_optical_frame_id": "a", "depth": {"fx": 9}}, "cannot be optical_frame_id"),
    ],
)
def test_bad_depth_keys_are_refused(studio, keys, message):
    with pytest.raises(ConfigError, match=message):
        studio(**keys)

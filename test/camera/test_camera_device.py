"""What makes a camera a particular device: its errors, its calibration, its preset and its topics."""

import numpy as np
import pytest
from camera_kit import ALL_CHANNELS, BALL, OPTICAL_AXES, WALL, centroid, picture, pinhole_rays, pixels, published

from sensor_sim import ConfigError, messages

CALIBRATION = """\
image_width: 80
image_height: 60
camera_name: narrow_stereo/right
camera_matrix: {rows: 3, cols: 3, data: [70, 0, 41.5, 0, 68., 30, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.2, 0.05, 1e-3, 0, 0]}
rectification_matrix: {rows: 3, cols: 3, data: [1, 0, 0, 0, 1, 0, 0, 0, 1]}
projection_matrix: {rows: 3, cols: 4, data: [66, 0, 41, -6.6, 0, 66, 30, 0, 0, 0, 1, 0]}
"""
FROM_FILE = dict.fromkeys(("width", "height", "fx"))


def test_shot_noise_grows_with_the_level_and_adds_to_read_noise(studio):
    color = picture(studio(width=320, height=240, color={"shot_noise": 6, "noise": 2})).color
    levels = np.array([204, 102, 51])
    np.testing.assert_allclose(color.mean(axis=(0, 1)), levels, atol=0.1)
    np.testing.assert_allclose(color.var(axis=(0, 1)), 6**2 * levels / 255 + 2**2 + 2 / 12, rtol=0.02)


def test_stereo_noise_grows_with_the_square_of_depth(studio):
    sim = studio(width=200, fx=400, depth={"baseline": 0.05, "disparity_noise": 0.08})
    for z in (1, 2, 4):
        sim.set_pose("rig", (4 - z, 0, 0))
        assert np.nanstd(picture(sim).depth) == pytest.approx(z**2 * 0.08 / (400 * 0.05), rel=0.03)


def test_disparity_comes_in_steps(studio):
    sim = studio(rpy=[0, 0, 0.5], depth={"baseline": 0.2, "disparity_step": 0.25})
    measured, exact = (50 * 0.2 / picture(sim, truth=truth).depth[:, 5:] for truth in (False, True))
    np.testing.assert_allclose(measured, np.round(exact * 4) / 4, atol=1e-5)
    assert len(np.unique(measured)) > 5


def test_what_the_second_imager_cannot_see_is_invalid(studio):
    board = '<geom type="box" size="1e-4 .2 9" pos="1 0 0"/>'  # columns 30 to 49, at a disparity of 16 before one of 4
    depth = picture(studio(WALL + board, depth={"baseline": 0.319})).depth
    assert np.flatnonzero(np.isnan(depth[30])).tolist() == [*range(4), *range(19, 30)]


def test_too_near_and_grazing_surfaces_drop_out_and_are_0_in_millimetres(studio):
    floor = '<geom type="plane" size="0 0 1" pos="0 0 -.5"/>'
    sim = studio(floor, depth={"min_range": 1, "max_incidence_deg": 80, "encoding": "16UC1"})
    rays = pinhole_rays()
    z, incidence = 0.5 / rays[..., 1], np.degrees(np.arccos(rays[..., 1] / np.linalg.norm(rays, axis=2)))
    expected = np.select([z < 0, z < 1, incidence > 80], [np.inf, -np.inf, np.nan], z)
    np.testing.assert_allclose(picture(sim).depth, expected, atol=1e-4)
    millimetres = pixels(published(sim)["camera/depth/image_raw"], np.uint16)
    np.testing.assert_allclose(millimetres, 1000 * np.nan_to_num(expected, posinf=0, neginf=0), atol=0.51)


@pytest.mark.parametrize("mount", [{}, {"xyz": [0, 0.02, 0]}])
def test_both_depth_encodings_are_those_of_two_cameras_that_have_one_each(studio, mount):
    def topics(encoding):
        depth = {"encoding": encoding, "noise": 0.01, "max_range": 3, **mount}
        return published(studio(WALL + BALL, channels=["depth", "points"], depth=depth))

    both, metres, millimetres = map(topics, ("both", "32FC1", "16UC1"))
    assert both.keys() - metres.keys() == {"camera/depth/image"} and metres.keys() == millimetres.keys()
    for topic, alone in (
        ("camera/depth/image", metres["camera/depth/image_raw"]),
        ("camera/depth/image_raw", millimetres["camera/depth/image_raw"]),
        ("camera/points", metres["camera/points"]),
    ):
        assert messages.serialize(both[topic]) == messages.serialize(alone)
    assert pixels(both["camera/depth/image"], np.float32)[30, 40] == pytest.approx(1.75, abs=0.05)
    assert pixels(both["camera/depth/image_raw"], np.uint16)[30, 40].item() == pytest.approx(1750, abs=50)
    with pytest.raises(ConfigError, match="both does nothing unless channels has depth"):
        studio(WALL, channels=["points"], depth={"encoding": "both"})


def test_depth_with_its_own_lens_and_mount_is_coloured_through_the_colour_camera(studio):
    own = {"width": 100, "height": 50, "fx": 40, "xyz": [0, -0.06, 0], "rpy": [0, 0, 0.1]}
    sim = studio(WALL + BALL, channels=["color", "depth", "points"], depth=own, points_frame="world")
    data, topics = picture(sim), published(sim)
    assert topics["camera/depth/camera_info"].k[[0, 2]].tolist() == [40, 49.5]
    assert topics["camera/depth/image_raw"].header.frame_id == "camera_depth_optical"
    assert topics["camera/points"].header.frame_id == "world"
    from_centre = np.linalg.norm(data.points - (2, 0, 0), axis=2)
    np.testing.assert_allclose(from_centre[data.depth < 2.5], 0.25, atol=1e-5)
    assert centroid(data.depth < 2.5)[0] == pytest.approx(49.5 + 40 * np.tan(0.1 - np.arctan(0.03)), abs=0.2)
    is_outside = np.abs(data.points[..., 1]) / data.points[..., 0] > 40 / 50
    assert is_outside.any() and not data.point_colors[is_outside].any()
    assert data.point_colors[25, [52, 30]].tolist() == [[255, 255, 255], [204, 102, 51]]


def test_a_fisheye_sees_behind_itself(studio):
    keys = {"distortion_model": "equidistant", "fx": None, "vertical_fov_deg": 240, "channels": ALL_CHANNELS}
    data = picture(studio(BALL.replace("2 0 0", "-.3 -1 0"), **keys))
    assert centroid(data.segmentation)[0] == pytest.approx(39.5 + 30 * np.degrees(np.arctan2(1, -0.3)) / 120, abs=0.3)
    assert np.isnan(data.depth[data.segmentation > 0]).all(), "z means nothing there"


def test_the_labels_name_and_colour_the_published_ids(studio):
    sim = studio(WALL + BALL, far=4.5, rpy=[0, 0, 0.4], channels=["segmentation", "normals"])
    topics, table = published(sim), sim.sensors["camera"].model.latched(0)["segmentation/labels"]
    ids = pixels(topics["camera/segmentation/image_raw"], np.uint16)
    assert [table.names[ids[30, column]] for column in (0, 40, 60)] == ["background", "world", "ball"]
    assert np.array_equal(pixels(topics["camera/segmentation/image_color"]), table.colors.reshape(-1, 3)[ids])
    normals = pixels(topics["camera/normals/image_raw"], np.float32)
    np.testing.assert_allclose(normals[30, 40], OPTICAL_AXES @ (-np.cos(0.4), np.sin(0.4), 0), atol=1e-5)
    assert np.isnan(normals[30, 0]).all()


@pytest.mark.parametrize("text", [CALIBRATION, "\ufeff%YAML:1.0\n---\n" + CALIBRATION.replace("\n", "\r\n")])
def test_a_calibration_file_is_published_as_it_stands(studio, tmp_path, text):
    (tmp_path / "right.yaml").write_bytes(text.encode())
    sim = studio(calibration_file=str(tmp_path / "right.yaml"), **FROM_FILE)
    info = published(sim)["camera/color/camera_info"]
    assert (info.width, info.height, info.d.tolist()) == (80, 60, [-0.2, 0.05, 0.001, 0, 0])
    assert (info.k.tolist(), info.p[:4].tolist()) == ([70, 0, 41.5, 0, 68, 30, 0, 0, 1], [66, 0, 41, -6.6])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no image_width"),
        (CALIBRATION.replace("70, 0,", "0, 0,"), "not calibrated"),
        (CALIBRATION.replace("70, 0,", "70,"), "camera_matrix has 8 numbers"),
        (CALIBRATION.replace("68.", "wide"), "needs a list of numbers"),
        (CALIBRATION.replace("68.", ".nan"), "finite"),
    ],
)
def test_a_bad_calibration_file_is_refused_with_the_cause(studio, tmp_path, text, message):
    (tmp_path / "right.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        studio(calibration_file=str(tmp_path / "right.yaml"), **FROM_FILE)


def test_the_presets_give_their_devices_images(studio):
    euroc = published(studio(preset="euroc_camera", **FROM_FILE))
    assert set(euroc) == {"camera/color/image_raw", "camera/color/camera_info"}
    assert pixels(euroc["camera/color/image_raw"]).shape == (480, 752)
    assert euroc["camera/color/camera_info"].k[[0, 2, 4, 5]].tolist() == [458.654, 367.215, 457.296, 248.375]
    d435 = published(studio(WALL.replace("4.5", "1.5"), preset="d435", **FROM_FILE), 15)
    millimetres = pixels(d435["camera/depth/image_raw"], np.uint16)
    assert millimetres.shape == (480, 848) and not millimetres[:, :21].any()
    assert (424 * 50 / millimetres[:, 22:]).mean() == pytest.approx(21.2, abs=0.01)
    assert millimetres[:, 22:].std() == pytest.approx(3.8, abs=0.1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"width": 8193}, "sensors.camera.width.*8192"),
        ({"width": 8192, "height": 8192, "channels": ALL_CHANNELS}, "memory_limit"),
        ({"channels": ["colour"]}, "'color'"),
        ({"vertical_fov_deg": 60}, "give one or the other"),
        ({"distortion": [0.1] * 8}, "8 coefficients"),
        ({"near": 200}, "less than far"),
        ({"samples": 4}, "samples does nothing with the renderer raycast"),
        ({"normals_frame": "world"}, "unless channels has normals"),
        ({"preset": "euroc_camera", "points_frame": "world"}, "unless channels has points"),
        ({"preset": "euroc_camera", "depth": {"noise": 0.1}}, "unless channels has depth"),
        ({"channels": "points", "color": {"compressed": "png"}}, "compressed does nothing"),
        ({"stereo_left": "left", "xyz": [0, -0.1, 0], "projection_matrix": [1] * 12}, "derives R and P"),
        ({"noise": 1}, "put it under color or depth"),
        ({"depth": {"disparity_noise": 0.1}}, "need a baseline"),
        ({"readout_time": 0.05}, "sensors.camera.readout_time.*longer than the period"),
        ({"ignore_links": "rgi"}, "sensors.camera.ignore_links.*'rig'"),
        ({"stereo_left": "lfet"}, "sensors.camera.stereo_left.*'left'"),
        ({"stereo_left": "left", "xyz": [0, 0.1, 0]}, "must be on the right"),
    ],
)
def test_bad_keys_are_refused_with_the_cause(studio, keys, message):
    with pytest.raises(ConfigError, match=message):
        studio(others={"left": {"type": "camera", "link": "rig", "width": 80, "height": 60}}, **keys)


@pytest.mark.parametrize(("width", "height"), [(1, 1), (1, 9), (7, 1), (5, 6)])
@pytest.mark.parametrize("keys", [{}, {"distortion": [0.1, 0, 0, 0], "antialiasing": True}, {"renderer": "pathtrace"}])
def test_every_pixel_of_a_tiny_image_is_drawn(studio, width, height, keys):
    data = picture(studio(width=width, height=height, channels=ALL_CHANNELS, depth={"max_incidence_deg": 80}, **keys))
    np.testing.assert_allclose(data.color, np.full((height, width, 3), (204, 102, 51)), atol=1)
    np.testing.assert_allclose(data.depth, np.full((height, width), 4), atol=1e-5)


def test_an_empty_world_is_black_and_infinitely_far(studio):
    data = picture(studio("", channels=ALL_CHANNELS))
    assert np.isposinf(data.depth).all() and not data.color.any() and not data.segmentation.any()


def test_an_images_noise_does_not_depend_on_its_neighbours_errors(studio):
    errors = {
        "color": {"noise": 2, "bias": 3},
        "depth": {"noise": 0.01, "quantization": 0.002},
        "far": 4.5,
        "rpy": [0, 0, 0.5],
    }
    other = {"type": "camera", "width": 80, "height": 60, "color": {"bias_sigma": 1}, "depth": {"random_walk": 1}}
    alone, together = picture(studio(**errors)), picture(studio(others={"other": other}, **errors))
    assert np.array_equal(alone.color, together.color) and np.array_equal(alone.depth, together.depth)
    assert np.isposinf(alone.depth).any()

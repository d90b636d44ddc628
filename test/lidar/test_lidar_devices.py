"""Beam tables against their makers' formulas, Livox's message, and the presets against their drivers' defaults."""

import json

import numpy as np
import pytest
import yaml

from sensor_sim import ConfigError, messages
from sensor_sim.messages.point_cloud import cloud_points
from sensor_sim.sensors.lidar.options import LidarOptions

ALTITUDES, AZIMUTHS = [20.5, 7.1, -6.9, -21.9], [4.21, 1.41, -1.4, -4.22]
BEAMS = {"beam_altitude_angles": ALTITUDES, "beam_azimuth_angles": AZIMUTHS}
OLD_FORM = BEAMS | {"lidar_mode": "512x10", "prod_line": "OS-1-4"}
NEW_FORM = {
    "beam_intrinsics": BEAMS | {"beam_to_lidar_transform": [1, 0, 0, 27.1, 0, 1, 0, 0, 0, 0, 1, 9.5, 0, 0, 0, 1]},
    "config_params": {"lidar_mode": "512x10"},
    "lidar_data_format": {"column_window": [0, 511]},
}
LASERS = [
    {"vert_correction": 0.2, "rot_correction": -0.07, "vert_offset_correction": 0.19, "horiz_offset_correction": 0.026},
    {"vert_correction": -0.3, "rot_correction": 0.02, "vert_offset_correction": 0.12, "horiz_offset_correction": -0.03},
]


@pytest.fixture
def saved(tmp_path):
    def save(document, name="sensor.json", encoding="utf-8"):
        dump = str if isinstance(document, str) else json.dumps if name.endswith("json") else yaml.dump
        (tmp_path / name).write_text(dump(document), encoding)
        return str(tmp_path / name)

    return save


def xyz(points):
    return np.stack([points[axis] for axis in "xyz"], axis=-1)


def assert_on_the_walls(points):
    np.testing.assert_allclose(np.max(abs(points) / (4, 3, 2), axis=-1), 1, atol=5e-4)


@pytest.mark.parametrize(
    ("document", "encoding", "out", "up"), [(OLD_FORM, "utf-8", 0.015806, 0), (NEW_FORM, "utf-8-sig", 0.0271, 0.0095)]
)
def test_ousters_formula_turns_each_range_into_its_point(room, published, saved, document, encoding, out, up):
    cloud = published(room(calibration_file=saved(document, encoding=encoding)))
    points = cloud_points(cloud).reshape(4, 512)
    # The driver's destaggering: each row is moved on by its pixel_shift_by_row.
    columns = (np.arange(512) - np.array([6, 2, -2, -6])[:, None]) % 512
    np.testing.assert_allclose(points["t"], columns * 1e8 / 512, atol=1)
    encoder, (altitudes, azimuths) = 2 * np.pi * (1 - columns / 512), np.radians([ALTITUDES, AZIMUTHS])[..., None]
    along = points["range"] / 1000 - np.hypot(out, up)
    x = along * np.cos(encoder - azimuths) * np.cos(altitudes) + out * np.cos(encoder)
    y = along * np.sin(encoder - azimuths) * np.cos(altitudes) + out * np.sin(encoder)
    np.testing.assert_allclose(xyz(points), np.stack([x, y, along * np.sin(altitudes) + up], axis=-1), atol=6e-4)
    assert_on_the_walls(xyz(points))


def test_labels_are_destaggered_with_their_points(room, published, saved):
    ball = '<body name="ball" pos="2 0 0"><geom size=".8"/></body>'
    sim = room(ball, calibration_file=saved(OLD_FORM), labels=True)
    points = cloud_points(published(sim))
    is_ball = points["label"] == sim.sensors["lidar"].model.label_names("lidar").index("ball")
    assert is_ball.any() and np.array_equal(is_ball, np.linalg.norm(xyz(points) - (2, 0, 0), axis=-1) < 0.81)


def test_velodynes_formula_turns_each_range_into_its_point(room, saved):
    sim = room(calibration_file=saved({"lasers": LASERS, "num_lasers": 2}, "db.yaml"), columns=36)
    scan = sim.sensors["lidar"].capture().data.numpy()
    vertical, rotation, up, left = np.array([list(laser.values()) for laser in LASERS[::-1]]).T[..., None]
    turned, ranges = np.radians(np.arange(-180, 180, 10)) - rotation, scan.ranges[0]  # Its azimuths run clockwise.
    level = ranges * np.cos(vertical) - up * np.sin(vertical)
    right, ahead = level * np.sin(turned) - left * np.cos(turned), level * np.cos(turned) + left * np.sin(turned)
    expected = np.stack([ahead, -right, ranges * np.sin(vertical) + up * np.cos(vertical)], axis=-1)
    np.testing.assert_allclose(scan.points[0], expected, atol=1e-5)
    assert_on_the_walls(expected)


def test_a_key_comes_before_the_file_and_the_file_before_a_preset(saved):
    options = LidarOptions(preset="os1_128", calibration_file=saved(OLD_FORM), rate=20)
    assert (options.rate, options.columns, options.elevation_angles_deg) == (20, 512, tuple(ALTITUDES))
    assert (options.azimuth_offsets_deg[0], options.range_at_10_percent) == (-4.21, 90)
    assert LidarOptions(**options.model_dump(mode="json")).model_dump() == options.model_dump()


def test_ousters_window_dual_profile_and_absent_beams(saved):
    beams = {"beam_altitude_angles": [0, 5, 0, -5], "beam_azimuth_angles": [0, 1, 0, -1]}
    form = {"column_window": [448, 63], "udp_profile_lidar": "RNG19_RFL8_SIG16_NIR16_DUAL"}
    options = LidarOptions(calibration_file=saved(OLD_FORM | beams | {"data_format": form}))
    assert (options.elevation_angles_deg, options.returns, options.columns) == ((5, -5), "dual", 128)
    assert options.azimuth_deg == pytest.approx((-63 * 360 / 512, 45))


@pytest.mark.parametrize(
    ("document", "name", "words"),
    [
        ('{"beam_altitude_angles": [1,', "cut.json", "cut.json: Expecting value"),
        ({"image_width": 640}, "camera.yaml", "neither Ouster's metadata"),
        (OLD_FORM | {"beam_azimuth_angles": [1]}, "a.json", "4 beam_altitude_angles, but 1"),
        (OLD_FORM | {"lidar_mode": "fast"}, "a.json", "lidar_mode is 'fast'"),
        ({"lasers": [{"vert_correction": 0.1}]}, "a.yaml", "each laser's rot_correction"),
        ({"lasers": LASERS, "num_lasers": 16}, "a.yaml", "num_lasers is 16, but it lists 2"),
    ],
)
def test_a_bad_calibration_file_is_refused_by_name(room, saved, document, name, words):
    with pytest.raises(ConfigError, match=f"sensors.lidar: calibration_file .*{words}"):
        room(calibration_file=saved(document, name))


def test_offsets_must_fit_the_rings_and_a_laser_scan_has_its_rings_offset(room, published):
    with pytest.raises(ConfigError, match="azimuth_offsets_deg has 3 values, but there are 16 rings"):
        room(azimuth_offsets_deg=[1, 2, 3])
    scan = published(room(rings=1, columns=2, azimuth_deg=[0, 10], azimuth_offsets_deg=20), "scan")
    assert (scan.angle_min, scan.ranges[0]) == pytest.approx((np.radians(20), 4 / np.cos(np.radians(20))))


@pytest.mark.parametrize("frame_id", ["livox_frame", "livox"])
def test_fast_lio_keeps_every_point_of_a_custom_message(room, frame_id):
    from livox_ros_driver2.msg import CustomMsg
    from rclpy.serialization import deserialize_message

    keys = {"preset": "mid360", "columns": 200, "custom_message": True, "frame_id": frame_id}
    sim = room(settings={"start_time": 7.5, "materials": {"room": {"material": "retroreflective"}}}, **keys)
    (topic, cloud), (_, payload) = sim.sensors["lidar"].encode(sim.step(50)[0], ["points", "custom"])
    scan, expected = deserialize_message(payload, CustomMsg), cloud_points(messages.deserialize(cloud, topic.type))
    assert messages.serialize(messages.deserialize(payload, "livox_ros_driver2/msg/CustomMsg")) == payload
    assert (scan.timebase, scan.header.stamp.sec, scan.header.frame_id) == (7_500_000_000, 7, frame_id)
    # Its preprocessing takes `point_num` points, those of the four lines whose tag marks no noise.
    kept = [each for each in scan.points[: scan.point_num] if each.line < 4 and each.tag & 0x30 in (0, 0x10)]
    assert [(each.x, each.y, each.z) for each in kept] == list(map(tuple, xyz(expected).tolist())) and len(kept) == 800
    np.testing.assert_allclose([scan.timebase + each.offset_time for each in kept], expected["timestamp"], 0, 10)
    assert {each.reflectivity for each in kept} == {255}


def test_a_custom_message_has_the_drivers_type_hash_and_may_be_empty(room, published):
    """The hash is that of the driver's own .msg files."""
    expected = "RIHS01_2eb17e5e35bf5a2d6cd079f3c57f33abf95e5bf7d71b42cddc05daace73d815a"
    assert messages.typestore().hash_rihs01("livox_ros_driver2/msg/CustomMsg") == expected
    assert published(room(custom_message=True, max_range=1), "custom").points == []


def test_the_vlp16_sends_what_its_driver_does_by_default(room, published):
    cloud = published(room(preset="vlp16", noise=0))
    points = cloud_points(cloud)
    assert (cloud.width, cloud.height, cloud.header.stamp.nanosec) == (16, 1808, 100_000_000)
    assert (points["time"].min(), points["time"].max()) == pytest.approx((-0.1, 0), abs=1e-4)
    assert float(points["time"].min()) >= -0.1, "an export would find no pose for the first scan of a run"
    np.testing.assert_allclose(points["z"][0], 0.0112 / np.cos(np.radians(15)) - 4 * np.tan(np.radians(15)), atol=1e-3)


@pytest.mark.parametrize("keys", [{"rolling": False}, {"rate": 0}, {"layout": "ouster"}, {"rings": 5}])
def test_a_preset_gives_way_to_keys_that_its_figures_do_not_suit(keys):
    options = LidarOptions(preset="vlp16", **keys)
    assert (options.stamp, len(options.vertical_offsets)) == (("end", 0) if "rings" in keys else ("start", 16))


@pytest.mark.parametrize("preset", ["vlp16", "os1_64"])
def test_a_presets_beam_offsets_give_way_to_another_pattern(preset):
    assert LidarOptions(preset=preset, pattern="non_repeating", clockwise=False).pattern == "non_repeating"


def test_the_mid360_puts_each_ray_with_no_echo_at_the_origin(room, published):
    keys = {"preset": "mid360", "columns": 200, "custom_message": True, "max_range": 3.5, "labels": True}
    cloud, custom = (published(room(**keys), output) for output in ("points", "custom"))
    points, dense = cloud_points(cloud), cloud_points(published(room(no_echo="infinity", **keys)))
    has_echo = xyz(points).any(axis=1)
    assert (cloud.height, cloud.width, cloud.is_dense, custom.point_num) == (1, 800, True, 800)
    assert 100 < len(dense) < 700 and points[has_echo].tolist() == dense.tolist()
    assert not points["intensity"][~has_echo].any() and not points["label"][~has_echo].any()
    assert len(cloud_points(published(room(layout="velodyne", **keys)))) == len(dense)


def test_the_ust10lx_has_no_infinities_and_no_intensities(room, published):
    keys = {"preset": "ust10lx", "azimuth_angles_deg": [0, 45, 90], "noise": 0, "min_range": 3.5, "max_range": 4.1}
    scan = published(room(**keys), "scan")
    np.testing.assert_allclose(scan.ranges, [4, np.nan, np.nan], 1e-6)
    assert len(scan.intensities) == 0
    scan = published(room(no_echo="infinity", scan_intensities=True, **keys), "scan")
    assert scan.ranges[1:].tolist() == [np.inf, -np.inf] and scan.intensities[0] == pytest.approx(80)


def test_the_os1_is_staggered_as_a_real_one_and_its_cloud_is_not(room, published):
    for destagger, spread in ((False, 8.4), (True, 0)):
        column = cloud_points(published(room(preset="os1_128", delay=0, destagger=destagger))).reshape(128, -1)[:, 0]
        azimuths = np.degrees(np.arctan2(column["y"], column["x"]))
        assert azimuths[3] - azimuths[0] == pytest.approx(spread, abs=0.1)


@pytest.mark.parametrize("keys", [{"columns": 9}, {"pattern": "non_repeating", "columns": 2}])
def test_a_blocked_sector_outside_the_view_is_refused(room, keys):
    sim, fault = room(azimuth_deg=[-90, 90], **keys), {"sensor": "lidar", "type": "blocked"}
    sim.add_fault("mud", fault | {"sector_deg": [80, 120]})
    with pytest.raises(ConfigError, match=r"faults.behind: lidar, .* has no ray within sector_deg \[100.0, 260.0\]"):
        sim.add_fault("behind", fault | {"sector_deg": [100, 260]})

"""A bag of known sensors, stripped of its configuration, gives their keys back."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from fit_kit import fit, frames, of, read, record, record_bag, write
from scipy.spatial.transform import Rotation

from sensor_sim import Simulation
from sensor_sim.config.names import flatten
from sensor_sim.recording import recorder
from sensor_sim.stream import Stream

LENS = {"width": 128, "height": 96, "fx": 110.0, "fy": 112.0, "cx": 62.0, "cy": 49.5}
LATE = {"delay": 0.02, "jitter": 0.01}
SENSORS = {
    "imu": {
        "type": "imu",
        "xyz": [0.1, -0.2, 0.05],
        "rpy": [3.0, 0.1, -1.0],
        "rate": 200,
        "delay": 0.003,
        "jitter": 0.002,
        "orientation": False,
        "gyroscope": {"noise_density": 2e-4, "bias": [0.01, -0.02, 0.005]},
        "accelerometer": {"noise_density": 3e-3},
    },
    "ouster": {
        "type": "lidar",
        "xyz": [0, 0, 0.3],
        "rate": 10,
        "layout": "ouster",
        "columns": 256,
        "clockwise": True,
        "azimuth_deg": [-90, 270],
        "elevation_angles_deg": [-25, -20, -12, -4, -1.5, 0.5, 6, 17],
        "azimuth_offsets_deg": [3, -3, 1, -1, 3, -3, 1, -1],
        "beam_origin_offset": [0.016, 0.036],
        "destagger": True,
        "noise": 0.01,
        "quantization": 0.004,
        **LATE,
    },
    "velodyne": {
        "type": "lidar",
        "rate": 20,
        "rings": 8,
        "columns": 720,
        "elevation_deg": [-14, 14],
        "stamp": "end",
        "min_range": 2.8,
        "max_range": 5.5,
        "noise": 0.015,
        **LATE,
    },
    "front": {
        "type": "lidar",
        "rate": 25,
        "rings": 1,
        "columns": 541,
        "azimuth_deg": [-135, 135],
        "min_range": 0.1,
        "max_range": 12,
        "noise": 0.02,
        "topics": {"scan": "/scan"},
        **LATE,
    },
    "livox": {
        "type": "lidar",
        "rate": 10,
        "pattern": "non_repeating",
        "layout": "livox",
        "custom_message": True,
        "rings": 2,
        "columns": 4000,
        "elevation_deg": [-7, 52],
        "noise": 0.02,
    },
    "cam_color": {
        "type": "camera",
        "xyz": [0.2, 0, 0.1],
        "rpy": [0, 0.2, 0.1],
        "rate": 15,
        "channels": ["color"],
        **LENS,
        "distortion": [-0.1, 0.02, 0.001, 0, 0],
        "color": {"encoding": "bgr8", "noise": 2.0, "shot_noise": 4.0, "compressed": "jpeg"},
        "topics": {
            "color/image_raw": "/cam/color/image_raw",
            "color/image_raw/compressed": "/cam/color/image_raw/compressed",
            "color/camera_info": "/cam/color/camera_info",
        },
        **LATE,
    },
    "stereo_depth": {
        "type": "camera",
        "rpy": [0, 0.5, 0],
        "rate": 15,
        "channels": ["depth"],
        **LENS,
        "depth": {
            "encoding": "16UC1",
            "baseline": 0.2,
            "disparity_noise": 0.05,
            "noise_window": 6,
            "hole_probability": 0.08,
        },
        "topics": {"depth/image_raw": "/stereo/depth/image_raw", "depth/camera_info": "/stereo/depth/camera_info"},
        **LATE,
    },
    "tof_depth": {
        "type": "camera",
        "rate": 10,
        "channels": ["depth", "points"],
        **LENS,
        "width": 64,
        "cx": 5.0,
        "depth": {"encoding": "32FC1", "noise": 0.004, "edge_holes": 0.3},
        "topics": {"depth/image_raw": "/tof/depth/image_raw", "depth/camera_info": "/tof/depth/camera_info"},
    },
    "sonar": {"type": "range", "rate": 10, "field_of_view_deg": 20, "min_range": 0.05, "max_range": 3},
    "gps": {"type": "gnss", "rate": 5, "xyz": [0, 0, 0.5]},
    "wheels": {"type": "odometry", "rate": 20, "origin": "start", "frame_id": "base_link"},
}


def assert_within_a_tenth(fitted, keys):
    for key, value in flatten(keys).items():
        assert key in fitted, key
        assert fitted[key] == (
            value if isinstance(np.ravel(value)[0], str) else pytest.approx(value, rel=0.1, abs=1e-6)
        ), key


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return record(tmp_path_factory.mktemp("rig"), SENSORS, 5.0)


@pytest.fixture(scope="module")
def twin(rows, tmp_path_factory):
    return fit(write(tmp_path_factory.mktemp("twin") / "robot", rows))


@pytest.mark.parametrize("name", SENSORS)
def test_each_figure_comes_back_within_a_tenth(twin, name):
    assert_within_a_tenth(twin["scan" if name == "front" else name], SENSORS[name])


def test_what_the_bag_states_comes_back_exactly(twin):
    for name, keys in (
        ("cam_color", [*LENS, "distortion", "xyz", "rpy"]),
        ("imu", ["xyz", "rpy"]),
        ("ouster", ["columns"]),
    ):
        for key in keys:
            assert twin[name][key] == pytest.approx(SENSORS[name][key], abs=1e-6)
    assert twin["velodyne"]["columns"] == 720 and twin["livox"]["columns"] == 4000
    for key in ("elevation_angles_deg", "azimuth_offsets_deg", "azimuth_deg"):
        assert twin["ouster"][key] == pytest.approx(SENSORS["ouster"][key], abs=0.03)


def test_what_the_bag_cannot_tell_is_left_out_and_named(twin):
    for name, key in (
        ("imu", "accelerometer.bias"),
        ("imu", "gyroscope.random_walk"),
        ("ouster", "max_range"),
        ("ouster", "min_range"),
        ("tof_depth", "depth.baseline"),
        ("gps", "noise"),
    ):
        assert key not in twin[name]
        assert f"Not told: {key}: " in twin.comments and key in twin.summary
    assert twin["tof_depth"]["depth.noise_window"] == 1 and twin["tof_depth"]["depth.hole_probability"] == 0
    assert not {"depth.noise", "depth.disparity_step"} & {*twin["stereo_depth"]} and "quantization" not in twin["scan"]


def test_each_figure_has_its_uncertainty_in_a_comment(twin):
    lines = twin.text.partition("    sensors:\n")[2].splitlines()
    figures = [index for index, line in enumerate(lines) if re.match(r" +\w+: \[?-?\d", line)]
    assert len(figures) > 100
    for index in figures:
        above = re.search(r"(?: +# [^\n]*\n)*\Z", "\n".join(lines[:index]) + "\n")[0]
        assert re.search(r"# (± \d|exact)", lines[index] if "#" in lines[index] else above), lines[index]
    assert re.search(r"noise: 0\.0\d+ +# ± 0\.000\d+ m, from scan to scan", twin.text)


def poses_in_base(rows):
    joints = {each.child_frame_id: each for _, _, message in of(rows, "/tf_static") for each in message.transforms}
    poses = {}
    for name in joints:
        pose, frame = np.eye(4), name
        while frame in joints and frame != "base_link":
            shift, turn = joints[frame].transform.translation, joints[frame].transform.rotation
            step = np.eye(4)
            step[:3] = np.c_[
                Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix(), [shift.x, shift.y, shift.z]
            ]
            pose, frame = step @ pose, joints[frame].header.frame_id
        poses[name] = pose
    return poses


def test_the_file_runs_as_it_is_with_the_same_topics_and_frames(rows, twin, caplog):
    again = twin.rerun()
    assert not caplog.records
    assert frames(again) == frames(rows)
    theirs, ours = poses_in_base(rows), poses_in_base(again)
    assert {*ours} == {*theirs, "base_link"}
    for frame, pose in theirs.items():
        assert ours[frame] == pytest.approx(pose, abs=1e-5)


@pytest.mark.parametrize(("name", "storage"), [("robot", "SQLITE3"), ("robot.bag", "MCAP"), ("robot.bag", "LZ4")])
def test_sqlite_and_ros_1_bags_give_the_same_file(rows, twin, tmp_path, name, storage):
    other = fit(
        write(tmp_path / name, of(rows, "/tf", "/imu", "/scan", "/cam/color/camera", "/cam/color/image_raw"), storage)
    )
    for sensor in ("imu", "cam_color"):
        assert other[sensor] == twin[sensor]
    assert other["scan"]["noise"] == twin["scan"]["noise"]


def test_our_own_bag_is_fitted_by_its_messages_alone(tmp_path):
    """Its truth topics and label images are no cameras, and a radar's cloud is no LiDAR's."""
    camera = {"type": "camera", "width": 16, "height": 12, "channels": ["color", "segmentation"], "truth": True}
    record_bag(tmp_path, {"eye": camera, "radar": {"type": "radar"}}, 0.5)
    ours, stripped = fit(tmp_path / "ours"), fit(write(tmp_path / "stripped", read(tmp_path / "ours")))
    assert ours["eye_color"] == stripped["eye_color"]
    assert "Left out: /radar/" in ours.summary and "Decode" not in ours.summary
    assert list(yaml.safe_load(ours.text)["/**"]["ros__parameters"]["sensors"]) == ["eye_color"]


def test_a_moving_robot_tells_what_motion_does_not_hide(tmp_path):
    def path(time):
        return -0.3 * time, 0.2 * np.sin(time), 1, 0, 0, 0.2 * np.sin(1.5 * time)

    names = ("imu", "ouster", "front", "cam_color", "stereo_depth")
    sensors = {name: SENSORS[name] for name in names} | {"stereo_depth": SENSORS["stereo_depth"] | {"rate": 30}}
    twin = fit(write(tmp_path / "robot", record(tmp_path, sensors, 4.8, path)))
    assert not any(key.startswith(("gyroscope", "accelerometer")) for key in twin["imu"])
    assert "it is never at rest" in twin.comments and "between neighbouring rays" in twin.comments
    assert_within_a_tenth(twin["ouster"], SENSORS["ouster"])
    assert_within_a_tenth(twin["scan"], SENSORS["front"])
    assert_within_a_tenth(twin["stereo_depth"], sensors["stereo_depth"])
    assert twin["cam_color"].get("color.noise", 2.0) == pytest.approx(2.0, rel=0.1)


def test_the_furniture_that_the_rover_passes_is_not_taken_for_noise(tmp_path):
    with Simulation.from_file(Path(__file__).parents[2] / "config/rover.yaml") as simulation:
        recorder.record(Stream(simulation, 2.0), tmp_path / "rover")
    twin = fit(tmp_path / "rover")
    assert twin["scan"]["noise"] == pytest.approx(0.01, rel=0.1) and "between neighbouring rays" in twin.comments
    assert "Left out: /bumper" in twin.comments


def test_the_ends_of_a_wall_are_no_limit_of_the_range(tmp_path):
    """The LiDAR stands on the roof, in the middle before a board, and sees nothing else."""
    board = {"shape": "box", "size": [0.1, 8, 3], "xyz": [4, 0, 11], "static": True}
    lidar = {"type": "lidar", "xyz": [0, 0, 10], "rings": 8, "elevation_deg": [-7, 7], "noise": 0.005, "max_range": 20}
    twin = fit(record_bag(tmp_path, {"lidar": lidar}, 0.45, objects={"board": board}))
    assert not {"min_range", "max_range"} & {*twin["lidar"]} and "The furthest echo is at 5.6" in twin.comments


def test_on_open_ground_the_floor_is_not_taken_for_a_beam_table(tmp_path):
    """The LiDARs stand far from the hall, and see nothing else."""
    place = {"xyz": [300, 0, -0.6], "noise": 0.0}
    sensors = {"spinning": {"preset": "vlp16", "columns": 200, "organized": False} | place}
    twin = fit(record_bag(tmp_path, sensors | {"livox": {"preset": "mid360", "columns": 1000} | place}, 0.55))
    assert twin["livox"]["pattern"] == "non_repeating" and twin["livox"]["columns"] == pytest.approx(1000, rel=0.1)
    assert not {"rings", "elevation_deg", "beam_origin_offset"} & {*twin["livox"]}
    sigma = float(re.search(r"± (\S+) °, from each ring's echoes", twin.comments)[1])
    assert twin["spinning"]["elevation_angles_deg"][0] == pytest.approx(-15, abs=2 * sigma) and sigma < 1
    assert "Not told: vertical_offsets" in twin.comments and "Not told: any rings that look up" in twin.comments


def test_a_stereo_camera_that_sees_many_edges_tells_its_holes_there(tmp_path):
    """One pillar has too few patches of holes along it to give their share within a tenth."""
    post = {"shape": "box", "size": [0.02, 0.05, 2], "static": True}
    fence = {f"post_{index}": post | {"xyz": [1, 0.2 * index - 0.5, 1]} for index in range(5)}
    depth = {"baseline": 0.1, "disparity_noise": 0.05, "noise_window": 3, "edge_holes": 0.4}
    camera = SENSORS["stereo_depth"] | {"rpy": [0, 0, 0], "depth": depth}
    twin = fit(record_bag(tmp_path, {"stereo_depth": camera}, 2.0, objects=fence))
    assert twin["stereo_depth"]["depth.edge_holes"] == pytest.approx(0.4, rel=0.1)


def test_things_that_move_in_view_are_not_taken_for_noise(tmp_path):
    (tmp_path / "walk.csv").write_text("time,x,y,z\n0,1.3,-1,0.4\n3,0.9,1.2,0.4\n")
    objects = {"crate": {"shape": "box", "size": [0.4, 0.4, 0.8], "path": {"file": str(tmp_path / "walk.csv")}}}
    steps = {"encoding": "32FC1", "baseline": 0.2, "disparity_noise": 0.1, "disparity_step": 0.125}
    sensors = {
        "stereo_depth": SENSORS["stereo_depth"] | {"depth": steps},
        "front": SENSORS["front"] | {"xyz": [0, 0, -0.5]},
    }
    twin = fit(write(tmp_path / "robot", record(tmp_path, sensors, 3.0, objects=objects)))
    assert_within_a_tenth(twin["stereo_depth"], sensors["stereo_depth"])
    assert_within_a_tenth(twin["scan"], sensors["front"])
    assert twin["stereo_depth"]["depth.hole_probability"] < 0.002


def test_a_long_bag_tells_the_random_walk_the_bounded_bias_and_the_losses(tmp_path):
    imu = {
        "type": "imu",
        "rate": 5,
        "drop_probability": 0.1,
        "gyroscope": {"noise_density": 1e-3, "random_walk": 2e-4},
        "accelerometer": {"noise_density": 0.01, "bias_instability": 0.01, "bias_correlation_time": 3.0},
    }
    twin = fit(record_bag(tmp_path, {"imu": imu}, 2500.0, timestep=0.2))
    assert_within_a_tenth(twin["imu"], imu)
    assert not {"gyroscope.bias_instability", "accelerometer.random_walk"} & {*twin["imu"]}


def test_second_echoes_and_a_lone_custom_message_come_back(tmp_path):
    dual = {"type": "lidar", "rings": 4, "columns": 360, "returns": "dual", "beam_divergence": 0.1, "noise": 0.01}
    sensors = {"one": dual, "two": dual | {"layout": "ouster"}, "three": {"preset": "vlp16", "columns": 200}}
    rows = record(tmp_path, sensors | {"livox": SENSORS["livox"]}, 0.45)
    twin = fit(write(tmp_path / "robot", kept := [row for row in rows if row[0] != "/livox/points"]))
    for name, keys in (("one", sensors["one"]), ("two", sensors["two"]), ("livox_custom", SENSORS["livox"])):
        assert_within_a_tenth(twin[name], {key: value for key, value in keys.items() if key != "beam_divergence"})
    assert_within_a_tenth(twin["three"], {"rings": 16, "columns": 200, "organized": True, "stamp": "end"})
    assert frames(kept).items() <= frames(twin.rerun()).items()

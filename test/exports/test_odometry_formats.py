"""EuRoC, TUM, KITTI's odometry and Kalibr, against the closed form of the rig's motion."""

import dataclasses
from decimal import Decimal

import cv2
import numpy as np
import pykitti
import pytest
import yaml
from export_kit import (
    BALL,
    CAMERA,
    OPTICAL,
    START,
    WALL_X,
    bright_spot,
    export,
    foreign,
    in_frame,
    pose,
    pose_of,
    read,
    record,
    rig_pose,
    without,
)
from PIL import Image
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from sensor_sim import messages
from sensor_sim.base.errors import ConfigError
from sensor_sim.cli import app
from sensor_sim.config.schema import config_from_parameters

OWN_DEPTH = {"xyz": [0, 0.05, 0.02], "rpy": [0, 0.02, 0.03], "width": 120, "height": 100, "fx": 70.0}
LATE = {"clock_offset": 0.03}
SENSORS = {
    "imu": {"preset": "euroc_imu", "link": "rig", "xyz": [0.1, 0, 0], "rpy": [0.3, 0.2, 1.0], "publish_bias": True}
    | {"gyroscope": {"bias": [0.01, 0.02, 0.03]}, "accelerometer": {"bias": [0.1, 0.2, 0.3]}},
    # By name the right camera would come first.
    "port": CAMERA
    | LATE
    | {"xyz": [0, 0.1, 0], "rpy": [0.02, 0.01, 0.05], "distortion": [-0.2, 0.05, 0.001, 0.002]}
    | {"channels": ["color", "depth"], "depth": OWN_DEPTH, "truth": True},
    "partner": CAMERA
    | LATE
    | {"xyz": [0.01, -0.1, 0.01], "rpy": [0, -0.03, 0], "stereo_left": "port", "fx": 110.0, "cx": 83.0}
    | {"distortion_model": "equidistant", "distortion": [0.02, 0.01, 0, 0], "color": {"compressed": "png"}},
    "lidar": {"type": "lidar", "link": "rig", "xyz": [0, 0, 0.3], "rpy": [0, 0.05, 0.5], "rolling": True}
    | {"rings": 8, "columns": 180},
    "odometry": {"type": "odometry", "link": "rig", "rate": 50, "xyz": [0, 0, 0.2], "truth": True}
    | {"linear_velocity": {"bias": [0.1, 0, 0]}},
}
LEFT, RIGHT = "/port/color/image_raw", "/partner/color/image_raw"


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return record(tmp_path_factory.mktemp("rig"), SENSORS, compression="zstd")


def true_pose(name, time):
    return rig_pose(time) @ pose(**SENSORS[name]) @ (OPTICAL if SENSORS[name].get("type") == "camera" else np.eye(4))


def table(path, separator=","):
    """Seconds after the start, and the other columns."""
    rows = [line.split(separator) for line in path.read_text().splitlines() if not line.startswith("#")]
    unit = Decimal(10**9 if separator == "," else 1)
    return np.array([float(Decimal(row[0]) / unit - START) for row in rows]), np.array([row[1:] for row in rows], float)


def check_truth(root, name="imu"):
    times, rows = table(root / "mav0/state_groundtruth_estimate0/data.csv")
    assert len(times) >= 25
    for time, row in zip(times, rows, strict=True):
        assert np.allclose(pose_of(row[:3], np.roll(row[3:7], -1)), true_pose(name, time), atol=1e-5)
        velocity = (true_pose(name, time + 1e-4) - true_pose(name, time - 1e-4))[:3, 3] / 2e-4
        assert np.allclose(row[7:10], velocity, atol=2e-3)
    return rows


def test_euroc_has_the_imu_its_true_state_and_calibrated_images(bag, tmp_path, caplog):
    root = export(bag, "euroc", tmp_path / "out")
    assert np.allclose(check_truth(root)[:, 10:], [0.01, 0.02, 0.03, 0.1, 0.2, 0.3], atol=8e-3)
    sent = [(*vars(m.angular_velocity).values(), *vars(m.linear_acceleration).values()) for m in read(bag, "/imu/data")]
    assert table(root / "mav0/imu0/data.csv")[1].tolist() == [[x for x in row if isinstance(x, float)] for row in sent]
    imu = yaml.safe_load((root / "mav0/imu0/sensor.yaml").read_text())
    assert (imu["rate_hz"], imu["gyroscope_noise_density"], imu["accelerometer_random_walk"]) == (200, 1.6968e-4, 3e-3)
    assert "not on the IMU's clock" in caplog.text
    assert sorted(path.name for path in root.glob("mav0/cam*")) == ["cam0", "cam1"]
    for folder, project in (("cam0", cv2.projectPoints), ("cam1", cv2.fisheye.projectPoints)):
        camera = yaml.safe_load((root / "mav0" / folder / "sensor.yaml").read_text())
        fx, fy, cx, cy = camera["intrinsics"]
        lens = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array(camera["distortion_coefficients"])
        lines = (root / "mav0" / folder / "data.csv").read_text().splitlines()[1:]
        assert len(lines) == 6
        for stamp, name in (line.split(",") for line in lines):
            image = Image.open(root / "mav0" / folder / "data" / name)
            assert (image.mode, list(image.size)) == ("L", camera["resolution"])
            body = true_pose("imu", (int(stamp) - START * 10**9) / 1e9 - LATE["clock_offset"])
            seen = np.linalg.solve(body @ np.reshape(camera["T_BS"]["data"], (4, 4)), [*BALL, 1])[:3]
            assert np.allclose(
                project(seen[None, None], np.zeros(3), np.zeros(3), *lens)[0], bright_spot(image), atol=0.5
            )


def test_kalibrs_files_give_the_same_rig_again_and_opencv_reads_them(bag, tmp_path):
    root = export(bag, "kalibr", tmp_path / "out")
    chain = yaml.safe_load(text := (root / "camchain-imucam.yaml").read_text())
    assert (chain["cam0"]["timeshift_cam_imu"], chain["cam0"]["cam_overlaps"]) == (-0.03, [1])
    assert np.allclose(chain["cam1"]["T_cn_cnm1"], np.linalg.solve(true_pose("partner", 0), true_pose("port", 0)))
    assert np.allclose(chain["cam0"]["T_cam_imu"], np.linalg.solve(true_pose("port", 0), true_pose("imu", 0)))
    storage = cv2.FileStorage("%YAML:1.0\n" + text, cv2.FILE_STORAGE_MEMORY)
    assert storage.getNode("cam1").getNode("T_cam_imu").at(1).at(3).real() == chain["cam1"]["T_cam_imu"][1][3]
    text = (root / "imu.yaml").read_text()
    assert "update_rate: 200.0" in text.splitlines()
    storage = cv2.FileStorage("%YAML:1.0\n" + text, cv2.FILE_STORAGE_MEMORY)
    assert storage.getNode("gyroscope_noise_density").real() == 1.6968e-4
    keys = {"type": "camera", "calibration_file": "camchain-imucam.yaml"}
    keys |= {"calibration_xyz": SENSORS["imu"]["xyz"], "calibration_rpy": SENSORS["imu"]["rpy"]}
    sensors = {"port": keys | {"calibration_camera": "cam0"}, "partner": keys | {"calibration_camera": "cam1"}}
    sensors |= {"imu": {"preset": "imu.yaml"}, "same": {"preset": "imu-chain.yaml"}}
    again = config_from_parameters({"sensors": sensors}, root).sensors
    first = config_from_parameters({"sensors": SENSORS}).sensors
    for name in ("port", "partner"):
        assert (again[name].lens(), again[name].clock_offset) == (first[name].lens(), 0.03)
        assert np.allclose(again[name].xyz + again[name].rpy, first[name].xyz + first[name].rpy)
    for name in ("imu", "same"):
        assert (again[name].rate, again[name].gyroscope.random_walk) == (200, first["imu"].gyroscope.random_walk)


def test_tums_depth_is_registered_and_lies_on_the_wall_by_its_ground_truth(bag, tmp_path):
    root = export(bag, "tum", tmp_path / "out", camera=[LEFT])
    times, rows = table(root / "groundtruth.txt", " ")
    for time, row in zip(times, rows, strict=True):
        assert np.allclose(pose_of(row[:3], row[3:]), true_pose("port", time - LATE["clock_offset"]), atol=1e-5)
    camera = yaml.safe_load((root / "camera.yaml").read_text())
    lens = np.reshape(camera["camera_matrix"]["data"], (3, 3)), np.array(camera["distortion_coefficients"]["data"])
    pixels = np.indices((120, 160))[::-1].reshape(2, -1).T.astype(float)
    rays = np.c_[cv2.undistortPoints(pixels[:, None], *lens)[:, 0], np.ones(len(pixels))]
    pairs = [line.split() for line in (root / "associations.txt").read_text().splitlines()]
    assert [" ".join(pair[:2]) for pair in pairs] == (root / "rgb.txt").read_text().splitlines()[3:]
    for (stamp, color, _, depth), sent in zip(pairs, read(bag, LEFT), strict=True):
        assert Image.open(root / color).tobytes() == sent.data.tobytes()
        levels = cv2.imread(str(root / depth), cv2.IMREAD_UNCHANGED)
        assert levels.dtype == np.uint16 and (levels > 0).mean() > 0.95
        row = rows[np.argmin(np.abs(times - float(Decimal(stamp) - START)))]
        points = Rotation.from_quat(row[3:]).apply(rays * levels.reshape(-1, 1) / 5000) + row[:3]
        red, green, _ = np.asarray(Image.open(root / color), int).reshape(-1, 3).T
        assert np.median(np.abs(points[red > 1.5 * green, 0] - WALL_X)) < 0.006
        assert np.mean(np.linalg.norm(points[green > 150] - BALL, axis=1) < 0.15) > 0.85


def test_tums_trajectories_are_each_topics_own_beside_the_truth_of_its_frame(bag, tmp_path):
    root = export(foreign(bag, tmp_path / "bag", without("port", "partner")), "tum", tmp_path / "out")
    times, rows = table(root / "trajectories/odometry.odom.txt", " ")
    assert rows[:, 0].tolist() == [each.pose.pose.position.x for each in read(bag, "/odometry/odom")]
    assert np.linalg.norm(rows[-1, :3] - true_pose("odometry", times[-1])[:3, 3]) == pytest.approx(0.05, abs=0.003)
    times, rows = table(root / "trajectories/truth/odometry.odom.txt", " ")
    assert np.allclose(pose_of(rows[-1, :3], rows[-1, 3:]), true_pose("odometry", 0.5), atol=1e-5)


def check_kitti(root):
    """The ball must be where the poses and P put it, and the scans' points on the floor and the wall."""
    data = pykitti.odometry(str(root), "00")
    assert len(data) == len(data.poses) == len(data.velo_files) == len(data.cam1_files) == len(data.cam2_files) >= 4
    assert np.array_equal(data.poses[0], np.eye(4)) and data.timestamps[0].total_seconds() == 0
    assert data.calib.b_gray == pytest.approx(np.linalg.norm([0.01, 0.2, 0.01]))
    return data


def test_pykitti_reads_rectified_pairs_poses_and_scans_with_their_motion_undone(bag, tmp_path):
    data = check_kitti(export(bag, "kitti", tmp_path / "out"))
    # A scan of 0 to 0.1 s goes with the first image, whose time is as near its middle as the second's.
    first = true_pose("lidar", 0) @ np.linalg.inv(data.calib.T_cam0_velo)
    for index, (time, relative) in enumerate(zip(data.timestamps, data.poses, strict=True)):
        camera = first @ relative
        assert np.allclose(camera[:3, 3], true_pose("port", time.total_seconds())[:3, 3], atol=1e-5)
        for image, projection in zip(data.get_rgb(index), (data.calib.P_rect_20, data.calib.P_rect_30), strict=True):
            seen = projection @ np.linalg.solve(camera, [*BALL, 1])
            assert np.allclose(seen[:2] / seen[2], bright_spot(image), atol=0.5)
        scan = data.get_velo(index)
        points = (np.c_[scan[:, :3], np.ones(len(scan))] @ (camera @ data.calib.T_cam0_velo).T)[:, :3]
        misses = [points[:, 2], points[:, 0] - WALL_X, np.linalg.norm(points - BALL, axis=1) - 0.12]
        is_near = np.linalg.norm(scan[:, :3], axis=1) < 15
        assert is_near.sum() > 300 and np.abs(misses).min(axis=0)[is_near].max() < 0.002
        assert 0 < scan[:, 3].min() <= np.median(scan[:, 3]) < 0.3


def test_kitti_takes_a_lidar_alone(bag, tmp_path):
    root = export(foreign(bag, tmp_path / "bag", without("port", "partner")), "kitti", tmp_path / "out")
    data = pykitti.odometry(str(root), "00")
    moved = np.linalg.inv(data.calib.T_cam0_velo) @ data.poses[3] @ data.calib.T_cam0_velo
    assert np.allclose(moved, np.linalg.solve(true_pose("lidar", 0.05), true_pose("lidar", 0.35)), atol=1e-3)


def test_the_truth_comes_from_an_odometrys_twin_where_tf_has_none(tmp_path):
    bag = record(tmp_path, {"imu": SENSORS["imu"], "c": CAMERA, "odometry": SENSORS["odometry"]}, tf={"base": "none"})
    check_truth(export(bag, "euroc", tmp_path / "out"))


def as_another_robot(topic, message):
    """Motion capture in place of /tf, compressed images alone, and an IMU whose messages each come twice."""
    if topic == "/odometry/truth/odom":
        return [
            ("/mocap", messages.build("geometry_msgs/msg/PoseStamped", header=message.header, pose=message.pose.pose))
        ]
    return [] if topic in ("/tf", RIGHT) else [(topic, message)] * (2 if topic == "/imu/data" else 1)


def test_another_recorders_bag_serves_with_motion_capture_as_the_truth(bag, tmp_path, caplog):
    other, ours = foreign(bag, tmp_path / "bag", as_another_robot), export(bag, "euroc", tmp_path / "ours")
    assert not (export(other, "euroc", tmp_path / "bare") / "mav0/state_groundtruth_estimate0").exists()
    assert "there is no ground truth" in caplog.text and "no gyroscope_random_walk" in caplog.text
    with pytest.raises(ConfigError, match="--truth-frame"):
        export(other, "euroc", tmp_path / "out", truth="mocap")
    check_truth(root := export(other, "euroc", tmp_path / "out", truth="mocap", truth_frame="odometry"))
    for path in [*ours.glob("mav0/cam*/data/*"), ours / "mav0/imu0/data.csv"]:
        assert (root / path.relative_to(ours)).read_bytes() == path.read_bytes()
    imu = yaml.safe_load((root / "mav0/imu0/sensor.yaml").read_text())
    assert imu["gyroscope_noise_density"] == pytest.approx(1.6968e-4)


def test_a_right_camera_in_the_left_ones_frame_is_placed_by_its_camera_info(bag, tmp_path):
    def change(topic, message):
        return [(topic, in_frame(message, "port_optical") if topic.startswith("/partner") else message)]

    root = export(foreign(bag, tmp_path / "bag", change), "kalibr", tmp_path / "out")
    found = yaml.safe_load((root / "camchain-imucam.yaml").read_text())["cam1"]["T_cn_cnm1"]
    assert np.allclose(found, np.linalg.solve(true_pose("partner", 0), true_pose("port", 0)))


def test_euroc_undistorts_a_lens_that_kalibr_must_refuse(tmp_path, caplog):
    camera = CAMERA | {"distortion": [-0.4, 0.1, 0, 0, 0.05], "rpy": [0, 0, -0.1]}
    bag = record(tmp_path, {"imu": SENSORS["imu"], "camera": camera}, 0.02)
    with pytest.raises(ConfigError, match="which Kalibr lacks"):
        export(bag, "kalibr", tmp_path / "out")
    folder = export(bag, "euroc", tmp_path / "out") / "mav0/cam0"
    assert yaml.safe_load((folder / "sensor.yaml").read_text())["distortion_coefficients"] == [0] * 4
    x, y, z, _ = np.linalg.solve(rig_pose(0) @ pose(**camera) @ OPTICAL, [*BALL, 1])
    spot = bright_spot(Image.open(next(folder.glob("data/*.png"))))
    assert np.allclose(spot, (79.5 + 120 * x / z, 59.5 + 120 * y / z), atol=0.5) and "undistorted" in caplog.text


def zooming(topic, message):
    is_late = topic.endswith("camera_info") and message.header.stamp.nanosec > 3e8
    return [(topic, dataclasses.replace(message, k=message.k * 1.1) if is_late else message)]


def panning(topic, message):
    """The left camera's mount is on /tf, and moves."""
    if topic == "/tf_static":
        message.transforms[:] = [each for each in message.transforms if each.child_frame_id != "port"]
    elif topic == "/tf":
        message.transforms.append(dataclasses.replace(in_frame(message.transforms[0], "rig"), child_frame_id="port"))
    return [(topic, message)]


@pytest.mark.parametrize(
    ("format_name", "change", "choices", "message"),
    [
        ("euroc", without("/imu"), {}, "record a topic of sensor_msgs/Imu"),
        ("euroc", without("image"), {}, "record a camera's image_raw and camera_info"),
        ("euroc", without("camera_info"), {}, "record /partner/color/camera_info too"),
        ("euroc", without("tf_static"), {}, "record /tf_static"),
        ("euroc", zooming, {}, "the calibration on /p.*/camera_info changes"),
        ("euroc", panning, {}, "'port_optical' moves against 'imu'"),
        ("euroc", None, {"truth": "wrold"}, "Did you mean 'world'"),
        ("euroc", None, {"imu": "imu/dta"}, "Did you mean '/imu/data'"),
        ("euroc", None, {"camera": ["/port/depth/image_raw"]}, "has no colour or gray images"),
        ("tum", None, {}, "choose with --camera"),
        ("tum", None, {"imu": "/imu/data"}, "--imu does nothing with --format tum"),
        ("kitti", None, {"camera": [RIGHT, LEFT]}, "is not on the right of"),
        ("coco", None, {}, "segmentation_level: entity"),
        ("kity", None, {}, "Did you mean 'kitti'"),
    ],
)
def test_a_refusal_says_what_to_do_and_leaves_nothing(bag, tmp_path, format_name, change, choices, message):
    source = foreign(bag, tmp_path / "bag", change) if change else bag
    with pytest.raises(ConfigError, match=message):
        export(source, format_name, tmp_path / "out", **choices)
    assert not list(tmp_path.glob("out*"))


def test_the_command_shows_progress_and_never_overwrites(bag, tmp_path):
    words = ["export", str(bag), "--format", "tum", "--camera", LEFT, "--output", str(tmp_path / "new folder/out")]
    result = CliRunner().invoke(app, words, env={"TTY_COMPATIBLE": "1", "FORCE_COLOR": "1", "TERM": "xterm"})
    assert "Writing bag" in result.output and f"6 images of {LEFT}" in result.output
    (kept := tmp_path / "new folder/out/rgb.txt").write_text("mine")
    assert "exists already" in str(CliRunner().invoke(app, words).exception)
    assert kept.read_text() == "mine"

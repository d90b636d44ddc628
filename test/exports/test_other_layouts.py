"""Topics and fields as other drivers lay them out, against the same data in our own layout."""

import dataclasses
import io

import cv2
import numpy as np
import pytest
import yaml
from export_kit import BALL, CAMERA, OPTICAL, bright_spot, export, foreign, in_frame, pose, record, rig_pose
from numpy.lib.recfunctions import repack_fields
from PIL import Image

from sensor_sim import messages
from sensor_sim.base.errors import ConfigError
from sensor_sim.messages.point_cloud import cloud_points, point_cloud

RGBD = CAMERA | {"channels": ["color", "depth"]}
SENSORS = {
    "imu": {"type": "imu", "link": "rig"},
    "left": RGBD
    | {"xyz": [0, 0.1, 0], "rpy": [0.03, 0.02, 0.1], "distortion": [-0.2, 0.05, 0, 0]}
    | {"depth": {"xyz": [0, 0.05, 0], "fx": 80.0}},
    "right": RGBD | {"xyz": [0.01, -0.1, 0.01], "rpy": [0, -0.04, 0], "fx": 110.0, "stereo_left": "left"},
    "lidar": {"type": "lidar", "link": "rig", "rolling": True, "rings": 4, "columns": 90, "layout": "livox"},
    "odometry": {"type": "odometry", "link": "rig", "rate": 50, "clock_offset": 0.05},
}
LEFT, RIGHT = "/left/color/image_raw", "/right/color/image_raw"


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return record(tmp_path_factory.mktemp("rig"), SENSORS, 0.2)


def contents(root, pattern):
    found = [path.read_bytes() for path in sorted(root.glob(pattern))]
    assert found
    return found


def sharing_a_frame(topic, message):
    return [(topic, in_frame(message, "left_optical") if topic.startswith("/right") else message)]


def rectifying():
    """What image_proc does, for a pair that names the left frame. An image waits for its CameraInfo."""
    waiting = {}

    def change(topic, message):
        if "/color/" not in topic:
            return [(topic, message)]
        folder, _, name = topic.rpartition("/")
        parts = waiting.setdefault((folder, message.header.stamp.nanosec), {})
        parts[name] = in_frame(message, "left_optical")
        if len(parts) < 2:
            return []
        image, info = parts["image_raw"], parts["camera_info"]
        lens = info.k.reshape(3, 3), info.d, info.r.reshape(3, 3), info.p.reshape(3, 4)
        maps = cv2.initUndistortRectifyMap(*lens, (160, 120), cv2.CV_32FC1)
        levels = cv2.remap(image.data.reshape(120, 160, 3), *maps, cv2.INTER_LINEAR).ravel()
        return [(f"{folder}/image_rect", dataclasses.replace(image, data=levels)), (f"{folder}/camera_info", info)]

    return change


def test_rectified_images_show_the_ball_where_their_calibration_puts_it(bag, tmp_path):
    root = export(foreign(bag, tmp_path / "bag", rectifying()), "euroc", tmp_path / "out") / "mav0"
    for folder in (root / "cam0", root / "cam1"):
        camera = yaml.safe_load((folder / "sensor.yaml").read_text())
        assert camera["distortion_coefficients"] == [0] * 4
        x, y, z, _ = np.linalg.solve(rig_pose(0) @ np.reshape(camera["T_BS"]["data"], (4, 4)), [*BALL, 1])
        fx, fy, cx, cy = camera["intrinsics"]
        spot = bright_spot(Image.open(min(folder.glob("data/*.png"))))
        assert np.allclose(spot, (cx + fx * x / z, cy + fy * y / z), atol=0.5)


@pytest.mark.parametrize("change", [None, sharing_a_frame])
def test_a_right_camera_keeps_its_place_when_it_is_chosen_alone(bag, tmp_path, change):
    source = foreign(bag, tmp_path / "bag", change) if change else bag
    root = export(source, "kalibr", tmp_path / "out", camera=[RIGHT])
    found = yaml.safe_load((root / "camchain-imucam.yaml").read_text())["cam0"]["T_cam_imu"]
    assert np.allclose(found @ pose(**SENSORS["right"]) @ OPTICAL, np.eye(4))


@pytest.mark.parametrize("depth_name", ["depth_image", "depth/image"])
def test_depth_under_gazebos_names_is_that_of_its_own_camera_with_its_own_lens(bag, tmp_path, depth_name):
    def change(topic, message):
        topic = topic.replace("color/image_raw", "image").replace("color/", "").replace("depth/image_raw", depth_name)
        if topic.startswith("/right/depth"):  # This one comes first by name.
            return [(topic.replace("/right", "/aft"), message)]
        return [(topic, message)]

    ours = export(bag, "tum", tmp_path / "ours", camera=[LEFT])
    theirs = export(foreign(bag, tmp_path / "bag", change), "tum", tmp_path / "out", camera=["/left/image"])
    assert contents(theirs, "depth/*") == contents(ours, "depth/*")


def test_two_cameras_in_one_namespace_are_both_found_with_their_own_lenses(bag, tmp_path):
    def change(topic, message):
        return [] if "depth" in topic else [(topic.replace("/color/", "_"), message)]

    ours, theirs = (
        yaml.safe_load((export(source, "kalibr", tmp_path / name) / "camchain-imucam.yaml").read_text())
        for name, source in (("ours", bag), ("theirs", foreign(bag, tmp_path / "bag", change)))
    )
    for name in ("cam0", "cam1"):
        assert theirs[name] | {"rostopic": ""} == ours[name] | {"rostopic": ""}


def test_points_that_are_dated_in_seconds_are_corrected_as_those_in_nanoseconds(bag, tmp_path):
    def change(topic, message):
        if topic == "/lidar/points":
            points = repack_fields(cloud_points(message).copy())
            points["timestamp"] /= 1e9
            message = point_cloud(message.header, points, True)
        return [(topic, message)]

    ours, theirs = (
        np.frombuffer(b"".join(contents(export(source, "kitti", tmp_path / name), "**/*.bin")), "<f4").reshape(-1, 4)
        for name, source in (("ours", bag), ("theirs", foreign(bag, tmp_path / "bag", change)))
    )
    # A point may take the next of the sweep's poses, which is 0.2 mrad on.
    assert (np.linalg.norm((ours - theirs)[:, :3], axis=1) < 1e-3 * np.linalg.norm(ours[:, :3], axis=1)).all()


@pytest.mark.parametrize("encoding", ["mono16", "bayer_rggb8"])
def test_a_compressed_image_that_would_be_decoded_wrongly_is_refused(bag, tmp_path, encoding):
    Image.fromarray(np.full((120, 160), 200, np.uint16 if "16" in encoding else np.uint8)).save(
        file := io.BytesIO(), "png"
    )
    fields = {"format": f"{encoding}; png compressed ", "data": np.frombuffer(file.getvalue(), np.uint8)}

    def change(topic, message):
        if topic == LEFT:
            image = messages.build("sensor_msgs/msg/CompressedImage", header=message.header, **fields)
            return [(f"{LEFT}/compressed", image)]
        return [(topic, message)]

    with pytest.raises(ConfigError, match="has no colour or gray images of 8 bits"):
        export(foreign(bag, tmp_path / "bag", change), "euroc", tmp_path / "out", camera=[f"{LEFT}/compressed"])


def test_the_truth_of_a_trajectory_is_on_that_sensors_clock(bag, tmp_path):
    root = export(bag, "tum", tmp_path / "out", camera=[LEFT]) / "trajectories"
    exact, truth = np.loadtxt(root / "odometry.odom.txt"), np.loadtxt(root / "truth/odometry.odom.txt")
    for row in exact:
        assert np.allclose(truth[np.argmin(np.abs(truth[:, 0] - row[0])), 1:4], row[1:4], atol=1e-3)


@pytest.mark.parametrize(
    ("format_name", "choices", "kept", "left_out"),
    [
        ("kitti", {"camera": ["none"]}, "*.bin", "*.png"),
        ("kitti", {"lidar": "none"}, "*.png", "*.bin"),
        ("kalibr", {"imu": "none"}, "camchain.yaml", "imu.yaml"),
        ("tum", {"camera": [LEFT], "depth": "none"}, "rgb.txt", "depth.txt"),
    ],
)
def test_none_leaves_a_kind_of_sensor_out(bag, tmp_path, format_name, choices, kept, left_out):
    root = export(bag, format_name, tmp_path / "out", **choices)
    assert any(root.rglob(kept)) and not any(root.rglob(left_out))


def test_an_imu_topic_with_a_gyroscope_alone_gets_a_warning(bag, tmp_path, caplog):
    def change(topic, message):
        if topic == "/imu/data":
            message = dataclasses.replace(message, linear_acceleration=messages.build("geometry_msgs/msg/Vector3"))
        return [(topic, message)]

    export(foreign(bag, tmp_path / "both"), "euroc", tmp_path / "quiet")
    assert "only zeros" not in caplog.text
    export(foreign(bag, tmp_path / "bag", change), "euroc", tmp_path / "out")
    assert "/imu/data has only zeros" in caplog.text

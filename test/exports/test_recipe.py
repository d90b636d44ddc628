"""The manual's visual-inertial recipe, on a short path and small cameras of our own. Only the export is read."""

import re
import shlex
from pathlib import Path

import cv2
import numpy as np
import yaml
from export_kit import OPTICAL, pose, pose_of
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from sensor_sim.cli import app

RECIPE = (Path(__file__).parents[2] / "docs/data-sets.md").read_text(encoding="utf-8").partition("## Recipe")[2]
IMU_IN_LEVEL_FRAME = pose(rpy=(np.pi, -np.pi / 2, 0))  # As in EuRoC, its x is up and its z forward.
SIZE, DURATION = (320, 200), 1.0


def write_inputs():
    lines = ["#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z []"]
    for step in range(70):
        time = step / 50
        level = pose((0.8 * time**2, 0.4 * time**2, 1.0 + 0.1 * time**3), (0.03 * time**2, 0.25, 0.4 + 0.1 * time**2))
        imu = level @ IMU_IN_LEVEL_FRAME
        values = [*imu[:3, 3], *Rotation.from_matrix(imu[:3, :3]).as_quat(scalar_first=True)]
        lines.append(",".join(map(str, [1_400_000_000 * 10**9 + step * 20_000_000, *values])))
    Path("data.csv").write_text("\n".join(lines))
    lens = {"camera_model": "pinhole", "intrinsics": [195.0, 194.0, 157.0, 103.0], "resolution": list(SIZE)}
    lens |= {"distortion_model": "radtan", "distortion_coeffs": [-0.25, 0.06, 2e-4, 1e-4]}
    mounts = {"cam0": pose((0, 0.1, 0), (0.01, 0, 0.02)), "cam1": pose((0, -0.1, 0), (0, 0.015, 0))}
    chain = {
        name: lens | {"T_cam_imu": np.linalg.solve(mount @ OPTICAL, IMU_IN_LEVEL_FRAME).tolist()}
        for name, mount in mounts.items()
    }
    Path("camchain.yaml").write_text(yaml.safe_dump(chain))
    Path("flight.yaml").write_text(re.search(r"```text\n(.*?)```", RECIPE, re.DOTALL)[1])


def stereo_odometry(root):
    """Each stamp, with the body's pose in its first one, by OpenCV's stereo matcher and its RGB-D odometry."""
    cameras = [yaml.safe_load((root / f"cam{side}/sensor.yaml").read_text()) for side in (0, 1)]
    mounts = [np.reshape(camera["T_BS"]["data"], (4, 4)) for camera in cameras]
    lenses = [
        (np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array(camera["distortion_coefficients"]))
        for camera in cameras
        for fx, fy, cx, cy in [camera["intrinsics"]]
    ]
    across = np.linalg.solve(mounts[1], mounts[0])
    found = cv2.stereoRectify(*lenses[0], *lenses[1], SIZE, across[:3, :3].copy(), across[:3, 3:].copy(), alpha=0)
    maps = [cv2.initUndistortRectifyMap(*lenses[i], found[i], found[2 + i], SIZE, cv2.CV_32FC1) for i in (0, 1)]
    matcher = cv2.StereoSGBM_create(0, 32, 5, 200, 800, uniquenessRatio=15, speckleWindowSize=100, speckleRange=1)
    settings = cv2.OdometrySettings()
    settings.setCameraMatrix(found[2][:, :3].astype(np.float32))
    settings.setMaxDepth(6.0)
    settings.setMaxDepthDiff(0.3)
    settings.setMaxPointsPart(1.0)
    odometry = cv2.Odometry(cv2.OdometryType_RGB, settings, cv2.OdometryAlgoType_COMMON)
    rectified, camera, previous = (
        mounts[0] @ np.block([[found[0].T, np.zeros((3, 1))], [np.zeros(3), 1]]),
        np.eye(4),
        (),
    )
    for stamp, name in (line.split(",") for line in (root / "cam0/data.csv").read_text().splitlines()[1:]):
        pair = [cv2.remap(cv2.imread(root / f"cam{i}/data" / name, 0), *maps[i], cv2.INTER_LINEAR) for i in (0, 1)]
        disparity = matcher.compute(*pair).astype(np.float32) / 16
        depth = np.where(disparity > 4, cv2.reprojectImageTo3D(disparity, found[4])[..., 2], np.float32("nan"))
        if previous:
            is_tracked, step = odometry.compute(depth, pair[0], *previous)
            assert is_tracked
            camera = camera @ step
        previous = depth, pair[0]
        yield int(stamp), rectified @ camera @ np.linalg.inv(rectified)


def test_opencvs_odometry_tracks_the_images_and_the_imu_integrates_to_the_ground_truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    for line in re.findall(r"^\$ sensor_sim (.*)", RECIPE, re.MULTILINE):
        CliRunner().invoke(
            app, shlex.split(line.replace("--duration 25", f"--duration {DURATION}")), catch_exceptions=False
        )
    root = Path("flight_euroc/mav0")
    states = np.loadtxt(root / "state_groundtruth_estimate0/data.csv", delimiter=",")
    truth = {int(row[0]): pose_of(row[1:4], np.roll(row[4:8], -1)) for row in states}
    first, last = truth[min(truth)], truth[max(truth)]
    assert np.linalg.norm(last[:3, 3] - first[:3, 3]) > 0.6

    errors = [np.linalg.norm((first @ moved - truth[stamp])[:3, 3]) for stamp, moved in stereo_odometry(root)]
    assert len(errors) == 21 and max(errors) < 0.05

    position, velocity, turn = first[:3, 3], states[0, 8:11], Rotation.from_matrix(first[:3, :3])
    for row in np.loadtxt(root / "imu0/data.csv", delimiter=",")[1:]:
        biases = states[np.searchsorted(states[:, 0], row[0]), 11:]
        half_turn = Rotation.from_rotvec((row[1:4] - biases[:3]) / 400)
        change = ((turn * half_turn).apply(row[4:] - biases[3:]) - (0, 0, 9.81)) / 200
        position, velocity, turn = position + (velocity + change / 2) / 200, velocity + change, turn * half_turn**2
    assert np.linalg.norm(position - last[:3, 3]) < 0.01

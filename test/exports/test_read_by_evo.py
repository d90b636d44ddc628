"""evo scores each format's ground truth against the closed form of the rig's motion."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from export_kit import CAMERA, OPTICAL, START, export, pose, record, rig_pose
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.xdist_group("evo")

SENSORS = {
    "imu": {"preset": "euroc_imu", "link": "rig", "xyz": [0.1, 0, 0], "rpy": [0.3, 0.2, 1.0]},
    "eye": CAMERA | {"xyz": [0, 0.1, 0], "rpy": [0.02, 0.01, 0.05], "channels": ["color", "depth"]},
}
TIMES = np.arange(6) / 10


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return record(tmp_path_factory.mktemp("rig"), SENSORS)


@pytest.mark.parametrize(
    ("format_name", "ground_truth", "in_rig"),
    [
        ("euroc", "mav0/state_groundtruth_estimate0/data.csv", pose(**SENSORS["imu"])),
        ("tum", "groundtruth.txt", pose(**SENSORS["eye"]) @ OPTICAL),
        ("kitti", "poses/00.txt", pose(**SENSORS["eye"]) @ OPTICAL),
    ],
    ids=["euroc", "tum", "kitti"],
)
def test_evo_finds_the_error_that_was_put_into_an_estimate(bag, tmp_path, format_name, ground_truth, in_rig):
    root, poses = export(bag, format_name, tmp_path / "out"), [rig_pose(time) @ in_rig for time in TIMES]
    estimate = [each @ pose([0.03, 0.04, 0]) for each in poses]
    if format_name == "kitti":
        rows = [np.linalg.solve(poses[0], each)[:3].ravel() for each in estimate]
    else:
        turns = Rotation.from_matrix([each[:3, :3] for each in estimate]).as_quat()
        rows = np.column_stack([START + TIMES, [each[:3, 3] for each in estimate], turns])
    np.savetxt(tmp_path / "estimate.txt", rows)
    command = [Path(sys.executable).with_name("evo_ape"), format_name, root / ground_truth, tmp_path / "estimate.txt"]
    # The full relation counts errors of rotation too. evo keeps its settings in the home folder.
    environment = os.environ | {"HOME": str(tmp_path)}
    done = subprocess.run([*command, "-r", "full"], env=environment, capture_output=True, text=True, check=True)
    figures = {
        name: float(value) for name, value in re.findall(r"^\s*(min|max|sse)\s+(\S+)$", done.stdout, re.MULTILINE)
    }
    # The sum of squares counts the poses, since evo silently leaves out those whose stamps it cannot pair.
    assert figures == pytest.approx({"min": 0.05, "max": 0.05, "sse": len(TIMES) * 0.05**2}, abs=1e-4)

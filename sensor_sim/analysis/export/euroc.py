"""The EuRoC MAV data set's folders, which TUM-VI has too. The body frame is the IMU's."""

import itertools
import logging
from array import array
from pathlib import Path
from typing import Any

import numpy as np

from sensor_sim.analysis.export.cameras import (
    RecordedCamera,
    find_cameras,
    four_coefficients,
    info_listeners,
    undistorted,
)
from sensor_sim.analysis.export.files import numbers, write_lines, write_png, write_yaml
from sensor_sim.analysis.export.inertial import IMU_TYPES, NO_IMU, noise_figures
from sensor_sim.analysis.export.poses import PoseHistory, quaternions
from sensor_sim.analysis.export.source import ExportedBag, nearest
from sensor_sim.analysis.export.warping import Rectifier
from sensor_sim.base.errors import ConfigError
from sensor_sim.compute.spatial import Array
from sensor_sim.messages import Message

_log = logging.getLogger(__name__)

_BIAS_TYPE = "geometry_msgs/msg/TwistStamped"
_IMU_COLUMNS = (("w_RS_S", "xyz", "rad s^-1"), ("a_RS_S", "xyz", "m s^-2"))
_TRUTH_COLUMNS = (
    ("p_RS_R", "xyz", "m"),
    ("q_RS", "wxyz", ""),
    ("v_RS_R", "xyz", "m s^-1"),
    ("b_w_RS_S", "xyz", "rad s^-1"),
    ("b_a_RS_S", "xyz", "m s^-2"),
)


class _Table:
    """Rows of six numbers by stamp, which may come in any order."""

    def __init__(self) -> None:
        self._stamps, self._values = array("q"), array("d")

    def add(self, stamp_ns: int, first: Message, second: Message) -> None:
        self._stamps.append(stamp_ns)
        self._values.extend((first.x, first.y, first.z, second.x, second.y, second.z))

    def sorted(self) -> tuple[Array, Array]:
        order = np.argsort(self._stamps)
        return np.array(self._stamps)[order], np.reshape(self._values, (-1, 6))[order]


def write_euroc(source: ExportedBag, output: Path) -> str:
    if (imu := source.one("imu", IMU_TYPES)) is None:
        raise ConfigError(NO_IMU)
    cameras, body, root = find_cameras(source), source.frame(imu), output / "mav0"
    poses = PoseHistory(source, imu, [body, *(camera.frame for camera in cameras)])
    source.survey([imu, *(camera.topic for camera in cameras)], poses.listeners, info_listeners(cameras))
    has_truth = poses.expect_truth(body)
    folders = {camera.topic: root / f"cam{number}" for number, camera in enumerate(cameras)}
    rectifiers = {
        camera.topic: _describe_camera(source, camera, imu, poses, folders[camera.topic]) for camera in cameras
    }
    details = {"rate_hz": source.rate(imu), **noise_figures(source, imu)}
    write_yaml(root / "imu0/sensor.yaml", _sensor("imu", imu, np.eye(4)) | details)
    write_yaml(root / "body.yaml", {"comment": f"The body frame is {body}"})
    readings, biases, by_topic = _Table(), _Table(), {camera.topic: camera for camera in cameras}
    bias_topics = [each for each in source.topics(_BIAS_TYPE) if each == f"{imu.rpartition('/')[0]}/bias"]
    for topic, stamp, message in source.messages([imu, *bias_topics, *by_topic]):
        if topic == imu:
            readings.add(stamp, message.angular_velocity, message.linear_acceleration)
        elif topic in bias_topics:
            biases.add(stamp, message.twist.angular, message.twist.linear)
        else:
            image, rectifier = by_topic[topic].image(message), rectifiers[topic]
            write_png(folders[topic] / f"data/{stamp}.png", rectifier.image(image) if rectifier else image, "L")
    stamps, rows = readings.sorted()
    if not source.parameters and not (rows[:, :3].any() and rows[:, 3:].any()):
        _log.warning("%s has only zeros for its gyroscope or its accelerometer: record a topic that has both", imu)
    _write_table(root / "imu0/data.csv", _IMU_COLUMNS, stamps, rows)
    if has_truth:
        _write_truth(source, imu, poses, biases, root / "state_groundtruth_estimate0")
    named = [f"{folder.name} ({len(source.stamps[topic])} images of {topic})" for topic, folder in folders.items()]
    return ", ".join([*named, f"imu0 ({imu})", *["ground truth"] * has_truth])


def _describe_camera(
    source: ExportedBag, camera: RecordedCamera, imu: str, poses: PoseHistory, folder: Path
) -> Rectifier | None:
    """Returns what its images must pass through, if the format cannot describe its lens."""
    lens, stamps = camera.lens, source.stamps[camera.topic]
    pose = camera.pose_in(source.frame(imu), poses, source.true_ns(camera.topic))
    if four_coefficients(lens) is None:
        _log.warning("%s: EuRoC's lens has four coefficients, which are too few, so it is undistorted", camera.topic)
        lens = undistorted(lens)
    if source.clock(camera.topic) != source.clock(imu):
        _log.warning(
            "%s keeps its stamps, which are not on the IMU's clock. --format kalibr has the shift", camera.topic
        )
    details = {
        "rate_hz": source.rate(camera.topic),
        "resolution": [lens.width, lens.height],
        "camera_model": "pinhole",
        "intrinsics": [lens.fx, lens.fy, lens.cx, lens.cy],
        "distortion_model": "equidistant" if lens.model == "equidistant" else "radial-tangential",
        "distortion_coefficients": list(lens.distortion[:4]),
    }
    write_yaml(folder / "sensor.yaml", _sensor("camera", camera.topic, pose) | details)
    write_lines(folder / "data.csv", ["#timestamp [ns],filename", *(f"{stamp},{stamp}.png" for stamp in stamps)])
    return None if lens is camera.lens else Rectifier(camera.lens, lens, np.eye(3))


def _write_truth(source: ExportedBag, imu: str, poses: PoseHistory, biases: _Table, folder: Path) -> None:
    times_ns, track = poses.trajectory(source.frame(imu), source.true_ns(imu))
    stamps, positions = source.clock(imu).stamps_ns(times_ns), track[:, :3, 3]
    velocities = np.zeros_like(positions)
    if len(times_ns) > 2:
        velocities = np.gradient(positions, (times_ns - times_ns[0]) / 1e9, axis=0, edge_order=2)
    bias_stamps, bias_rows = biases.sorted()
    if len(bias_stamps):
        bias_rows = bias_rows[nearest(bias_stamps, stamps)]
    else:
        _log.warning("the IMU's true biases are written as 0. A simulated IMU gives them with `publish_bias: true`")
        bias_rows = np.zeros((len(stamps), 6))
    rows = np.hstack([positions, np.roll(quaternions(track), 1, axis=1), velocities, bias_rows])
    _write_table(folder / "data.csv", _TRUTH_COLUMNS, stamps, rows)
    write_yaml(folder / "sensor.yaml", _sensor("visual-inertial", "The true state of the IMU", np.eye(4)))


def _sensor(kind: str, comment: str, pose: Array) -> dict[str, Any]:
    data = (pose.round(12) + 0.0).ravel().tolist()
    return {"sensor_type": kind, "comment": comment, "T_BS": {"cols": 4, "rows": 4, "data": data}}


def _write_table(path: Path, columns: tuple[tuple[str, str, str], ...], stamps: Array, rows: Array) -> None:
    headings = ["#timestamp [ns]", *(f"{name}_{axis} [{unit}]" for name, axes, unit in columns for axis in axes)]
    lines = (f"{stamp},{numbers(row, ',')}" for stamp, row in zip(stamps, rows, strict=True))
    write_lines(path, itertools.chain([",".join(headings)], lines))
